//! Weights and biases, in the arrangement that the operators expect and the encoding that they came in.

use std::sync::Arc;

use tenon_ir::op::Sparsity;
use tenon_ir::{Affine, DType, Element, Node, Op, Quant, Result, Tensor, Value, error, infer, permutation};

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
        Ok(Some(match unscaled.zip(self.bias_element(node)) {
            Some((tensor, element)) => {
                self.plan.constant(&tensor.retyped(Element { dtype: tensor.dtype(), ..element })?)
            }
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
        Ok(self.plan.constant(&Tensor::zeros(self.bias_element(node).unwrap_or(DType::F32.into()), [count])?))
    }

    fn bias_element(&self, node: &Node) -> Option<Element> {
        let input = Affine::of(&self.graph.ty(node.inputs[0]).element())?;
        Some(input.bias_element(self.graph.ty(node.inputs[1]).quant.as_deref()?))
    }

    /// Weights in blocks come here only with the scale 1.
    pub(super) fn dequantize(&mut self, node: &Node) -> Id {
        let stored = match self.graph.as_constant(node.inputs[0]).filter(|it| it.element().blocks().is_some()) {
            Some(stored) => {
                let ty = stored.ty().with_element(Element::quantized(DType::I8, Quant::per_tensor(1.0, 0)));
                self.plan.slot(ty, Storage::Int4(stored.bytes().clone()))
            }
            None => self.tensor(node.inputs[0]),
        };
        self.plan.apply(Builtin::DEQUANTIZE, Options::None, &[stored], self.result(node))
    }

    pub(super) fn densify(&mut self, node: &Node, layout: &Arc<Sparsity>) -> Result<Id> {
        let values = self.graph.as_constant(node.inputs[0]).ok_or_else(|| error!("sparse values must be constant"))?;
        let ty = self.result(node);
        let sparse = self.plan.slot(ty.clone(), Storage::Sparse(values.bytes().clone(), layout.clone()));
        Ok(self.plan.apply(Builtin::DENSIFY, Options::None, &[sparse], ty))
    }
}
