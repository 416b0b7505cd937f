//! The integer arithmetic of quantized ops, bit for bit that of LiteRT's reference kernels.
//!
//! Each type here turns an op's scales into integers once, and has an `apply` that defines the op on one element or
//! row. The interpreter calls `apply`; a back end that emits code reads the fields, and must compute the same.
//!
//! The kernels are those of LiteRT 2.4. The precision in which a ratio of scales is taken follows them, since it
//! decides the last bits of the multiplier. `tools/fixtures/lite.py --sweep` compares the two on random scales.

mod arithmetic;
mod curve;
mod fixed;
mod linear;
mod logistic;
mod lstm;
mod multiplier;
mod normalize;

pub use arithmetic::{Arithmetic, Scaled, comparable};
pub use curve::{Curve, Interpolated};
pub use fixed::{sigmoid_q15, tanh_q15};
pub use linear::{Linear, Rescale, average, quantize_at_run_time, reduction};
pub use logistic::{Logistic, SIGMOID_KNOTS};
pub use lstm::IntegerLstm;
pub use multiplier::{Multiplier, rounding_shift};
pub use normalize::{Softmax8, Softmax16, l2_normalize};

use tenon_ir::Affine;

/// The steps of `output` in one step of `input`, times `factor`.
fn ratio(input: Affine, factor: f32, output: Affine) -> f64 {
    f64::from(input.scale) * f64::from(factor) / f64::from(output.scale)
}
