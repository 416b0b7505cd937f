//! Graph rewrites. None of them knows a format: a back end describes itself as a [`tenon_ir::target::Target`].

mod decompose;
pub mod integer;
mod legalize;
mod pipeline;

pub use pipeline::{Goal, Observer, Pipeline};
