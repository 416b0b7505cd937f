//! Which channels must be scaled together.

use std::collections::{BTreeMap, HashMap, HashSet};

use tenon_ir::op::{Binary, Reduce, Unary};
use tenon_ir::{DType, Dim, Graph, Model, Node, Op, Tensor, Value};
use tenon_passes::target::Target;

use crate::gates::{GateForm, Gated};
use crate::integer::{Outline, selects};
use crate::sets::Sets;

/// What a node does with factors on the last axis of its operands.
pub(super) enum Role {
    /// Its weights take on any factors of its input and of its result.
    Layer,
    /// It multiplies each channel by a constant, which takes on the factors as a layer's weights do.
    Scale,
    /// It multiplies the operand at this position by a small tensor of gates, as in squeeze-and-excitation. Scaling
    /// those is next to free, so the product need not have the operand's factors.
    Excitation(usize),
    /// The factors of these operands, by their position, become the result's. A constant is scaled to match.
    Passes(Vec<usize>),
    /// It passes them on, once its gate is told of them.
    Gate(Gated, GateForm),
    /// It is a piece of a gate.
    InGate,
    /// It needs the true numbers, and gives true numbers.
    Foreign,
}

/// Values that ops which pass factors on connect.
#[derive(Default)]
pub(super) struct Region {
    /// Each value, with the number of each of its channels' factors.
    pub values: BTreeMap<Value, Vec<usize>>,
    pub factor_count: usize,
    /// The values at which rounding shows.
    pub rounded: Vec<Value>,
    /// The inputs of layers that sum over channels, whose weights get coarser as channels grow.
    pub summed: Vec<Value>,
    /// The results of clamps with an upper bound, which a channel that reaches it must still meet.
    pub capped: Vec<Value>,
    /// The positions of the nodes in which gated activations end.
    pub gates: Vec<usize>,
    /// The values that come from float ops, and those that go to such. Each needs an op to scale it.
    pub entries: Vec<Value>,
    pub exits: Vec<Value>,
    /// Whether an integer op needs the true numbers, so that nothing can be gained.
    pub is_fixed: bool,
    /// Whether some op would not pass a shift on.
    pub needs_zero: bool,
}

pub(super) struct Regions {
    /// For each node.
    pub roles: Vec<Role>,
    pub all: Vec<Region>,
}

impl Regions {
    pub(super) fn new(model: &Model, outline: &Outline, target: &dyn Target) -> Self {
        let graph = &model.graph;
        let roles = roles(graph, target);
        let inner =
            roles.iter().filter_map(|role| if let Role::Gate(gated, _) = role { Some(&gated.inner) } else { None });
        let inner: HashSet<Value> = inner.flatten().copied().collect();
        let mut regions = connect(graph, &roles, &inner);
        let region_of: HashMap<Value, usize> =
            regions.iter().enumerate().flat_map(|(at, region)| region.values.keys().map(move |&x| (x, at))).collect();
        let consumers = graph.consumers();

        for (value, &region) in graph.values().filter_map(|value| Some((value, region_of.get(&value)?))) {
            let region = &mut regions[region];
            let producer = graph.producer_id(value).map(|id| (id.index(), &graph.nodes()[id.index()]));
            match producer.map(|(position, node)| (position, node, &roles[position])) {
                None | Some((_, _, Role::Foreign)) => {
                    region.entries.push(value);
                    region.is_fixed |= !outline.comes_from_float(value);
                }
                Some((position, _, Role::Gate(..))) => region.gates.push(position),
                Some((_, Node { op: Op::Clamp { max, .. }, .. }, _)) if max.is_finite() => region.capped.push(value),
                _ => {}
            }
            region.needs_zero |= producer.is_some_and(|(position, node)| match &roles[position] {
                Role::Layer | Role::Foreign => false,
                _ => !node.op.is_movement(),
            });
            let (mut exits, mut is_read) = (graph.outputs().contains(&value), graph.outputs().contains(&value));
            region.is_fixed |= exits && !outline.leaves_as_float(value);
            for position in consumers[value.index()].iter().map(|id| id.index()) {
                let reader = &graph.nodes()[position];
                is_read |= !selects(reader) || matches!(roles[position], Role::Foreign);
                region.needs_zero |= matches!(roles[position], Role::Scale | Role::Excitation(_));
                if roles[position].needs_truth_of(reader, value) {
                    exits = true;
                    region.is_fixed |= !outline.reads_as_float(position);
                } else if matches!(roles[position], Role::Layer) {
                    let is_depthwise = graph.shape(reader.inputs[1]).last().is_some_and(|depth| *depth == 1);
                    region.summed.extend((!is_depthwise && !outline.is_float(position)).then_some(value));
                    region.needs_zero |= !reads_only_real_elements(&reader.op);
                }
            }
            region.exits.extend(exits.then_some(value));
            region.rounded.extend((is_read && outline.is_rounded(value)).then_some(value));
        }
        Self { roles, all: regions }
    }
}

