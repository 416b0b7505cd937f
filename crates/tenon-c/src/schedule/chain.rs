//! How rows flow through consecutive tasks, if those can take turns on bands.

use tenon_ir::Tensor;

use crate::memory::BufferId;
use crate::task::{Operand, Rows, Slide, Task};

/// What the scheduler needs to know of a task that can run in bands.
pub(super) struct Link {
    pub(super) rows: Rows,
    accesses: Vec<Access>,
}

/// A task's use of an operand that is not a constant.
struct Access {
    buffer: BufferId,
    is_written: bool,
    /// `None` if each band needs all of it.
    slide: Option<Slide>,
    /// The bytes from one row to the next, if the rows are the buffer's consecutive parts of that size.
    pitch: Option<usize>,
    /// The bytes of the elements in one row.
    row_bytes: usize,
}

impl Link {
    pub(super) fn new(task: &Task, is_constant: impl Fn(&Operand) -> bool) -> Option<Self> {
        let rows = task.rows()?;
        let access = |operand: &Operand| {
            let slide = rows.slide_over(operand);
            let pitch =
                slide.and_then(|_| operand.view.pitch(rows.axis)).map(|pitch| pitch * operand.view.dtype.size());
            let row_bytes = slide.map_or(0, |slide| operand.view.bytes() / slide.input.max(1));
            Access { buffer: operand.view.buffer, is_written: operand.is_written, slide, pitch, row_bytes }
        };
        let is_padded = |operand: &Operand| rows.slide_over(operand).is_some_and(Slide::reads_padding);
        let accesses = task.all_operands().filter(|operand| !is_constant(operand) || is_padded(operand)).map(access);
        Some(Self { accesses: accesses.collect(), rows })
    }
}

pub(super) struct Chain {
    /// Each comes after those that it reads from.
    pub(super) nodes: Vec<Node>,
    pub(super) streams: Vec<Stream>,
}

pub(super) struct Node {
    /// The position of its task in the chain.
    pub(super) task: usize,
    /// Whether it only copies the task's windowed operand to a line buffer, which has room for padding.
    pub(super) is_copy: bool,
    pub(super) rows: usize,
    pub(super) granule: usize,
    pub(super) reads: Vec<(usize, Slide)>,
    pub(super) writes: usize,
}

/// A tensor that the chain writes from top to bottom.
pub(super) struct Stream {
    /// `None` for a copy.
    pub(super) buffer: Option<BufferId>,
    /// Whether it lies in a line buffer. Otherwise it exists whole, since it is used outside the chain.
    pub(super) is_line: bool,
    pub(super) rows: usize,
    pub(super) pitch: Option<usize>,
    /// What its rows of padding hold.
    pub(super) padding: Option<Tensor>,
    pub(super) writers: Vec<usize>,
    pub(super) readers: Vec<(usize, Slide)>,
}

impl Chain {
    /// `None` if a task needs another's result in some other way than row by row. `is_private` tells the buffers that
    /// nothing else uses.
    pub(super) fn new(links: &[&Link], is_private: impl Fn(BufferId) -> bool) -> Option<Self> {
        let mut chain = Self { nodes: Vec::new(), streams: Vec::new() };
        let mut read = Vec::new();
        for (task, link) in links.iter().enumerate() {
            let mut reads = Vec::new();
            for access in link.accesses.iter().filter(|access| !access.is_written) {
                read.push(access.buffer);
                let mut stream = chain.stream_for(access)?;
                if let Some(stream) = stream {
                    chain.streams[stream].is_line = is_private(access.buffer);
                }
                if access.slide.is_some_and(Slide::reads_padding) {
                    stream = Some(chain.padded(stream, access, task, link.rows.padding.as_ref()?));
                }
                reads.extend(stream.zip(access.slide));
            }
            let mut written = link.accesses.iter().filter(|access| access.is_written);
            let result = written.next().filter(|result| written.next().is_none() && !read.contains(&result.buffer))?;
            let stream = chain.stream_for(result)?;
            let rows = link.rows.count();
            let writes = stream.unwrap_or_else(|| chain.add_stream(Some(result.buffer), rows, result.pitch));
            chain.add_node(Node { task, is_copy: false, rows, granule: link.rows.granule, reads, writes });
        }
        Some(chain)
    }

