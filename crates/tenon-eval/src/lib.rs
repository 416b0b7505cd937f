//! The interpreter, which says what each op means.
//!
//! [`evaluate`] computes one op, and is what a [`builder`] folds constants with. An [`Interpreter`] runs whole
//! models. Quantized ops give the same bits as LiteRT's reference kernels.

mod interpreter;
mod kernels;
mod ops;
pub mod requantize;
mod values;

pub use interpreter::{DEFAULT_MEMORY_LIMIT, Interpreter, Observer};
pub use kernels::gemm;
pub use kernels::resize::{Between, Stretch};
pub use ops::{dequantize, evaluate, quantize};

/// A builder that folds shape arithmetic and small constants as the interpreter computes them.
pub fn builder() -> tenon_ir::Builder {
    tenon_ir::Builder::new(evaluate)
}
