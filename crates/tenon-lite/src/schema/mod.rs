//! The tables of TFLite and Circle files, as plain structs that one declaration both decodes and encodes.
//!
//! The two formats share every slot declared here. Circle adds operators with negative codes and option tables
//! whose tags count down from 254.

mod builtin;
pub mod declare;
mod decode;
mod encode;
mod file;
mod lookup;
mod options;
mod tables;

pub use builtin::Builtin;
pub use decode::decode;
pub use encode::Encoded;
pub use options::*;
pub use tables::*;

#[cfg(test)]
mod tests;
