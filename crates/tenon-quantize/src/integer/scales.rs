//! The scale and the zero point of each value.
//!
//! Values that an op passes on unchanged form a group with one scale. It covers what is read from the group, and so a
//! convolution before a ReLU spends no steps on negative numbers.

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Affine, DType, Graph, Model, Node, Op, Value};
use tenon_passes::integer::{Scaling, in_dtype, scaling};

use super::plan::PrecisionPlan;
use super::{Integers, lstm, selects};
use crate::calibrate::Range;
use crate::sets::Sets;
use crate::weights::float_constant;

/// Keeps the product of two scales a normal number.
const MIN_SCALE: f32 = 1e-15;
/// Kernels multiply by at most 256 on the way to a result.
const MAX_GAIN: f32 = 128.0;
/// A softmax's kernel needs its input's scale to be at least 2^-26.
const MIN_LOGIT_SCALE: f32 = 1e-7;

pub(super) struct Scales {
    /// For each slot, its group.
    groups: Vec<usize>,
    /// For each group.
    affines: Vec<Affine>,
}

/// A value can exist as both `i8` and `i16`.
fn slot(value: Value, dtype: DType) -> usize {
    2 * value.index() + usize::from(dtype == DType::I16)
}

/// The signed integers of a port's width.
pub(super) fn signed(port: Option<DType>) -> Option<DType> {
    port.filter(|dtype| dtype.is_integer()).map(|dtype| if dtype.size() == 1 { DType::I8 } else { DType::I16 })
}

impl Scales {
    pub(super) fn new(model: &Integers, plan: &PrecisionPlan) -> Self {
        let graph = model.flow.graph;
        let groups = groups(model, plan);
        let ranges = ranges(model, plan, &groups);
        let dtype_of = |slot: usize| if slot % 2 == 1 { DType::I16 } else { DType::I8 };
        let affines = ranges.into_iter().enumerate().map(|(slot, range)| covering(range, dtype_of(slot))).collect();
        let mut scales = Self { groups, affines };
        scales.adopt_given(model, plan);
        for (position, node) in graph.nodes().iter().enumerate() {
            if let Some(dtype) = plan.dtype(position) {
                scales.bound_gain(model, position, node, dtype);
                if lstm::is_lstm(node) {
                    let cell = scales.groups[slot(node.outputs[lstm::CELL], DType::I16)];
                    scales.affines[cell] = lstm::cell_scale(node, &model.calibration);
                }
            }
        }
        scales
    }

    pub(super) fn of(&self, value: Value, dtype: DType) -> Affine {
        self.affines[self.groups[slot(value, dtype)]]
    }

    /// For an operand of a node that takes any scale. A constant has its own.
    pub(super) fn of_operand(&self, graph: &Graph, operand: Value, dtype: DType) -> Affine {
        graph
            .as_constant(operand)
            .map_or_else(|| self.of(operand, dtype), |tensor| covering(Range::of(&tensor.values()), dtype))
    }

    /// A group whose values all start out with the same scale keeps it, since another would only add noise.
    fn adopt_given(&mut self, model: &Integers, plan: &PrecisionPlan) {
        let graph = model.flow.graph;
        let mut given: Vec<Option<Option<Affine>>> = vec![None; self.affines.len()];
        for (value, dtype) in graph.values().flat_map(|value| [(value, DType::I8), (value, DType::I16)]) {
            let node = graph.producer(value);
            let made_as = graph.producer_id(value).and_then(|id| plan.dtype(id.index()));
            let own = match node.map(|node| (node, scaling(&node.op, dtype))) {
                Some((node, Some(Scaling::Selecting))) if made_as == Some(dtype) && !has_constant(graph, node) => {
                    continue;
                }
                Some((_, Some(Scaling::Fixed(fixed)))) if made_as == Some(dtype) => Some(fixed),
                Some((node, _)) if node.op == Op::Dequantize => {
                    in_dtype(&graph.ty(node.inputs[0]).element(), dtype).as_ref().and_then(Affine::of)
                }
                None if dtype == DType::I8 && model.ranges.pixels.contains(&value) => Some(PIXELS),
                _ => None,
            };
            let group = &mut given[self.groups[slot(value, dtype)]];
            *group = Some(own.filter(|_| group.is_none_or(|earlier| earlier == own)));
        }
        for (affine, given) in self.affines.iter_mut().zip(given) {
            *affine = given.flatten().unwrap_or(*affine);
        }
    }

