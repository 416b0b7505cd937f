//! Makes one step of a chain: its line buffers, a task for each kind of band, and the list of turns.

use std::collections::HashMap;

use tenon_ir::{DType, Tensor};

use super::chain::{Chain, Node};
use super::overlay::Overlay;
use super::turns;
use crate::memory::{BufferId, Memory};
use crate::task::{Bands, Cursor, LineBuffer, Operand, RowUse, Rows, Slide, Stage, Step, Task, Turn};
use crate::view::View;

/// `height` is the number of rows in a band of the tallest task.
pub(super) fn build(memory: &mut Memory, steps: &[Step], chain: &Chain, height: usize, is_frugal: bool) -> Bands {
    let played = turns::play(chain, &chain.band_rows(height));
    let overlay = Overlay::new(chain, &played, memory.alignment);
    let shared = memory.temporary(DType::U8, &[0]).buffer;
    let tasks: Vec<&Task> = steps.iter().flat_map(Step::tasks).collect();
    let mut builder = Builder { memory, chain, tasks, lines: Vec::new(), line_of: Vec::new() };
    builder.allocate_lines(&played.capacities, &overlay, shared);

    let mut stages = Vec::new();
    let mut stage_of = HashMap::new();
    let mut turns = Vec::new();
    for write in played.writes {
        if let (Some(line), true) = (builder.line_of[write.stream], write.tops[0] != write.tops[1]) {
            turns.push(Turn::Drop { line, top: write.tops[1] });
        }
        let len = (write.end - write.row) as usize;
        let stage = *stage_of.entry((write.stream, write.node, len)).or_insert_with(|| {
            let mut stage = match write.node.map(|node| &chain.nodes[node]) {
                Some(node) if node.is_copy => builder.copy(node, len),
                Some(node) => builder.band(node, len),
                None => builder.padding(write.stream),
            };
            if is_frugal {
                stage.task.kernel.shrink_scratch();
            }
            add_scratch(builder.memory, &mut stage, shared, write.node.map_or(0, |node| overlay.scratch[node]));
            stages.push(stage);
            stages.len() - 1
        });
        turns.push(Turn::Run { stage, row: write.row });
    }
    Bands { stages, lines: builder.lines, turns }
}

struct Builder<'a> {
    memory: &'a mut Memory,
    chain: &'a Chain,
    tasks: Vec<&'a Task>,
    lines: Vec<LineBuffer>,
    /// The line buffer of each stream that has one.
    line_of: Vec<Option<usize>>,
}

impl Builder<'_> {
    fn allocate_lines(&mut self, capacities: &[usize], overlay: &Overlay, shared: BufferId) {
        for ((stream, &rows), offset) in self.chain.streams.iter().zip(capacities).zip(&overlay.lines) {
            self.line_of.push(stream.is_line.then_some(self.lines.len()));
            if stream.is_line {
                let shape = [rows, stream.pitch.unwrap_or(0)];
                let view = match *offset {
                    Some(offset) => self.memory.part(shared, offset, DType::U8, &shape),
                    None => self.memory.temporary(DType::U8, &shape),
                };
                self.memory.reserve_slack(view.buffer, stream.buffer.map_or(0, |id| self.memory.buffer(id).slack));
                self.lines.push(LineBuffer { view, top: turns::first_row(stream) });
            }
        }
    }

    fn rows(&self, node: &Node) -> Rows {
        self.tasks[node.task].rows().expect("a chain holds only tasks that have rows")
    }

    fn stream_of(&self, buffer: BufferId) -> Option<usize> {
        self.chain.streams.iter().position(|stream| stream.buffer == Some(buffer))
    }

    fn band(&self, node: &Node, len: usize) -> Stage {
        let rows = self.rows(node);
        let mut task = self.tasks[node.task].band(&rows, len);
        let copy = node.reads.iter().map(|read| read.0).find(|&stream| self.chain.streams[stream].buffer.is_none());
        let cursor = |operand: &mut Operand| {
            let slide = rows.slide_over(operand)?;
            let copy = copy.filter(|_| operand.rows == RowUse::Window);
            let stream = copy.or(self.stream_of(operand.view.buffer));
            Some(self.cursor(&mut operand.view, stream, rows.axis, slide))
        };
        Stage { cursors: task.all_operands_mut().map(cursor).collect(), task }
    }

    /// Copies rows of the task's windowed operand, which is dense.
    fn copy(&self, node: &Node, len: usize) -> Stage {
        let reader = self.tasks[node.task];
        let axis = self.rows(node).axis;
        let x = reader.view("x");
        let mut from = x.around(axis..axis + 1).narrowed(1, 0..len);
        let mut to = from.clone();
        let slide = Slide::pointwise(node.rows);
        let source = self.cursor(&mut from, self.stream_of(x.buffer), 1, slide);
        let target = self.cursor(&mut to, Some(node.writes), 1, slide);
        Stage {
            task: Task { origin: reader.origin.clone(), ..Task::copy(&from, &to) },
            cursors: vec![Some(target), Some(source)],
        }
    }

    /// Fills one row of a stream.
    fn padding(&mut self, stream: usize) -> Stage {
        let element: &Tensor = self.chain.streams[stream].padding.as_ref().expect("only padding lies outside a tensor");
        let shape = [1, self.chain.streams[stream].pitch.unwrap_or(0) / element.dtype().size()];
        let from = self.memory.constant(element.clone()).broadcast(&shape);
        let mut to = View::dense(from.buffer, from.dtype, &shape);
        let target = self.cursor(&mut to, Some(stream), 0, Slide::pointwise(1));
        Stage { task: Task::copy(&from, &to), cursors: vec![Some(target), None] }
    }

    /// How a view moves with the band. If the stream lies in a line buffer, the view is pointed there.
    fn cursor(&self, view: &mut View, stream: Option<usize>, axis: usize, slide: Slide) -> Cursor {
        let line = stream.and_then(|stream| self.line_of[stream]);
        let mut pitch = view.axes[axis].stride;
        if let Some((stream, line)) = stream.zip(line) {
            let lines = &self.lines[line].view;
            view.buffer = lines.buffer;
            pitch = (lines.width() / view.dtype.size()) as isize;
            if self.chain.streams[stream].buffer.is_none() {
                view.offset = 0;
            }
            view.offset += lines.offset / view.dtype.size() as isize;
        }
        Cursor { stride: slide.stride, before: slide.before as isize, pitch, line }
    }
}

/// Lays the kernel's scratch memory out in the `shared` buffer, from the offset `free` on.
fn add_scratch(memory: &mut Memory, Stage { task, cursors }: &mut Stage, shared: BufferId, mut free: usize) {
    for scratch in task.kernel.scratch() {
        cursors.insert(task.operands.len(), None);
        task.operands.push(Operand::write(scratch.name, &memory.part(shared, free, scratch.dtype, &[scratch.len])));
        free += scratch.bytes().next_multiple_of(memory.alignment);
    }
}
