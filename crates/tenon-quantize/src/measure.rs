//! How far a quantized model's outputs are from the float model's.

use tenon_ir::{Graph, Model, Node, Op, Result, Tensor};

use crate::report::relative;
use crate::samples::{Sample, Samples, run_all};

/// Bounds on the samples that are compared on, which stay in memory and are run many times.
const MIN_SAMPLES: usize = 8;
const MAX_SAMPLES: usize = 256;
const MAX_OPERATIONS: f64 = 2e10;
const MAX_BYTES: usize = 256 << 20;

/// Some of the calibration samples, with the float model's outputs.
pub(crate) struct Reference {
    samples: Vec<Sample>,
    outputs: Vec<Vec<Tensor>>,
}

impl Reference {
    pub(crate) fn record(model: &Model, samples: &dyn Samples) -> Result<Self> {
        let graph = &model.graph;
        let work: f64 = graph.nodes().iter().map(|node| operations(graph, node)).sum();
        let output_bytes: usize = graph.outputs().iter().filter_map(|&output| graph.ty(output).bytes()).sum();
        let count = ((MAX_OPERATIONS / work) as usize).clamp(MIN_SAMPLES, MAX_SAMPLES);
        // Data is often sorted by class, so take from all of it, unless each sample must follow the one before.
        let stride = if model.states.is_empty() { samples.count().div_ceil(count).max(1) } else { 1 };
        let (mut kept, mut bytes) = (Vec::new(), 0);
        samples.read(&|position| position % stride == 0 && position / stride < count, &mut |sample| {
            if bytes < MAX_BYTES {
                bytes += output_bytes + sample.inputs.iter().map(|input| input.bytes().len()).sum::<usize>();
                kept.push(sample);
            }
            Ok(())
        })?;
        Ok(Self { outputs: outputs_of(model, &kept, count)?, samples: kept })
    }

    pub(crate) fn len(&self) -> usize {
        self.samples.len()
    }

    /// For each output, the power of its error as a share of its own, over the first `count` samples.
    ///
    /// `None` for indices and flags, and for an output whose size changed.
    pub(crate) fn noise(&self, model: &Model, count: usize) -> Result<Vec<Option<f64>>> {
        let mut powers = vec![Some((0.0, 0.0)); model.outputs.len()];
        for (got, expected) in outputs_of(model, &self.samples, count)?.iter().zip(&self.outputs) {
            for (power, (got, expected)) in powers.iter_mut().zip(got.iter().zip(expected)) {
                let is_real = expected.dtype().is_float() || expected.quant().is_some();
                *power = power.filter(|_| is_real && got.shape() == expected.shape());
                let Some((noise, signal)) = power else { continue };
                let [got, expected] = [got, expected].map(tenon_eval::dequantize);
                for (got, expected) in got?.iter::<f32>().zip(expected?.iter::<f32>()).filter(|pair| pair.1.is_finite())
                {
                    *noise += f64::from(got - expected).powi(2);
                    *signal += f64::from(expected).powi(2);
                }
            }
        }
        Ok(powers.into_iter().map(|power| power.map(|(noise, signal)| relative(noise, signal))).collect())
    }
}

fn outputs_of(model: &Model, samples: &dyn Samples, count: usize) -> Result<Vec<Vec<Tensor>>> {
    let mut outputs = Vec::new();
    let collect = |batch| {
        outputs.extend(batch);
        Ok(())
    };
    run_all(model, samples, count, |interpreter, _, inputs| interpreter.run(inputs), collect)?;
    Ok(outputs)
}

/// Roughly the work that a node takes. A dim that is not known counts as a small one.
pub(crate) fn operations(graph: &Graph, node: &Node) -> f64 {
    const UNKNOWN_DIM: f64 = 16.0;
    let sizes = |value| graph.shape(value).iter().map(|dim| dim.size().map_or(UNKNOWN_DIM, |size| size as f64));
    let depth: f64 = match node.op {
        Op::Constant(_) => 0.0,
        Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. } => {
            sizes(node.inputs[1]).skip(1).product()
        }
        Op::MatMul { transpose_a, .. } => sizes(node.inputs[0]).nth_back(transpose_a.into()).unwrap_or(1.0),
        _ => 1.0,
    };
    node.outputs.iter().map(|&output| sizes(output).product::<f64>() * depth).sum()
}
