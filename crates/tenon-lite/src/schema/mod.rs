//! The tables of TFLite and Circle files, as plain structs that one declaration both decodes and encodes.
//!
//! The two formats share every slot declared here. Circle adds operators with negative codes and option tables
//! whose tags count down from 254.

mod builtin;
pub(crate) mod declare;
mod decode;
mod encode;
mod file;
mod lookup;
mod options;
mod tables;

pub(crate) use builtin::Builtin;
pub(crate) use decode::decode;
pub(crate) use encode::Encoded;
pub(crate) use options::*;
pub(crate) use tables::*;

#[cfg(test)]
mod tests;
