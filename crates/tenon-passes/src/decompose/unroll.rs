//! A loop whose number of iterations is known, as that many copies of its body.

use tenon_ir::{Builder, Graph, Result, Value, error};

use crate::rewrite::few_enough;

/// The counter is a constant in each copy, so the builder folds the condition.
pub(super) fn while_loop(b: &mut Builder, condition: &Graph, body: &Graph, operands: &[Value]) -> Result<Vec<Value>> {
    let mut variables = operands.to_vec();
    let mut iterations = 0;
    loop {
        let verdict = b.inline(condition.clone(), &variables)?[0];
        match b.as_bool(verdict) {
            Some(true) => variables = b.inline(body.clone(), &variables)?,
            Some(false) => return Ok(variables),
            None => {
                let error =
                    error!("the target has no loops, and the number of this one's iterations depends on values");
                return Err(error.suggesting_cut());
            }
        }
        iterations = few_enough(iterations + 1, "iterations of a loop")?;
    }
}
