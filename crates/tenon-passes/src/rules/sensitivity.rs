//! How much a rewrite may change each value, given what is computed from it.
//!
//! Two kinds of op magnify a rounding error. At a step, the last bit changes the result by a whole unit:
//! `floor(x / 3)` is not `floor(x * (1 / 3))`. At a pole or at the edge of a domain, an error that is small beside the
//! terms of a sum is large beside their total: `log((x + 80) + 1e-6)` is not `log(x + 80.000001)` at -80.

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Graph, Node, Op, Value};

use super::{float_constant, number};

/// Added to what is never negative, a number of this size hides the rounding errors of values near 1.
const SAFE_DISTANCE: f32 = 1.0 / 64.0;

/// The error that a value can bear, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Slack {
    None,
    /// One that is small beside the value itself.
    Relative,
    /// One that is small beside the terms that the value was summed from.
    Absolute,
}

/// By the index of a value.
pub(super) fn slack(graph: &Graph) -> Vec<Slack> {
    let (mut before_step, mut before_pole) = (vec![false; graph.value_count()], vec![false; graph.value_count()]);
    let mark = |table: &mut [bool], values: &[Value]| values.iter().for_each(|value| table[value.index()] = true);
    for node in graph.nodes().iter().rev() {
        let is_marked = |table: &[bool]| node.outputs.iter().any(|output| table[output.index()]);
        if is_step(&node.op) || (rounds_predictably(&node.op) && is_marked(&before_step)) {
            mark(&mut before_step, &node.inputs);
        }
        if is_marked(&before_pole) {
            match near_zero(graph, node) {
                NearZero::Passes => mark(&mut before_pole, &node.inputs),
                NearZero::Cancels => mark(&mut before_step, &node.inputs),
                NearZero::Ends => {}
            }
        }
        mark(&mut before_pole, singular_operand(graph, node).as_slice());
    }
    let slack = |marks| match marks {
        (true, _) => Slack::None,
        (_, true) => Slack::Relative,
        _ => Slack::Absolute,
    };
    before_step.into_iter().zip(before_pole).map(slack).collect()
}

fn is_step(op: &Op) -> bool {
    match op {
        Op::Unary(kind) => matches!(kind, Unary::Floor | Unary::Ceil | Unary::Round | Unary::Sign),
        Op::Binary(kind) => matches!(kind, Binary::FloorDiv | Binary::FloorMod),
        Op::Cast(dtype) => !dtype.is_float(),
        Op::Compare(_) => true,
        _ => false,
    }
}

/// Past a layer or a transcendental function, no two runtimes agree on the last bit anyway.
fn rounds_predictably(op: &Op) -> bool {
    match op {
        Op::Unary(kind) => matches!(kind, Unary::Abs | Unary::Neg | Unary::Square | Unary::Sqrt),
        Op::Concat { .. } | Op::Pad { .. } => true,
        _ => op.is_elementwise() || op.is_movement(),
    }
}

/// The operand at whose zero the op has a pole, or its domain ends.
fn singular_operand(graph: &Graph, node: &Node) -> Option<Value> {
    let is_polynomial = || number(graph, node.inputs[1]).is_ok_and(|power| power >= 0.0 && power.fract() == 0.0);
    match node.op {
        Op::Unary(Unary::Log | Unary::Sqrt | Unary::Rsqrt) => Some(node.inputs[0]),
        Op::Binary(Binary::Pow) if !is_polynomial() => Some(node.inputs[0]),
        Op::Binary(Binary::Div) => Some(node.inputs[1]),
        _ => None,
    }
}

/// What a node asks of its operands, if its result must be right near zero.
enum NearZero {
    /// The same.
    Passes,
    /// Every bit.
    Cancels,
    /// Nothing.
    Ends,
}

fn near_zero(graph: &Graph, node: &Node) -> NearZero {
    let is_at_least = |x: Value, least: f32| {
        float_constant(graph, x).is_ok_and(|tensor| tensor.iter().all(|element: f32| element >= least))
    };
    let is_never_negative = |&x: &Value| graph.is_never_negative(x) || is_at_least(x, 0.0);
    match (&node.op, node.inputs.as_slice()) {
        (Op::Binary(Binary::Add), terms) if terms.iter().all(is_never_negative) => {
            if terms.iter().any(|&term| is_at_least(term, SAFE_DISTANCE)) { NearZero::Ends } else { NearZero::Passes }
        }
        (Op::Binary(Binary::Add | Binary::Sub), _) => NearZero::Cancels,
        // A magnitude is what norms sum. It has no wrong sign to get, and the largest terms decide the sum.
        (Op::Unary(Unary::Abs | Unary::Square) | Op::Binary(Binary::SquaredDifference | Binary::Pow), _) => {
            NearZero::Ends
        }
        (Op::Binary(Binary::Mul), [x, y]) if x == y => NearZero::Ends,
        (Op::Clamp { min, .. }, _) if *min > 0.0 => NearZero::Ends,
        (Op::Reduce { .. } | Op::Pool { .. } | Op::Resize { .. }, _) => NearZero::Passes,
        (op, _) if rounds_predictably(op) => NearZero::Passes,
        _ => NearZero::Ends,
    }
}