impl Role {
    /// Whether the node needs the true numbers of this operand.
    pub(super) fn needs_truth_of(&self, node: &Node, operand: Value) -> bool {
        let mut positions = (0..node.inputs.len()).filter(|&position| node.inputs[position] == operand);
        match self {
            Self::Passes(passed) => positions.any(|position| !passed.contains(&position)),
            Self::Excitation(features) => positions.any(|position| position != *features),
            Self::Foreign => true,
            Self::Layer | Self::Scale | Self::Gate(..) | Self::InGate => false,
        }
    }
}

fn reads_only_real_elements(layer: &Op) -> bool {
    match layer {
        Op::Conv { window, .. } => !window.iter().any(|axis| axis.is_padded()),
        op => matches!(op, Op::FullyConnected { .. }),
    }
}

/// The size of the last axis, if the value is a float activation for which that is known.
fn channels(graph: &Graph, value: Value) -> Option<usize> {
    let is_activation = graph.dtype(value) == DType::F32 && graph.as_constant(value).is_none();
    graph.shape(value).last()?.size().filter(|&size| is_activation && size > 0)
}

fn roles(graph: &Graph, target: &dyn Target) -> Vec<Role> {
    let (uses, consumers) = (graph.use_counts(), graph.consumers());
    let is_plain =
        |&x: &Value| graph.as_constant(x).is_some_and(|tensor| tensor.dtype() == DType::F32 && !tensor.is_empty());
    let has_weights = |node: &Node| {
        node.op.is_weighted() && channels(graph, node.inputs[0]).is_some() && node.inputs[1..].iter().all(is_plain)
    };
    // Layers that share weights take the same factors, so that the weights are still stored once.
    let is_layer = |node: &Node| {
        let is_alike = |other: &Node| {
            has_weights(other)
                && channels(graph, other.inputs[0]) == channels(graph, node.inputs[0])
                && other.inputs[1] == node.inputs[1]
        };
        has_weights(node) && consumers[node.inputs[1].index()].iter().all(|id| is_alike(&graph.nodes()[id.index()]))
    };
    let mut roles: Vec<Role> = Vec::new();
    for node in graph.nodes() {
        let gated = Gated::ending_in(graph, &uses, node).filter(|gated| channels(graph, gated.x).is_some());
        let role = if let Some(gated) = gated {
            let inner: Vec<_> = gated.inner.iter().filter_map(|&inner| graph.producer_id(inner)).collect();
            inner.into_iter().for_each(|id| roles[id.index()] = Role::InGate);
            let is_image = (3..=4).contains(&graph.rank(gated.x));
            Role::Gate(
                gated,
                if is_image && !target.fuses_elementwise() { GateForm::Depthwise } else { GateForm::Product },
            )
        } else if is_layer(node) {
            Role::Layer
        } else if scales_channels(graph, node) {
            Role::Scale
        } else if let Some(features) = excited(graph, node) {
            Role::Excitation(features)
        } else {
            passed_on(graph, node).map_or(Role::Foreign, Role::Passes)
        };
        roles.push(role);
    }
    roles
}

fn scales_channels(graph: &Graph, node: &Node) -> bool {
    let (Op::Binary(Binary::Mul), &[x, scales]) = (&node.op, node.inputs.as_slice()) else { return false };
    let is_vector =
        |tensor: &Tensor| Some(tensor.len()) == channels(graph, x) && tensor.shape().last() == Some(&tensor.len());
    graph.as_constant(scales).is_some_and(|tensor| is_vector(tensor) && tensor.splat().is_none())
}

/// If the node multiplies an image by one number for each channel that it has computed: the image's position.
fn excited(graph: &Graph, node: &Node) -> Option<usize> {
    (node.op == Op::Binary(Binary::Mul) && (3..=4).contains(&graph.rank(node.outputs[0]))).then_some(())?;
    let width = channels(graph, node.outputs[0])
        .filter(|&width| node.inputs.iter().all(|&x| channels(graph, x) == Some(width)))?;
    let is_vector = |x: Value| graph.shape(x)[1..].iter().product::<Dim>() == width as i64;
    (0..2).find(|&at| !is_vector(node.inputs[at]) && is_vector(node.inputs[1 - at]))
}

