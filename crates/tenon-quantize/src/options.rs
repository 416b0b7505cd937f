//! What the user asks for.

use tenon_import::unknown_name;
use tenon_ir::{DType, Graph, Model, Origin, Result, ensure};

use crate::PortTypes;

/// What is stored and computed in fewer bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Weights and activations are `i8`.
    Int8,
    /// Weights are `i8` and activations `i16`.
    Int16x8,
    /// Weights are `i8`. Activations are float, and layers quantize them as they run.
    DynamicRange,
    /// Weights are stored as `f16`.
    Float16,
    /// As `DynamicRange`, with large matrices in blocks of 4 bits.
    Int4,
}

impl Mode {
    /// The type of the activations, if they are integers.
    pub fn activations(self) -> Option<DType> {
        match self {
            Self::Int8 => Some(DType::I8),
            Self::Int16x8 => Some(DType::I16),
            Self::DynamicRange | Self::Float16 | Self::Int4 => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Options {
    pub mode: Mode,
    /// Refuse a node that would stay float. Higher precision then means `i16`.
    pub integer_only: bool,
    /// The signal-to-noise ratio, in decibels, that every output must reach.
    pub min_sqnr: Option<f64>,
    /// Source nodes to leave alone.
    pub keep_float: Vec<String>,
    /// The ports that will become integers, and so need a scale.
    pub ports: PortTypes,
}

impl Options {
    pub fn new(mode: Mode) -> Self {
        Self { mode, integer_only: false, min_sqnr: None, keep_float: Vec::new(), ports: PortTypes::default() }
    }

    pub(crate) fn check(&self, model: &Model) -> Result<()> {
        let computes_in_float = self.mode.activations().is_none();
        ensure!(!(self.integer_only && computes_in_float), "--integer-only needs --quantize int8 or int16x8");
        ensure!(self.min_sqnr.is_none_or(f64::is_finite), "--min-sqnr must be a number of decibels");
        let graphs = model.graph.with_nested();
        let names = || graphs.iter().copied().flat_map(Graph::nodes).flat_map(|node| node.origin.names());
        match self.keep_float.iter().find(|wanted| names().all(|name| name != *wanted)) {
            Some(unknown) => Err(unknown_name("node", unknown, names()).context("--keep-float")),
            None => Ok(()),
        }
    }

    pub(crate) fn keeps_float(&self, origin: &Origin) -> bool {
        origin.names().any(|name| self.keep_float.iter().any(|kept| kept == name))
    }
}
