//! Builds the epilogue of a group.

use std::collections::HashMap;

use tenon_ir::{DType, Result, Value};

use super::Selector;
use super::fusion::Group;
use crate::memory::Memory;
use crate::task::{Epilogue, Kernel, Operand, Register, RowUse, Task, VectorOp};
use crate::view::View;

/// An epilogue that has no result yet.
pub(super) struct Draft {
    shape: Vec<usize>,
    argument: DType,
    ops: Vec<(VectorOp, DType)>,
    operands: Vec<Operand>,
    registers: HashMap<Value, Register>,
}

impl Draft {
    /// For results of this shape, from a kernel that hands over vectors of the type `argument`.
    pub(super) fn new(shape: Vec<usize>, argument: DType) -> Self {
        Self { shape, argument, ops: Vec::new(), operands: Vec::new(), registers: HashMap::new() }
    }

    pub(super) fn push(&mut self, op: VectorOp, dtype: DType) -> Register {
        self.ops.push((op, dtype));
        Register(self.ops.len() - 1)
    }

    pub(super) fn argument(&mut self) -> Register {
        self.push(VectorOp::Argument, self.argument)
    }

    /// The elements of a view, broadcast to the results.
    pub(super) fn load(&mut self, memory: &Memory, view: &View) -> Register {
        let is_one_number = view.axes.iter().all(|axis| axis.len == 1 || axis.stride == 0);
        let op = match is_one_number.then(|| memory.known(&view.with_axes(Vec::new()))).flatten() {
            Some(number) if view.dtype == DType::F32 => VectorOp::Float(number.to_f32s()[0]),
            Some(number) => VectorOp::Integer(number.to_i64s()[0] as i32),
            None => VectorOp::Load(self.add(&view.broadcast(&self.shape), RowUse::Same)),
        };
        self.push(op, view.dtype)
    }

    /// An operand that an op indexes by itself.
    pub(super) fn table(&mut self, view: &View) -> usize {
        self.add(view, RowUse::Whole)
    }

    fn add(&mut self, view: &View, rows: RowUse) -> usize {
        let operand = Operand::read(format!("operand{}", self.operands.len()), view).by_rows(rows);
        self.operands.push(Operand { is_overwritable: rows == RowUse::Same, ..operand });
        self.operands.len() - 1
    }

    pub(super) fn store(self, stored: Register, result: &View, first_column: usize) -> Epilogue {
        let result = Operand::write("result", result).by_rows(RowUse::Same);
        Epilogue { argument: self.argument, ops: self.ops, stored, operands: self.operands, result, first_column }
    }

    /// A task with no kernel before the epilogue.
    pub(super) fn into_map(self, stored: Register, result: &View) -> Task {
        Task::new(Kernel::Map, []).with_epilogue(self.store(stored, result, result.rank()))
    }
}

impl Selector<'_> {
    pub(super) fn draft(&self, group: &Group, argument: DType) -> Draft {
        Draft::new(self.shape(group.last().outputs[0]), argument)
    }

    /// The register that holds a value. One from outside the group is loaded once.
    pub(super) fn register(&self, draft: &mut Draft, value: Value) -> Register {
        let known = draft.registers.get(&value).copied();
        let register = known.unwrap_or_else(|| draft.load(self.memory, &self.view(value)));
        draft.registers.insert(value, register);
        register
    }

    /// Adds the group's chain to a draft in which `head` is the result of the group's head.
    pub(super) fn epilogue(
        &mut self,
        group: &Group,
        mut draft: Draft,
        head: Register,
        first_column: usize,
    ) -> Result<Epilogue> {
        draft.registers.extend(group.head.map(|node| (node.outputs[0], head)));
        let stored = self.chain(group, &mut draft)?;
        for Operand { view, rows, .. } in &mut draft.operands {
            if *rows == RowUse::Same && view.stride_from(first_column).is_none() {
                *view = self.copied(view);
            }
        }
        let result = self.result(group.last().outputs[0], |view| view.stride_from(first_column).is_some());
        Ok(draft.store(stored, &result, first_column))
    }

    /// For a kernel whose results need no more than the group's chain.
    pub(super) fn plain_epilogue(&mut self, group: &Group, argument: DType, first_column: usize) -> Result<Epilogue> {
        let mut draft = self.draft(group, argument);
        let head = draft.argument();
        self.epilogue(group, draft, head, first_column)
    }

    /// The group's chain as a task of its own.
    pub(super) fn map(&mut self, group: &Group) -> Result<()> {
        let mut draft = self.draft(group, DType::F32);
        let stored = self.chain(group, &mut draft)?;
        let result = self.result(group.last().outputs[0], |_| true);
        self.push(draft.into_map(stored, &result));
        Ok(())
    }

    fn chain(&mut self, group: &Group, draft: &mut Draft) -> Result<Register> {
        for node in &group.chain {
            let op = self.vector_op(draft, node)?;
            let register = draft.push(op, self.graph.dtype(node.outputs[0]));
            draft.registers.insert(node.outputs[0], register);
        }
        Ok(draft.registers[&group.last().outputs[0]])
    }
}
