//! The memory plan: when each step runs, and where in the arena each buffer lies.

mod arena;
mod lifetime;
mod order;

pub(crate) use lifetime::Lifetime;

use crate::program::{Program, Step};

pub(crate) struct MemoryPlan {
    pub(crate) arena_bytes: usize,
    /// Of each buffer in the arena, by its id.
    pub(crate) offsets: Vec<usize>,
    /// Of each buffer that is used, by its id.
    pub(crate) lifetimes: Vec<Option<Lifetime>>,
}

/// Reorders the steps, if that makes the arena smaller.
pub(crate) fn plan(program: &mut Program) -> MemoryPlan {
    let as_given = plan_steps(program, &program.steps);
    let Some(order) = order::frugal(program) else { return as_given };
    let steps: Vec<Step> = order.into_iter().map(|step| program.steps[step].clone()).collect();
    let reordered = plan_steps(program, &steps);
    if reordered.arena_bytes >= as_given.arena_bytes {
        return as_given;
    }
    program.steps = steps;
    reordered
}

fn plan_steps(program: &Program, steps: &[Step]) -> MemoryPlan {
    let lifetimes = lifetime::lifetimes(steps, program.buffers.len());
    let (offsets, arena_bytes) = arena::place(program, steps, &lifetimes);
    MemoryPlan { arena_bytes, offsets, lifetimes }
}
