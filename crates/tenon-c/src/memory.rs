//! The buffers of a model, and where each is stored.

use std::collections::HashMap;

use tenon_ir::{Contents, DType, Scalar, Tensor};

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

impl Buffer {
    /// 0 for one that is stored elsewhere.
    pub(crate) fn arena_bytes(&self) -> usize {
        if matches!(self.storage, Storage::Arena) { self.bytes + self.slack } else { 0 }
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) state_bytes: Option<usize>,
    /// Of each buffer in the arena, and of the weights.
    pub(crate) alignment: usize,
    constants: HashMap<(DType, Contents), BufferId>,
}

impl Memory {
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

    /// Whether the view is all of its buffer, in order.
    pub(crate) fn is_whole(&self, view: &View) -> bool {
        view.is_dense() && view.bytes() == self.buffer(view.buffer).bytes
    }

    /// Lets kernels read so many bytes past the end of a buffer in the arena or the state.
    pub(crate) fn reserve_slack(&mut self, id: BufferId, slack: usize) {
        let buffer = &mut self.buffers[id.0];
        buffer.slack = buffer.slack.max(slack);
        if let Storage::State(offset) = buffer.storage {
            self.state_bytes = self.state_bytes.max(Some(offset + buffer.bytes + slack));
        }
    }

    pub(crate) fn allocate(&mut self, storage: Storage, dtype: DType, shape: &[usize]) -> View {
        let view = View::dense(BufferId(self.buffers.len()), dtype, shape);
        self.buffers.push(Buffer { storage, bytes: view.bytes(), slack: 0 });
        view
    }

    /// A buffer of its own in the arena.
    pub(crate) fn temporary(&mut self, dtype: DType, shape: &[usize]) -> View {
        self.allocate(Storage::Arena, dtype, shape)
    }

    /// A tensor at an aligned offset in a buffer, which grows to hold it.
    pub(crate) fn part(&mut self, id: BufferId, offset: usize, dtype: DType, shape: &[usize]) -> View {
        let view = View { offset: (offset / dtype.size()) as isize, ..View::dense(id, dtype, shape) };
        self.buffers[id.0].bytes = self.buffer(id).bytes.max(offset + view.bytes());
        view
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
        let id = *self.constants.entry((tensor.dtype(), Contents(tensor.bytes().clone()))).or_insert(next);
        let view = View::dense(id, tensor.dtype(), tensor.shape());
        if id == next {
            self.buffers.push(Buffer { storage: Storage::Constant(tensor), bytes: view.bytes(), slack: 0 });
        }
        view
    }

    pub(crate) fn table<T: Scalar>(&mut self, values: Vec<T>) -> View {
        self.constant(Tensor::vector(values))
    }

    pub(crate) fn number(&mut self, dtype: DType, value: i64) -> View {
        self.constant(Tensor::from_i64s(dtype, [], [value]))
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
}
