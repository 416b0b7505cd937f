//! Reductions, and the positions of extremes.

use tenon_ir::op::Extreme;

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("ArgMax", One(|b, node| arg_reduce(b, node, Extreme::Max))),
    ("ArgMin", One(|b, node| arg_reduce(b, node, Extreme::Min))),
    ("ReduceL1", One(|b, node| reduce(b, node, |b, x, over| b.abs(x).and_then(|x| over.apply(b, Reduce::Sum, x))))),
    ("ReduceL2", One(|b, node| reduce(b, node, l2))),
    ("ReduceLogSum", One(|b, node| reduce(b, node, log_sum))),
    ("ReduceLogSumExp", One(|b, node| reduce(b, node, log_sum_exp))),
    ("ReduceMax", One(|b, node| reduce(b, node, |b, x, over| over.apply(b, Reduce::Max, x)))),
    ("ReduceMean", One(|b, node| reduce(b, node, |b, x, over| over.apply(b, Reduce::Mean, x)))),
    ("ReduceMin", One(|b, node| reduce(b, node, |b, x, over| over.apply(b, Reduce::Min, x)))),
    ("ReduceProd", One(|b, node| reduce(b, node, |b, x, over| over.apply(b, Reduce::Prod, x)))),
    ("ReduceSum", One(|b, node| reduce(b, node, |b, x, over| over.apply(b, Reduce::Sum, x)))),
    ("ReduceSumSquare", One(|b, node| reduce(b, node, sum_square))),
];

/// The axes that a node reduces over.
struct Over(Vec<usize>);

impl Over {
    /// The axes stay, with size 1.
    fn apply(&self, b: &mut Builder, kind: Reduce, x: Value) -> Result<Value> {
        let kind = match (kind, b.dtype(x)) {
            (Reduce::Max, DType::Bool) => Reduce::Any,
            (Reduce::Min, DType::Bool) => Reduce::All,
            _ => kind,
        };
        b.reduce(kind, x, &self.0, true)
    }
}

fn reduce(b: &mut Builder, node: &Node, formula: fn(&mut Builder, Value, &Over) -> Result<Value>) -> Result<Value> {
    let x = node.input(0)?;
    let listed = match node.optional(1)? {
        Some(axes) if b.shape(axes).elements() != 0 => b.known_ints(axes, "the list of axes")?,
        _ => node.get::<&[i64]>("axes")?.unwrap_or_default().to_vec(),
    };
    let axes = match node.flag("noop_with_empty_axes", false)? {
        false if listed.is_empty() => (0..b.rank(x)).collect(),
        _ => resolve_axes(&listed, b.rank(x))?,
    };
    let over = Over(axes);
    let reduced = formula(b, x, &over)?;
    if node.flag("keepdims", true)? { Ok(reduced) } else { b.squeeze(reduced, &over.0) }
}

fn sum_square(b: &mut Builder, x: Value, over: &Over) -> Result<Value> {
    let squares = b.square(x)?;
    over.apply(b, Reduce::Sum, squares)
}

fn l2(b: &mut Builder, x: Value, over: &Over) -> Result<Value> {
    b.in_floats(x, |b, x| sum_square(b, x, over).and_then(|sum| b.sqrt(sum)))
}

fn log_sum(b: &mut Builder, x: Value, over: &Over) -> Result<Value> {
    b.in_floats(x, |b, x| over.apply(b, Reduce::Sum, x).and_then(|sum| b.log(sum)))
}

/// The largest element is taken out first, so that nothing overflows. It is kept finite to avoid `inf - inf`.
fn log_sum_exp(b: &mut Builder, x: Value, over: &Over) -> Result<Value> {
    b.in_floats(x, |b, x| {
        let largest = over.apply(b, Reduce::Max, x)?;
        let shift = b.clamp(largest, f32::MIN, f32::MAX)?;
        let shifted = b.sub(x, shift)?;
        let powers = b.exp(shifted)?;
        let logarithm = log_sum(b, powers, over)?;
        b.add(logarithm, shift)
    })
}

fn arg_reduce(b: &mut Builder, node: &Node, kind: Extreme) -> Result<Value> {
    let x = node.input(0)?;
    let axis = node.axis(0, b.rank(x))?;
    let first = Op::ArgReduce { kind, axis, dtype: DType::I64 };
    let position = if node.flag("select_last_index", false)? {
        let (reversed, last) = (b.reverse(x, axis)?, b.dim_scalar(DType::I64, b.dim(x, axis)? - 1)?);
        let from_end = b.emit(first, &[reversed])?;
        b.sub(last, from_end)?
    } else {
        b.emit(first, &[x])?
    };
    if node.flag("keepdims", true)? { Ok(position) } else { b.squeeze(position, &[axis]) }
}
