//! Element-wise formulas, written with Rust's operators and built by [`Builder::expr`].
//!
//! `b.expr(x / (abs(x) + 1.0))` emits what the same calls of the builder would, from left to right. An expression is a
//! tree, so a part that is needed twice is built first, and then used as a value.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::op::{Binary, Unary};
use crate::{Builder, Operand, Result, Value};

/// A formula that has not been built yet.
#[derive(Debug)]
pub enum Expr {
    Operand(Operand),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
}

impl<T: Into<Operand>> From<T> for Expr {
    fn from(operand: T) -> Self {
        Self::Operand(operand.into())
    }
}

impl Builder {
    /// Builds a formula. A number that stands by itself is an `f32`.
    pub fn expr(&mut self, formula: Expr) -> Result<Value> {
        let result = self.operand_of(formula)?;
        Ok(self.operand(crate::DType::F32, result))
    }

    /// Numbers stay numbers, so that they take the type of the value beside them.
    fn operand_of(&mut self, formula: Expr) -> Result<Operand> {
        match formula {
            Expr::Operand(operand) => Ok(operand),
            Expr::Unary(kind, x) => {
                let x = self.expr(*x)?;
                self.unary(kind, x).map(Operand::Value)
            }
            Expr::Binary(kind, left, right) => {
                let left = self.operand_of(*left)?;
                let right = self.operand_of(*right)?;
                self.binary(kind, left, right).map(Operand::Value)
            }
        }
    }
}

macro_rules! functions {
    (unary: $($unary:ident $function:ident),+; binary: $($binary:ident $operator:ident),+) => {
        $(pub fn $unary(x: impl Into<Expr>) -> Expr {
            Expr::Unary(Unary::$function, Box::new(x.into()))
        })+
        $(pub fn $binary(left: impl Into<Expr>, right: impl Into<Expr>) -> Expr {
            Expr::Binary(Binary::$operator, Box::new(left.into()), Box::new(right.into()))
        })+
    };
}

functions! {
    unary: abs Abs, sign Sign, square Square, floor Floor, ceil Ceil, exp Exp, log Log, sqrt Sqrt, rsqrt Rsqrt,
        sin Sin, cos Cos, tanh Tanh, sigmoid Sigmoid;
    binary: min Min, max Max, pow Pow, atan2 Atan2
}

macro_rules! operators {
    ($($operator:ident $method:ident),+) => {$(
        operators!(@any_right $operator $method Value);
        operators!(@any_right $operator $method Expr);
        operators!(@number_left $operator $method Value);
        operators!(@number_left $operator $method Expr);
    )+};
    (@any_right $operator:ident $method:ident $left:ty) => {
        impl<T: Into<Expr>> $operator<T> for $left {
            type Output = Expr;

            fn $method(self, right: T) -> Expr {
                Expr::Binary(Binary::$operator, Box::new(self.into()), Box::new(right.into()))
            }
        }
    };
    (@number_left $operator:ident $method:ident $right:ty) => {
        impl $operator<$right> for f32 {
            type Output = Expr;

            fn $method(self, right: $right) -> Expr {
                Expr::from(self).$method(right)
            }
        }
    };
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::Unary(Unary::Neg, Box::new(self))
    }
}
