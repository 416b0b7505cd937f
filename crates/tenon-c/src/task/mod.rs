//! What the generated code does, as data: `select` makes it, `schedule` rearranges it, and `emit` prints it.

mod bands;
mod epilogue;
mod kernel;
mod language;
mod product;
mod rows;
mod text;
mod window;

pub(crate) use bands::{Bands, Cursor, LineBuffer, Stage, Turn};
pub(crate) use epilogue::{Bias, ByChannel, Epilogue, Register, Requantize, Rounding, Scaling, VectorOp, WeightedSum};
pub(crate) use kernel::{Kernel, MovingStart, QuantizedRowOp, RowOp, ScalarOp, Scratch, Size};
pub(crate) use language::{Attention, BlockProduct};
pub(crate) use product::{
    CACHED_BYTES, Conv, Depthwise, Gemm, Left, Numbers, PANEL, Packing, Reference, ReferenceResult, Right, Winograd,
};
pub(crate) use rows::Rows;
use tenon_ir::Origin;
pub(crate) use text::listing;
pub(crate) use window::{Slide, Window};

use crate::memory::{BufferId, Memory};
use crate::view::View;

/// One call of a kernel.
#[derive(Debug, Clone)]
pub(crate) struct Task {
    pub(crate) kernel: Kernel,
    pub(crate) operands: Vec<Operand>,
    /// What becomes of the results, if the kernel hands them over instead of storing them.
    pub(crate) epilogue: Option<Epilogue>,
    pub(crate) origin: Origin,
}

/// A tensor that a task reads or writes.
#[derive(Debug, Clone)]
pub(crate) struct Operand {
    /// The parameter that points to the view's first element.
    pub(crate) name: String,
    pub(crate) view: View,
    pub(crate) is_written: bool,
    /// Whether no element is read after the same element of the task's result is written.
    pub(crate) is_overwritable: bool,
    pub(crate) rows: RowUse,
}

/// What one row of a task's result needs of an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowUse {
    Whole,
    /// The row with the same number.
    Same,
    /// The rows under the kernel's window.
    Window,
}

impl Operand {
    pub(crate) fn read(name: impl Into<String>, view: &View) -> Self {
        Self { name: name.into(), view: view.clone(), is_written: false, is_overwritable: false, rows: RowUse::Whole }
    }

    pub(crate) fn write(name: impl Into<String>, view: &View) -> Self {
        Self { is_written: true, ..Self::read(name, view) }
    }

    pub(crate) fn overwritable(self) -> Self {
        Self { is_overwritable: true, ..self }
    }

    pub(crate) fn by_rows(self, rows: RowUse) -> Self {
        Self { rows, ..self }
    }
}

impl Task {
    pub(crate) fn new(kernel: Kernel, operands: impl Into<Vec<Operand>>) -> Self {
        Self { kernel, operands: operands.into(), epilogue: None, origin: Origin::default() }
    }

    pub(crate) fn with_epilogue(self, epilogue: Epilogue) -> Self {
        Self { epilogue: Some(epilogue), ..self }
    }

    /// The shapes are equal, unless both views are dense.
    pub(crate) fn copy(from: &View, to: &View) -> Self {
        let rows = if from.shape() == to.shape() { RowUse::Same } else { RowUse::Whole };
        let source = Operand { is_overwritable: from.is_dense() && to.is_dense(), ..Operand::read("x", from) };
        Self::new(Kernel::Copy, [Operand::write("y", to).by_rows(rows), source.by_rows(rows)])
    }

    /// The kernel's operands, and then the epilogue's.
    pub(crate) fn all_operands(&self) -> impl Iterator<Item = &Operand> {
        let of_epilogue = self.epilogue.iter().flat_map(|epilogue| epilogue.operands.iter().chain([&epilogue.result]));
        self.operands.iter().chain(of_epilogue)
    }

