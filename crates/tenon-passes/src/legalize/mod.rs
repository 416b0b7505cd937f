//! Brings every node within what the target accepts, or refuses it.

mod axes;
mod empty;
mod infinities;
mod narrow;
mod products;
mod rank;
mod types;
mod weights;
mod window;

use tenon_ir::{Builder, Graph, Node, Op, Result, Site, Value, error};

use crate::decompose::{decompose_node, in_groups, support};
use crate::rewrite::{find_in, rewrite_until_legal};
use crate::stored;
use crate::target::{Rewrite, Support, Target};
pub use axes::unwrapped;

pub(crate) fn legalize(graph: Graph, target: &dyn Target) -> Result<Graph> {
    let wants = |graph: &Graph, site: Site| {
        empty::applies(graph, site)
            || stored::can_move(graph, site)
            || matches!(support(target, graph, site), Support::Decompose | Support::Rewrite(_))
    };
    let narrows = !target.has_wide_integers() && graph.free_symbols().is_empty();
    let graph = if narrows { narrow::narrow_integers(graph)? } else { graph };
    let settle = |graph| rewrite_until_legal(graph, &wants, &|b, site| replace(b, site, target));
    let mut graph = settle(graph)?;
    if !target.keeps_infinities() {
        graph = settle(infinities::restore(graph)?)?;
    }
    // Only now, since a node that the target lacks may vanish once its neighbours are rewritten.
    refuse_missing(&graph, target)?;
    refuse_floats(&graph, target)?;
    refuse_unwritable_ports(&graph, target)?;
    Ok(graph)
}

/// Refuses the first node that the target has no kernel and no rewrite for.
pub fn refuse_missing(graph: &Graph, target: &dyn Target) -> Result<()> {
    for graph in graph.with_nested() {
        let missing = |site: Site| match support(target, graph, site) {
            Support::Missing(refusal) => Some(refusal),
            _ => None,
        };
        if let Some((refusal, origin)) = find_in(graph, missing) {
            return Err(origin.blame(refusal.suggesting_cut()));
        }
    }
    Ok(())
}

fn refuse_floats(graph: &Graph, target: &dyn Target) -> Result<()> {
    let is_float = |node: &&Node| {
        !node.inputs.is_empty() && node.inputs.iter().chain(&node.outputs).any(|&x| graph.dtype(x).is_float())
    };
    let floats = graph.nodes().iter().filter(|node| !target.has_floats() && is_float(node));
    // A conversion is only the edge of the cause.
    let Some(node) = floats.min_by_key(|node| node.op.is_conversion()) else { return Ok(()) };
    let error = error!("{} computes only on integers, and this {} is float", target.name(), node.op.name());
    Err(node.origin.blame(error.with_help("add --quantize int8 and --calibration, and ask for no float ports")))
}

/// An output that is an input has no node for the target to object to. It is written as a reshape.
fn refuse_unwritable_ports(graph: &Graph, target: &dyn Target) -> Result<()> {
    for &output in graph.outputs().iter().filter(|&&output| graph.producer(output).is_none()) {
        let ty = graph.ty(output);
        if let Support::Missing(refusal) =
            target.support(graph, &Op::Reshape(ty.shape.clone()), &[output], std::slice::from_ref(ty))
        {
            return Err(refusal
                .context(format_args!("an input {ty} is also an output"))
                .with_help("leave that output out with --output-name"));
        }
    }
    Ok(())
}

fn replace(b: &mut Builder, site: Site, target: &dyn Target) -> Result<Vec<Value>> {
    if empty::applies(b, site) {
        return empty::results(b, site);
    }
    if stored::can_move(b, site) {
        return Ok(vec![stored::moved(b, site, Builder::emit_folded)?]);
    }
    let rewrite = match support(target, b, site) {
        Support::Rewrite(rewrite) => rewrite,
        _ => Rewrite::Decompose,
    };
    let result = match rewrite {
        Rewrite::Decompose => return decompose_node(b, site, target),
        Rewrite::ComputeAs(dtype) => return types::compute_as(b, site, dtype),
        Rewrite::LowerRank(limit) => return rank::lower(b, site, limit, target),
        Rewrite::Fold => return weights::fold(b, site),
        Rewrite::AsConvolution => products::as_convolution(b, site),
        Rewrite::ExplicitTransposes => products::explicit_transposes(b, site),
        Rewrite::SwapFactors => products::swap_factors(b, site),
        Rewrite::RaiseRank(rank) => rank::raise(b, site, rank),
        Rewrite::Planar => window::planar(b, site),
        Rewrite::ExplicitPadding => window::explicit_padding(b, site),
        Rewrite::JoinedPadding => window::joined_padding(b, site),
        Rewrite::SplitGroups => in_groups(b, site),
        Rewrite::HalveWeights => weights::halve(b, site),
        Rewrite::AxisLast => axes::axis_last(b, site),
        Rewrite::LimitOperands(limit) => axes::join_in_groups(b, site, limit),
        Rewrite::FlatIndices => axes::flat_indices(b, site, target),
        Rewrite::NarrowIndices => axes::narrow_indices(b, site),
        Rewrite::SumAsMean => types::sum_as_mean(b, site),
        Rewrite::SumAsConvolution => types::sum_as_convolution(b, site),
        Rewrite::InHalves => types::in_halves(b, site),
        Rewrite::DistinctOperands => axes::distinct_operands(b, site),
        Rewrite::BoundOperand => types::bound_operand(b, site),
        Rewrite::BroadcastOperands => axes::broadcast_operands(b, site),
    };
    Ok(vec![result?])
}
