//! tenon's TFLite and Circle reader and writer.

pub mod metadata;
pub mod micro;
mod read;
mod schema;
mod target;
mod write;
mod xnnpack;

pub use read::{import, operators, outline, signatures};
pub use target::{Profile, target};
pub use write::write;

/// The two formats of the codec.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    TfLite,
    Circle,
}
