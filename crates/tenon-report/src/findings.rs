//! What the compiler found out about a model, beyond what its graph says.

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Findings {
    /// Why the source cannot be read.
    pub problems: Vec<Problem>,
    pub verdicts: Vec<Verdict>,
    /// The memory that a compiled model needs on its device, such as `("Arena", 1024)`.
    pub device_bytes: Vec<(&'static str, usize)>,
    pub bands: Vec<Bands>,
    pub quantization: Quantization,
}

#[derive(Serialize)]
pub struct Problem {
    pub cause: String,
    pub help: Option<String>,
    /// The source nodes at fault.
    pub nodes: Vec<String>,
}

/// Whether the model compiles to one target.
#[derive(Serialize)]
pub struct Verdict {
    pub target: String,
    pub refusal: Option<Problem>,
}

/// Layers that take turns on bands of rows, so that the tensors between them never exist whole.
#[derive(Serialize)]
pub struct Bands {
    pub layers: Vec<String>,
    pub count: usize,
    pub buffer_bytes: usize,
}

#[derive(Default, Serialize)]
pub struct Quantization {
    /// How many samples the outputs were compared on.
    pub samples: usize,
    pub outputs: Vec<Noise>,
    /// The one that loses most comes first.
    pub layers: Vec<Noise>,
    pub raised: Vec<Raised>,
}

#[derive(Serialize)]
pub struct Noise {
    pub subject: Subject,
    /// In decibels.
    pub sqnr: f64,
    /// The share of an output's decisions that are the source's.
    pub agreement: Option<f64>,
}

/// A node that has more bits than were asked for.
#[derive(Serialize)]
pub struct Raised {
    pub subject: Subject,
    pub reason: String,
}

/// An output, or a node as the quantizer saw it.
#[derive(Serialize)]
pub struct Subject {
    pub name: String,
    pub op: String,
    /// The [number](tenon_ir::Origin::number) of the nodes that it became.
    pub number: Option<u32>,
}
