//! A subgraph while it is being written.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use tenon_ir::op::{Opaque, Sparsity};
use tenon_ir::{DType, Origin, Shape, Tensor, Type};

use crate::schema::{Builtin, Options, ReshapeOptions, ShapeOptions, SqueezeOptions};

/// A tensor's position in its [`SubgraphDraft`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(pub usize);

/// Where a tensor's elements are.
pub(super) enum Storage {
    Arena,
    Constant(Bytes),
    /// `i8` values that the file holds two to a byte.
    Int4(Bytes),
    Sparse(Bytes, Arc<Sparsity>),
    /// Kept between calls, and updated in place by the one operator that reads it.
    Variable,
    /// There are none: the tensor is the handle of a resource variable.
    Handle,
}

pub(super) struct Slot {
    pub ty: Type,
    pub storage: Storage,
    pub name: String,
    /// The position of the step that computes it.
    pub producer: Option<usize>,
}

pub(super) struct Step {
    pub builtin: Builtin,
    pub custom: Option<Arc<Opaque>>,
    pub inputs: Vec<Option<Id>>,
    pub outputs: Vec<Id>,
    /// Tensors that only carry the scales of values inside the operator.
    pub intermediates: Vec<Id>,
    pub options: Options,
    /// The source node that it computes, or helps to.
    pub origin: Origin,
}

#[derive(Default)]
pub(super) struct SubgraphDraft {
    pub slots: Vec<Slot>,
    pub steps: Vec<Step>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    /// Results that nothing reads, of steps that are there to fail.
    pub checks: Vec<Id>,
    /// The source node that the next steps belong to.
    pub origin: Origin,
    integers: HashMap<(Vec<usize>, Vec<i32>), Id>,
}

impl SubgraphDraft {
    pub(super) fn ty(&self, id: Id) -> &Type {
        &self.slots[id.0].ty
    }

    pub(super) fn slot(&mut self, ty: Type, storage: Storage) -> Id {
        self.slots.push(Slot { ty, storage, name: String::new(), producer: None });
        Id(self.slots.len() - 1)
    }

    pub(super) fn constant(&mut self, tensor: &Tensor) -> Id {
        self.slot(tensor.ty(), Storage::Constant(tensor.bytes().clone()))
    }

    /// An `i32` constant. Shapes, axes and permutations repeat often, so equal ones are one tensor.
    pub(super) fn integers(&mut self, shape: &[usize], values: Vec<i32>) -> Id {
        let key = (shape.to_vec(), values);
        if let Some(&id) = self.integers.get(&key) {
            return id;
        }
        let id = self.constant(&Tensor::new(shape, key.1.clone()));
        self.integers.insert(key, id);
        id
    }

    pub(super) fn axes(&mut self, axes: &[usize]) -> Id {
        self.integers(&[axes.len()], axes.iter().map(|&axis| axis as i32).collect())
    }

    pub(super) fn axis(&mut self, axis: usize) -> Id {
        self.integers(&[], vec![axis as i32])
    }

    /// Adds an operator with one result.
    pub(super) fn apply(&mut self, builtin: Builtin, options: impl Into<Options>, inputs: &[Id], result: &Type) -> Id {
        self.apply_all(builtin, options, inputs.iter().copied().map(Some).collect(), &[result]).outputs[0]
    }

    pub(super) fn apply_all(
        &mut self,
        builtin: Builtin,
        options: impl Into<Options>,
        inputs: Vec<Option<Id>>,
        results: &[&Type],
    ) -> &mut Step {
        let outputs: Vec<Id> = results.iter().map(|&ty| self.slot(ty.clone(), Storage::Arena)).collect();
        let (options, origin) = (options.into(), self.origin.clone());
        self.push(Step { builtin, custom: None, inputs, outputs, intermediates: Vec::new(), options, origin })
    }

    pub(super) fn push(&mut self, step: Step) -> &mut Step {
        let position = self.steps.len();
        step.outputs.iter().for_each(|output| self.slots[output.0].producer = Some(position));
        self.steps.push(step);
        &mut self.steps[position]
    }

    /// Keeps the steps that have an effect, or lead to one or to an output.
    pub(super) fn drop_unused_steps(&mut self) {
        let mut is_used = vec![false; self.slots.len()];
        self.outputs.iter().chain(&self.checks).for_each(|output| is_used[output.0] = true);
        let is_needed = |step: &Step| {
            let has_effect = matches!(step.builtin, Builtin::ASSIGN_VARIABLE | Builtin::CALL_ONCE);
            let is_needed = has_effect || step.outputs.iter().any(|output| is_used[output.0]);
            step.inputs.iter().flatten().for_each(|input| is_used[input.0] |= is_needed);
            is_needed
        };
        let needed: Vec<Step> = self.steps.drain(..).rev().filter(is_needed).collect();
        for step in needed.into_iter().rev() {
            self.push(step);
        }
    }

    pub(super) fn shape_of(&mut self, x: Id) -> Id {
        let options = ShapeOptions { dtype: DType::I32.into() };
        self.apply(Builtin::SHAPE, options, &[x], &Type::new(DType::I32, [self.ty(x).rank()]))
    }

    /// The shape is in the options, since delegates take a tensor without data for one that is computed.
    pub(super) fn as_scalar(&mut self, x: Id) -> Id {
        self.apply(Builtin::RESHAPE, ReshapeOptions::default(), &[x], &self.ty(x).with_shape(Shape::SCALAR))
    }

    /// Replaces what [`Self::as_scalar`] writes, since onert loads no reshape that has only one operand.
    pub(super) fn squeeze_scalars(&mut self) {
        for step in self.steps.iter_mut().filter(|step| step.builtin == Builtin::RESHAPE) {
            if matches!(step.inputs[..], [Some(x)] if self.slots[x.0].ty.shape.is_static()) {
                (step.builtin, step.options) = (Builtin::SQUEEZE, SqueezeOptions::default().into());
            }
        }
    }

    /// A tensor of its own with the same elements.
    pub(super) fn copy(&mut self, x: Id) -> Id {
        let ty = self.ty(x).clone();
        if ty.rank() == 0 {
            return self.as_scalar(x);
        }
        let shape = ty.shape.sizes().map(|sizes| self.axes(&sizes)).unwrap_or_else(|| self.shape_of(x));
        self.apply(Builtin::RESHAPE, Options::None, &[x, shape], &ty)
    }

    /// Lists `x` as the next output. A runtime expects each to be a distinct tensor that an operator computes.
    pub(super) fn add_output(&mut self, x: Id) -> Id {
        let is_own = self.slots[x.0].producer.is_some() && !self.outputs.contains(&x);
        let output = if is_own { x } else { self.copy(x) };
        self.outputs.push(output);
        output
    }
}
