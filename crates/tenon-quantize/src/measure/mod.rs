//! How far a quantized model's outputs are from the source's.

mod parts;
mod sets;

use std::iter::successors;

use tenon_ir::{DType, Graph, Model, Node, Op, Result, Tensor, Value};

use crate::report::{decibels, relative};
use crate::samples::{Sample, Samples, results_of};
pub(crate) use parts::Parts;

/// The samples stay in memory, with the source's outputs.
const MAX_BYTES: usize = 256 << 20;

/// Some samples, with what the source gives for them.
pub(crate) struct Reference {
    pub samples: Vec<Sample>,
    /// For each output, its tensor for each sample, as floats.
    pub expected: Vec<Vec<Tensor>>,
    pub kinds: Vec<OutputKind>,
}

/// How an output is compared.
pub(crate) enum OutputKind {
    /// Element by element. With `has_classes`, each row is the scores of one decision.
    Reals { parts: Parts, has_classes: bool },
    /// Positions or flags, which are right or wrong.
    Indices,
    /// Rows of this width, whose order and number depend on close calls, as detections' do.
    Set { width: usize },
}

/// How one output compares.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Distance {
    /// The power of the error as a share of the signal's, in the part where that is largest.
    pub noise: f64,
    /// The share of decisions that are the source's, if the output makes any.
    pub agreement: Option<f64>,
}

impl Reference {
    pub(crate) fn record(source: &Model, samples: &dyn Samples) -> Result<Self> {
        let graph = &source.graph;
        let output_bytes: usize = graph.outputs().iter().filter_map(|&output| graph.ty(output).bytes()).sum();
        let (mut kept, mut bytes) = (Vec::new(), 0);
        samples.read(&|_| true, &mut |sample| {
            if bytes < MAX_BYTES {
                bytes += output_bytes + sample.inputs.iter().map(|input| input.bytes().len()).sum::<usize>();
                kept.push(sample);
            }
            Ok(())
        })?;
        let expected = outputs_of(source, &kept)?;
        let unordered = sets::unordered(graph);
        let kind = |(&output, tensors): (&Value, &Vec<Tensor>)| OutputKind::of(graph, &unordered, output, tensors);
        Ok(Self { kinds: graph.outputs().iter().zip(&expected).map(kind).collect(), expected, samples: kept })
    }

    /// Integer probabilities have a fixed scale, so no precision shows the differences between tiny ones. Asks only
    /// that such outputs stay tiny, and gives a warning for each.
    pub(crate) fn excuse_idle_probabilities(&mut self, source: &Model) -> Vec<String> {
        let outputs = source.named_outputs().zip(self.kinds.iter_mut().zip(&self.expected));
        let excuse = |((name, output), (kind, samples)): ((&str, Value), (&mut OutputKind, &Vec<Tensor>))| {
            let OutputKind::Reals { parts, .. } = kind else { return None };
            parts.excuse_if_idle(&source.graph, output, samples).then(|| {
                format!(
                    "the probabilities {name:?} stay near 0 on the calibration data, and integers round them to 0; \
                     to learn their accuracy, add samples on which they rise"
                )
            })
        };
        outputs.filter_map(excuse).collect()
    }

    /// One for each output.
    pub(crate) fn distances(&self, model: &Model) -> Result<Vec<Distance>> {
        let got = outputs_of(model, &self.samples)?;
        let outputs = self.kinds.iter().zip(got.iter().zip(&self.expected));
        Ok(outputs.map(|(kind, (got, expected))| kind.distance(got, expected)).collect())
    }
}

/// The signal-to-noise ratio in decibels, as a [`Report`](crate::Report) gives it, of one of the source's outputs.
///
/// `expected` is what the source gives, and each of the two has a tensor for each sample.
pub fn sqnr(source: &Graph, output: Value, expected: &[Tensor], got: &[Tensor]) -> Result<f64> {
    let reals = |tensors: &[Tensor]| tensors.iter().map(tenon_eval::dequantize).collect::<Result<Vec<_>>>();
    let (expected, got) = (reals(expected)?, reals(got)?);
    let kind = OutputKind::of(source, &sets::unordered(source), output, &expected);
    Ok(decibels(kind.distance(&got, &expected).noise))
}

