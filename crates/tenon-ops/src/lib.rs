//! What operators of more than one format compute, in terms of the IR's ops.

mod activation;
mod blocks;
mod diagonal;
mod einsum;
mod fourier;
mod index;
mod range;
mod repeat;
mod sequence;
mod shorthands;
mod subscript;
mod transcendental;
mod window;

pub use activation::*;
pub use blocks::*;
pub use diagonal::*;
pub use einsum::einsum;
pub use fourier::*;
pub use index::*;
pub use range::*;
pub use repeat::*;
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
