//! Dims: integers that are known, or are expressions over symbols.

mod bounds;
mod divide;
mod polynomial;
mod symbol;

use std::fmt;

use crate::keywords::keywords;
use polynomial::Atom;
pub use polynomial::Polynomial;
pub use symbol::Symbol;

/// A size, an offset or a count.
///
/// Expressions are kept in a canonical form, so `==` means "equal whatever the symbols are". Dims that are not `==`
/// may still be equal at run time: see [`Dim::may_equal`]. Arithmetic saturates rather than overflows, and the
/// limits on shapes then refuse the result.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Dim {
    Known(i64),
    Symbolic(Polynomial),
}

keywords! {
    /// The functions that expressions are made of.
    pub enum DimOp {
        Add = "add",
        Mul = "mul",
        /// Division that rounds down.
        FloorDiv = "div",
        Min = "min",
        Max = "max",
        /// The size that two axes broadcast to: the second if the first is 1, else the first.
        Broadcast = "broadcast",
    }
}

/// The outermost step of an expression, for code that computes it.
#[derive(Debug, Clone)]
pub enum DimView {
    Known(i64),
    Symbol(Symbol),
    Apply(DimOp, Dim, Dim),
}

impl Dim {
    pub const ZERO: Self = Self::Known(0);
    pub const ONE: Self = Self::Known(1);

    pub fn named(name: &str) -> Self {
        Symbol::Named(name.into()).into()
    }

    /// A size that is equal to no other.
    pub fn fresh() -> Self {
        Symbol::fresh_size().into()
    }

    pub fn known(&self) -> Option<i64> {
        match self {
            Self::Known(value) => Some(*value),
            Self::Symbolic(_) => None,
        }
    }

    /// The value, if it is known and not negative.
    pub fn size(&self) -> Option<usize> {
        self.known()?.try_into().ok()
    }

    /// The symbol, if the dim is nothing more.
    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self.as_atom()? {
            Atom::Symbol(symbol) => Some(symbol),
            Atom::Apply(..) => None,
        }
    }

    pub fn apply(op: DimOp, a: &Dim, b: &Dim) -> Dim {
        match op {
            DimOp::Add => a + b,
            DimOp::Mul => a * b,
            DimOp::FloorDiv => a.floor_div(b),
            DimOp::Min => a.min(b),
            DimOp::Max => a.max(b),
            DimOp::Broadcast => a.broadcast(b).unwrap_or_else(|| a.clone()),
        }
    }

    /// Replaces the symbols for which `value_of` has an answer, and simplifies.
    pub fn substitute(&self, value_of: &impl Fn(&Symbol) -> Option<Dim>) -> Dim {
        match self.view() {
            DimView::Known(_) => self.clone(),
            DimView::Symbol(symbol) => value_of(&symbol).unwrap_or_else(|| self.clone()),
            DimView::Apply(op, a, b) => Dim::apply(op, &a.substitute(value_of), &b.substitute(value_of)),
        }
    }

    /// The value, or `None` if a symbol has none or a divisor is zero.
    pub fn evaluate(&self, value_of: &impl Fn(&Symbol) -> Option<i64>) -> Option<i64> {
        self.substitute(&|symbol| value_of(symbol).map(Dim::Known)).known()
    }

    /// Every symbol in the expression, with repeats.
    pub fn symbols(&self) -> Vec<Symbol> {
        let of_atom = |atom: &Atom| match atom {
            Atom::Symbol(symbol) => vec![symbol.clone()],
            Atom::Apply(_, a, b) => [a.symbols(), b.symbols()].concat(),
        };
        self.atoms().flat_map(of_atom).collect()
    }

    /// Whether the expression has grown past what is worth reasoning about, or computing at run time.
    pub(crate) fn is_unwieldy(&self) -> bool {
        self.complexity() > 24
    }

    fn complexity(&self) -> usize {
        let of_atom = |atom: &Atom| match atom {
            Atom::Symbol(_) => 1,
            Atom::Apply(_, a, b) => 1 + a.complexity() + b.complexity(),
        };
        self.atoms().map(of_atom).sum()
    }
}

impl From<Symbol> for Dim {
    fn from(symbol: Symbol) -> Self {
        Atom::Symbol(symbol).into()
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

macro_rules! from_integers {
    ($($integer:ty),+) => {$(
        impl From<$integer> for Dim {
            fn from(value: $integer) -> Self {
                Self::Known(i64::try_from(value).unwrap_or(i64::MAX))
            }
        }
    )+};
}
from_integers!(i32, i64, usize);

impl PartialEq<i64> for Dim {
    fn eq(&self, other: &i64) -> bool {
        self.known() == Some(*other)
    }
}

/// For people. A size that depends on a symbol without a name is `?`.
impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_named = self.symbols().into_iter().all(|symbol| matches!(symbol, Symbol::Named(_)));
        if is_named { write!(f, "{self:?}") } else { f.write_str("?") }
    }
}

/// The whole formula, as the text form has it.
impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.view() {
            DimView::Known(value) => write!(f, "{value}"),
            DimView::Symbol(Symbol::Size(number)) => write!(f, "?{number}"),
            DimView::Symbol(Symbol::Integer(number)) => write!(f, "?i{number}"),
            DimView::Symbol(named) => write!(f, "{named}"),
            DimView::Apply(DimOp::Add, a, b) => match format!("{b:?}") {
                negative if negative.starts_with('-') => write!(f, "{a:?}{negative}"),
                positive => write!(f, "{a:?}+{positive}"),
            },
            DimView::Apply(DimOp::Mul, a, b) if a == -1 => write!(f, "-{b:?}"),
            DimView::Apply(DimOp::Mul, a, b) if self.as_atom().is_none() => write!(f, "{a:?}*{b:?}"),
            DimView::Apply(op, a, b) => write!(f, "{op}({a:?},{b:?})"),
        }
    }
}

#[cfg(test)]
mod tests;
