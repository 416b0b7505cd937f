//! Integer ops: the rules that they follow, and the pass that makes them out of simulated quantization.

mod batch_norm;
mod composites;
mod convert;
mod fuse;
mod layer;
mod limits;
mod sink;
mod spec;

pub(crate) use batch_norm::into_layer;
pub use composites::decompose_composites;
pub use convert::{in_dtype, requantize};
pub use fuse::fuse_qdq;
pub use limits::scales_fit;
pub use spec::{Scaling, has_kernel, is_slow, quantize_bias, scaling};
