//! What firmware needs in order to run a file on TFLite Micro.

mod arena;
mod cmsis;
mod header;

pub use arena::arena_bytes;
pub use header::header;
