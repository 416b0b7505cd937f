//! The interpreter, which says what each op means.
//!
//! [`evaluate`] computes one op, and is what a [`Builder`](tenon_ir::Builder) folds constants with. An [`Interpreter`]
//! runs whole models. Quantized ops give the same bits as LiteRT's reference kernels.

mod interpreter;
mod kernels;
mod ops;
mod values;

pub use interpreter::{DEFAULT_MEMORY_LIMIT, Interpreter, Observer};
pub use kernels::resize::{Between, Stretch};
pub use ops::{dequantize, evaluate, quantize};
