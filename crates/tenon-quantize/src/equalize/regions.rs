//! Which channels must be scaled together.

use std::collections::{BTreeMap, HashMap, HashSet};

use tenon_ir::{Graph, Model, Node, Op, Value};
use tenon_passes::target::Target;

use super::roles::{Role, channels, roles};
use crate::cost::is_depthwise;
use crate::integer::{Outline, selects};
use crate::sets::Sets;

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
                    region
                        .summed
                        .extend((!is_depthwise(graph, reader) && !outline.is_float(position)).then_some(value));
                    region.needs_zero |= !reads_only_real_elements(&reader.op);
                }
            }
            region.exits.extend(exits.then_some(value));
            region.rounded.extend((is_read && outline.is_rounded(value)).then_some(value));
        }
        Self { roles, all: regions }
    }
}

fn reads_only_real_elements(layer: &Op) -> bool {
    match layer {
        Op::Conv { window, .. } => !window.iter().any(|axis| axis.is_padded()),
        op => matches!(op, Op::FullyConnected { .. }),
    }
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
