//! Normalizations with their learned scale and shift, and the statistics behind them.

use tenon_ir::expr::sqrt;
use tenon_ir::op::{Binary, Norm, Reduce};
use tenon_ir::{Builder, Op, Result, Value, resolve_axis};

use crate::Shorthands;

/// A layer norm, an RMS norm or an instance norm. The scale and the shift broadcast against the input.
#[derive(Debug, Clone, Copy)]
pub struct Normalization {
    pub kind: Norm,
    pub epsilon: f32,
    pub scale: Value,
    pub shift: Option<Value>,
}

impl Normalization {
    /// The axes are sorted.
    pub fn over(&self, b: &mut Builder, x: Value, axes: impl IntoIterator<Item = usize>) -> Result<Value> {
        let op = Op::Normalize { kind: self.kind, axes: axes.into_iter().collect(), epsilon: self.epsilon };
        let unit = b.emit(op, &[x])?;
        let scaled = b.mul(unit, self.scale)?;
        b.add_optional(scaled, self.shift)
    }

    /// Over all axes from `first` on, which may count from the end.
    pub fn over_axes_from(&self, b: &mut Builder, x: Value, first: i64) -> Result<Value> {
        self.over(b, x, resolve_axis(first, b.rank(x))?..b.rank(x))
    }
}

/// A batch norm with stored statistics.
#[derive(Debug, Clone, Copy)]
pub struct BatchNorm {
    pub scale: Value,
    pub shift: Value,
    pub mean: Value,
    pub variance: Value,
    pub epsilon: f32,
}

impl BatchNorm {
    /// One product and one sum over `x`. The first axis of the parameters lies on `channel_axis`.
    pub fn apply(&self, b: &mut Builder, x: Value, channel_axis: usize) -> Result<Value> {
        let factor = b.expr(self.scale / sqrt(self.variance + self.epsilon))?;
        let shift = b.expr(self.shift - self.mean * factor)?;
        let factor = per_channel(b, factor, x, channel_axis)?;
        let shift = per_channel(b, shift, x, channel_axis)?;
        b.expr(x * factor + shift)
    }
}

/// A parameter whose first axis is to broadcast against the axis `channel_axis` of `x`.
pub fn per_channel(b: &mut Builder, parameter: Value, x: Value, channel_axis: usize) -> Result<Value> {
    let trailing = Vec::from_iter(b.rank(parameter)..b.rank(x).saturating_sub(channel_axis));
    b.unsqueeze(parameter, &trailing)
}

/// The mean and the variance over `axes`, which stay with size 1.
pub fn moments(b: &mut Builder, x: Value, axes: &[usize]) -> Result<[Value; 2]> {
    let mean = b.reduce(Reduce::Mean, x, axes, true)?;
    let squares = b.binary(Binary::SquaredDifference, x, mean)?;
    Ok([mean, b.reduce(Reduce::Mean, squares, axes, true)?])
}

/// Unlike a layer norm, this adds `epsilon` to the deviation and not to the variance.
pub fn mean_variance_normalization(b: &mut Builder, x: Value, axes: &[usize], epsilon: f32) -> Result<Value> {
    let [mean, variance] = moments(b, x, axes)?;
    b.expr((x - mean) / (sqrt(variance) + epsilon))
}
