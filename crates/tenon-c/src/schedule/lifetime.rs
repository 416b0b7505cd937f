//! When each buffer holds something.

use crate::task::Step;

/// The positions of the first and the last step that need a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lifetime {
    pub(crate) first: usize,
    pub(crate) last: usize,
}

pub(super) fn lifetimes(steps: &[Step], buffers: usize) -> Vec<Option<Lifetime>> {
    let mut lifetimes: Vec<Option<Lifetime>> = vec![None; buffers];
    let mut open_loops = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let mut need = |step: &Step, only_from_before: Option<usize>| {
            for operand in step.operands() {
                let lifetime = &mut lifetimes[operand.view.buffer.0];
                let lifetime = lifetime.get_or_insert(Lifetime { first: position, last: position });
                if only_from_before.is_none_or(|start| lifetime.first < start) {
                    lifetime.last = position;
                }
            }
        };
        match step {
            Step::Loop => open_loops.push(position),
            // What a loop takes from before it is needed again in its next iteration.
            Step::EndLoop => {
                let start = open_loops.pop().unwrap_or(0);
                steps[start..position].iter().for_each(|inner| need(inner, Some(start)));
            }
            _ => need(step, None),
        }
    }
    lifetimes
}
