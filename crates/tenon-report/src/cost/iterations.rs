//! The trip count of a loop whose condition compares counters with constants.

use tenon_ir::op::{Binary, Compare};
use tenon_ir::{Graph, Op, Value};

use super::Scope;

/// The count of a condition that always holds.
const ENDLESS: u64 = u64::MAX;

/// The most terms of a condition that are looked at.
const MAX_TERMS: usize = 64;

struct Loop<'s, 'a> {
    outer: &'s Scope<'a>,
    initial: &'s [Value],
    condition: &'s Scope<'a>,
    body: &'s Scope<'a>,
}

pub(super) fn count(outer: &Scope, initial: &[Value], condition: &Scope, body: &Scope) -> Option<u64> {
    let (it, graph) = (Loop { outer, initial, condition, body }, condition.graph);
    let (mut terms, mut count) = (graph.outputs().to_vec(), ENDLESS);
    for _ in 0..MAX_TERMS {
        let Some(term) = terms.pop() else { return Some(count).filter(|&count| count != ENDLESS) };
        let term = unwrapped(graph, term);
        match graph.producer(term).map(|node| (&node.op, &node.inputs[..])) {
            Some((Op::Binary(Binary::And), both)) => terms.extend(both),
            Some((&Op::Compare(kind), &[a, b])) => count = count.min(it.comparison(kind, a, b)?),
            _ => count = count.min(it.flag(term)?),
        }
    }
    None
}

impl Loop<'_, '_> {
    /// The iterations for which a boolean holds, if none of them changes it.
    fn flag(&self, value: Value) -> Option<u64> {
        let constant = integer(self.condition, value).or_else(|| {
            let variable = position(self.condition.graph, value)?;
            let first = integer(self.outer, self.initial[variable])?;
            (integer(self.body, self.body.graph.outputs()[variable])? == first).then_some(first)
        });
        Some(if constant? == 0 { 0 } else { ENDLESS })
    }

    /// The iterations for which a comparison holds.
    fn comparison(&self, kind: Compare, a: Value, b: Value) -> Option<u64> {
        let ([low, low_stride], [high, high_stride], inclusive) = match kind {
            Compare::Less | Compare::LessEqual => (self.counter(a)?, self.counter(b)?, kind == Compare::LessEqual),
            Compare::Greater | Compare::GreaterEqual => {
                (self.counter(b)?, self.counter(a)?, kind == Compare::GreaterEqual)
            }
            Compare::Equal | Compare::NotEqual => return None,
        };
        match (high - low + i128::from(inclusive), low_stride - high_stride) {
            (..=0, _) => Some(0),
            (_, ..=0) => None,
            (gap, closing) => u64::try_from((gap + closing - 1) / closing).ok(),
        }
    }

    /// The first value of an integer in the condition, and what each iteration adds to it.
    fn counter(&self, value: Value) -> Option<[i128; 2]> {
        if let Some(constant) = integer(self.condition, value) {
            return Some([constant, 0]);
        }
        let (variable, body) = (position(self.condition.graph, value)?, self.body.graph);
        let first = integer(self.outer, self.initial[variable])?;
        let (is_itself, next) = (|value| position(body, value) == Some(variable), body.outputs()[variable]);
        if is_itself(next) {
            return Some([first, 0]);
        }
        let next = body.producer(unwrapped(body, next))?;
        let stride = match (&next.op, &next.inputs[..]) {
            (Op::Binary(Binary::Add), &[a, b]) if is_itself(a) => integer(self.body, b)?,
            (Op::Binary(Binary::Add), &[a, b]) if is_itself(b) => integer(self.body, a)?,
            (Op::Binary(Binary::Sub), &[a, b]) if is_itself(a) => -integer(self.body, b)?,
            _ => return None,
        };
        Some([first, stride])
    }
}

/// The value that this one only reshapes or widens.
fn unwrapped(graph: &Graph, mut value: Value) -> Value {
    while let Some(node) = graph.producer(value) {
        let widens =
            |from: Value| graph.dtype(from).is_integer() && graph.dtype(from).size() < graph.dtype(value).size();
        match node.op {
            Op::Reshape(_) => value = node.inputs[0],
            Op::Cast(dtype) if dtype.is_integer() && widens(node.inputs[0]) => value = node.inputs[0],
            _ => break,
        }
    }
    value
}

/// Which of the graph's inputs the value is.
fn position(graph: &Graph, value: Value) -> Option<usize> {
    let value = unwrapped(graph, value);
    graph.inputs().iter().position(|&input| input == value)
}

/// The one element of an integer or a boolean that is known before the model runs.
fn integer(scope: &Scope, value: Value) -> Option<i128> {
    let value = unwrapped(scope.graph, value);
    let ty = Some(scope.graph.ty(value)).filter(|ty| !ty.dtype.is_float() && !ty.is_quantized())?;
    let number = match (scope.weight(value), scope.graph.producer(value).map(|node| &node.op)) {
        (Some(stored), _) if stored.len() == 1 && stored.dtype() == ty.dtype => stored.to_i64s()[0],
        (_, Some(Op::Dims { values, .. })) if values.len() == 1 => scope.evaluate(&values[0])?,
        _ => return None,
    };
    Some(number.into())
}
