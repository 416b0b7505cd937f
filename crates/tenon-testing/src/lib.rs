//! What the tests of tenon's crates share.

mod compare;
mod files;
mod generate;
mod target;

pub use compare::difference;
pub use files::{check_cases, check_files};
pub use generate::{Case, Style, model_of};
pub use target::TestTarget;
