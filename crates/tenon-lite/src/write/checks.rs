//! Makes a file fail where the IR says that it does, and a kernel would go on.
//!
//! The formats have no assertion. But a gather fails on a position outside its table, so a gather from `[0]` gives 0
//! for 0, and fails on anything else.

use tenon_ir::{DType, Dim, Node, Result, Type};

use super::dims::dim_type;
use super::plan::Id;
use super::translate::Translator;
use crate::Profile;
use crate::schema::{self, Builtin, Options};

impl Translator<'_> {
    /// `value`, or a failure if any of the `excesses` is not 0.
    fn unless_nonzero(&mut self, value: Id, excesses: Id) -> Id {
        let (table, ty) = (self.plan.integers(&[1], vec![0]), self.plan.ty(excesses).clone());
        let mut zero = self.plan.apply(Builtin::GATHER, schema::GatherOptions::default(), &[table, excesses], &ty);
        if ty != dim_type() {
            let (options, axis) = (schema::ReducerOptions { keep_dims: true }, self.plan.axes(&[0]));
            zero = self.plan.apply(Builtin::SUM, options, &[zero, axis], &dim_type());
        }
        let ty = self.plan.ty(value).clone();
        self.plan.apply(Builtin::ADD, schema::AddOptions::default(), &[value, zero], &ty)
    }

    /// `size`, or a failure if one of the `axes` of the inputs has another. A runtime resizes each input by itself.
    pub(super) fn common_size(&mut self, size: Id, axes: &[(Id, usize)]) -> Id {
        let (mut shapes, mut positions, mut length) = (Vec::new(), Vec::new(), 0);
        for &(tensor, axis) in axes {
            shapes.push(self.shape_of(tensor));
            positions.push(length + axis);
            length += self.plan.ty(tensor).rank();
        }
        let vector = |length: usize| Type::new(DType::I32, [length]);
        let all = match shapes[..] {
            [only] => only,
            _ => self.plan.apply(
                Builtin::CONCATENATION,
                schema::ConcatenationOptions::default(),
                &shapes,
                &vector(length),
            ),
        };
        let (positions, ty) = (self.plan.axes(&positions), vector(axes.len()));
        let sizes = self.plan.apply(Builtin::GATHER, schema::GatherOptions::default(), &[all, positions], &ty);
        let excesses = self.plan.apply(Builtin::SUB, schema::SubOptions::default(), &[sizes, size], &ty);
        self.unless_nonzero(size, excesses)
    }

    /// The kernel moves an update that would stick out back inside.
    pub(super) fn update_slice(&mut self, node: &Node, starts: &[Dim]) -> Result<Id> {
        let [whole, part] = [0, 1].map(|at| self.graph.shape(node.inputs[at]));
        let mut positions = self.vector(starts)?;
        for (start, room) in starts.iter().zip(whole.iter().zip(part).map(|(whole, part)| whole - part)) {
            let may_stick_out = !(start.is_at_least(0) && start.is_at_most(&room));
            // TFLite Micro's gather checks nothing.
            if may_stick_out && self.target.profile == Profile::Cpu {
                let excess = self.dim(&(start - start.clamp(0, room)))?;
                positions = self.unless_nonzero(positions, excess);
            }
        }
        Ok(self.direct(node, Builtin::DYNAMIC_UPDATE_SLICE, Options::None, &[positions]))
    }
}
