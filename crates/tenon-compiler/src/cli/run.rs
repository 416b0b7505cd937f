//! `tenon run`

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::source::SourceArgs;
use super::{Console, Status, text};
use crate::images::is_image_name;
use crate::output::refuse_overwriting;
use crate::{Array, Result, RunOptions, TensorInfo, load_arrays, save_arrays};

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
    pub(super) running: RunArgs,
    #[command(flatten)]
    pub(super) source: SourceArgs,
}

/// The flags of every command that runs a model.
#[derive(Args)]
pub(super) struct RunArgs {
    /// An .npz file with an array for each input, an .npy file named after its input, a JPEG or PNG image, or a folder of images
    #[arg(long, value_name = "PATH")]
    pub(super) inputs: Vec<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
}

impl RunArgs {
    /// The arrays in the files, and the options, which list the images.
    pub(super) fn load(self) -> Result<(Vec<(String, Array)>, RunOptions)> {
        let (pictures, files): (Vec<_>, Vec<_>) = self.inputs.into_iter().partition(|path| holds_images(path));
        let arrays = files.iter().map(load_arrays).collect::<Result<Vec<_>>>()?.concat();
        Ok((arrays, RunOptions { pictures, ..self.options }))
    }
}

fn holds_images(path: &Path) -> bool {
    is_image_name(path) || path.is_dir()
}

impl Run {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let files = self.running.inputs.clone();
        let (inputs, options) = self.running.load()?;
        let ran = crate::run(&self.source.into_source(), &inputs, &options)?;
        console.warn(&ran.warnings);
        refuse_overwriting(&self.output, &[files, ran.files_read].concat())?;
        save_arrays(&self.output, &ran.outputs)?;
        let outputs: Vec<_> = ran.outputs.iter().map(|(name, array)| TensorInfo::new(name, &array.0.ty())).collect();
        let summary = format!("wrote {}\n{}", self.output.display(), text::tensors(&[("output", &outputs)]));
        console.summarize(json!({ "outputs": outputs, "warnings": ran.warnings }), &summary)?;
        Ok(Status::Done)
    }
}