/// The positions of the operands whose factors become the result's.
fn passed_on(graph: &Graph, node: &Node) -> Option<Vec<usize>> {
    let &result = node.outputs.first()?;
    let (width, last) = (channels(graph, result)?, graph.rank(result) - 1);
    let all = 0..node.inputs.len();
    let is_bounded = |x| {
        let op = graph.producer(x).map(|node| &node.op);
        matches!(op, Some(Op::Unary(Unary::Sigmoid | Unary::Tanh) | Op::Clamp { max: ..=1.0, .. }))
    };
    let passed: Vec<usize> = match &node.op {
        Op::Clamp { min: 0.0, .. } | Op::LeakyRelu { .. } | Op::Binary(Binary::PRelu) => vec![0],
        Op::Pool { .. } | Op::Resize { .. } => vec![0],
        Op::Pad { widths, .. } if node.inputs.len() == 1 && widths[last].iter().all(|width| *width == 0) => vec![0],
        Op::Transpose(perm) if perm[last] == last => vec![0],
        Op::Reduce { kind: Reduce::Mean | Reduce::Sum | Reduce::Max, axes } if !axes.contains(&last) => vec![0],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Max) => all.collect(),
        // The factor goes with the features, and not with their gate.
        Op::Binary(Binary::Mul) if node.inputs[0] != node.inputs[1] => {
            let is_whole = |x| graph.shape(x) == graph.shape(result) && graph.as_constant(x).is_none();
            vec![all.into_iter().find(|&at| is_whole(node.inputs[at]) && !is_bounded(node.inputs[at]))?]
        }
        Op::Reshape(_) => return width.is_multiple_of(channels(graph, node.inputs[0])?).then(|| vec![0]),
        Op::Slice(spans) if spans[last].step == 1 && spans[last].start.size().is_some() => {
            return channels(graph, node.inputs[0]).map(|_| vec![0]);
        }
        Op::Split { .. } | Op::Concat { .. } => {
            let are_known = node.inputs.iter().chain(&node.outputs).all(|&x| channels(graph, x).is_some());
            return are_known.then(|| all.collect());
        }
        _ => return None,
    };
    let keeps_channels =
        |&at: &usize| graph.as_constant(node.inputs[at]).is_some() || channels(graph, node.inputs[at]) == Some(width);
    passed.iter().all(keeps_channels).then_some(passed)
}

/// The regions, with only their values and factors filled in. `inner` are the pieces of gates.
fn connect(graph: &Graph, roles: &[Role], inner: &HashSet<Value>) -> Vec<Region> {
    let width = |value: Value| channels(graph, value).filter(|_| !inner.contains(&value)).unwrap_or(0);
    let mut starts = vec![0];
    graph.values().for_each(|value| starts.push(starts[value.index()] + width(value)));
    let (mut values, mut slots) = (Sets::new(graph.value_count()), Sets::new(starts[graph.value_count()]));
    // Channel `c` of `part` goes with channel `offset + c` of `whole`, which is repeated if it is too short.
    let mut tie = |part: Value, whole: Value, offset: usize| {
        for channel in (0..width(part)).filter(|_| width(whole) > 0) {
            values.join(part.index(), whole.index());
            slots.join(starts[part.index()] + channel, starts[whole.index()] + (offset + channel) % width(whole));
        }
    };
    let mut first_with_weights = HashMap::new();
    for (node, role) in graph.nodes().iter().zip(roles) {
        let is_last = |axis: usize| axis + 1 == graph.rank(node.outputs[0]);
        let mut side_by_side = |parts: &[Value], whole| {
            parts.iter().fold(0, |offset, &part| {
                tie(part, whole, offset);
                offset + width(part)
            });
        };
        match (role, &node.op) {
            (Role::Passes(_), &Op::Concat { axis }) if is_last(axis) => side_by_side(&node.inputs, node.outputs[0]),
            (Role::Passes(_), Op::Split { .. }) => side_by_side(&node.outputs, node.inputs[0]),
            (Role::Passes(_), Op::Slice(spans)) => {
                tie(node.outputs[0], node.inputs[0], spans.last().and_then(|span| span.start.size()).unwrap_or(0));
            }
            (Role::Passes(passed), _) => passed.iter().for_each(|&at| tie(node.outputs[0], node.inputs[at], 0)),
            (Role::Gate(gated, _), _) => tie(node.outputs[0], gated.x, 0),
            (Role::Layer, _) => {
                let first: &Node = first_with_weights.entry(node.inputs[1]).or_insert(node);
                tie(node.inputs[0], first.inputs[0], 0);
                tie(node.outputs[0], first.outputs[0], 0);
            }
            (Role::Scale | Role::Excitation(_) | Role::InGate | Role::Foreign, _) => {}
        }
    }

    let (values, slots) = (values.into_roots(), slots.into_roots());
    let (mut regions, mut numbers) = (BTreeMap::<usize, Region>::new(), HashMap::new());
    for value in graph.values().filter(|&value| width(value) > 0) {
        let region = regions.entry(values[value.index()]).or_default();
        let mut number = |slot: &usize| {
            *numbers.entry(*slot).or_insert_with(|| {
                region.factor_count += 1;
                region.factor_count - 1
            })
        };
        let factors = slots[starts[value.index()]..starts[value.index() + 1]].iter().map(&mut number).collect();
        region.values.insert(value, factors);
    }
    regions.into_values().collect()
}
