//! An order of the steps that keeps few bytes alive at once, by a beam search.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::memory::{BufferId, Memory, Storage};
use crate::task::{InPlace, Step};

/// Bounds the search. Its cost is the beam's width times the square of the number of steps.
const EFFORT: usize = 4_000_000;
const WIDEST_BEAM: usize = 64;
/// A narrow beam still weighs so many of the steps that are ready.
const MIN_CHOICES: usize = 16;

/// `None` if the program is too long to search.
pub(super) fn frugal(memory: &Memory, steps: &[Step]) -> Option<Vec<usize>> {
    let count = steps.len();
    let width = (EFFORT / count.saturating_mul(count).max(1)).min(WIDEST_BEAM);
    let graph = (width > 0).then(|| Dependencies::new(memory, steps))?;
    let mut beam = vec![graph.start()];
    for _ in 0..count {
        let choices = beam
            .iter()
            .flat_map(|prefix| prefix.ready.iter().take(width.max(MIN_CHOICES)).map(move |&step| (prefix, step)));
        let mut choices: Vec<_> = choices.map(|(prefix, step)| (graph.cost(prefix, step), prefix, step)).collect();
        choices.sort_by_key(|(cost, ..)| *cost);
        // Prefixes with the same steps have the same future.
        let mut seen = HashSet::new();
        let distinct = choices.into_iter().filter(|(_, prefix, step)| seen.insert(prefix.digest ^ digest(*step)));
        beam = distinct.take(width).map(|(cost, prefix, step)| graph.extend(prefix, step, cost)).collect();
    }
    beam.into_iter().next().map(|prefix| prefix.order)
}

fn digest(step: usize) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(step)
}

struct Dependencies<'a> {
    memory: &'a Memory,
    in_place: Vec<Vec<InPlace>>,
    followers: Vec<BTreeSet<usize>>,
    /// The arena's buffers that each step uses.
    buffers: Vec<BTreeSet<BufferId>>,
    /// How many steps use each buffer.
    users: Vec<u32>,
}

/// The first steps of an order.
#[derive(Clone)]
struct Prefix {
    order: Vec<usize>,
    /// The digests of its steps, combined in a way that ignores their order.
    digest: u64,
    /// In ascending order.
    ready: Vec<usize>,
    /// How many steps each step still waits for.
    awaited: Vec<u32>,
    /// How many steps have used each buffer.
    used: Vec<u32>,
    cost: Cost,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    peak: usize,
    alive: usize,
}

impl<'a> Dependencies<'a> {
    fn new(memory: &'a Memory, steps: &[Step]) -> Self {
        let mut followers = vec![BTreeSet::new(); steps.len()];
        // For each buffer, the last step that wrote it and those that have read it since.
        let mut history: HashMap<BufferId, (Option<usize>, Vec<usize>)> = HashMap::new();
        let mut last_bracket = None;
        for (position, step) in steps.iter().enumerate() {
            let mut before: Vec<usize> = last_bracket.into_iter().collect();
            if step.is_barrier() {
                before.extend(last_bracket.replace(position).unwrap_or(0)..position);
            }
            for operand in step.operands() {
                let (writer, readers) = history.entry(operand.view.buffer).or_default();
                before.extend(*writer);
                if operand.is_written {
                    before.append(readers);
                    *writer = Some(position);
                } else {
                    readers.push(position);
                }
            }
            for earlier in before.into_iter().filter(|&earlier| earlier != position) {
                followers[earlier].insert(position);
            }
        }
        let in_arena = |step: &Step| {
            let buffers = step.operands().into_iter().map(|operand| operand.view.buffer);
            buffers.filter(|&id| matches!(memory.buffer(id).storage, Storage::Arena)).collect()
        };
        let buffers: Vec<BTreeSet<BufferId>> = steps.iter().map(in_arena).collect();
        let mut users = vec![0; memory.buffers.len()];
        buffers.iter().flatten().for_each(|id| users[id.0] += 1);
        let in_place = steps.iter().map(|step| step.in_place(memory)).collect();
        Self { memory, in_place, followers, buffers, users }
    }

    fn start(&self) -> Prefix {
        let mut awaited = vec![0; self.followers.len()];
        self.followers.iter().flatten().for_each(|&step| awaited[step] += 1);
        let ready = (0..awaited.len()).filter(|&step| awaited[step] == 0).collect();
        Prefix { order: Vec::new(), digest: 0, ready, awaited, used: vec![0; self.users.len()], cost: Cost::default() }
    }

    fn cost(&self, prefix: &Prefix, step: usize) -> Cost {
        let bytes = |id: &BufferId| self.memory.buffer(*id).bytes;
        let is_new = |id: &&BufferId| prefix.used[id.0] == 0;
        let dies = |id: &&BufferId| prefix.used[id.0] + 1 == self.users[id.0];
        let during = prefix.cost.alive + self.buffers[step].iter().filter(is_new).map(bytes).sum::<usize>();
        let shared = self.in_place[step].iter().find(|offer| is_new(&&offer.result) && dies(&&offer.operand));
        Cost {
            peak: prefix.cost.peak.max(during - shared.map_or(0, |offer| bytes(&offer.result))),
            alive: during - self.buffers[step].iter().filter(dies).map(bytes).sum::<usize>(),
        }
    }

    fn extend(&self, prefix: &Prefix, step: usize, cost: Cost) -> Prefix {
        let mut next = Prefix { cost, digest: prefix.digest ^ digest(step), ..prefix.clone() };
        next.order.push(step);
        next.ready.retain(|&ready| ready != step);
        self.buffers[step].iter().for_each(|id| next.used[id.0] += 1);
        for &follower in &self.followers[step] {
            next.awaited[follower] -= 1;
            if next.awaited[follower] == 0 {
                next.ready.insert(next.ready.partition_point(|&ready| ready < follower), follower);
            }
        }
        next
    }
}
