//! Gives back the infinities that a target's kernels clamp to the largest finite number.
//!
//! That takes several more nodes, so it is done only where an infinity can arise and would be missed: where the model
//! tests for an infinity or a NaN or takes a logarithm, and where one that the model makes itself reaches an output.
//! Layers are taken to give finite results.

use std::collections::HashSet;

use tenon_ir::op::{Binary, Compare, Reduce, Unary};
use tenon_ir::{Builder, DType, Graph, Node, Op, Result, Site, Value};

use crate::rules::{builder, float_constant, is_f32};

/// A positive term up to this size is there to keep a sum off zero.
const MAX_EPSILON: f32 = 0.01;

/// From an input to its first use lie a transpose and a reshape or two.
const MAX_MOVES: usize = 4;

/// Where a value's infinities would come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    None,
    Input,
    /// A constant, a pole, or an input that is used as logarithms are.
    Model,
}

/// What would tell an infinity in a value from the largest finite number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Observer {
    None,
    Output,
    Test,
}

pub(super) fn restore(graph: Graph) -> Result<Graph> {
    let graph = restore_roots(graph)?;
    let observers = observers(&graph);
    let sources = sources(&graph, &observers);
    let is_missed = |node: &&Node| {
        let &[result] = node.outputs.as_slice() else { return false };
        let (source, observer) = (sources[result.index()], observers[result.index()]);
        match node.op {
            _ if observer == Observer::None || graph.dtype(result) != DType::F32 => false,
            // XNNPACK's logarithm of infinity, and of a NaN, is 88.
            Op::Unary(Unary::Log) => sources[node.inputs[0].index()] != Source::None,
            ref op => clamps(op) && (source == Source::Model || (source, observer) == (Source::Input, Observer::Test)),
        }
    };
    let missed: HashSet<Value> = graph.nodes().iter().filter(is_missed).map(|node| node.outputs[0]).collect();
    if missed.is_empty() {
        return Ok(graph);
    }
    builder().rewrite(graph, &mut |b, site| match site.old_outputs {
        [result] if missed.contains(result) => Ok(Some(vec![unclamped(b, site)?])),
        _ => Ok(None),
    })
}

/// XNNPACK's reciprocal root of 0 is NaN.
fn restore_roots(graph: Graph) -> Result<Graph> {
    let is_nonzero = nonzero(&graph);
    let meets_pole = |node: &&Node| {
        node.op == Op::Unary(Unary::Rsqrt) && is_f32(graph.ty(node.inputs[0])) && !is_nonzero[node.inputs[0].index()]
    };
    let poles: HashSet<Value> = graph.nodes().iter().filter(meets_pole).map(|node| node.outputs[0]).collect();
    if poles.is_empty() {
        return Ok(graph);
    }
    builder().rewrite(graph, &mut |b, site| match site.old_outputs {
        [result] if poles.contains(result) => {
            let (is_zero, root) = (b.compare(Compare::Equal, site.inputs[0], 0.0)?, b.rsqrt(site.inputs[0])?);
            Ok(Some(vec![b.select(is_zero, f32::INFINITY, root)?]))
        }
        _ => Ok(None),
    })
}

fn clamps(op: &Op) -> bool {
    matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div))
        || matches!(op, Op::Reduce { kind: Reduce::Min | Reduce::Max, .. })
}

