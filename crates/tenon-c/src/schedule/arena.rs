//! Places buffers so that those which live at the same time do not overlap.

use std::cmp::Reverse;

use tenon_passes::Occupancy;

use super::Lifetime;
use crate::memory::{Memory, Storage};
use crate::task::Step;

/// Memory for one buffer, or for several of which each overwrites the one before.
#[derive(Clone, Copy)]
struct Block {
    bytes: usize,
    lifetime: Lifetime,
}

type Priority = fn(&Block) -> (usize, usize);

/// The offset of each buffer, and the size of the arena.
pub(super) fn place(memory: &Memory, steps: &[Step], lifetimes: &[Option<Lifetime>]) -> (Vec<usize>, usize) {
    let (blocks, block_of) = blocks(memory, steps, lifetimes);
    // No one way of placing is always best. The last suits chains, whose tensors take the two ends in turn.
    let ways: [(Priority, Option<usize>); 3] = [
        (|block| (block.bytes, usize::MAX - block.lifetime.first), None),
        (|block| (block.bytes.saturating_mul(block.lifetime.last - block.lifetime.first + 1), block.bytes), None),
        (|block| (usize::MAX - block.lifetime.first, block.bytes), Some(peak(&blocks, steps.len(), memory.alignment))),
    ];
    let attempts = ways.map(|(priority, top)| best_fit(&blocks, priority, top, steps.len(), memory.alignment));
    let (offsets, bytes) = attempts.into_iter().min_by_key(|(_, bytes)| *bytes).unwrap_or_default();
    (block_of.iter().map(|block| block.map_or(0, |block| offsets[block])).collect(), bytes)
}

/// The blocks, and which of them each buffer is in.
fn blocks(memory: &Memory, steps: &[Step], lifetimes: &[Option<Lifetime>]) -> (Vec<Block>, Vec<Option<usize>>) {
    let (mut blocks, mut block_of) = (Vec::<Block>::new(), vec![None::<usize>; lifetimes.len()]);
    for (position, step) in steps.iter().enumerate() {
        let offers = step.in_place(memory);
        for id in step.operands().iter().map(|operand| operand.view.buffer) {
            let buffer = memory.buffer(id);
            let (Storage::Arena, None, Some(lifetime)) = (&buffer.storage, block_of[id.0], lifetimes[id.0]) else {
                continue;
            };
            let offered = offers.iter().filter(|offer| offer.result == id);
            let mut operands = offered.filter_map(|offer| block_of[offer.operand.0]);
            let bytes = buffer.arena_bytes();
            block_of[id.0] = Some(match operands.find(|&block| blocks[block].lifetime.last == position) {
                Some(block) => {
                    blocks[block].bytes = blocks[block].bytes.max(bytes);
                    blocks[block].lifetime.last = lifetime.last;
                    block
                }
                None => {
                    blocks.push(Block { bytes, lifetime });
                    blocks.len() - 1
                }
            });
        }
    }
    (blocks, block_of)
}

/// The most bytes that are alive at once.
fn peak(blocks: &[Block], steps: usize, alignment: usize) -> usize {
    let mut born_and_dead = vec![[0; 2]; steps];
    for Block { bytes, lifetime } in blocks {
        born_and_dead[lifetime.first][0] += bytes.next_multiple_of(alignment);
        born_and_dead[lifetime.last][1] += bytes.next_multiple_of(alignment);
    }
    let step = |(peak, alive): (usize, usize), [born, dead]: [usize; 2]| (peak.max(alive + born), alive + born - dead);
    born_and_dead.into_iter().fold((0, 0), step).0
}

/// Gives each block, highest priority first, the smallest gap that holds it. With a `top`, it first tries the two ends.
fn best_fit(
    blocks: &[Block],
    priority: Priority,
    top: Option<usize>,
    steps: usize,
    alignment: usize,
) -> (Vec<usize>, usize) {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&block| Reverse(priority(&blocks[block])));
    let mut occupancy = Occupancy::new(steps);
    let mut offsets = vec![0; blocks.len()];
    let mut total = 0;
    for block in order {
        let Block { bytes, lifetime } = blocks[block];
        let room = bytes.next_multiple_of(alignment);
        let gaps = occupancy.gaps(lifetime.first..=lifetime.last);
        let is_free = |&at: &usize| gaps.iter().any(|gap| gap.start <= at && at + room <= gap.end);
        let at_an_end = top.into_iter().flat_map(|top| [0, top - room]).find(is_free);
        let smallest = gaps.iter().filter(|gap| gap.len() >= room).min_by_key(|gap| gap.len()).map(|gap| gap.start);
        offsets[block] = at_an_end.or(smallest).unwrap_or(0);
        total = total.max(offsets[block] + bytes);
        occupancy.take(lifetime.first..=lifetime.last, offsets[block]..offsets[block] + room);
    }
    (offsets, total)
}
