//! What reports say about a model's tensors and ops.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use tenon_ir::{Dim, Graph, Model, Symbol, Type};
use tenon_report::Costs;

use crate::DataType;

/// An input or an output.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TensorInfo {
    /// The model's name for it.
    pub name: String,
    /// The type of its elements.
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// The size of each axis, outermost first.
    pub shape: Vec<Dimension>,
    /// What its integers stand for, if it is quantized.
    pub quantization: Option<Quantization>,
}

/// The size of one axis.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Dimension {
    /// The same in every call.
    Fixed(usize),
    /// Known when the model runs: the dim's name, a formula over named dims, or `?`.
    Dynamic(String),
}

/// `real = scale * (stored - zero_point)`
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quantization {
    /// One in all, or one for each position along `axis`.
    pub scales: Vec<f32>,
    /// As many as there are scales.
    pub zero_points: Vec<i32>,
    /// The axis that the scales lie along, if there are several.
    pub axis: Option<usize>,
}

impl TensorInfo {
    pub(crate) fn new(name: &str, ty: &Type) -> Self {
        let quantization = ty.quant.as_ref().map(|quant| Quantization {
            scales: quant.scales.clone(),
            zero_points: quant.zero_points.clone(),
            axis: quant.axis,
        });
        let shape = ty.shape.iter().map(Dimension::of).collect();
        Self { name: name.to_owned(), data_type: DataType::of(ty.dtype), shape, quantization }
    }

    pub(crate) fn inputs(model: &Model) -> Vec<Self> {
        model.named_inputs().map(|(name, value)| Self::new(name, model.graph.ty(value))).collect()
    }

    pub(crate) fn outputs(model: &Model) -> Vec<Self> {
        model.named_outputs().map(|(name, value)| Self::new(name, model.graph.ty(value))).collect()
    }
}

impl Dimension {
    fn of(dim: &Dim) -> Self {
        match (dim.size(), dim.as_symbol()) {
            (Some(size), _) => Self::Fixed(size),
            (None, Some(Symbol::Named(name))) => Self::Dynamic(name.to_string()),
            (None, _) => Self::Dynamic(dim.to_string()),
        }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Dynamic(name) => name.fmt(f),
        }
    }
}

/// How many nodes apply each op, in nested graphs too.
pub(crate) fn count_ops<'a>(graphs: impl IntoIterator<Item = &'a Graph>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for graph in graphs {
        Costs::new(graph).ops().for_each(|op| *counts.entry(op.to_owned()).or_default() += 1);
    }
    counts
}