    /// Widens a result whose range is so small beside its operands' that a kernel could not reach its scale.
    fn bound_gain(&mut self, model: &Integers, position: usize, node: &Node, dtype: DType) {
        let graph = model.flow.graph;
        let operands = || node.inputs.iter().map(|&operand| self.of_operand(graph, operand, dtype).scale);
        let (value, least) = match node.op {
            Op::Softmax { .. } | Op::LogSoftmax { .. } => (node.inputs[0], MIN_LOGIT_SCALE),
            Op::Binary(Binary::Mul) | Op::MatMul { .. } => (node.outputs[0], operands().product::<f32>() / MAX_GAIN),
            Op::Binary(Binary::Add | Binary::Sub) | Op::LeakyRelu { .. } | Op::Unary(Unary::HardSwish) => {
                (node.outputs[0], operands().fold(0.0, f32::max) / MAX_GAIN)
            }
            _ => {
                let Some(weights) = model.weights.get(&position) else { return };
                let input = self.of_operand(graph, node.inputs[0], dtype).scale;
                (node.outputs[0], input * weights.scales.iter().copied().fold(0.0, f32::max) / MAX_GAIN)
            }
        };
        let affine = &mut self.affines[self.groups[slot(value, dtype)]];
        affine.scale = affine.scale.max(least);
    }
}

/// Whole numbers from 0 to 255.
pub(super) const PIXELS: Affine = Affine { dtype: DType::I8, scale: 1.0, zero_point: -128 };

fn has_constant(graph: &Graph, node: &Node) -> bool {
    node.inputs.iter().any(|&x| float_constant(graph, x).is_some())
}

/// The integers that a state is kept as: those of the node that computes its next value, `after`.
///
/// The copies that several entries have of one state stay float, so that they agree.
pub(super) fn state_dtype(model: &Model, plan: &PrecisionPlan, after: Value) -> Option<DType> {
    let has_copies = |name: &String| model.states.iter().filter(|state| state.name == *name).count() > 1;
    let is_shared = model.state_values().any(|(state, _, value)| value == after && has_copies(&state.name));
    let maker =
        model.graph.producer_id(after).filter(|_| model.graph.dtype(after) == DType::F32 && !is_shared)?.index();
    let node = &model.graph.nodes()[maker];
    plan.dtype(maker)
        .map(|dtype| if lstm::is_lstm(node) && node.outputs[lstm::CELL] == after { DType::I16 } else { dtype })
}

fn groups(model: &Integers, plan: &PrecisionPlan) -> Vec<usize> {
    let graph = model.flow.graph;
    let mut sets = Sets::new(2 * graph.value_count());
    for (position, node) in graph.nodes().iter().enumerate() {
        let Some(dtype) = plan.dtype(position) else { continue };
        if matches!(scaling(&node.op, dtype), Some(Scaling::Selecting | Scaling::Averaging)) {
            for value in model.flow.activations(&node.inputs).chain(node.outputs.iter().copied()) {
                sets.join(slot(value, dtype), slot(node.outputs[0], dtype));
            }
        }
        if lstm::is_lstm(node) {
            for hidden in [node.inputs[1], node.outputs[1]] {
                sets.join(slot(hidden, dtype), slot(node.outputs[0], dtype));
            }
        }
    }
    for (_, before, after) in model.model.state_values() {
        if let Some(dtype) = state_dtype(model.model, plan, after) {
            sets.join(slot(before, dtype), slot(after, dtype));
        }
    }
    sets.into_roots()
}

