//! Loops over plain slices. They know nothing of the IR, and trust their callers to have checked the shapes.

pub(crate) mod broadcast;
pub(crate) mod conv;
pub mod gemm;
pub(crate) mod parallel;
pub(crate) mod resize;
pub(crate) mod strided;
pub(crate) mod window;
