//! tenon's TFLite and Circle reader and writer.

pub mod container;
pub mod metadata;
pub mod micro;
mod read;
mod release;
mod schema;
mod target;
mod write;
mod xnnpack;

pub use read::{import, operators, outline, signatures};
pub use release::Release;
pub use target::{Lite, Profile, target};
pub use write::{Compatibility, is_for_gpu, write};

/// The two formats of the codec.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    TfLite,
    Circle,
}
