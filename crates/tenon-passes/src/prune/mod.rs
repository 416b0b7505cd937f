//! Removes the channels of quantized layers that no input can change.
//!
//! Training with weight decay leaves many channels whose sums never get past a ReLU or a rounding step. Interval
//! arithmetic finds them (`bounds`). A layer's channels pass through depthwise layers, pools, clamps and reshapes, and
//! end in other layers. If each of those can add a channel's constant to its bias, the channel goes all along the way.
//! Sums of integers are exact, so every result keeps its bits.

mod bounds;
mod layer;

use std::collections::HashMap;

use tenon_ir::{Builder, Graph, Node, Op, Result, Site, Value};

use crate::rules::builder;
use bounds::Bounds;
use layer::Layer;

/// Kernels take channels a 32-bit word at a time, so a few dead ones stay to fill the last word.
const CHANNELS_IN_WORD: usize = 4;

/// Whether each of a layer's channels stays. Where a reshape has joined several pixels, the pattern repeats.
#[derive(Clone)]
struct Kept(Vec<bool>);

impl Kept {
    fn has(&self, position: usize) -> bool {
        self.0[position % self.0.len()]
    }

    fn count(&self, positions: usize) -> usize {
        (0..positions).filter(|&position| self.has(position)).count()
    }
}

pub(crate) fn prune(graph: Graph) -> Result<Graph> {
    let bounds = Bounds::of(&graph);
    let kept = kept_channels(&graph, &bounds);
    if kept.is_empty() {
        return Ok(graph);
    }
    let old = graph.clone();
    builder().rewrite(graph, &mut |b, site| {
        let Some(node) = site.old_outputs.first().and_then(|&result| old.producer(result)) else { return Ok(None) };
        let of_input = node.inputs.first().and_then(|x| kept.get(x));
        let of_result = kept.get(&node.outputs[0]);
        let result = match (Layer::new(&old, node), of_input, of_result) {
            (_, None, None) => return Ok(None),
            (Some(layer), ..) => {
                let (op, constants) = layer.pruned(of_input, of_result, &bounds.get(&old, node.inputs[0]))?;
                let constants = constants.into_iter().map(|tensor| b.constant(tensor));
                let operands: Vec<Value> = [site.inputs[0]].into_iter().chain(constants).collect();
                b.emit_as(op, &operands, site.types[0].element())?
            }
            (None, _, of_result) => narrowed(b, site, of_result)?,
        };
        Ok(Some(vec![result]))
    })
}

/// A pool, a clamp or a reshape of fewer channels.
fn narrowed(b: &mut Builder, site: Site, kept: Option<&Kept>) -> Result<Value> {
    let mut op = site.op.clone();
    if let (Op::Reshape(shape), Some(kept)) = (&mut op, kept) {
        let last = shape.len() - 1;
        *shape = shape.with(last, kept.count(shape[last].size().unwrap_or(0)));
    }
    b.emit_as(op, site.inputs, site.types[0].element())
}

/// The values that lose channels.
fn kept_channels(graph: &Graph, bounds: &Bounds) -> HashMap<Value, Kept> {
    let mut search = None;
    let mut all = HashMap::new();
    for node in graph.nodes().iter().filter(|node| node.outputs.first().is_some_and(|&y| bounds.has(y))) {
        let search = search.get_or_insert_with(|| Search::new(graph, bounds));
        if let Some((values, kept)) = search.from(node) {
            all.extend(values.into_iter().map(|value| (value, kept.clone())));
        }
    }
    all
}

/// Follows a layer's channels to the layers that mix them.
struct Search<'a> {
    graph: &'a Graph,
    bounds: &'a Bounds,
    consumers: Vec<Vec<tenon_ir::NodeId>>,
    uses: Vec<usize>,
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph, bounds: &'a Bounds) -> Self {
        Self { graph, bounds, consumers: graph.consumers(), uses: graph.use_counts() }
    }

    /// A layer that can change without storing its weights twice.
    fn own_layer(&self, node: &'a Node) -> Option<Layer<'a>> {
        Layer::new(self.graph, node).filter(|_| self.uses[node.inputs[1].index()] == 1)
    }

    /// The values that carry the node's channels, and the channels that stay. `None` if all must.
    fn from(&self, node: &'a Node) -> Option<(Vec<Value>, Kept)> {
        let channels = self.own_layer(node).filter(|layer| !layer.is_depthwise())?.filters();
        let (mut values, mut needed) = (vec![node.outputs[0]], vec![false; channels]);
        let mut visited = 0;
        while let Some(&value) = values.get(visited) {
            visited += 1;
            let consumers = &self.consumers[value.index()];
            // Any other use is as an output of the graph.
            if consumers.len() != self.uses[value.index()] {
                return None;
            }
            for consumer in consumers.iter().map(|id| &self.graph.nodes()[id.index()]) {
                match self.own_layer(consumer) {
                    Some(layer) if !layer.is_depthwise() => {
                        let needs = layer.needed_inputs(&self.bounds.get(self.graph, value))?;
                        needs.iter().enumerate().for_each(|(position, need)| needed[position % channels] |= need);
                    }
                    None if !bounds::keeps_channels(self.graph, consumer) => return None,
                    _ => values.push(consumer.outputs[0]),
                }
            }
        }
        let live = needed.iter().filter(|&&need| need).count();
        let count = live.max(1).next_multiple_of(CHANNELS_IN_WORD);
        needed.iter_mut().filter(|need| !**need).take(count - live).for_each(|need| *need = true);
        (count < channels).then_some((values, Kept(needed)))
    }
}
