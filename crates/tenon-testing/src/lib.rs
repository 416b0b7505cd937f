//! What the tests of tenon's crates share.

mod compare;
mod files;
mod target;

pub use compare::difference;
pub use files::check_files;
pub use target::TestTarget;
