//! `tenon run`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::source::SourceArgs;
use super::{Console, Status, text};
use crate::output::refuse_overwriting;
use crate::{Result, RunOptions, TensorInfo, load_arrays, save_arrays};

const EXAMPLES: &str = "\
Examples:
  tenon run model.onnx --inputs in.npz -o out.npz
  tenon run model.tflite --inputs image.npy -o out.npz";

/// Run a model on tenon's interpreter
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Run {
    /// An .npz file with an array for each input, or an .npy file named after its input
    #[arg(long, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The .npz file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    source: SourceArgs,
}

impl Run {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let inputs = self.inputs.iter().map(load_arrays).collect::<Result<Vec<_>>>()?.concat();
        let ran = crate::run(&self.source.into_source(), &inputs, &RunOptions::default())?;
        console.warn(&ran.warnings);
        refuse_overwriting(&self.output, &[self.inputs, ran.files_read].concat())?;
        save_arrays(&self.output, &ran.outputs)?;
        let outputs: Vec<_> = ran.outputs.iter().map(|(name, array)| TensorInfo::new(name, &array.0.ty())).collect();
        let summary = format!("wrote {}\n{}", self.output.display(), text::tensors(&[("output", &outputs)]));
        console.summarize(json!({ "outputs": outputs, "warnings": ran.warnings }), &summary)?;
        Ok(Status::Done)
    }
}
