//! Which bytes of an arena are taken at which times, for the back ends' memory planners.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// A segment tree over time. Neighbouring blocks merge, so a query costs about the number of gaps that it finds, and
/// not the number of blocks.
pub struct Occupancy {
    /// What is taken during all of each node's times, beyond what the nodes above it hold.
    throughout: Vec<Ranges>,
    /// What is taken at any of its times, beyond that too.
    sometime: Vec<Ranges>,
    leaves: usize,
}

/// The end of each range by its start. No two of them touch.
#[derive(Clone, Default)]
struct Ranges(BTreeMap<usize, usize>);

impl Ranges {
    fn insert(&mut self, Range { mut start, mut end }: Range<usize>) {
        while let Some((&first, &last)) = self.0.range(..=end).next_back().filter(|(_, last)| **last >= start) {
            self.0.remove(&first);
            start = start.min(first);
            end = end.max(last);
        }
        self.0.insert(start, end);
    }
}

impl Occupancy {
    /// For the times below `times`.
    pub fn new(times: usize) -> Self {
        let leaves = times.next_power_of_two();
        Self { throughout: vec![Ranges::default(); 2 * leaves], sometime: vec![Ranges::default(); 2 * leaves], leaves }
    }

    pub fn take(&mut self, times: RangeInclusive<usize>, bytes: Range<usize>) {
        for (node, is_inside) in self.nodes(&times).into_iter().filter(|_| !bytes.is_empty()) {
            self.sometime[node].insert(bytes.clone());
            if is_inside {
                self.throughout[node].insert(bytes.clone());
            }
        }
    }

    /// The ranges that are free during all of the times, in order. The last ends at `usize::MAX`.
    pub fn gaps(&self, times: RangeInclusive<usize>) -> Vec<Range<usize>> {
        let ranges = |(node, is_inside): (usize, bool)| {
            if is_inside { &self.sometime[node].0 } else { &self.throughout[node].0 }
        };
        let mut taken: Vec<(&usize, &usize)> = self.nodes(&times).into_iter().flat_map(ranges).collect();
        taken.sort();
        let mut gaps = Vec::new();
        let mut free = 0;
        for (&start, &end) in taken {
            gaps.extend((start > free).then_some(free..start));
            free = free.max(end);
        }
        gaps.push(free..usize::MAX);
        gaps
    }

    /// The largest nodes that lie inside the times, and those above them.
    fn nodes(&self, times: &RangeInclusive<usize>) -> Vec<(usize, bool)> {
        let mut nodes = Vec::new();
        let mut pending = vec![(1, 0..self.leaves)];
        while let Some((node, span)) = pending.pop() {
            if span.end <= *times.start() || span.start > *times.end() {
                continue;
            }
            let is_inside = times.contains(&span.start) && times.contains(&(span.end - 1));
            nodes.push((node, is_inside));
            if !is_inside {
                let middle = span.start.midpoint(span.end);
                pending.extend([(2 * node, span.start..middle), (2 * node + 1, middle..span.end)]);
            }
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_are_the_bytes_that_no_block_takes_meanwhile() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut occupancy = Occupancy::new(21);
        let mut taken = [[false; 200]; 21];
        for _ in 0..150 {
            let first = random.usize(..21);
            let times = first..=random.usize(first..21.min(first + 9));
            let gaps = occupancy.gaps(times.clone());
            for byte in 0..200 {
                let is_taken = taken[times.clone()].iter().any(|bytes| bytes[byte]);
                assert_ne!(gaps.iter().any(|gap| gap.contains(&byte)), is_taken);
            }
            let start = random.usize(..195);
            let bytes = start..start + random.usize(..5);
            taken[times.clone()].iter_mut().for_each(|row| row[bytes.clone()].fill(true));
            occupancy.take(times, bytes);
        }
    }
}
