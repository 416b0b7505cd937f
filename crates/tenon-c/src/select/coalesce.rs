//! Computes the next value of a state or a loop variable where the variable lies, instead of copying it there.
//!
//! A temporary that is copied whole to a variable can be that variable from the start, if nothing else uses the
//! variable meanwhile. When the temporary itself starts as a copy of the variable, as an updated cache does, both
//! copies vanish.

use std::collections::{BTreeMap, HashMap};

use crate::memory::{BufferId, Memory, Storage};
use crate::task::{Kernel, Step};

pub(super) fn coalesce(memory: &mut Memory, steps: &mut Vec<Step>) {
    let mut uses: HashMap<BufferId, Uses> = HashMap::new();
    for (position, step) in steps.iter().enumerate() {
        for operand in step.operands() {
            *uses.entry(operand.view.buffer).or_default().entry(position).or_default() |= operand.is_written;
        }
    }
    let blocks = block_starts(steps);
    let mut merged: HashMap<BufferId, BufferId> = HashMap::new();
    // Backwards, so that in a row of updates each finds that the next has become the variable.
    for (position, step) in steps.iter().enumerate().rev() {
        let Some((temporary, target)) = whole_copy(memory, step) else { continue };
        let variable = merged.get(&target).copied().unwrap_or(target);
        if !matches!(memory.buffer(temporary).storage, Storage::Arena) || merged.contains_key(&temporary) {
            continue;
        }
        let (Some(own), Some(others)) = (uses.get(&temporary), uses.get(&variable)) else { continue };
        let first = own.first_key_value().map_or(position, |(&first, _)| first);
        let last = own.last_key_value().map_or(position, |(&last, _)| last);
        let is_free = match others.range(..position).next_back() {
            Some((&used, _)) => {
                used < first || whole_copy(memory, &steps[used]) == Some((variable, temporary)) && used == first
            }
            None => matches!(memory.buffer(variable).storage, Storage::State(_)),
        };
        let is_written = |uses: &Uses| uses.range(position + 1..last + 1).any(|(_, &is_written)| is_written);
        let is_in_block = blocks[position] <= first && blocks[last] <= position;
        if temporary != variable && is_free && is_in_block && !is_written(own) && !is_written(others) {
            memory.reserve_slack(variable, memory.buffer(temporary).slack);
            merged.insert(temporary, variable);
            for (position, is_written) in uses.remove(&temporary).unwrap_or_default() {
                *uses.entry(variable).or_default().entry(position).or_default() |= is_written;
            }
        }
    }

    for operand in steps.iter_mut().flat_map(Step::operands_mut) {
        while let Some(&variable) = merged.get(&operand.view.buffer) {
            operand.view.buffer = variable;
        }
    }
    steps.retain(|step| whole_copy(memory, step).is_none_or(|(from, to)| from != to));
}

/// The positions at which a buffer is used, and whether it is written there.
type Uses = BTreeMap<usize, bool>;

/// The source and the target, if the step copies all of one buffer to all of another.
fn whole_copy(memory: &Memory, step: &Step) -> Option<(BufferId, BufferId)> {
    let Step::Task(task) = step else { return None };
    let [from, to] = matches!(task.kernel, Kernel::Copy).then(|| [task.view("x"), task.view("y")])?;
    (memory.is_whole(from) && memory.is_whole(to)).then_some((from.buffer, to.buffer))
}

/// For each step, the first of the steps that run whenever it does: the start of its branch or of its loop's body.
fn block_starts(steps: &[Step]) -> Vec<usize> {
    let mut open = vec![0];
    let start = |(position, step): (usize, &Step)| {
        let start = open.last().copied().unwrap_or(0);
        if matches!(step, Step::Else | Step::BreakUnless(_) | Step::EndIf | Step::EndLoop) {
            open.pop();
        }
        if matches!(step, Step::If(_) | Step::Else | Step::Loop | Step::BreakUnless(_)) {
            open.push(position + 1);
        }
        start
    };
    steps.iter().enumerate().map(start).collect()
}
