//! Graph rewrites. None of them knows a format: a back end describes itself as a [`tenon_ir::target::Target`].

mod decompose;
mod deduplicate;
mod fuse;
pub mod integer;
mod layout;
mod legalize;
mod pipeline;
mod recognize;
mod reorder;
mod rewrite;
mod rules;
mod select;
mod simplify;
mod stored;
mod trade;
mod widen;

pub use pipeline::{Goal, Observer, Pass, Pipeline};
