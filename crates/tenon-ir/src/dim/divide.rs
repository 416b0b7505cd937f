//! Division of dims, simplified so that a chain of strided layers keeps a short expression.

use super::polynomial::{Atom, Term};
use super::{Dim, DimOp};

impl Dim {
    /// Division that rounds down. Dividing by zero gives an expression that has no value.
    pub fn floor_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        match (self, &divisor) {
            (_, Dim::Known(1)) => self.clone(),
            (Dim::Known(a), Dim::Known(b @ 1..)) => Dim::Known(a.div_euclid(*b)),
            (_, Dim::Known(b @ 1..)) => self.floor_div_by_positive(*b),
            (_, Dim::Known(..=-1)) => (-self).floor_div(-divisor),
            _ => self.exact_div(&divisor).unwrap_or_else(|| Atom::Apply(DimOp::FloorDiv, self.clone(), divisor).into()),
        }
    }

    /// Division by a positive number that rounds up.
    pub fn ceil_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        (self + &divisor - 1).floor_div(divisor)
    }

    /// The remainder of [`Dim::floor_div`], which has the divisor's sign.
    pub fn floor_mod(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        self - self.floor_div(&divisor) * divisor
    }

    /// The quotient, if the division leaves no remainder whatever the symbols are.
    pub fn exact_div(&self, divisor: impl Into<Dim>) -> Option<Dim> {
        const MAX_STEPS: usize = 64;
        let divisor = divisor.into();
        if let (Dim::Known(a), Dim::Known(b)) = (self, &divisor) {
            return (a.checked_rem(*b)? == 0).then(|| Dim::Known(a / b));
        }
        let leading = divisor.terms().first()?.clone();
        let (mut quotient, mut remainder) = (Dim::ZERO, self.clone());
        for _ in 0..MAX_STEPS {
            let Some(term) = remainder.terms().first().cloned() else { return Some(quotient) };
            let step = Dim::from(divide_term(term, &leading)?);
            remainder = remainder - &step * &divisor;
            quotient = quotient + step;
        }
        None
    }

    fn floor_div_by_positive(&self, divisor: i64) -> Dim {
        let (mut whole, mut rest) = (Vec::new(), Vec::new());
        for Term { factors, coefficient } in self.terms().into_owned() {
            if factors.is_empty() || coefficient % divisor == 0 {
                whole.push(Term { factors: factors.clone(), coefficient: coefficient.div_euclid(divisor) });
                rest.push(Term { factors, coefficient: coefficient.rem_euclid(divisor) });
            } else {
                rest.push(Term { factors, coefficient });
            }
        }
        Dim::from_terms(whole) + Dim::from_terms(rest).floor_div_of_remainder(divisor)
    }

    fn floor_div_of_remainder(&self, divisor: i64) -> Dim {
        if self.known().is_some() {
            return Dim::ZERO;
        }
        let terms = self.terms();
        let symbolic = terms.iter().filter(|term| !term.factors.is_empty());
        let common = symbolic.fold(divisor, |common, term| gcd(common, term.coefficient.rem_euclid(divisor)));
        if common > 1 {
            return self.floor_div(common).floor_div(divisor / common);
        }
        // floor((floor(x / m) + rest) / n) = floor((x + m * rest) / (m * n))
        for (coefficient, (op, x, inner), rest) in self.linear_functions() {
            if let (1, DimOp::FloorDiv, Some(inner @ 1..)) = (coefficient, op, inner.known())
                && let Some(both) = inner.checked_mul(divisor).and_then(|both| i32::try_from(both).ok())
            {
                return (x + rest * inner).floor_div(both);
            }
        }
        Atom::Apply(DimOp::FloorDiv, self.clone(), divisor.into()).into()
    }
}

fn divide_term(mut term: Term, divisor: &Term) -> Option<Term> {
    for factor in &divisor.factors {
        let position = term.factors.iter().position(|other| other == factor)?;
        term.factors.remove(position);
    }
    let coefficient = term.coefficient.checked_div(divisor.coefficient)?;
    (term.coefficient % divisor.coefficient == 0).then_some(Term { coefficient, ..term })
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
