//! Which axis of an input holds the channels.

use std::collections::{HashSet, VecDeque};

use tenon_ir::op::AxisUse;
use tenon_ir::{Graph, Op, Value};

/// The axis that the first convolution or pool after `input` takes as its channels. Failing that, the only one of the
/// two usual places whose size could be an image's channels.
pub(crate) fn channel_axis(graph: &Graph, input: Value) -> Option<usize> {
    let fits = |&axis: &usize| has_image_channels(graph, input, axis);
    let by_size = || match usual_places(graph, input)?.into_iter().filter(fits).collect::<Vec<_>>()[..] {
        [axis] => Some(axis),
        _ => None,
    };
    by_use(graph, input).or_else(by_size)
}

/// The channels' axis, if the input has an image's shape.
pub(crate) fn image_channel_axis(graph: &Graph, input: Value) -> Option<usize> {
    let places = usual_places(graph, input)?;
    channel_axis(graph, input).filter(|axis| places.contains(axis) && has_image_channels(graph, input, *axis))
}

/// Before the rows and columns, or after them.
fn usual_places(graph: &Graph, input: Value) -> Option<[usize; 2]> {
    let rank = graph.rank(input);
    matches!(rank, 3 | 4).then(|| [rank - 3, rank - 1])
}

fn has_image_channels(graph: &Graph, input: Value, axis: usize) -> bool {
    matches!(graph.shape(input)[axis].size(), Some(1 | 3 | 4))
}

fn by_use(graph: &Graph, input: Value) -> Option<usize> {
    let consumers = graph.consumers();
    // Each value comes with the input's axis that each of its own is.
    let mut pending = VecDeque::from([(input, (0..graph.rank(input)).collect::<Vec<_>>())]);
    let mut seen = HashSet::new();
    while let Some((value, axes)) = pending.pop_front() {
        for node in consumers[value.index()].iter().map(|id| &graph.nodes()[id.index()]) {
            let axes = match (&node.op, node.op.axis_use()) {
                (_, AxisUse::Image) => return axes.last().copied(),
                (Op::Transpose(order), _) => order.iter().map(|&axis| axes[axis]).collect(),
                (_, AxisUse::Elementwise | AxisUse::EachAxis | AxisUse::Along(_)) => axes.clone(),
                (_, AxisUse::Last | AxisUse::Other) => continue,
            };
            pending.extend(
                node.outputs.iter().filter(|&&result| seen.insert(result)).map(|&result| (result, axes.clone())),
            );
        }
    }
    None
}