    pub(crate) fn all_operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let epilogue = self.epilogue.iter_mut();
        let of_epilogue = epilogue.flat_map(|epilogue| epilogue.operands.iter_mut().chain([&mut epilogue.result]));
        self.operands.iter_mut().chain(of_epilogue)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&View> {
        self.operands.iter().find(|operand| operand.name == name).map(|operand| &operand.view)
    }

    /// An operand that the kernel always has.
    pub(crate) fn view(&self, name: &str) -> &View {
        self.find(name).expect("selection gives a kernel its operands")
    }

    /// What the epilogue stores, or else the first operand that is written.
    pub(crate) fn result(&self) -> Option<&Operand> {
        let stored = self.epilogue.as_ref().map(|epilogue| &epilogue.result);
        stored.or_else(|| self.operands.iter().find(|operand| operand.is_written))
    }
}

/// Branches and loops are brackets in one list, so that a position in it is a time.
#[derive(Debug, Clone)]
pub(crate) enum Step {
    Task(Box<Task>),
    Bands(Box<Bands>),
    /// Copies each input to its place in the arena, unless the caller has put it there. So all are alive at once.
    Receive(Vec<Task>),
    If(Operand),
    Else,
    EndIf,
    Loop,
    BreakUnless(Operand),
    EndLoop,
}

impl From<Task> for Step {
    fn from(task: Task) -> Self {
        Self::Task(Box::new(task))
    }
}

/// A result that may take the memory of an operand, if nothing reads that later.
#[derive(Debug, Clone, Copy)]
pub(crate) struct InPlace {
    pub(crate) result: BufferId,
    pub(crate) operand: BufferId,
}

impl Step {
    pub(crate) fn tasks(&self) -> Vec<&Task> {
        match self {
            Self::Task(task) => vec![task],
            Self::Receive(copies) => copies.iter().collect(),
            Self::Bands(bands) => bands.stages.iter().map(|stage| &stage.task).collect(),
            Self::If(_) | Self::Else | Self::EndIf | Self::Loop | Self::BreakUnless(_) | Self::EndLoop => Vec::new(),
        }
    }

    /// Whether no step may be moved past this one.
    pub(crate) fn is_barrier(&self) -> bool {
        !matches!(self, Self::Task(_) | Self::Bands(_))
    }

    pub(crate) fn operands(&self) -> Vec<&Operand> {
        match self {
            Self::If(condition) | Self::BreakUnless(condition) => vec![condition],
            _ => self.tasks().into_iter().flat_map(Task::all_operands).collect(),
        }
    }

    pub(crate) fn operands_mut(&mut self) -> Vec<&mut Operand> {
        match self {
            Self::Task(task) => task.all_operands_mut().collect(),
            Self::Receive(copies) => copies.iter_mut().flat_map(Task::all_operands_mut).collect(),
            Self::Bands(bands) => bands.stages.iter_mut().flat_map(|stage| stage.task.all_operands_mut()).collect(),
            Self::If(condition) | Self::BreakUnless(condition) => vec![condition],
            Self::Else | Self::EndIf | Self::Loop | Self::EndLoop => Vec::new(),
        }
    }

    /// Each of the two buffers is all of one operand in the arena, and no other operand points into it.
    pub(crate) fn in_place(&self, memory: &Memory) -> Vec<InPlace> {
        let Self::Task(task) = self else { return Vec::new() };
        let is_alone = |view: &&View| {
            let uses = task.all_operands().filter(|other| other.view.buffer == view.buffer);
            memory.is_in_arena(view) && memory.is_whole(view) && uses.count() == 1
        };
        let Some(result) = task.result().map(|result| &result.view).filter(is_alone) else { return Vec::new() };
        let operands = task.all_operands().filter(|operand| operand.is_overwritable).map(|operand| &operand.view);
        let matching = operands.filter(|operand| is_alone(operand) && operand.bytes() == result.bytes());
        matching.map(|operand| InPlace { result: result.buffer, operand: operand.buffer }).collect()
    }
}
