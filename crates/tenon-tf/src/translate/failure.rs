//! Errors that wait: a graph holds much that no output needs, and that must cause no refusal.

use tenon_import::Session;
use tenon_ir::{Error, error};

/// A position among the [`Failures`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Failure(usize);

pub(super) enum Fault {
    Invalid(Error),
    Unsupported {
        op: String,
        node: String,
    },
    /// Nothing but the failures before it.
    Inherited,
}

/// Every fault so far, each with the failures that its node depends on.
#[derive(Default)]
pub(super) struct Failures(Vec<(Fault, Vec<Failure>)>);

impl Failures {
    pub(super) fn add(&mut self, fault: Fault, earlier: Vec<Failure>) -> Failure {
        if let (Fault::Inherited, &[only]) = (&fault, earlier.as_slice()) {
            return only;
        }
        self.0.push((fault, earlier));
        Failure(self.0.len() - 1)
    }

    /// The faults that `failure` depends on, in order.
    fn behind(&self, failure: Failure) -> impl Iterator<Item = &Fault> {
        let mut needed = vec![false; failure.0 + 1];
        needed[failure.0] = true;
        for position in (0..=failure.0).rev() {
            if needed[position] {
                self.0[position].1.iter().for_each(|earlier| needed[earlier.0] = true);
            }
        }
        self.0.iter().zip(needed).filter(|(_, needed)| *needed).map(|((fault, _), _)| fault)
    }

    /// The first error behind `failure`, if all of them are operands that do not fit.
    pub(super) fn misfit(&self, failure: Failure) -> Option<&Error> {
        let causes = self.behind(failure).filter(|fault| !matches!(fault, Fault::Inherited));
        let misfits = causes.map(|fault| match fault {
            Fault::Invalid(error) if tenon_ops::is_misfit(error) => Some(error),
            _ => None,
        });
        misfits.collect::<Option<Vec<_>>>()?.first().copied()
    }

    /// The refusal for `failure`: all unsupported ops behind it, or else the first error.
    pub(super) fn refusal(&self, failure: Failure, session: &mut Session) -> Error {
        let mut first_error = None;
        let mut noted = std::collections::HashSet::new();
        for fault in self.behind(failure) {
            match fault {
                Fault::Invalid(error) => first_error = first_error.or(Some(error.clone())),
                // The body of a loop is translated more than once.
                Fault::Unsupported { op, node } if noted.insert((op, node)) => session.note_unsupported(op, node),
                Fault::Unsupported { .. } | Fault::Inherited => {}
            }
        }
        let unsupported = session.refuse_unsupported().err();
        unsupported.or(first_error).unwrap_or_else(|| error!("an output cannot be computed"))
    }
}
