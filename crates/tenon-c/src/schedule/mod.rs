//! When each task runs, on how many rows at a time, and where in the arena each buffer lies.

mod arena;
mod bands;
mod chain;
mod lifetime;
mod order;
mod overlay;
mod partition;
mod turns;

pub(crate) use lifetime::Lifetime;
use partition::{Partitions, Segment};
use tenon_ir::Origin;

use crate::memory::Memory;
use crate::task::{Operand, Step, Task};

/// How often a tighter partition is tried, when the gaps between its buffers take one past the budget.
const MAX_ATTEMPTS: usize = 12;

/// What bounds the arena.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Budget {
    /// The fastest schedule.
    Unbounded,
    /// The fastest one that fits.
    Bytes(usize),
    /// The smallest one.
    Least,
}

pub(crate) struct Schedule {
    pub(crate) steps: Vec<Step>,
    pub(crate) plan: MemoryPlan,
}

pub(crate) struct MemoryPlan {
    pub(crate) arena_bytes: usize,
    /// Of each buffer in the arena, by its id.
    pub(crate) offsets: Vec<usize>,
    /// Of each buffer that is used, by its id.
    pub(crate) lifetimes: Vec<Option<Lifetime>>,
}

/// No schedule fits a budget.
pub(crate) struct Overflow {
    pub(crate) budget: usize,
    /// The least budget that one fits.
    pub(crate) least: usize,
    /// The nodes during which that one's arena is fullest.
    pub(crate) fullest: Origin,
}

pub(crate) fn schedule(memory: &mut Memory, steps: Vec<Step>, budget: Budget) -> Result<Schedule, Overflow> {
    let limit = match budget {
        Budget::Unbounded => return Ok(fastest(memory, &steps)),
        Budget::Least => return Ok(smallest(memory, &steps).0),
        Budget::Bytes(limit) => limit,
    };
    let fastest = fastest(memory, &steps);
    if fastest.plan.arena_bytes <= limit {
        return Ok(fastest);
    }
    let fitting = orders(memory, &steps).into_iter().filter_map(|steps| fastest_within(memory, &steps, limit));
    if let Some((schedule, _)) = fitting.min_by_key(|(_, cost)| *cost) {
        return Ok(schedule);
    }
    let (smallest, fullest) = smallest(memory, &steps);
    match smallest.plan.arena_bytes {
        least if least > limit => Err(Overflow { budget: limit, least: least.min(fastest.plan.arena_bytes), fullest }),
        _ => Ok(smallest),
    }
}

fn fastest(memory: &mut Memory, steps: &[Step]) -> Schedule {
    let segments = Partitions::new(memory, steps).for_the_cache();
    build(memory, steps, &segments)
}

/// The schedule, and what it costs more than running each task whole.
fn fastest_within(memory: &mut Memory, steps: &[Step], limit: usize) -> Option<(Schedule, usize)> {
    let mut partitions = Partitions::new(memory, steps);
    let mut room = limit;
    for _ in 0..MAX_ATTEMPTS {
        let segments = partitions.cheapest_within(room)?;
        let schedule = build(memory, steps, &segments);
        if schedule.plan.arena_bytes <= limit {
            return Some((schedule, segments.iter().map(|segment| segment.cost).sum()));
        }
        room = segments.iter().map(|segment| segment.bytes).max()?.checked_sub(1)?;
    }
    None
}

/// The schedule, and the nodes during which its arena is fullest.
fn smallest(memory: &mut Memory, steps: &[Step]) -> (Schedule, Origin) {
    let orders = orders(memory, steps);
    let of_order = |steps: Vec<Step>| {
        let segments = Partitions::new(memory, &steps).smallest();
        let fullest = segments.iter().max_by_key(|segment| segment.bytes).map_or(0..0, |segment| segment.steps.clone());
        let tasks = steps[fullest].iter().flat_map(Step::tasks);
        (build(memory, &steps, &segments), tasks.fold(Origin::default(), |origin, task| origin.then(&task.origin)))
    };
    orders.into_iter().map(of_order).min_by_key(|(schedule, _)| schedule.plan.arena_bytes).expect("there is an order")
}

/// The steps as they are given, and in the order that keeps the fewest bytes alive if that is another.
fn orders(memory: &Memory, steps: &[Step]) -> Vec<Vec<Step>> {
    [steps.to_vec()].into_iter().chain(reordered(memory, steps)).collect()
}

fn reordered(memory: &Memory, steps: &[Step]) -> Option<Vec<Step>> {
    let order = order::frugal(memory, steps).filter(|order| !order.is_sorted())?;
    Some(order.into_iter().map(|step| steps[step].clone()).collect())
}

/// Makes a step of each segment, and reorders these if that makes the arena smaller.
fn build(memory: &mut Memory, steps: &[Step], segments: &[Segment]) -> Schedule {
    let step = |segment: &Segment| match (&segment.chain, &steps[segment.steps.start]) {
        (Some((chain, height)), _) => Step::Bands(Box::new(bands::build(
            memory,
            &steps[segment.steps.clone()],
            chain,
            *height,
            segment.is_frugal,
        ))),
        (None, Step::Task(task)) => with_scratch(memory, task, segment.is_frugal).into(),
        (None, other) => other.clone(),
    };
    let steps: Vec<Step> = segments.iter().map(step).collect();
    let reordered = reordered(memory, &steps).map(|steps| place(memory, steps));
    let as_given = place(memory, steps);
    reordered.filter(|reordered| reordered.plan.arena_bytes < as_given.plan.arena_bytes).unwrap_or(as_given)
}

fn with_scratch(memory: &mut Memory, task: &Task, is_frugal: bool) -> Task {
    let mut task = task.clone();
    if is_frugal {
        task.kernel.shrink_scratch();
    }
    for scratch in task.kernel.scratch() {
        task.operands.push(Operand::write(scratch.name, &memory.temporary(scratch.dtype, &[scratch.len])));
    }
    task
}

fn place(memory: &Memory, steps: Vec<Step>) -> Schedule {
    let lifetimes = lifetime::lifetimes(&steps, memory.buffers.len());
    let (offsets, arena_bytes) = arena::place(memory, &steps, &lifetimes);
    Schedule { steps, plan: MemoryPlan { arena_bytes, offsets, lifetimes } }
}
