//! Lays out the memory of a chain that is in use for only a turn or two, so that all stages share it.
//!
//! That is the kernels' scratch memory, and each line buffer whose rows go straight from their writer to their reader.

use super::chain::{Chain, Stream};
use super::turns::Turns;

pub(super) struct Overlay {
    /// For each stream, where its line buffer lies in the shared memory, if it does.
    pub(super) lines: Vec<Option<usize>>,
    /// For each node, where its scratch memory starts: past the line buffers that it uses.
    pub(super) scratch: Vec<usize>,
}

impl Overlay {
    pub(super) fn new(chain: &Chain, turns: &Turns, alignment: usize) -> Self {
        let is_handed_over = handed_over(chain, turns);
        let bytes = |stream: usize| turns.line_bytes(chain, stream).next_multiple_of(alignment);
        let mut lines = vec![None; chain.streams.len()];
        let mut scratch = Vec::new();
        for node in &chain.nodes {
            let ends = node.reads.iter().filter_map(|&(stream, _)| Some(lines[stream]? + bytes(stream)));
            let mut end = ends.max().unwrap_or(0);
            if is_handed_over[node.writes] {
                lines[node.writes] = Some(end);
                end += bytes(node.writes);
            }
            scratch.push(end);
        }
        Self { lines, scratch }
    }
}

/// For each stream, whether it holds nothing of value while any node runs but its one writer and its one reader.
fn handed_over(chain: &Chain, turns: &Turns) -> Vec<bool> {
    let is_pipe = |stream: &Stream| {
        stream.is_line && stream.padding.is_none() && (stream.writers.len(), stream.readers.len()) == (1, 1)
    };
    let mut handed_over: Vec<bool> = chain.streams.iter().map(is_pipe).collect();
    let reads = |node: Option<usize>| node.into_iter().flat_map(|node| &chain.nodes[node].reads).map(|read| read.0);
    for pair in turns.writes.windows(2).filter(|pair| (pair[0].node, pair[0].stream) != (pair[1].node, pair[1].stream))
    {
        let [before, after] = [&pair[0], &pair[1]];
        // A writer starts on an empty buffer, and is followed by its reader, which follows no other node.
        handed_over[after.stream] &= after.oldest == after.row;
        handed_over[before.stream] &= reads(after.node).any(|stream| stream == before.stream);
        reads(after.node).filter(|&stream| stream != before.stream).for_each(|stream| handed_over[stream] = false);
    }
    handed_over
}