    /// The stream that holds the buffer, if there is one. `None` if its rows are not those of the access.
    fn stream_for(&self, access: &Access) -> Option<Option<usize>> {
        let Some(stream) = self.streams.iter().position(|stream| stream.buffer == Some(access.buffer)) else {
            return Some(None);
        };
        let Stream { rows, pitch, .. } = self.streams[stream];
        (pitch.is_some() && access.pitch == pitch && access.slide?.input == rows).then_some(Some(stream))
    }

    /// A line buffer with this padding: the `source` itself if it can be that, and else a copy of the operand.
    fn padded(&mut self, source: Option<usize>, access: &Access, task: usize, padding: &Tensor) -> usize {
        let suits = |&stream: &usize| {
            let stream = &self.streams[stream];
            stream.is_line
                && stream.pitch == Some(access.row_bytes)
                && stream.padding.as_ref().is_none_or(|other| other == padding)
        };
        let stream = source.filter(suits).unwrap_or_else(|| {
            let rows = access.slide.map_or(0, |slide| slide.input);
            let copy = self.add_stream(None, rows, Some(access.row_bytes));
            let reads = source.map(|source| (source, Slide::pointwise(rows))).into_iter().collect();
            self.add_node(Node { task, is_copy: true, rows, granule: 1, reads, writes: copy });
            copy
        });
        self.streams[stream].padding = Some(padding.clone());
        stream
    }

    fn add_stream(&mut self, buffer: Option<BufferId>, rows: usize, pitch: Option<usize>) -> usize {
        let is_line = buffer.is_none();
        self.streams.push(Stream {
            buffer,
            is_line,
            rows,
            pitch,
            padding: None,
            writers: Vec::new(),
            readers: Vec::new(),
        });
        self.streams.len() - 1
    }

    fn add_node(&mut self, node: Node) {
        let number = self.nodes.len();
        node.reads.iter().for_each(|&(stream, slide)| self.streams[stream].readers.push((number, slide)));
        self.streams[node.writes].writers.push(number);
        self.nodes.push(node);
    }

    /// The buffers that never exist whole.
    pub(super) fn replaced(&self) -> impl Iterator<Item = BufferId> {
        self.streams.iter().filter(|stream| stream.is_line).filter_map(|stream| stream.buffer)
    }

    /// Whether the first task feeds another, and the last is fed. Otherwise a shorter chain does as well.
    pub(super) fn is_tight(&self) -> bool {
        let is_fed = |node: &Node| node.reads.iter().any(|&(stream, _)| self.streams[stream].buffer.is_some());
        let feeds = |node: &Node| !node.is_copy && !self.streams[node.writes].readers.is_empty();
        let last = self.nodes.last().map_or(0, |node| node.task);
        self.nodes.iter().any(|node| node.task == 0 && feeds(node))
            && self.nodes.iter().any(|node| node.task == last && is_fed(node))
    }

    /// The rows of the tallest task.
    pub(super) fn height(&self) -> usize {
        self.nodes.iter().map(|node| node.rows).max().unwrap_or(1)
    }

    /// The rows in each node's bands, if those of the tallest have about `height`.
    pub(super) fn band_rows(&self, height: usize) -> Vec<usize> {
        let tallest = self.height();
        let of_node = |node: &Node| {
            let rows = (node.rows * height).div_ceil(tallest).next_multiple_of(node.granule);
            // A shorter last band needs code of its own.
            let divides = |&rows: &usize| node.rows.is_multiple_of(rows) && rows.is_multiple_of(node.granule);
            (rows - rows / 3..=rows).rfind(divides).unwrap_or(rows).min(node.rows)
        };
        self.nodes.iter().map(of_node).collect()
    }
}
