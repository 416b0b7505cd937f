//! Tasks that take turns on bands of rows, so that the tensors between them never exist whole.

use super::Task;
use crate::view::View;

#[derive(Debug, Clone)]
pub(crate) struct Bands {
    pub(crate) stages: Vec<Stage>,
    pub(crate) lines: Vec<LineBuffer>,
    pub(crate) turns: Vec<Turn>,
}

/// A task for one band.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub(crate) task: Task,
    /// For each of the task's operands that moves with the band.
    pub(crate) cursors: Vec<Option<Cursor>>,
}

/// The band that starts at row `r` of a stage's result starts at row `r * stride - before` of an operand.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor {
    pub(crate) stride: usize,
    pub(crate) before: isize,
    /// The elements from one row to the next.
    pub(crate) pitch: isize,
    /// The line buffer that holds the operand, unless it exists whole.
    pub(crate) line: Option<usize>,
}

/// Holds some consecutive rows of a tensor. Rows of padding count as the tensor's own, so the first may be negative.
#[derive(Debug, Clone)]
pub(crate) struct LineBuffer {
    /// `[rows, bytes in a row]`
    pub(crate) view: View,
    /// The first row that it holds at the start.
    pub(crate) top: isize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    /// A stage computes the band that starts at this row.
    Run { stage: usize, row: isize },
    /// A line buffer drops the rows above this one.
    Drop { line: usize, top: isize },
}
