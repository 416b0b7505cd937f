//! Cuts a list of steps into segments, each of which is one step or a chain that runs in bands.
//!
//! What is alive during a segment, and what the segment costs, do not depend on how the other steps are cut. So the
//! best partition of the first `n` steps is the best of some shorter prefix with one more segment.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::chain::{Chain, Link};
use super::lifetime::{Lifetime, lifetimes};
use super::overlay::Overlay;
use super::turns::{self, Turns};
use crate::memory::{BufferId, Memory};
use crate::task::{CACHED_BYTES, Kernel, Step, Task};

/// The search tries about so many chains, and none longer than `MAX_CHAIN` tasks.
const MAX_CHAINS: usize = 20_000;
const MAX_CHAIN: usize = 48;
/// Each band is an entry in a table.
const MAX_BANDS: usize = 256;

// Costs are in bytes copied within the cache.
/// Starting a band, beside reading the task's weights once more.
const TURN_COST: usize = 256;
/// The code of a stage, which also breaks ties in favour of whole tasks.
const STAGE_COST: usize = 1024;
/// Writing a tensor above this size and reading it back costs about as much as copying it within the cache once more.
const UNCACHED_BYTES: usize = 4 * CACHED_BYTES;

/// One way to run some consecutive steps.
#[derive(Clone)]
pub(super) struct Segment {
    pub(super) steps: Range<usize>,
    /// With the rows in a band of its tallest task.
    pub(super) chain: Option<(Rc<Chain>, usize)>,
    /// Whether its kernels take the least scratch memory.
    pub(super) is_frugal: bool,
    /// All that is alive in the arena meanwhile.
    pub(super) bytes: usize,
    /// The part of that which is line buffers and scratch memory.
    working_bytes: usize,
    /// The time beyond that of the arithmetic.
    pub(super) cost: usize,
}

pub(super) struct Partitions<'a> {
    steps: &'a [Step],
    alignment: usize,
    /// What each buffer takes of the arena.
    sizes: Vec<usize>,
    lifetimes: Vec<Option<Lifetime>>,
    /// The bytes of all buffers that are first used, and that are last used, before each position.
    born: Vec<usize>,
    dead: Vec<usize>,
    facts: Vec<Facts>,
    chains: HashMap<Range<usize>, Vec<Segment>>,
}

/// Of one step.
#[derive(Default)]
struct Facts {
    link: Option<Link>,
    weight_bytes: usize,
    result_bytes: usize,
    /// The bytes that its result takes over from an operand.
    overwritten: usize,
}

impl<'a> Partitions<'a> {
    pub(super) fn new(memory: &Memory, steps: &'a [Step]) -> Self {
        let lifetimes = lifetimes(steps, memory.buffers.len());
        let sizes: Vec<usize> =
            memory.buffers.iter().map(|buffer| buffer.arena_bytes().next_multiple_of(memory.alignment)).collect();
        let [born, dead] = [|life: Lifetime| life.first, |life: Lifetime| life.last].map(|position| {
            let mut bytes = vec![0; steps.len() + 1];
            lifetimes
                .iter()
                .zip(&sizes)
                .for_each(|(life, size)| life.iter().for_each(|&life| bytes[position(life) + 1] += size));
            (1..bytes.len()).for_each(|at| bytes[at] += bytes[at - 1]);
            bytes
        });
        let facts = |(position, step): (usize, &Step)| {
            let Step::Task(task) = step else { return Facts::default() };
            let lifetime = |id: BufferId| lifetimes[id.0].unwrap_or(Lifetime { first: position, last: position });
            let mut offers = step.in_place(memory).into_iter();
            let offer = offers
                .find(|offer| lifetime(offer.result).first == position && lifetime(offer.operand).last == position);
            Facts {
                link: Link::new(task, |operand| memory.is_constant(&operand.view)),
                weight_bytes: task.find("weights").map_or(0, |weights| weights.bytes()),
                result_bytes: task.result().map_or(0, |result| result.view.bytes()),
                overwritten: offer.map_or(0, |offer| sizes[offer.result.0].min(sizes[offer.operand.0])),
            }
        };
        let facts = steps.iter().enumerate().map(facts).collect();
        Self { steps, alignment: memory.alignment, sizes, lifetimes, born, dead, facts, chains: HashMap::new() }
    }

