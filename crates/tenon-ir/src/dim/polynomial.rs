//! The canonical form of a symbolic dim, a sum of products, and its ring arithmetic.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use super::{Dim, DimOp, DimView, Symbol};

/// Past this many terms a product stays unexpanded, since expanding grows exponentially.
const MAX_EXPANDED_TERMS: usize = 32;

/// A sum of terms, at least one of them symbolic, from the highest degree down.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Polynomial(Arc<[Term]>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    /// Sorted.
    pub factors: Vec<Atom>,
    /// Never zero.
    pub coefficient: i64,
}

/// What cannot be multiplied out.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Atom {
    Symbol(Symbol),
    Apply(DimOp, Dim, Dim),
}

impl Atom {
    /// `op(a, b)` for an `op` whose operands may be swapped.
    pub(super) fn commutative(op: DimOp, a: &Dim, b: &Dim) -> Self {
        let (a, b) = if a.terms() <= b.terms() { (a, b) } else { (b, a) };
        Self::Apply(op, a.clone(), b.clone())
    }
}

// `Dim` itself is not `Ord`: the canonical order says nothing of which value is larger.
impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Symbol(a), Self::Symbol(b)) => a.cmp(b),
            (Self::Symbol(_), Self::Apply(..)) => Ordering::Less,
            (Self::Apply(..), Self::Symbol(_)) => Ordering::Greater,
            (Self::Apply(f, a, b), Self::Apply(g, c, d)) => (f, a.terms(), b.terms()).cmp(&(g, c.terms(), d.terms())),
        }
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<Atom> for Dim {
    fn from(atom: Atom) -> Self {
        Term { factors: vec![atom], coefficient: 1 }.into()
    }
}

impl From<Term> for Dim {
    fn from(term: Term) -> Self {
        Dim::from_terms([term])
    }
}

impl Dim {
    pub(super) fn from_terms(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_by(|a, b| b.factors.len().cmp(&a.factors.len()).then_with(|| a.factors.cmp(&b.factors)));
        terms.dedup_by(|next, kept| {
            let alike = next.factors == kept.factors;
            if alike {
                kept.coefficient = kept.coefficient.saturating_add(next.coefficient);
            }
            alike
        });
        terms.retain(|term| term.coefficient != 0);
        match terms.as_slice() {
            [] => Self::ZERO,
            [term] if term.factors.is_empty() => Self::Known(term.coefficient),
            _ => Self::Symbolic(Polynomial(terms.into())),
        }
    }

    pub(super) fn terms(&self) -> Cow<'_, [Term]> {
        match self {
            Self::Known(0) => Cow::Borrowed(&[]),
            Self::Known(value) => Cow::Owned(vec![Term { factors: Vec::new(), coefficient: *value }]),
            Self::Symbolic(polynomial) => Cow::Borrowed(&polynomial.0),
        }
    }

    fn symbolic_terms(&self) -> &[Term] {
        match self {
            Self::Known(_) => &[],
            Self::Symbolic(polynomial) => &polynomial.0,
        }
    }

    pub(super) fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.symbolic_terms().iter().flat_map(|term| &term.factors)
    }

    pub(super) fn as_atom(&self) -> Option<&Atom> {
        match self.symbolic_terms() {
            [Term { factors, coefficient: 1 }] if factors.len() == 1 => factors.first(),
            _ => None,
        }
    }

    /// Each term that is a multiple of one function: its coefficient, the function and the sum of the other terms.
    pub(super) fn linear_functions(&self) -> impl Iterator<Item = (i64, (DimOp, &Dim, &Dim), Dim)> {
        self.symbolic_terms().iter().filter_map(move |term| match term.factors.as_slice() {
            [Atom::Apply(op, a, b)] => {
                let others = self.symbolic_terms().iter().filter(|other| *other != term).cloned();
                Some((term.coefficient, (*op, a, b), Dim::from_terms(others)))
            }
            _ => None,
        })
    }

    pub fn view(&self) -> DimView {
        let product = |factors: &[Atom]| Dim::from(Term { factors: factors.to_vec(), coefficient: 1 });
        match self.symbolic_terms() {
            [] => DimView::Known(self.known().unwrap_or_default()),
            [Term { factors, coefficient: 1 }] => match factors.as_slice() {
                [Atom::Symbol(symbol)] => DimView::Symbol(symbol.clone()),
                [Atom::Apply(op, a, b)] => DimView::Apply(*op, a.clone(), b.clone()),
                _ => DimView::Apply(DimOp::Mul, product(&factors[..1]), product(&factors[1..])),
            },
            [term] => DimView::Apply(DimOp::Mul, term.coefficient.into(), product(&term.factors)),
            [rest @ .., last] => DimView::Apply(DimOp::Add, Dim::from_terms(rest.to_vec()), last.clone().into()),
        }
    }
}

fn add(a: &Dim, b: &Dim) -> Dim {
    match (a, b) {
        (Dim::Known(a), Dim::Known(b)) => Dim::Known(a.saturating_add(*b)),
        _ => Dim::from_terms(a.terms().iter().chain(b.terms().iter()).cloned()),
    }
}

fn sub(a: &Dim, b: &Dim) -> Dim {
    match (a, b) {
        (Dim::Known(a), Dim::Known(b)) => Dim::Known(a.saturating_sub(*b)),
        _ => add(a, &-b),
    }
}

fn mul(a: &Dim, b: &Dim) -> Dim {
    if let (Dim::Known(a), Dim::Known(b)) = (a, b) {
        return Dim::Known(a.saturating_mul(*b));
    }
    let (left, right) = (a.terms(), b.terms());
    if left.len().min(right.len()) > 1 && left.len() * right.len() > MAX_EXPANDED_TERMS {
        return Atom::commutative(DimOp::Mul, a, b).into();
    }
    let product = |a: &Term, b: &Term| {
        let mut factors = [a.factors.as_slice(), &b.factors].concat();
        factors.sort();
        Term { factors, coefficient: a.coefficient.saturating_mul(b.coefficient) }
    };
    Dim::from_terms(left.iter().flat_map(|a| right.iter().map(move |b| product(a, b))))
}

macro_rules! operators {
    ($($operator:ident $function:ident),+) => {$(
        impl<T: Into<Dim>> $operator<T> for &Dim {
            type Output = Dim;

            fn $function(self, other: T) -> Dim {
                $function(self, &other.into())
            }
        }

        impl<T: Into<Dim>> $operator<T> for Dim {
            type Output = Dim;

            fn $function(self, other: T) -> Dim {
                $function(&self, &other.into())
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul);

impl Neg for &Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        mul(self, &Dim::Known(-1))
    }
}

impl Neg for Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        -&self
    }
}

impl<T: Into<Dim>> std::iter::Sum<T> for Dim {
    fn sum<I: Iterator<Item = T>>(dims: I) -> Self {
        dims.fold(Dim::ZERO, |sum, dim| sum + dim)
    }
}

impl<T: Into<Dim>> std::iter::Product<T> for Dim {
    fn product<I: Iterator<Item = T>>(dims: I) -> Self {
        dims.fold(Dim::ONE, |product, dim| product * dim)
    }
}