impl OutputKind {
    fn of(graph: &Graph, unordered: &[bool], output: Value, expected: &[Tensor]) -> Self {
        if unordered[output.index()] {
            return Self::Set { width: sets::row_width(graph.shape(output)) };
        }
        if !holds_quantities(graph, output) {
            return Self::Indices;
        }
        let parts = Parts::of(graph, output, expected);
        Self::Reals { has_classes: parts.is_whole() && is_one_row_each(graph, output), parts }
    }

    fn distance(&self, got: &[Tensor], expected: &[Tensor]) -> Distance {
        let pairs = || got.iter().zip(expected);
        match self {
            Self::Set { width } => sets::distance(pairs(), *width),
            _ if pairs().any(|(got, expected)| got.shape() != expected.shape()) => {
                Distance { noise: 1.0, agreement: None }
            }
            Self::Reals { parts, has_classes } => {
                let classes = |tensors: &[Tensor]| tensors.iter().flat_map(best_classes).collect::<Vec<_>>();
                let agreement = has_classes.then(|| share_equal(&classes(got), &classes(expected)));
                Distance { noise: parts.worst_noise(pairs()), agreement }
            }
            Self::Indices => {
                let all = |tensors: &[Tensor]| tensors.iter().flat_map(Tensor::to_f32s).collect::<Vec<_>>();
                let agreement = share_equal(&all(got), &all(expected));
                // The share of decisions that flip grows as the amplitude of the noise before them does.
                Distance { noise: relative((1.0 - agreement).powi(2), 1.0), agreement: Some(agreement) }
            }
        }
    }
}

/// Whether the output is real numbers, or is cast from such to bytes, as an image is.
fn holds_quantities(graph: &Graph, output: Value) -> bool {
    let is_byte = matches!(graph.dtype(output), DType::U8 | DType::I8);
    let is_carrier = |node: &&Node| is_byte && (node.op.is_movement() || matches!(node.op, Op::Cast(_)));
    let mut sources = successors(Some(output), |&x| graph.producer(x).filter(is_carrier)?.inputs.first().copied());
    sources.any(|x| graph.dtype(x).is_float() || graph.ty(x).is_quantized())
}

/// Whether the output is a vector of several numbers, or a batch of such.
fn is_one_row_each(graph: &Graph, output: Value) -> bool {
    let shape = graph.shape(output);
    let long_axes = shape.iter().skip(usize::from(shape.len() > 1)).filter(|dim| **dim != 1);
    matches!(long_axes.collect::<Vec<_>>()[..], [classes] if classes.size().is_some())
}

fn best_classes(scores: &Tensor) -> Vec<Option<usize>> {
    let batch = if scores.shape().len() > 1 { scores.shape()[0] } else { 1 };
    let best = |row: &[f32]| (0..row.len()).rev().max_by(|&a, &b| row[a].total_cmp(&row[b]));
    scores.values::<f32>().chunks((scores.len() / batch.max(1)).max(1)).map(best).collect()
}

fn share_equal<T: PartialEq>(got: &[T], expected: &[T]) -> f64 {
    1.0 - got.iter().zip(expected).filter(|(got, expected)| got != expected).count() as f64 / got.len().max(1) as f64
}

/// For each output, its tensor for each sample, as floats.
fn outputs_of(model: &Model, samples: &dyn Samples) -> Result<Vec<Vec<Tensor>>> {
    let runs = results_of(model, samples, |interpreter, _, inputs| interpreter.run(inputs))?;
    let of_output = |output: usize| runs.iter().map(|run| tenon_eval::dequantize(&run[output])).collect();
    (0..model.outputs.len()).map(of_output).collect()
}
