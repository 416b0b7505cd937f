//! Which tensors are alive while each step runs, if the steps run in order and each writes its result whole.
//!
//! Weights take no working memory, and a reshape or a fused activation shares that of its operand. A loop takes over
//! the tensors that it carries, so they count in its body and not around it.

use std::ops::Range;

use tenon_ir::{Op, Value};

use super::{Scope, Step, sum};

pub(crate) struct Memory {
    pub(crate) buffers: Vec<Buffer>,
    /// For each step, the bytes of the buffers that are alive, with the peak of the step's own graphs.
    pub(crate) live_bytes: Vec<u64>,
}

pub(crate) struct Buffer {
    /// The first value that it holds.
    pub(crate) value: Value,
    pub(crate) bytes: u64,
    /// The steps during which it is alive.
    pub(crate) steps: Range<usize>,
}

impl Memory {
    pub(super) fn plan(scope: &Scope, steps: &[Step]) -> Option<Self> {
        let buffers = buffers(scope, steps)?;
        let mut changes = vec![0i128; steps.len() + 2];
        for buffer in buffers.iter().filter(|buffer| !buffer.steps.is_empty()) {
            changes[buffer.steps.start] += i128::from(buffer.bytes);
            changes[buffer.steps.end] -= i128::from(buffer.bytes);
        }
        let mut alive = 0;
        let live_bytes = steps.iter().zip(changes).map(|(step, change)| {
            alive += change;
            sum([u64::try_from(alive).ok(), nested_bytes(step)])
        });
        Some(Self { live_bytes: live_bytes.collect::<Option<_>>()?, buffers })
    }

    /// The first of the steps that need the most.
    pub(crate) fn peak_step(&self) -> Option<usize> {
        (0..self.live_bytes.len()).rev().max_by_key(|&step| self.live_bytes[step])
    }

    pub(crate) fn peak_bytes(&self) -> u64 {
        let inputs = || self.buffers.iter().fold(0u64, |sum, buffer| sum.saturating_add(buffer.bytes));
        self.peak_step().map_or_else(inputs, |step| self.live_bytes[step])
    }
}

fn nested_bytes(step: &Step) -> Option<u64> {
    step.nested.iter().try_fold(0, |most, graph| Some(graph.memory.as_ref()?.peak_bytes().max(most)))
}

fn buffers(scope: &Scope, steps: &[Step]) -> Option<Vec<Buffer>> {
    let (mut buffers, mut buffer_of) = (Vec::new(), vec![None; scope.graph.value_count()]);
    for value in scope.owned_inputs() {
        buffer_of[value.index()] = Some(buffers.len());
        buffers.push(Buffer { value, bytes: scope.bytes(value)?, steps: 0..0 });
    }
    // An activation may follow a reshape of its step's result, and so be known only once that is.
    let mut activation_of = vec![None; buffer_of.len()];
    for activation in steps.iter().filter_map(|step| step.activation) {
        activation_of[activation.inputs[0].index()] = Some(activation.outputs[0]);
    }
    for (position, Step { node, nested, .. }) in steps.iter().enumerate() {
        let is_carried = |operand: usize| match &node.op {
            Op::While { body, .. } => body.inputs()[operand] != body.outputs()[operand],
            _ => false,
        };
        for (operand, value) in node.inputs.iter().enumerate() {
            if let Some(buffer) = buffer_of[value.index()] {
                let Buffer { steps, .. } = &mut buffers[buffer];
                steps.end = steps.end.max(position + usize::from(!is_carried(operand)));
            }
        }
        for (result, &value) in node.outputs.iter().enumerate() {
            buffer_of[value.index()] = match node.op {
                Op::Reshape(_) | Op::Retype(_) => buffer_of[node.inputs[0].index()],
                Op::While { .. } if !is_carried(result) => buffer_of[node.inputs[result].index()],
                _ => {
                    // Until a nested graph ends, its results are its own.
                    let steps = position + usize::from(!nested.is_empty())..position + 1;
                    buffers.push(Buffer { value, bytes: scope.bytes(value)?, steps });
                    Some(buffers.len() - 1)
                }
            };
            if let Some(activated) = activation_of[value.index()] {
                buffer_of[activated.index()] = buffer_of[value.index()];
            }
        }
    }
    for buffer in scope.graph.outputs().iter().filter_map(|output| buffer_of[output.index()]) {
        buffers[buffer].steps.end = steps.len();
    }
    Some(buffers)
}
