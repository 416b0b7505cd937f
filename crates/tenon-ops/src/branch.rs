//! Conditions of which only one branch can be built, so that the other becomes a failure at run time.

use tenon_ir::{Builder, Error, Op, Result, Value};

/// Whether an error says that operands do not fit, so that the source's own runtime would fail there too.
///
/// What tenon lacks is refused with advice, or as past a limit.
pub fn is_misfit(error: &Error) -> bool {
    error.help().is_none() && !error.is_past_limit()
}

pub fn misfit_reason(error: &Error) -> String {
    format!("one branch cannot run at these shapes ({error})")
}

/// That the condition of the current node is `taken`.
#[derive(Debug, Clone, Copy)]
pub struct Assumption {
    pub condition: Value,
    pub taken: bool,
}

impl Assumption {
    /// A result of the branch that is taken, which fails where the other is called for.
    pub fn guard(self, b: &mut Builder, result: Value) -> Result<Value> {
        let holds = if self.taken { self.condition } else { b.not(self.condition)? };
        let node = b.origin().name().unwrap_or_default();
        let message = format!("the condition of node {node:?} must be {}", self.taken).into();
        b.emit(Op::Require { message }, &[holds, result])
    }

    pub fn warning(self, b: &Builder, reason: &str) -> String {
        let (node, taken) = (b.origin().name().unwrap_or_default(), self.taken);
        format!(
            "node {node:?}: {reason}, so its condition is taken to be {taken}; \
             the model fails on inputs for which it is not"
        )
    }
}
