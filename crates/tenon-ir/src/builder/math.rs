//! Arithmetic, written as formulas are: numbers stand for constants, and operands broadcast by NumPy's rule.

use super::Builder;
use crate::op::{Binary, Compare, Reduce, Unary};
use crate::{DType, Op, Result, Tensor, Value, ensure};

/// A value, or a number that takes the type of the value beside it.
#[derive(Debug, Clone, Copy)]
pub enum Operand {
    Value(Value),
    Float(f64),
    Integer(i64),
}

macro_rules! operands {
    ($($from:ty => $variant:ident),+) => {$(
        impl From<$from> for Operand {
            fn from(operand: $from) -> Self {
                Self::$variant(operand.into())
            }
        }
    )+};
}
operands!(Value => Value, f32 => Float, f64 => Float, i32 => Integer, i64 => Integer);

macro_rules! shorthands {
    (unary: $($unary:ident $function:ident),+; binary: $($binary:ident $operator:ident),+) => {
        $(pub fn $unary(&mut self, x: Value) -> Result<Value> {
            self.unary(Unary::$function, x)
        })+
        $(pub fn $binary(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
            self.binary(Binary::$operator, a, b)
        })+
    };
}

impl Builder {
    /// Joins one or more values from left to right.
    pub fn combine(&mut self, values: &[Value], join: fn(&mut Self, Value, Value) -> Result<Value>) -> Result<Value> {
        let (&first, others) = values.split_first().ok_or_else(|| crate::error!("there is nothing to combine"))?;
        others.iter().try_fold(first, |total, &next| join(self, total, next))
    }

    shorthands! {
        unary: abs Abs, neg Neg, square Square, floor Floor, exp Exp, log Log, sqrt Sqrt, rsqrt Rsqrt, tanh Tanh,
            sigmoid Sigmoid, not Not;
        binary: add Add, sub Sub, mul Mul, div Div, pow Pow, min Min, max Max, and And, or Or
    }

    /// A value as it is, or a number as a scalar of `dtype`.
    pub fn operand(&mut self, dtype: DType, operand: impl Into<Operand>) -> Value {
        match operand.into() {
            Operand::Value(value) => value,
            Operand::Float(number) => self.constant(Tensor::from_f64s(dtype, [], [number])),
            Operand::Integer(number) => self.constant(Tensor::from_i64s(dtype, [], [number])),
        }
    }

    pub fn unary(&mut self, kind: Unary, x: Value) -> Result<Value> {
        self.emit(Op::Unary(kind), &[x])
    }

    pub fn binary(&mut self, kind: Binary, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let pair = self.pair(a.into(), b.into())?;
        self.elementwise(Op::Binary(kind), &pair)
    }

    pub fn compare(&mut self, kind: Compare, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let pair = self.pair(a.into(), b.into())?;
        self.elementwise(Op::Compare(kind), &pair)
    }

    /// Two numbers become `f32`.
    pub fn select(&mut self, condition: Value, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let [a, b] = self.pair(a.into(), b.into())?;
        self.elementwise(Op::Select, &[condition, a, b])
    }

    pub fn clamp(&mut self, x: Value, min: f32, max: f32) -> Result<Value> {
        self.emit(Op::Clamp { min, max }, &[x])
    }

    pub fn relu(&mut self, x: Value) -> Result<Value> {
        self.emit(Op::RELU, &[x])
    }

    pub fn cast(&mut self, x: Value, dtype: DType) -> Result<Value> {
        self.emit(Op::Cast(dtype), &[x])
    }

    /// Reduces along axes in any order, and drops them unless `keep_dims`.
    pub fn reduce(&mut self, kind: Reduce, x: Value, axes: &[usize], keep_dims: bool) -> Result<Value> {
        let mut axes = axes.to_vec();
        axes.sort_unstable();
        axes.dedup();
        let reduced = self.emit(Op::Reduce { kind, axes: axes.clone() }, &[x])?;
        if keep_dims { Ok(reduced) } else { self.squeeze(reduced, &axes) }
    }

    /// NumPy's `matmul`: a vector is a row on the left and a column on the right, and loses that axis again.
    pub fn matmul(&mut self, a: Value, b: Value) -> Result<Value> {
        let (row, column) = (self.rank(a) == 1, self.rank(b) == 1);
        ensure!(self.rank(a) > 0 && self.rank(b) > 0, "a matrix product cannot take a scalar");
        let b = if column { self.unsqueeze(b, &[1])? } else { b };
        let product = self.elementwise(Op::MATMUL, &[a, b])?;
        let rank = self.rank(product);
        let added: Vec<usize> = row.then_some(rank - 2).into_iter().chain(column.then_some(rank - 1)).collect();
        self.squeeze(product, &added)
    }

    /// The operands with ones in front of their shapes, up to the highest rank among them.
    pub fn align_ranks(&mut self, operands: &[Value]) -> Result<Vec<Value>> {
        let rank = operands.iter().map(|&operand| self.rank(operand)).max().unwrap_or(0);
        operands.iter().map(|&operand| self.expand_rank(operand, rank)).collect()
    }

    fn elementwise(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        let aligned = self.align_ranks(operands)?;
        self.emit(op, &aligned)
    }

    fn pair(&mut self, a: Operand, b: Operand) -> Result<[Value; 2]> {
        let dtype = match (a, b) {
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.dtype(value),
            _ => DType::F32,
        };
        for operand in [a, b] {
            if let Operand::Float(number) = operand {
                ensure!(dtype.is_float() || number.fract() == 0.0, "the number {number} is no {dtype}");
            }
        }
        Ok([self.operand(dtype, a), self.operand(dtype, b)])
    }
}