/// For each group, the union of what is needed wherever its integers are read as numbers.
fn ranges(model: &Integers, plan: &PrecisionPlan, groups: &[usize]) -> Vec<Range> {
    let (flow, graph, ports) = (&model.flow, model.flow.graph, &model.options.ports);
    let mut ranges = vec![Range::default(); groups.len()];
    let mut cover = |value: Value, dtype: DType, range: Range| {
        let group = &mut ranges[groups[slot(value, dtype)]];
        *group = group.union(range);
    };
    let needed = |value, reader, dtype| model.ranges.needed(flow, &model.calibration, value, reader, dtype);
    let made_as = |value| graph.producer_id(value).and_then(|id| plan.dtype(id.index()));
    for (position, node) in graph.nodes().iter().enumerate() {
        let read_as = plan.dtype(position);
        for operand in flow.activations(&node.inputs) {
            let passed_on_as = read_as.filter(|_| selects(node));
            for dtype in [read_as, made_as(operand)].into_iter().flatten().filter(|&dtype| Some(dtype) != passed_on_as)
            {
                cover(operand, dtype, needed(operand, Some(node), dtype));
            }
        }
        // An LSTM reads each of its own results at the next step.
        if let (Some(dtype), true) = (read_as, lstm::is_lstm(node)) {
            cover(node.outputs[0], dtype, model.calibration.of(node.outputs[0]).extremes);
        }
        // Calibration sees only some of a table's rows.
        if let (Some(dtype), true) = (read_as, node.op.is_movement())
            && let Some(table) = graph.as_constant(node.inputs[0])
        {
            cover(node.outputs[0], dtype, Range::of(&table.values()));
        }
    }
    for (position, &output) in graph.outputs().iter().enumerate() {
        for dtype in [made_as(output), signed(ports.output(position))].into_iter().flatten() {
            cover(output, dtype, needed(output, None, dtype));
        }
    }
    for (position, &input) in graph.inputs().iter().enumerate() {
        let state = position
            .checked_sub(model.model.inputs.len())
            .map(|state| graph.outputs()[model.model.outputs.len() + state]);
        if let Some(dtype) = state.map_or(signed(ports.input(position)), |after| state_dtype(model.model, plan, after))
        {
            cover(input, dtype, needed(input, None, dtype));
        }
    }
    // A product that is slow with zero points is fast if its right operand has none.
    for (position, node) in graph.nodes().iter().enumerate() {
        if matches!(node.op, Op::MatMul { .. })
            && plan.dtype(position) == Some(DType::I8)
            && model.kernels.is_slow(position)
        {
            let range = &mut ranges[groups[slot(node.inputs[1], DType::I8)]];
            *range = Range { low: -range.magnitude(), high: range.magnitude() };
        }
    }
    ranges
}

/// The finest steps that reach both ends of the range and have one at zero.
fn covering(range: Range, dtype: DType) -> Affine {
    // Any scale suits a value that was always zero, and this one lets it be a little more than that later.
    let Range { low, high } = if range.magnitude() == 0.0 { Range { low: -1.0, high: 1.0 } } else { range };
    let (low, high) = (low.max(f32::MIN / 4.0), high.min(f32::MAX / 4.0));
    if dtype == DType::I16 {
        return Affine { dtype, scale: (high.max(-low) / 32767.0).max(MIN_SCALE), zero_point: 0 };
    }
    let below = (255.0 * (-low / (high - low))).round().clamp(f32::from(low < 0.0), 255.0 - f32::from(high > 0.0));
    let scale = (-low / below.max(1.0)).max(high / (255.0 - below).max(1.0));
    Affine { dtype, scale: scale.max(MIN_SCALE), zero_point: below as i32 - 128 }
}
