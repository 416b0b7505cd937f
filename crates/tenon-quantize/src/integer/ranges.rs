//! The part of the number line that a value's integers should cover.

use rayon::prelude::*;
use tenon_ir::op::{Binary, Unary};
use tenon_ir::{DType, Model, Node, NodeId, Op, Result, Tensor, Value, error};

use super::Flow;
use crate::PortTypes;
use crate::calibrate::{Calibration, Range};
use crate::gates::{Gated, SIGMOID_REACH};

/// Sixteen bits have some to spare, and new inputs go beyond what calibration saw.
const WIDE_HEADROOM: f32 = 2.0;

pub(super) struct Ranges {
    /// For each value, by its index, the range for 8 bits.
    narrow: Vec<Range>,
    /// The inputs that take whole numbers from 0 to 255, which 8 bits hold exactly.
    pub pixels: Vec<Value>,
}

impl Ranges {
    pub(super) fn new(model: &Model, calibration: &Calibration, tail: &[bool], ports: &PortTypes) -> Result<Self> {
        let graph = &model.graph;
        let consumers = graph.consumers();
        // Clipping trades rare large values for the many small ones. At a model's ends, the large ones are the point.
        let range = |value: Value| {
            let seen = calibration.of(value);
            let Some(node) = graph.producer(value) else { return seen.extremes };
            let is_end = graph.outputs().contains(&value)
                || consumers[value.index()].iter().all(|consumer| tail[consumer.index()]);
            // A gate must open and shut fully, or it lets a share of numbers of any size through.
            let is_gate = |id: &NodeId| graph.nodes()[id.index()].op == Op::Unary(Unary::Sigmoid);
            let range =
                if is_end || consumers[value.index()].iter().all(is_gate) { seen.extremes } else { seen.best_range() }
                    .times(seen.headroom(!is_end));
            range.within(if let Op::Clamp { min, max } = node.op { Range::of(&[min, max]) } else { Range::ALL })
        };
        let mut narrow: Vec<Range> = graph.values().collect::<Vec<_>>().into_par_iter().map(range).collect();
        // A gate gives at most what it gets, so steps beyond its operand's range would go unused.
        for (gated, result) in Gated::all(graph).filter(|(_, result)| !graph.outputs().contains(result)) {
            narrow[result.index()].high = narrow[result.index()].high.min(narrow[gated.x.index()].high);
        }

        Ok(Self { narrow, pixels: pixel_inputs(model, calibration, ports)? })
    }

    /// What a value's integers should cover for one reader, or for the world outside the model.
    pub(super) fn needed(
        &self,
        flow: &Flow,
        calibration: &Calibration,
        value: Value,
        reader: Option<&Node>,
        dtype: DType,
    ) -> Range {
        match dtype {
            DType::I16 => calibration.of(value).extremes.times(WIDE_HEADROOM),
            _ => self.narrow[value.index()]
                .within(reader.map_or(Range::ALL, |reader| visible_to(flow, calibration, value, reader))),
        }
    }
}

fn pixel_inputs(model: &Model, calibration: &Calibration, ports: &PortTypes) -> Result<Vec<Value>> {
    let mut pixels = Vec::new();
    for (position, (name, input)) in model.named_inputs().enumerate() {
        let seen = calibration.of(input);
        let Range { low, high } = seen.extremes;
        let (fits, is_declared) = (low == 0.0 && high > 1.0 && high <= 255.0, ports.pixels.contains(&position));
        if is_declared && !fits {
            let error = error!(
                "the input {name:?} takes pixels from 0 to 255, and its calibration data goes from {low} to {high}"
            );
            return Err(error.with_help("calibrate on raw pixels: --mean and --std are applied inside the model"));
        }
        pixels.extend((fits && (is_declared || !seen.has_fractions)).then_some(input));
    }
    Ok(pixels)
}

/// The numbers that any reader of the value can tell apart from those further out.
pub(super) fn visible(flow: &Flow, calibration: &Calibration, value: Value) -> Range {
    let ranges = flow.readers(value).map(|(_, reader)| visible_to(flow, calibration, value, reader));
    ranges.reduce(Range::union).filter(|_| !flow.graph.outputs().contains(&value)).unwrap_or(Range::ALL)
}

/// Outside this range, the reader's 8-bit result no longer changes.
fn visible_to(flow: &Flow, calibration: &Calibration, value: Value, reader: &Node) -> Range {
    let from = |low: f32| Range { low: low.min(0.0), ..Range::ALL };
    match reader.op {
        Op::Clamp { min, max } => Range::of(&[min, max]),
        Op::Unary(Unary::Sigmoid) => Range { low: -SIGMOID_REACH, high: SIGMOID_REACH },
        Op::Unary(Unary::Tanh) => Range { low: -SIGMOID_REACH / 2.0, high: SIGMOID_REACH / 2.0 },
        Op::Unary(Unary::HardSwish) => from(-3.0),
        Op::Unary(Unary::Gelu | Unary::GeluTanh) => from(-4.0),
        // As in a hard sigmoid.
        Op::Binary(Binary::Add) => {
            let shift = flow.graph.as_constant(reader.inputs[1]).and_then(Tensor::splat).map(|shift| shift as f32);
            match (shift, flow.readers(reader.outputs[0]).collect::<Vec<_>>().as_slice()) {
                (Some(shift), [(_, Node { op: Op::Clamp { min, max }, .. })])
                    if !flow.graph.outputs().contains(&reader.outputs[0]) =>
                {
                    Range::of(&[min - shift, max - shift])
                }
                _ => Range::ALL,
            }
        }
        Op::Softmax { axis, beta } => match (calibration.of(value).lowest_peak, flow.graph.shape(value)[axis].size()) {
            // A whole row of logits that far below its peak adds less than half a step to the sum.
            (Some(peak), Some(size)) if beta > 0.0 => from(peak - (SIGMOID_REACH + (size as f32).ln()) / beta),
            _ => Range::ALL,
        },
        _ => Range::ALL,
    }
}