    /// The fastest partition on a processor with a cache, which has chains only where they keep a large tensor in it.
    pub(super) fn for_the_cache(&mut self) -> Vec<Segment> {
        let peak = self.whole_peak();
        let is_large: Vec<bool> = self.facts.iter().map(|facts| facts.result_bytes > UNCACHED_BYTES).collect();
        let whole_bytes = self.facts.iter().map(|facts| facts.result_bytes).collect::<Vec<_>>();
        let traffic =
            |steps: Range<usize>| steps.filter(|&step| is_large[step]).map(|step| whole_bytes[step]).sum::<usize>();
        let is_worth_trying = |steps: &Range<usize>| is_large[steps.start] && is_large[steps.end - 2];
        let total = |so_far: usize, segment: &Segment| match &segment.chain {
            None => (!segment.is_frugal).then(|| so_far + traffic(segment.steps.clone())),
            Some((chain, height)) => {
                let whole = chain.nodes.iter().filter(|node| !chain.streams[node.writes].is_line);
                let traffic: usize =
                    whole.map(|node| segment.steps.start + node.task).map(|step| traffic(step..step + 1)).sum();
                // Threads share the rows of a band.
                (segment.working_bytes <= 2 * CACHED_BYTES && *height >= 4).then(|| so_far + segment.cost + traffic)
            }
        };
        self.best(peak, is_worth_trying, total).expect("whole tasks are a partition")
    }

    /// The cheapest partition during which at most `limit` bytes are alive.
    pub(super) fn cheapest_within(&mut self, limit: usize) -> Option<Vec<Segment>> {
        let too_full = self.fuller_than(limit);
        self.best(limit, |steps| too_full[steps.clone()].contains(&true), |so_far, segment| Some(so_far + segment.cost))
    }

    /// The cheapest of the partitions during which the fewest bytes are alive.
    pub(super) fn smallest(&mut self) -> Vec<Segment> {
        let whole = (0..self.steps.len()).filter(|&step| self.facts[step].link.is_none());
        let floor = whole.filter_map(|step| self.alone(step).last().map(|segment| segment.bytes)).max().unwrap_or(0);
        let too_full = self.fuller_than(floor);
        let is_worth_trying = |steps: &Range<usize>| too_full[steps.clone()].contains(&true);
        let lowest = self.best(self.whole_peak(), is_worth_trying, |so_far, segment| Some(segment.bytes.max(so_far)));
        let peak = lowest.iter().flatten().map(|segment| segment.bytes).max().unwrap_or(0);
        self.cheapest_within(peak).or(lowest).expect("whole tasks are a partition")
    }

    fn whole_peak(&self) -> usize {
        (0..self.steps.len()).map(|step| self.alone(step)[0].bytes).max().unwrap_or(0)
    }

    fn fuller_than(&self, bytes: usize) -> Vec<bool> {
        (0..self.steps.len()).map(|step| self.alone(step)[0].bytes > bytes).collect()
    }

    /// The partition with the least `total`, of segments during which at most `limit` bytes are alive.
    fn best(
        &mut self,
        limit: usize,
        is_worth_trying: impl Fn(&Range<usize>) -> bool,
        total: impl Fn(usize, &Segment) -> Option<usize>,
    ) -> Option<Vec<Segment>> {
        let longest = (MAX_CHAINS / self.steps.len().max(1)).clamp(3, MAX_CHAIN);
        // For each prefix, the least total and the last segment on the way to it.
        let mut best: Vec<Option<(usize, Option<Segment>)>> = vec![Some((0, None))];
        for end in 1..=self.steps.len() {
            let mut candidates = self.alone(end - 1);
            let linked = self.facts[..end].iter().rev().take(longest).take_while(|facts| facts.link.is_some()).count();
            for steps in (2..=linked).map(|len| end - len..end) {
                if best[steps.start].is_some() && is_worth_trying(&steps) {
                    candidates.extend_from_slice(self.in_bands(steps, limit));
                }
            }
            let extend =
                |segment: Segment| Some((total(best[segment.steps.start].as_ref()?.0, &segment)?, Some(segment)));
            let fitting = candidates.into_iter().filter(|segment| segment.bytes <= limit);
            best.push(fitting.filter_map(extend).min_by_key(|(total, _)| *total));
        }
        let mut segments = Vec::new();
        while let Some(segment) = best.pop()??.1 {
            best.truncate(segment.steps.start + 1);
            segments.push(segment);
        }
        segments.reverse();
        Some(segments)
    }

