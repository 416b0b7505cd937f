//! The order in which the nodes of a chain run their bands, and the rows that each line buffer must hold for it.
//!
//! The chain is played through on demand: before a node runs a band, the nodes before it run until the rows under its
//! window exist. So each row is computed once, as late as can be, and is kept only until its last reader has passed.

use super::chain::{Chain, Stream};

/// One band that is written to a stream.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) stream: usize,
    /// `None` for a row of padding.
    pub(super) node: Option<usize>,
    pub(super) row: isize,
    pub(super) end: isize,
    /// The first row of the stream that is still needed.
    pub(super) oldest: isize,
    /// The first row that the line buffer holds before the write, and from the write on.
    pub(super) tops: [isize; 2],
}

pub(super) struct Turns {
    pub(super) writes: Vec<Write>,
    /// The rows that each stream's line buffer holds.
    pub(super) capacities: Vec<usize>,
}

impl Turns {
    pub(super) fn line_bytes(&self, chain: &Chain, stream: usize) -> usize {
        self.capacities[stream] * chain.streams[stream].pitch.unwrap_or(0)
    }
}

/// The first row of a stream, which is negative if there is padding above it.
pub(super) fn first_row(stream: &Stream) -> isize {
    stream.readers.iter().map(|(_, slide)| -slide.before as isize).fold(0, isize::min)
}

pub(super) fn play(chain: &Chain, band_rows: &[usize]) -> Turns {
    let padded_to = chain.streams.iter().map(|stream| stream.rows as isize).collect();
    let mut player = Player { chain, band_rows, done: vec![0; chain.nodes.len()], padded_to, writes: Vec::new() };
    for (number, stream) in chain.streams.iter().enumerate() {
        (first_row(stream)..0).for_each(|row| player.write(number, None, row, row + 1));
    }
    // What exists whole is needed whole. Several such results advance together.
    let sinks: Vec<usize> =
        (0..chain.nodes.len()).filter(|&node| !chain.streams[chain.nodes[node].writes].is_line).collect();
    while let Some(node) = player.hindmost(&sinks) {
        player.run(node);
    }

    let mut writes = player.writes;
    let mut capacities = vec![0; chain.streams.len()];
    for write in &writes {
        capacities[write.stream] = capacities[write.stream].max((write.end - write.oldest) as usize);
    }
    let mut tops: Vec<isize> = chain.streams.iter().map(first_row).collect();
    for write in writes.iter_mut().filter(|write| chain.streams[write.stream].is_line) {
        let top = tops[write.stream];
        let is_full = write.end - top > capacities[write.stream] as isize;
        tops[write.stream] = if is_full { write.oldest } else { top };
        write.tops = [top, tops[write.stream]];
    }
    Turns { writes, capacities }
}

struct Player<'a> {
    chain: &'a Chain,
    band_rows: &'a [usize],
    /// The rows that each node has computed.
    done: Vec<usize>,
    /// The end of the padding below each stream, so far.
    padded_to: Vec<isize>,
    writes: Vec<Write>,
}

impl Player<'_> {
    fn is_running(&self, node: usize) -> bool {
        self.done[node] < self.chain.nodes[node].rows
    }

    /// The one that has done the least share of its rows. Among equals the last, which draws on the others.
    fn hindmost(&self, nodes: &[usize]) -> Option<usize> {
        let rows = |node: usize| self.chain.nodes[node].rows;
        let running = nodes.iter().copied().rev().filter(|&node| self.is_running(node));
        running.min_by(|&a, &b| (self.done[a] * rows(b)).cmp(&(self.done[b] * rows(a))))
    }

    fn run(&mut self, number: usize) {
        let chain = self.chain;
        let node = &chain.nodes[number];
        let row = self.done[number];
        let len = self.band_rows[number].min(node.rows - row);
        for &(stream, slide) in &node.reads {
            self.demand(stream, (row * slide.stride + slide.reach(len)) as isize - slide.before as isize);
        }
        // Two writers of one element keep their order.
        for &writer in chain.streams[node.writes].writers.iter().take_while(|&&writer| writer != number) {
            self.advance(writer, (row + len) as isize);
        }
        self.write(node.writes, Some(number), row as isize, (row + len) as isize);
        self.done[number] += len;
    }

    fn advance(&mut self, node: usize, end: isize) {
        while self.is_running(node) && (self.done[node] as isize) < end {
            self.run(node);
        }
    }

    /// Brings the rows of a stream above `end` into being.
    fn demand(&mut self, stream: usize, end: isize) {
        let chain = self.chain;
        chain.streams[stream].writers.iter().for_each(|&writer| self.advance(writer, end));
        (self.padded_to[stream]..end).for_each(|row| self.write(stream, None, row, row + 1));
        self.padded_to[stream] = self.padded_to[stream].max(end);
    }

    fn write(&mut self, stream: usize, node: Option<usize>, row: isize, end: isize) {
        let Stream { readers, writers, .. } = &self.chain.streams[stream];
        let readers = readers.iter().filter(|(reader, _)| self.is_running(*reader));
        let to_read =
            readers.map(|&(reader, slide)| (self.done[reader] * slide.stride) as isize - slide.before as isize);
        let to_write =
            writers.iter().filter(|&&writer| self.is_running(writer)).map(|&writer| self.done[writer] as isize);
        let oldest = to_read.chain(to_write).fold(row, isize::min);
        self.writes.push(Write { stream, node, row, end, oldest, tops: [0; 2] });
    }
}
