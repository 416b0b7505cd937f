//! A lowered model: buffers, C functions, and the steps that call them.

use std::collections::{BTreeSet, HashMap};

use tenon_ir::{Bytes, DType, Origin, Tensor};

use crate::library::Kernel;
use crate::view::View;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BufferId(pub(crate) usize);

#[derive(Debug, Clone)]
pub(crate) enum Storage {
    Arena,
    /// The caller's, by its position among the inputs and then the outputs.
    Port(usize),
    /// At this offset in the state.
    State(usize),
    Constant(Tensor),
}

#[derive(Debug, Clone)]
pub(crate) struct Buffer {
    pub(crate) storage: Storage,
    pub(crate) bytes: usize,
    /// Bytes past the end that a kernel reads, and ignores.
    pub(crate) slack: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Argument {
    pub(crate) view: View,
    pub(crate) is_written: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) function: String,
    pub(crate) arguments: Vec<Argument>,
    /// Whether the function returns a status.
    pub(crate) can_fail: bool,
    /// Pairs of a result and an operand whose memory it may take, if nothing reads that later.
    pub(crate) in_place: Vec<[BufferId; 2]>,
    pub(crate) origin: Origin,
}

/// Branches and loops are brackets in one list, so that a position in it is a time.
#[derive(Debug, Clone)]
pub(crate) enum Step {
    Call(Call),
    If(Argument),
    Else,
    EndIf,
    Loop,
    BreakUnless(Argument),
    EndLoop,
}

impl Step {
    pub(crate) fn arguments(&self) -> &[Argument] {
        match self {
            Self::Call(call) => &call.arguments,
            Self::If(condition) | Self::BreakUnless(condition) => std::slice::from_ref(condition),
            Self::Else | Self::EndIf | Self::Loop | Self::EndLoop => &[],
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) steps: Vec<Step>,
    /// The steps that give the state its first values.
    pub(crate) reset: Vec<Step>,
    pub(crate) state_bytes: Option<usize>,
    /// Of each buffer in the arena and the state, and of the weights.
    pub(crate) alignment: usize,
    pub(crate) kernels: BTreeSet<Kernel>,
    /// Definitions, each after those that it uses.
    pub(crate) functions: Vec<String>,
    names: HashMap<String, String>,
    constants: HashMap<(DType, Bytes), BufferId>,
}

impl Program {
    pub(crate) fn new(alignment: usize) -> Self {
        Self { alignment, ..Self::default() }
    }

    pub(crate) fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    pub(crate) fn is_constant(&self, view: &View) -> bool {
        matches!(self.buffer(view.buffer).storage, Storage::Constant(_))
    }

    pub(crate) fn is_in_arena(&self, view: &View) -> bool {
        matches!(self.buffer(view.buffer).storage, Storage::Arena)
    }

    pub(crate) fn allocate(&mut self, storage: Storage, dtype: DType, shape: &[usize]) -> View {
        let view = View::dense(BufferId(self.buffers.len()), dtype, shape);
        self.buffers.push(Buffer { storage, bytes: view.bytes(), slack: 0 });
        view
    }

    pub(crate) fn scratch(&mut self, dtype: DType, shape: &[usize]) -> View {
        self.allocate(Storage::Arena, dtype, shape)
    }

    pub(crate) fn state(&mut self, dtype: DType, shape: &[usize]) -> View {
        let offset = self.state_bytes.unwrap_or(0).next_multiple_of(8);
        let view = self.allocate(Storage::State(offset), dtype, shape);
        self.state_bytes = Some(offset + view.bytes());
        view
    }

    /// Equal constants are stored once.
    pub(crate) fn constant(&mut self, tensor: Tensor) -> View {
        let next = BufferId(self.buffers.len());
        let id = *self.constants.entry((tensor.dtype(), tensor.bytes().clone())).or_insert(next);
        let view = View::dense(id, tensor.dtype(), tensor.shape());
        if id == next {
            self.buffers.push(Buffer { storage: Storage::Constant(tensor), bytes: view.bytes(), slack: 0 });
        }
        view
    }

    /// The elements of a view, if they are known now.
    pub(crate) fn known(&self, view: &View) -> Option<Tensor> {
        let Storage::Constant(tensor) = &self.buffer(view.buffer).storage else { return None };
        let bytes = if view.is_dense() {
            tensor.bytes().slice(view.offset as usize * view.dtype.size()..).slice(..view.bytes())
        } else {
            tenon_ir::with_scalar!(view.dtype, T => Tensor::vector(view.gather(&tensor.values::<T>())).bytes().clone())
        };
        Tensor::from_bytes(view.dtype, view.shape(), bytes).ok()
    }

    /// Defines `head NAME rest` and gives the name. Equal functions are defined once, so repeated layers share code.
    pub(crate) fn define(&mut self, head: &str, stem: &str, rest: &str) -> String {
        let name = self.names.entry(format!("{head}{rest}")).or_insert_with(|| {
            let name = format!("{stem}_{}", self.functions.len());
            self.functions.push(format!("{head} {name}{rest}"));
            name
        });
        name.clone()
    }
}
