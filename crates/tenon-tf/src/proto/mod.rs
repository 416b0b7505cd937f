//! The parts of TensorFlow's messages that tenon reads, in their binary and text forms.

mod data_type;
mod graph;
mod saved_model;

pub(crate) use data_type::DataType;
pub(crate) use graph::*;
pub(crate) use saved_model::*;
