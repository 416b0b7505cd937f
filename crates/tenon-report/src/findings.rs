//! What the compiler found out about a model, beyond what its graph says.

use serde::Serialize;

#[derive(Default)]
pub struct Findings {
    /// Why the source cannot be read.
    pub problems: Vec<Problem>,
    pub verdicts: Vec<Verdict>,
    /// The memory that a compiled model needs on its device, such as `("Arena", 1024)`.
    pub device_bytes: Vec<(&'static str, usize)>,
    /// The signal-to-noise ratio of each quantized output, in decibels.
    pub output_sqnr: Vec<(String, f64)>,
    /// The same for the noise that each layer adds, by its name and its op.
    pub layer_sqnr: Vec<([String; 2], f64)>,
    /// Why a node has more bits than were asked for.
    pub higher_precision: Vec<([String; 2], String)>,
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
