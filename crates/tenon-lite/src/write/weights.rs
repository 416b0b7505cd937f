//! Weights and biases, in the arrangement that the operators expect and the encoding that they came in.

use std::sync::Arc;

use tenon_ir::op::Sparsity;
use tenon_ir::{DType, Element, Node, Op, Quant, Result, Tensor, Value, error, infer, permutation};

use super::plan::{Id, Storage};
use super::translate::Translator;
use crate::schema::{Builtin, Options};

impl Translator<'_> {
    /// A constant that stands for part of `weights`, decoded if they are.
    pub(super) fn derived_weights(&mut self, weights: Value, stored: &Tensor) -> Id {
        let constant = self.plan.constant(stored);
        if self.graph.as_constant(weights).is_some() {
            return constant;
        }
        self.plan.apply(Builtin::DEQUANTIZE, Options::None, &[constant], &stored.ty().with_element(DType::F32))
    }

    pub(super) fn transposed_weights(&mut self, weights: Value, perm: &[usize]) -> Result<Id> {
        let (op, producer) = (Op::Transpose(perm.to_vec()), self.graph.producer(weights));
        if let Some(stored) = self.graph.stored_weights(weights) {
            let transposed = tenon_eval::evaluate(&op, &[stored], &infer(&op, &[&stored.ty()])?)?;
            return Ok(self.derived_weights(weights, &transposed[0]));
        }
        if let Some(node) = producer.filter(|node| node.op == Op::Transpose(permutation::inverse(perm))) {
            return Ok(self.tensor(node.inputs[0]));
        }
        let ty = infer(&op, &[self.graph.ty(weights)])?.remove(0);
        Ok(self.transpose(self.tensor(weights), perm, &ty))
    }

    /// The third operand of a layer. Integer kernels check its scale, so one without gets the scale of the products.
    pub(super) fn bias(&mut self, node: &Node) -> Result<Option<Id>> {
        let Some(&bias) = node.inputs.get(2) else { return Ok(None) };
        let unscaled = self.graph.as_constant(bias).filter(|tensor| tensor.quant().is_none());
        Ok(Some(match unscaled.zip(self.scale_of_products(node)) {
            Some((tensor, quant)) => self.plan.constant(&tensor.retyped(Element::quantized(tensor.dtype(), quant))?),
            None => self.tensor(bias),
        }))
    }

    pub(super) fn bias_or_zeros(&mut self, node: &Node) -> Result<Id> {
        if let Some(bias) = self.bias(node)? {
            return Ok(bias);
        }
        let filters = &self.graph.shape(node.inputs[1])[0];
        let Some(count) = filters.size() else {
            let (zero, shape) = (self.plan.constant(&Tensor::scalar(0f32)), self.dim(filters)?);
            return Ok(self.plan.apply(
                Builtin::FILL,
                Options::None,
                &[shape, zero],
                &tenon_ir::Type::new(DType::F32, [filters]),
            ));
        };
        let dtype = if self.graph.dtype(node.inputs[0]) == DType::I16 { DType::I64 } else { DType::I32 };
        let element = self.scale_of_products(node).map_or(DType::F32.into(), |quant| Element::quantized(dtype, quant));
        Ok(self.plan.constant(&Tensor::zeros(element, [count])?))
    }

    fn scale_of_products(&self, node: &Node) -> Option<Arc<Quant>> {
        let [x, weights] = [0, 1].map(|at| self.graph.ty(node.inputs[at]).quant.as_deref());
        let ((scale, _), weights) = (x?.uniform()?, weights?);
        let scales = weights.scales.iter().map(|weight| weight * scale).collect();
        Some(Arc::new(Quant { scales, zero_points: vec![0; weights.scales.len()], axis: weights.axis, blocks: None }))
    }

    pub(super) fn densify(&mut self, node: &Node, layout: &Arc<Sparsity>) -> Result<Id> {
        let values = self.graph.as_constant(node.inputs[0]).ok_or_else(|| error!("sparse values must be constant"))?;
        let ty = self.result(node);
        let sparse = self.plan.slot(ty.clone(), Storage::Sparse(values.bytes().clone(), layout.clone()));
        Ok(self.plan.apply(Builtin::DENSIFY, Options::None, &[sparse], ty))
    }
}
