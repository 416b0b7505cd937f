//! Graph rewrites. None of them knows a format: a back end describes itself as a [`target::Target`].

mod decompose;
mod deduplicate;
pub mod entries;
mod fuse;
mod half;
pub mod integer;
mod layout;
mod legalize;
mod occupancy;
pub mod pad;
mod pipeline;
mod prune;
mod recognize;
mod reorder;
mod rewrite;
pub mod rules;
mod select;
mod simplify;
mod stored;
pub mod target;
mod widen;

pub use decompose::in_phases;
pub use decompose::narrowed_from;
pub use deduplicate::deduplicate;
pub use fuse::{Sequel, fold_scales, is_even};
pub use legalize::{refuse_missing, unwrapped};
pub use occupancy::Occupancy;
pub use pipeline::{Goal, Observer, Pass, Pipeline, Step};
pub use reorder::Positions;
pub use select::cache;
