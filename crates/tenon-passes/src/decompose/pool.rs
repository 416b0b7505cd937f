//! Pools as simpler ones, and in the end as slices.

use tenon_ir::op::{PadMode, Pool, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Result, Shape, Value};

use crate::rewrite::{along, around, every, few_enough, nearest_scalar, widths};

pub(super) fn pool(b: &mut Builder, kind: Pool, x: Value, window: &[WindowAxis]) -> Result<Value> {
    let is_plain = window.len() <= 2 && window.iter().all(|axis| axis.dilation == 1);
    let is_padded = window.iter().any(WindowAxis::is_padded);
    match kind {
        Pool::L2 => {
            let squares = b.square(x)?;
            let mean = b.emit(Op::Pool { kind: Pool::Average, window: window.to_vec() }, &[squares])?;
            b.sqrt(mean)
        }
        Pool::Average if is_padded => average_of_real_elements(b, x, window),
        _ if is_plain => (1..).zip(window).try_fold(x, |x, (axis, along)| by_taps(b, kind, x, axis, along)),
        // Both a maximum and an average over a box are the same as one along each of its axes in turn.
        _ => (1..).zip(window).try_fold(x, |x, (axis, along)| match along.dilation {
            1 => along_one_axis(b, kind, x, axis, along),
            _ => by_taps(b, kind, x, axis, along),
        }),
    }
}

/// Averages with zeros for padding, and then corrects each divisor.
fn average_of_real_elements(b: &mut Builder, x: Value, window: &[WindowAxis]) -> Result<Value> {
    let average = |b: &mut Builder, x: Value, window: &[WindowAxis]| {
        let padded = b.emit_folded(Op::Pad { mode: PadMode::Constant, widths: widths(window) }, &[x])?;
        let window = window.iter().map(|axis| axis.padded(0, 0)).collect();
        Ok(b.emit_folded(Op::Pool { kind: Pool::Average, window }, &padded)?[0])
    };
    let (mut result, rank) = (average(b, x, window)?, b.rank(x));
    for (axis, padded) in (1..).zip(window).filter(|(_, axis)| axis.is_padded()) {
        let ones = b.full(b.dtype(x), along(3, 1, b.dim(x, axis)?), 1)?;
        let share = average(b, ones, std::slice::from_ref(padded))?;
        // A window over padding alone gives 0, as the sum does.
        let share = b.max(share, 1.0 / padded.size as f32)?;
        let gain = b.div(1.0, share)?;
        let gain = b.reshape(gain, along(rank, axis, b.dim(result, axis)?))?;
        result = b.mul(result, gain)?;
    }
    Ok(result)
}

fn along_one_axis(b: &mut Builder, kind: Pool, x: Value, axis: usize, along: &WindowAxis) -> Result<Value> {
    if *along == WindowAxis::new(1, 1, 1) {
        return Ok(x);
    }
    let shape: Shape = b.shape(x).clone();
    let rows = b.reshape(x, around(&shape, axis))?;
    let pooled = b.emit(Op::Pool { kind, window: vec![along.clone()] }, &[rows])?;
    b.reshape(pooled, shape.with(axis, b.dim(pooled, 1)?))
}

/// Combines one slice for each tap. Only a maximum has padding here.
fn by_taps(b: &mut Builder, kind: Pool, x: Value, axis: usize, along: &WindowAxis) -> Result<Value> {
    let (positions, lowest) =
        (along.output(&b.dim(x, axis)?), nearest_scalar(b, &b.ty(x).element(), f32::NEG_INFINITY)?);
    let mut widths = vec![[Dim::ZERO, Dim::ZERO]; b.rank(x)];
    widths[axis] = [along.before.clone(), along.after.clone()];
    let padded = b.emit(Op::Pad { mode: PadMode::Constant, widths }, &[x, lowest])?;
    let tap = |tap: usize| every(b, padded, axis, tap * along.dilation, &positions, along.stride);
    let taps = (0..few_enough(along.size, "taps")?).map(tap).collect::<Result<Vec<_>>>()?;
    if kind == Pool::Max {
        return b.combine(&taps, Builder::max);
    }
    let sum = b.combine(&taps, Builder::add)?;
    b.div(sum, along.size as i64)
}
