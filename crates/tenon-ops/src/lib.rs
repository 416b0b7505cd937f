//! What operators of more than one format compute, in terms of the IR's ops.

mod activation;
mod attention;
mod blocks;
mod branch;
mod cell;
mod ctc;
mod cubic;
mod detection;
mod diagonal;
mod einsum;
mod fourier;
mod index;
mod norm;
mod range;
mod repeat;
mod rotary;
mod sequence;
mod shorthands;
mod subscript;
mod transcendental;
mod window;

pub use activation::*;
pub use attention::*;
pub use blocks::*;
pub use branch::*;
pub use cell::*;
pub use ctc::*;
pub use cubic::Cubic;
pub use detection::*;
pub use diagonal::*;
pub use einsum::einsum;
pub use fourier::*;
pub use index::*;
pub use norm::*;
pub use range::*;
pub use repeat::*;
pub use rotary::Rotary;
pub use sequence::*;
pub use shorthands::{Shorthands, resolve_axes};
pub use subscript::*;
use tenon_ir::{Builder, Op, Result, Value};
pub use transcendental::*;
pub use window::*;

/// The product of the last two axes, with the other axes broadcast.
pub fn product(b: &mut Builder, pair: [Value; 2], [transpose_a, transpose_b]: [bool; 2]) -> Result<Value> {
    let aligned = b.align_ranks(&pair)?;
    b.emit(Op::MatMul { transpose_a, transpose_b }, &aligned)
}