/// The largest finite result stands for an infinity, unless an operand was that number already, as in many masks.
fn unclamped(b: &mut Builder, site: Site) -> Result<Value> {
    let clamped = b.emit(site.op.clone(), site.inputs)?;
    if *site.op == Op::Unary(Unary::Log) {
        let is_ordinary = b.compare(Compare::Less, site.inputs[0], f32::INFINITY)?;
        return b.select(is_ordinary, clamped, site.inputs[0]);
    }
    let mut conditions = Vec::new();
    for &operand in site.inputs.iter().filter(|_| *site.op != Op::Binary(Binary::Div)) {
        let magnitude = b.abs(operand)?;
        let mut is_other = b.compare(Compare::NotEqual, magnitude, f32::MAX)?;
        if let Op::Reduce { axes, .. } = site.op {
            is_other = b.reduce(Reduce::All, is_other, axes, true)?;
        }
        conditions.extend(Some(is_other).filter(|&is_other| b.as_bool(is_other) != Some(true)));
    }
    let magnitude = b.abs(clamped)?;
    conditions.push(b.compare(Compare::Equal, magnitude, f32::MAX)?);
    let (is_infinite, is_negative) = (b.combine(&conditions, Builder::and)?, b.compare(Compare::Less, clamped, 0.0)?);
    let infinity = b.select(is_negative, f32::NEG_INFINITY, f32::INFINITY)?;
    b.select(is_infinite, infinity, clamped)
}

/// The operands whose infinities can be infinities or NaNs of the result.
fn carriers(node: &Node) -> &[Value] {
    match node.op {
        Op::Unary(Unary::Tanh | Unary::Sigmoid | Unary::Sign) | Op::Compare(_) => &[],
        Op::Clamp { min, max } if min.is_finite() && max.is_finite() => &[],
        Op::Binary(Binary::Div) | Op::Softmax { .. } | Op::LogSoftmax { .. } | Op::Reduce { .. } => &node.inputs[..1],
        Op::Concat { .. } | Op::Pad { .. } | Op::UpdateSlice { .. } | Op::ScatterNd(_) => &node.inputs,
        ref op if op.is_elementwise() || op.is_movement() => &node.inputs,
        _ => &[],
    }
}

fn holds(graph: &Graph, x: Value, test: fn(f32) -> bool) -> bool {
    float_constant(graph, x).is_ok_and(|tensor| tensor.iter().any(test))
}

fn observers(graph: &Graph) -> Vec<Observer> {
    let mut observers = vec![Observer::None; graph.value_count()];
    let raise = |observers: &mut [Observer], values: &[Value], to: Observer| {
        for &value in values.iter().filter(|&&value| graph.dtype(value).is_float()) {
            observers[value.index()] = observers[value.index()].max(to);
        }
    };
    raise(&mut observers, graph.outputs(), Observer::Output);
    for node in graph.nodes().iter().rev() {
        let after = node.outputs.iter().map(|output| observers[output.index()]).max().unwrap_or(Observer::None);
        match (&node.op, node.inputs.as_slice()) {
            (Op::Compare(_), &[x, y]) if x == y || [x, y].iter().any(|&it| holds(graph, it, f32::is_infinite)) => {
                raise(&mut observers, &node.inputs, Observer::Test)
            }
            // The logarithm of the largest finite number is an ordinary one.
            (Op::Unary(Unary::Log), _) if after != Observer::None => {
                raise(&mut observers, &node.inputs, Observer::Test)
            }
            // These give the same for both, or a number in place of a NaN.
            (
                Op::Softmax { .. } | Op::Unary(Unary::Exp) | Op::Clamp { .. } | Op::Binary(Binary::Min | Binary::Max),
                _,
            ) if after == Observer::Output => {}
            _ => raise(&mut observers, carriers(node), after),
        }
    }
    observers
}

