//! `tenon run`

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::source::SourceArgs;
use super::values::word;
use super::{Console, Status, text};
use crate::images::is_image_name;
use crate::output::refuse_overwriting;
use crate::{Array, Resize, Result, RunOptions, TensorInfo, load_arrays, save_arrays};

const EXAMPLES: &str = "\
Examples:
  tenon run model.onnx --inputs in.npz -o out.npz
  tenon run model.tflite --inputs image.npy -o out.npz";

/// Run a model on tenon's interpreter
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Run {
    /// The .npz file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    running: RunArgs,
    #[command(flatten)]
    source: SourceArgs,
}

/// The flags of every command that runs a model.
#[derive(Args)]
pub(super) struct RunArgs {
    /// An .npz file with an array for each input, an .npy file named after its input, a JPEG or PNG image, or a folder of images
    #[arg(long, value_name = "PATH")]
    pub(super) inputs: Vec<PathBuf>,
    /// How images are brought to the input's size
    #[arg(long, value_name = "HOW", default_value = "stretch", value_parser = word::<Resize>(), ignore_case = true)]
    #[arg(help_heading = "Images")]
    pub(super) resize: Resize,
    /// The memory that computed tensors may take at once [default: 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_limit: Option<u64>,
}

impl RunArgs {
    pub(super) fn load_inputs(&self) -> Result<Vec<(String, Array)>> {
        Ok(self.inputs.iter().filter(|path| !holds_images(path)).map(load_arrays).collect::<Result<Vec<_>>>()?.concat())
    }

    pub(super) fn options(&self) -> RunOptions {
        let defaults = RunOptions::default();
        RunOptions {
            memory_limit: self.memory_limit.unwrap_or(defaults.memory_limit),
            pictures: self.inputs.iter().filter(|path| holds_images(path)).cloned().collect(),
            resize: self.resize,
            ..defaults
        }
    }
}

fn holds_images(path: &Path) -> bool {
    is_image_name(path) || path.is_dir()
}

impl Run {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let inputs = self.running.load_inputs()?;
        let ran = crate::run(&self.source.into_source(), &inputs, &self.running.options())?;
        console.warn(&ran.warnings);
        refuse_overwriting(&self.output, &[self.running.inputs, ran.files_read].concat())?;
        save_arrays(&self.output, &ran.outputs)?;
        let outputs: Vec<_> = ran.outputs.iter().map(|(name, array)| TensorInfo::new(name, &array.0.ty())).collect();
        let summary = format!("wrote {}\n{}", self.output.display(), text::tensors(&[("output", &outputs)]));
        console.summarize(json!({ "outputs": outputs, "warnings": ran.warnings }), &summary)?;
        Ok(Status::Done)
    }
}
