//! Bounds on what a model may ask for, set above what real models need.

/// Axes of one tensor.
pub const MAX_RANK: usize = 16;
/// Size of one axis. TFLite stores dims as 32-bit integers.
pub const MAX_DIM: i64 = i32::MAX as i64;
/// Bytes of one tensor.
pub const MAX_TENSOR_BYTES: u64 = 16 << 30;
/// Bytes of one constant that is computed from smaller ones while compiling.
pub const MAX_GROWN_BYTES: usize = 256 << 20;
/// Nodes of one graph.
pub const MAX_NODES: usize = 2_000_000;
/// Graphs inside graphs, and calls inside calls.
pub const MAX_NESTING: usize = 32;