/// Reads only the constants that have an observer, and so no weights.
fn sources(graph: &Graph, observers: &[Observer]) -> Vec<Source> {
    let (mut sources, is_nonzero) = (vec![Source::None; graph.value_count()], nonzero(graph));
    let may_be_zero = |x: Value| match graph.as_constant(x) {
        Some(_) => holds(graph, x, |number| number == 0.0),
        None => !is_nonzero[x.index()],
    };
    graph.inputs().iter().for_each(|input| sources[input.index()] = Source::Input);
    for node in graph.nodes() {
        let is_of_input = node.inputs.first().is_some_and(|x| sources[x.index()] == Source::Input);
        for &result in &node.outputs {
            let makes_infinity = match node.op {
                Op::Constant(_) => {
                    observers[result.index()] != Observer::None && holds(graph, result, f32::is_infinite)
                }
                Op::Binary(Binary::Div) => may_be_zero(node.inputs[1]),
                Op::Unary(Unary::Log | Unary::Rsqrt) if may_be_zero(node.inputs[0]) => true,
                // Among logarithms and masked scores, an infinite input is ordinary.
                Op::Unary(Unary::Log) => is_of_input,
                Op::Unary(Unary::Exp) => is_of_input && !is_negated_magnitude(graph, node.inputs[0]),
                Op::Reduce { kind: Reduce::Max, .. } => is_input_alone(graph, node.inputs[0]),
                Op::Cast(_) => crate::narrowed_from(graph, node.inputs[0]).is_some(),
                _ => false,
            };
            let inherited = carriers(node).iter().map(|operand| sources[operand.index()]).max();
            let is_carried = observers[result.index()] == Observer::Test || !matches!(node.op, Op::Softmax { .. });
            sources[result.index()] =
                if makes_infinity { Source::Model } else { inherited.filter(|_| is_carried).unwrap_or(Source::None) };
        }
    }
    sources
}

fn is_negated_magnitude(graph: &Graph, x: Value) -> bool {
    graph.producer(x).is_some_and(|node| node.op == Op::Unary(Unary::Neg) && graph.is_never_negative(node.inputs[0]))
}

/// Whether `x` holds the elements of an input, or their sum with something.
fn is_input_alone(graph: &Graph, x: Value) -> bool {
    let is_input = |&x: &Value| {
        let moved = |&x: &Value| graph.producer(x).filter(|node| node.op.is_movement()).map(|node| node.inputs[0]);
        std::iter::successors(Some(x), moved).take(MAX_MOVES).any(|x| graph.producer(x).is_none())
    };
    let sum = graph.producer(x).filter(|node| node.op == Op::Binary(Binary::Add));
    is_input(&x) || sum.is_some_and(|sum| sum.inputs.iter().any(is_input))
}

/// For each computed value, whether the model keeps it off zero: by an epsilon, a bound or an exponential.
fn nonzero(graph: &Graph) -> Vec<bool> {
    let mut is_nonzero = vec![false; graph.value_count()];
    for node in graph.nodes() {
        let all = |x: Value, test: fn(f32) -> bool| float_constant(graph, x).is_ok_and(|it| it.iter().all(test));
        let inherits = |&x: &Value| is_nonzero[x.index()] || all(x, |number| number != 0.0);
        let is_guard = |x: Value, term: Value| {
            all(term, |term| term > 0.0) && (all(term, |term| term <= MAX_EPSILON) || graph.is_never_negative(x))
        };
        let verdict = match (&node.op, node.inputs.as_slice()) {
            (Op::Unary(Unary::Exp | Unary::Sigmoid | Unary::Rsqrt) | Op::Softmax { .. } | Op::Dims { .. }, _) => true,
            (Op::Clamp { min, .. }, _) if *min > 0.0 => true,
            (Op::Binary(Binary::Max), &[x, bound]) => inherits(&x) || all(bound, |bound| bound > 0.0),
            (Op::Binary(Binary::Add), &[x, y]) => {
                is_guard(x, y)
                    || is_guard(y, x)
                    || (inherits(&x) && inherits(&y) && [x, y].iter().all(|&term| graph.is_never_negative(term)))
            }
            (Op::Binary(Binary::Mul | Binary::Div | Binary::Min), operands) => operands.iter().all(inherits),
            (Op::Unary(Unary::Sqrt | Unary::Abs | Unary::Neg | Unary::Square) | Op::Binary(Binary::Pow), [x, ..]) => {
                inherits(x)
            }
            (Op::Reduce { .. } | Op::Cast(DType::F32), [x]) => inherits(x),
            (op, [x, ..]) => op.is_movement() && inherits(x),
            _ => false,
        };
        node.outputs.iter().for_each(|result| is_nonzero[result.index()] = verdict);
    }
    is_nonzero
}
