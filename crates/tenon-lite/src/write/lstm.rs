//! The fused LSTM, whose kernel keeps the state in two tensors of its own.

use tenon_ir::op::Lstm;
use tenon_ir::{DType, Element, Node, Quant, Result, Tensor, Type, Value, ensure, error};

use super::plan::{Id, Storage};
use super::translate::Translator;
use crate::schema::{self, Activation, Builtin};

const GATES: usize = 4;

impl Translator<'_> {
    pub(super) fn lstm(&mut self, node: &Node, lstm: &Lstm) -> Result<Vec<Id>> {
        let [x, hidden, cell] = [0, 1, 2].map(|at| self.tensor(node.inputs[at]));
        let is_kept = |state: Id| matches!(self.plan.slots[state.0].storage, Storage::Variable);
        ensure!(is_kept(hidden) && is_kept(cell), "the state of a fused LSTM must start at zero and stay inside it");

        // The gaps are the peepholes, the projection and the layer norms.
        let mut inputs = vec![Some(x)];
        inputs.extend(self.by_gate(node.inputs[3])?);
        inputs.extend(self.by_gate(node.inputs[4])?);
        inputs.extend([None; 3]);
        inputs.extend(self.by_gate(node.inputs[5])?);
        inputs.extend([None, None, Some(hidden), Some(cell)]);
        inputs.extend([None; GATES]);

        let ty = self.result(node);
        let mut intermediates = Vec::new();
        if ty.is_quantized() {
            let elements = std::iter::repeat_n(DType::F32.into(), GATES).chain([self.plan.ty(hidden).element()]);
            intermediates
                .extend(elements.map(|element: Element| self.plan.slot(Type::new(element, [0]), Storage::Arena)));
        }
        let Lstm { cell_clip, asymmetric } = *lstm;
        let options =
            schema::SequenceLstmOptions { activation: Activation::Tanh, cell_clip, asymmetric, ..Default::default() };
        let step = self.plan.apply_all(Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, options, inputs, &[ty]);
        step.intermediates = intermediates;
        Ok(vec![step.outputs[0], hidden, cell])
    }

    /// A tensor for each gate's rows, with the one scale that they share.
    fn by_gate(&mut self, weights: Value) -> Result<Vec<Option<Id>>> {
        let all = self.graph.stored_weights(weights).ok_or_else(|| error!("an LSTM's weights must be constant"))?;
        let (rows, bytes) = (all.shape()[0] / GATES, all.bytes().len() / GATES);
        let gate = |gate: usize| {
            let mut element = all.element().clone();
            if let Some(quant) = all.quant().filter(|quant| quant.axis.is_some()) {
                let scales = quant.scales.get(gate * rows..(gate + 1) * rows).unwrap_or_default();
                let is_shared = quant.axis == Some(0) && rows > 0 && scales.iter().all(|&scale| scale == scales[0]);
                ensure!(is_shared, "the weights of each gate of an LSTM must have one scale");
                element.quant = Some(Quant::per_tensor(scales[0], quant.zero_points[gate * rows]));
            }
            let data = all.bytes().slice(gate * bytes..(gate + 1) * bytes);
            let part = Tensor::from_bytes(element, [&[rows], &all.shape()[1..]].concat(), data)?;
            Ok(Some(self.derived_weights(weights, &part)))
        };
        (0..GATES).map(gate).collect()
    }
}