    fn task(&self, step: usize) -> Option<&'a Task> {
        if let Step::Task(task) = &self.steps[step] { Some(task) } else { None }
    }

    /// The bytes of the buffers that are in use at some time during the steps.
    fn alive(&self, steps: &Range<usize>) -> usize {
        self.born[steps.end] - self.dead[steps.start]
    }

    fn scratch_bytes(&self, mut kernel: Kernel, is_frugal: bool) -> usize {
        if is_frugal {
            kernel.shrink_scratch();
        }
        kernel.scratch().iter().map(|scratch| scratch.bytes().next_multiple_of(self.alignment)).sum()
    }

    /// The ways to run a step by itself, the fastest first.
    fn alone(&self, step: usize) -> Vec<Segment> {
        let steps = step..step + 1;
        let facts = &self.facts[step];
        let way = |is_frugal: bool| {
            let scratch = self.task(step).map_or(0, |task| self.scratch_bytes(task.kernel.clone(), is_frugal));
            let parts = if is_frugal { facts.link.as_ref().map_or(MAX_BANDS, |link| link.rows.count()) } else { 0 };
            let bytes = self.alive(&steps) - facts.overwritten + scratch;
            let cost = parts * (TURN_COST + facts.weight_bytes);
            Segment { steps: steps.clone(), chain: None, is_frugal, bytes, working_bytes: scratch, cost }
        };
        let mut ways = vec![way(false), way(true)];
        ways.dedup_by_key(|way| way.bytes);
        ways
    }

    /// The ways to run the steps as a chain. The first search has the highest `limit`, so the later ones miss none.
    fn in_bands(&mut self, steps: Range<usize>, limit: usize) -> &[Segment] {
        if !self.chains.contains_key(&steps) {
            let ways = self.ways_in_bands(&steps, limit).unwrap_or_default();
            self.chains.insert(steps.clone(), ways);
        }
        &self.chains[&steps]
    }

    fn ways_in_bands(&self, steps: &Range<usize>, limit: usize) -> Option<Vec<Segment>> {
        let links: Vec<&Link> = self.facts[steps.clone()].iter().filter_map(|facts| facts.link.as_ref()).collect();
        let is_private = |id: BufferId| {
            self.sizes[id.0] > 0
                && self.lifetimes[id.0].is_some_and(|life| steps.contains(&life.first) && steps.contains(&life.last))
        };
        let chain = Rc::new(Chain::new(&links, is_private).filter(Chain::is_tight)?);
        let whole = self.alive(steps) - chain.replaced().map(|id| self.sizes[id.0]).sum::<usize>();
        if whole >= limit {
            return None;
        }
        let lowest = chain.height().div_ceil(MAX_BANDS);
        let heights = std::iter::successors(Some(lowest), |height| Some(2 * height));
        let heights = heights.take_while(|&height| height < chain.height()).map(|height| (height, false));
        let way = |(height, is_frugal)| {
            let (working_bytes, cost) = self.price(steps, &chain, height, is_frugal);
            let chain = Some((chain.clone(), height));
            Segment { steps: steps.clone(), chain, is_frugal, bytes: whole + working_bytes, working_bytes, cost }
        };
        // Taller bands take more memory.
        Some([(lowest, true)].into_iter().chain(heights).map(way).take_while(|way| way.bytes <= limit).collect())
    }

    /// The bytes of a chain's line buffers and scratch memory, and its cost.
    fn price(&self, steps: &Range<usize>, chain: &Chain, height: usize, is_frugal: bool) -> (usize, usize) {
        let band_rows = chain.band_rows(height);
        let turns = turns::play(chain, &band_rows);
        let overlay = Overlay::new(chain, &turns, self.alignment);
        let mut shared = 0;
        for (number, node) in chain.nodes.iter().enumerate() {
            let step = steps.start + node.task;
            let task = self.task(step).zip(self.facts[step].link.as_ref()).filter(|_| !node.is_copy);
            let kernel = task.map(|(task, link)| task.band_kernel(&link.rows, band_rows[number]));
            shared =
                shared.max(overlay.scratch[number] + kernel.map_or(0, |kernel| self.scratch_bytes(kernel, is_frugal)));
        }
        let own =
            (0..chain.streams.len()).filter(|&stream| chain.streams[stream].is_line && overlay.lines[stream].is_none());
        let line_bytes: usize =
            own.map(|stream| turns.line_bytes(chain, stream).next_multiple_of(self.alignment)).sum();

        let Turns { writes, capacities } = turns;
        let turn_cost = |write: &turns::Write| {
            let pitch = chain.streams[write.stream].pitch.unwrap_or(0);
            let dropped = (write.tops[1] - write.tops[0]) as usize;
            let moved = if dropped > 0 { capacities[write.stream].saturating_sub(dropped) * pitch } else { 0 };
            let read = match write.node.map(|node| &chain.nodes[node]) {
                Some(node) if !node.is_copy => self.facts[steps.start + node.task].weight_bytes,
                _ => (write.end - write.row) as usize * pitch,
            };
            TURN_COST + moved + read
        };
        let cost = chain.nodes.len() * STAGE_COST + writes.iter().map(turn_cost).sum::<usize>();
        (line_bytes + shared, if is_frugal { 2 * cost } else { cost })
    }
}
