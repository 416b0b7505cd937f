//! Constants beyond the range of `f16`.
//!
//! Most are masks, which only need to be far below all other scores, or bounds that stand for none. In `f16` they
//! become infinite. That does no harm until one is multiplied by 0, or fills a whole row of a softmax.

use tenon_ir::op::{Binary, Compare, Pool, Reduce, Unary};
use tenon_ir::{Builder, DType, Graph, Node, Op, Result, Site, Tensor, Value, error};

use super::{LARGEST, LEAST};
use crate::rules::{builder, float_constant};

/// The scores of a softmax are raised to this. A masked one lies below it, so a row of those has equal weights, as it
/// has in `f32`, where the mask swallows the score.
const LOWEST_SCORE: f32 = -60000.0;

const HELP: &str = "scale the model's values down, or compile this part for the CPU, without --profile gpu";

/// What may stand for a huge element of a value without changing an output.
#[derive(Clone, Copy)]
struct Leeway {
    infinity: bool,
    largest_finite: bool,
}

impl Leeway {
    const NONE: Self = Self { infinity: false, largest_finite: false };
    const ANY: Self = Self { infinity: true, largest_finite: true };
}

pub(super) fn bound(graph: Graph) -> Result<Graph> {
    let (leeways, may_be_masked) = (leeways(&graph), may_be_masked(&graph));
    let is_tested: Vec<Value> =
        graph.nodes().iter().filter(|node| tests_for_nan(node)).map(|node| node.inputs[0]).collect();
    builder().rewrite(graph, &mut |b, site| {
        let Some(&old) = site.old_outputs.first().filter(|_| site.types[0].dtype == DType::F32) else {
            return Ok(None);
        };
        let result = match site.op {
            Op::Constant(tensor) => bounded(b, tensor, leeways[old.index()])?,
            Op::Softmax { .. } if may_be_masked[old.index()] && !is_tested.contains(&old) => {
                let scores = b.clamp(site.inputs[0], LOWEST_SCORE, f32::INFINITY)?;
                Some(b.emit(site.op.clone(), &[scores])?)
            }
            Op::Binary(Binary::Mul) => in_two_factors(b, site)?,
            _ => None,
        };
        Ok(result.map(|result| vec![result]))
    })
}

fn tests_for_nan(node: &Node) -> bool {
    matches!(node.op, Op::Compare(Compare::Equal | Compare::NotEqual)) && node.inputs[0] == node.inputs[1]
}

fn bounded(b: &mut Builder, tensor: &Tensor, leeway: Leeway) -> Result<Option<Value>> {
    let is_oversized = |number: &f32| number.is_finite() && number.abs() > LARGEST;
    let Some(number) = (!leeway.infinity).then(|| tensor.iter().find(is_oversized)).flatten() else { return Ok(None) };
    if !leeway.largest_finite {
        return Err(error!("the GPU computes in float16, which ends at {LARGEST}, and this constant holds {number:e}")
            .with_help(HELP));
    }
    let clamped = |number: f32| if number.is_finite() { number.clamp(-LARGEST, LARGEST) } else { number };
    Ok(Some(b.constant(Tensor::new(tensor.shape(), tensor.iter().map(clamped).collect()))))
}

/// A scale that would be taken as 0 is applied in two steps.
fn in_two_factors(b: &mut Builder, site: Site) -> Result<Option<Value>> {
    let (x, scale) = match site.inputs {
        &[x, scale] | &[scale, x] if float_constant(b, scale).is_ok() => (x, scale),
        _ => return Ok(None),
    };
    let largest = float_constant(b, scale).map_or(0.0, |scale| scale.iter().map(f32::abs).fold(0.0, f32::max));
    if largest == 0.0 || largest >= LEAST {
        return Ok(None);
    }
    if largest < LEAST * LEAST {
        return Err(error!("the GPU computes in float16, in which the factor {largest:e} is 0").with_help(HELP));
    }
    let rest = b.div(scale, LEAST)?;
    b.expr(x * rest * LEAST).map(Some)
}

fn moves(op: &Op) -> bool {
    op.is_movement() || matches!(op, Op::Concat { .. } | Op::Pad { .. } | Op::Select | Op::UpdateSlice { .. })
}

fn leeways(graph: &Graph) -> Vec<Leeway> {
    let mut leeways = vec![Leeway::ANY; graph.value_count()];
    let narrow = |leeways: &mut [Leeway], value: Value, to: Leeway| {
        let own = &mut leeways[value.index()];
        (own.infinity, own.largest_finite) = (own.infinity && to.infinity, own.largest_finite && to.largest_finite);
    };
    graph.outputs().iter().for_each(|&output| narrow(&mut leeways, output, Leeway::NONE));
    for node in graph.nodes().iter().rev() {
        let after = if let &[result] = node.outputs.as_slice() { leeways[result.index()] } else { Leeway::NONE };
        for &operand in &node.inputs {
            narrow(&mut leeways, operand, leeway_before(&node.op, graph.as_constant(operand).is_some(), after));
        }
    }
    leeways
}

fn leeway_before(op: &Op, is_constant: bool, after: Leeway) -> Leeway {
    const ORDER_ONLY: Leeway = Leeway { infinity: true, largest_finite: false };
    match op {
        Op::Softmax { .. } | Op::Unary(Unary::Sigmoid | Unary::Tanh | Unary::Exp) => Leeway::ANY,
        Op::Compare(_) | Op::Binary(Binary::Min | Binary::Max) if is_constant => Leeway::ANY,
        Op::Compare(_) | Op::ArgReduce { .. } | Op::Pool { kind: Pool::Max, .. } => ORDER_ONLY,
        Op::Reduce { kind: Reduce::Min | Reduce::Max, .. } => ORDER_ONLY,
        Op::Clamp { min, max } if min.abs().max(max.abs()) <= LARGEST => ORDER_ONLY,
        // A term of any huge size drowns the other.
        Op::Binary(Binary::Add | Binary::Sub) if after.infinity => Leeway::ANY,
        Op::Binary(Binary::Mul) => Leeway { infinity: false, ..after },
        Op::Binary(Binary::Add | Binary::Sub | Binary::Min | Binary::Max) | Op::Unary(Unary::Neg) => after,
        Op::Clamp { .. } | Op::Cast(DType::F16 | DType::F32) => after,
        op if moves(op) => after,
        _ => Leeway::NONE,
    }
}

/// Whether a huge constant, or an input that may be a mask, reaches each value. For a softmax: its operand.
fn may_be_masked(graph: &Graph) -> Vec<bool> {
    let mut is_masked: Vec<bool> = graph.values().map(|value| graph.producer(value).is_none()).collect();
    for node in graph.nodes() {
        let is_huge =
            |&x: &Value| float_constant(graph, x).is_ok_and(|it| it.iter().any(|number: f32| number < -LARGEST));
        let carries = moves(&node.op) || node.op.is_elementwise() || matches!(node.op, Op::Softmax { .. });
        let reaches = |x: &Value| graph.dtype(*x).is_float() && (is_masked[x.index()] || is_huge(x));
        let verdict = carries && node.inputs.iter().any(reaches);
        node.outputs.iter().for_each(|result| is_masked[result.index()] = verdict);
    }
    is_masked
}
