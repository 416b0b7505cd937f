//! Operators that reduce, accumulate and pick.

use tenon_ir::op::{Extreme, Reduce};
use tenon_ir::{DType, Dim, Node, Result, Tensor};

use super::plan::Id;
use super::translate::Translator;
use crate::schema::{self, Builtin, Options};

impl Translator<'_> {
    pub(super) fn reduce(&mut self, node: &Node, kind: Reduce, axes: &[usize]) -> Id {
        let builtin = match kind {
            Reduce::Sum => Builtin::SUM,
            Reduce::Mean => Builtin::MEAN,
            Reduce::Prod => Builtin::REDUCE_PROD,
            Reduce::Min => Builtin::REDUCE_MIN,
            Reduce::Max => Builtin::REDUCE_MAX,
            Reduce::Any => Builtin::REDUCE_ANY,
            Reduce::All => Builtin::REDUCE_ALL,
        };
        let axes = self.plan.axes(axes);
        self.direct(node, builtin, schema::ReducerOptions { keep_dims: true }, &[axes])
    }

    pub(super) fn arg_reduce(&mut self, node: &Node, kind: Extreme, axis: usize, dtype: DType) -> Result<Id> {
        let (builtin, options): (_, Options) = match kind {
            Extreme::Min => (Builtin::ARG_MIN, schema::ArgMinOptions { dtype: dtype.into() }.into()),
            Extreme::Max => (Builtin::ARG_MAX, schema::ArgMaxOptions { dtype: dtype.into() }.into()),
        };
        let mut without_axis = self.result(node).clone();
        without_axis.shape.remove(axis);
        let inputs = [self.tensor(node.inputs[0]), self.plan.axis(axis)];
        let positions = self.plan.apply(builtin, options, &inputs, &without_axis);
        self.reshape(positions, self.result(node))
    }

    pub(super) fn cumsum(&mut self, node: &Node, axis: usize, exclusive: bool, reverse: bool) -> Id {
        let axis = self.plan.axis(axis);
        self.direct(node, Builtin::CUMSUM, schema::CumsumOptions { exclusive, reverse }, &[axis])
    }

    pub(super) fn top_k(&mut self, node: &Node, k: &Dim) -> Result<Vec<Id>> {
        let inputs = [self.tensor(node.inputs[0]), self.scalar(k)?];
        Ok(self.direct_all(node, Builtin::TOPK_V2, Options::None, &inputs))
    }

    pub(super) fn non_max_suppression(&mut self, node: &Node, max: &Dim) -> Result<Vec<Id>> {
        let mut inputs = self.tensors(&node.inputs);
        // The kernel also skips a box whose overlap equals the threshold, so it gets the next number up.
        inputs[2] = match self.graph.as_constant(node.inputs[2]).and_then(Tensor::splat) {
            Some(threshold) => self.plan.constant(&Tensor::scalar((threshold as f32).next_up())),
            None => {
                let ty = self.graph.ty(node.inputs[2]);
                let [factor, least] =
                    [1f32.next_up(), f32::MIN_POSITIVE].map(|x| self.plan.constant(&Tensor::scalar(x)));
                let raised = self.plan.apply(Builtin::MUL, schema::MulOptions::default(), &[inputs[2], factor], ty);
                self.plan.apply(Builtin::ADD, schema::AddOptions::default(), &[raised, least], ty)
            }
        };
        inputs.insert(2, self.scalar(max)?);
        Ok(self.direct_all(node, Builtin::NON_MAX_SUPPRESSION_V4, Options::None, &inputs))
    }
}
