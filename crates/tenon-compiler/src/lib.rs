//! A neural-network compiler: ONNX, TensorFlow, TFLite, Circle and Caffe in; TFLite, Circle and C out.
//!
//! A [`Source`] says where a model is and how to read it. [`compile`] writes it in another format, [`verify`]
//! compares the two, [`run`] computes its outputs, and [`inspect`] describes it.
//!
//! In a `build.rs`, with `default-features = false` to leave out the command line:
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut source = tenon::Source::file("model.onnx");
//! source.dims.push(("batch".into(), 1));
//! let output = std::path::Path::new(&std::env::var("OUT_DIR")?).join("model.tflite");
//! let compiled = tenon::compile(&source, output, &tenon::CompileOptions::default())?;
//! for file in compiled.files_read {
//!     println!("cargo::rerun-if-changed={}", file.display());
//! }
//! # Ok(()) }
//! ```
//!
//! The structs of options also derive their flags, from which Python's keywords follow.
//!
//! Later releases only add to this API, which is why its structs and enums are `#[non_exhaustive]`.

#![warn(missing_docs)]

mod array;
mod backend;
mod cancel;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
mod cut;
mod describe;
mod entries;
mod error;
mod feed;
mod format;
mod images;
mod inspect;
mod interface;
mod language;
mod metadata;
mod nncc;
mod npz;
mod output;
mod page;
mod progress;
mod quantize;
mod run;
mod source;
mod values;
mod verify;
mod words;

pub use array::{Array, DataType};
pub use backend::Memory;
pub use cancel::Cancellation;
pub use compile::{Compilation, CompileOptions, Optimize, Profile, compile};
pub use describe::{Dimension, Quantization, TensorInfo};
pub use entries::EntryPoint;
pub use error::{Error, Result};
pub use format::Format;
pub use images::Resize;
pub use inspect::{EntryCosts, InspectOptions, Inspection, LayerCost, Refusal, UnsupportedOp, inspect};
pub use interface::{Layout, Preprocessing};
pub use language::Divergence;
pub use metadata::{Metadata, Normalization};
pub use npz::{load_arrays, save_arrays};
pub use progress::Progress;
pub use quantize::{
    Calibration, HigherPrecision, InputRange, LayerAccuracy, OutputAccuracy, PortTypes, QuantizeMode, QuantizeOptions,
    QuantizeReport,
};
pub use run::{Execution, RunOptions, run};
pub use source::{Encoding, Source};
pub use verify::{Culprit, Method, OutputCheck, Verification, VerifyOptions, verify};
