//! Running totals along an axis.

use std::f32::consts::LN_2;

use tenon_ir::resolve_axis;

use super::prelude::*;

pub(super) const OPERATORS: Table =
    &[("CumProd", One(cum_prod)), ("CumSum", One(cum_sum)), ("LogCumSumExp", One(log_cum_sum_exp))];

/// The input, its axis, and whether the total is exclusive and runs backwards.
fn settings(b: &mut Builder, node: &Node) -> Result<(Value, usize, bool, bool)> {
    let (x, axis) = (node.input(0)?, b.known_int(node.input(1)?, "the axis")?);
    Ok((x, resolve_axis(axis, b.rank(x))?, node.flag("exclusive", false)?, node.flag("reverse", false)?))
}

fn cum_sum(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, axis, exclusive, reverse) = settings(b, node)?;
    b.emit(Op::CumSum { axis, exclusive, reverse }, &[x])
}

fn cum_prod(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, axis, exclusive, reverse) = settings(b, node)?;
    tenon_ops::cumulative_product(b, x, axis, exclusive, reverse)
}

fn log_cum_sum_exp(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    tenon_ops::running(b, x, node.axis(0, b.rank(x))?, f32::NEG_INFINITY, log_add_exp)
}

/// `log(exp(x) + exp(y))`. Equal operands go apart, since infinite ones have no difference.
fn log_add_exp(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let (larger, distance) = (b.max(x, y)?, b.sub(x, y).and_then(|difference| b.abs(difference))?);
    let ratio = b.neg(distance).and_then(|exponent| b.exp(exponent))?;
    let excess = tenon_ops::log1p(b, ratio)?;
    // Not every runtime's `exp` and `max` pass a NaN on.
    let excess = b.choose((distance, Compare::Equal, distance), excess, distance)?;
    let excess = b.choose((x, Compare::Equal, y), LN_2, excess)?;
    b.add(larger, excess)
}
