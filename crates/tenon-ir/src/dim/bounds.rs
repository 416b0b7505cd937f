//! What can be proved about the order of dims, and the functions that rest on it.

use super::polynomial::{Atom, Term};
use super::{Dim, DimOp, Symbol};
use crate::limits::MAX_DIM;

/// How many functions a proof may look inside. Each can double the work.
const PROOF_DEPTH: usize = 4;

/// The least and the greatest value.
type Interval = (i128, i128);

const ANY: Interval = (i128::MIN, i128::MAX);

impl Dim {
    /// Whether `self <= other` for every value of the symbols.
    pub fn is_at_most(&self, other: impl Into<Dim>) -> bool {
        let other = other.into();
        self.interval().1 <= other.interval().0 || (other - self).proves_non_negative(PROOF_DEPTH)
    }

    /// Whether `self >= other` for every value of the symbols.
    pub fn is_at_least(&self, other: impl Into<Dim>) -> bool {
        other.into().is_at_most(self)
    }

    /// Whether `self < other` for every value of the symbols.
    pub fn is_below(&self, other: impl Into<Dim>) -> bool {
        let other = other.into();
        self.interval().1 < other.interval().0 || (other - self - 1).proves_non_negative(PROOF_DEPTH)
    }

    /// False only if the two differ for every value of the symbols.
    pub fn may_equal(&self, other: impl Into<Dim>) -> bool {
        let other = other.into();
        *self == other || !(self.is_below(&other) || other.is_below(self))
    }

    /// A number that the dim does not exceed for any value of the symbols.
    pub fn upper_bound(&self) -> i64 {
        self.interval().1.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub fn min(&self, other: impl Into<Dim>) -> Dim {
        match other.into() {
            other if self.is_at_most(&other) => self.clone(),
            other if other.is_at_most(self) => other,
            other => Atom::commutative(DimOp::Min, self, &other).into(),
        }
    }

    pub fn max(&self, other: impl Into<Dim>) -> Dim {
        match other.into() {
            other if other.is_at_most(self) => self.clone(),
            other if self.is_at_most(&other) => other,
            other => Atom::commutative(DimOp::Max, self, &other).into(),
        }
    }

    /// 1 if it is below zero, and else 0.
    pub fn one_if_negative(&self) -> Dim {
        (-self).clamp(0, 1)
    }

    pub fn clamp(&self, low: impl Into<Dim>, high: impl Into<Dim>) -> Dim {
        self.max(low).min(high)
    }

    /// The size that two axes broadcast to, or `None` if they cannot.
    pub fn broadcast(&self, other: &Dim) -> Option<Dim> {
        match (self, other) {
            _ if self.absorbs(other) => Some(self.clone()),
            _ if other.absorbs(self) => Some(other.clone()),
            (Dim::Known(_), Dim::Known(_)) => None,
            (known @ Dim::Known(_), _) | (_, known @ Dim::Known(_)) => Some(known.clone()),
            _ => Some(Atom::commutative(DimOp::Broadcast, self, other).into()),
        }
    }

    fn absorbs(&self, other: &Dim) -> bool {
        match self.as_atom() {
            _ if self == other || *other == 1 => true,
            Some(Atom::Apply(DimOp::Broadcast, a, b)) => a.absorbs(other) || b.absorbs(other),
            _ => false,
        }
    }

    fn proves_non_negative(&self, depth: usize) -> bool {
        if self.interval().0 >= 0 {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        self.linear_functions().take(2).any(|(coefficient, (op, a, b), rest)| {
            let holds_with = |value: &Dim| (&rest + value * coefficient).proves_non_negative(depth);
            match (op, coefficient > 0, b.known()) {
                (DimOp::Max, true, _) | (DimOp::Min, false, _) => holds_with(a) || holds_with(b),
                (DimOp::Max | DimOp::Min | DimOp::Broadcast, ..) => holds_with(a) && holds_with(b),
                // n * floor(a / n) lies between a - (n - 1) and a.
                (DimOp::FloorDiv, adds, Some(n @ 1..=MAX_DIM)) => {
                    let worst = if adds { a - (n - 1) } else { a.clone() };
                    (&rest * n + worst * coefficient + (n - 1)).proves_non_negative(depth)
                }
                _ => false,
            }
        })
    }

    fn interval(&self) -> Interval {
        if let Dim::Known(value) = *self {
            return (value.into(), value.into());
        }
        let of_term = |term: &Term| {
            let coefficient = term.coefficient.into();
            term.factors.iter().map(interval_of_atom).fold((coefficient, coefficient), multiply)
        };
        self.terms().iter().map(of_term).fold((0, 0), add)
    }
}

fn interval_of_atom(atom: &Atom) -> Interval {
    let (op, a, b) = match atom {
        Atom::Symbol(Symbol::Integer(_)) => return (i64::MIN.into(), i64::MAX.into()),
        Atom::Symbol(_) => return (0, MAX_DIM.into()),
        Atom::Apply(op, a, b) => (op, a.interval(), b.interval()),
    };
    match op {
        DimOp::Add => add(a, b),
        DimOp::Mul => multiply(a, b),
        DimOp::FloorDiv if b.0 > 0 => hull(a, b, i128::div_euclid),
        DimOp::FloorDiv if b.0 == 0 => (a.0.min(0), a.1.max(0)),
        DimOp::FloorDiv => ANY,
        DimOp::Min => (a.0.min(b.0), a.1.min(b.1)),
        DimOp::Max => (a.0.max(b.0), a.1.max(b.1)),
        DimOp::Broadcast => (a.0.min(b.0).max(0), a.1.max(b.1)),
    }
}

fn add(a: Interval, b: Interval) -> Interval {
    (a.0.saturating_add(b.0), a.1.saturating_add(b.1))
}

fn multiply(a: Interval, b: Interval) -> Interval {
    hull(a, b, i128::saturating_mul)
}

/// The range of a function that is monotonic in each operand.
fn hull(a: Interval, b: Interval, f: fn(i128, i128) -> i128) -> Interval {
    let corners = [f(a.0, b.0), f(a.0, b.1), f(a.1, b.0), f(a.1, b.1)];
    corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), corner| (low.min(corner), high.max(corner)))
}
