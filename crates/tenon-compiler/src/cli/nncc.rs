//! The command lines of nncc's converters, as spellings of `compile`. They fix the formats whatever files are named.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, Args, Subcommand};

use super::{Console, Status, compile};
use crate::{CompileOptions, Encoding, Format, Optimize, Result, Source};

#[derive(Subcommand)]
pub(super) enum Tool {
    /// nncc's converter from a TensorFlow GraphDef to TFLite
    Tf2tflite(GraphDef),
    /// nncc's converter from a TensorFlow GraphDef to Circle
    Tf2circle(GraphDef),
    /// nncc's converter from ONNX to TFLite
    Onnx2tflite {
        /// The model is binary protobuf
        #[arg(short, required_unless_present = "text", conflicts_with = "text")]
        binary: bool,
        /// The model is text protobuf
        #[arg(short)]
        text: bool,
        #[command(flatten)]
        files: Files,
    },
    /// nncc's converter from ONNX to Circle
    Onnx2circle(Files),
    /// nncc's converter from a .caffemodel to Circle
    Caffe2circle(Files),
    /// nncc's converter from TFLite to Circle, which does not optimise
    #[command(version, disable_version_flag = true, arg = version_flag())]
    Tflite2circle {
        /// Accepted for the scripts that pass it. The summary is printed anyway
        #[arg(long, short = 'V')]
        verbose: bool,
        #[command(flatten)]
        files: Files,
    },
}

#[derive(Args)]
pub(super) struct GraphDef {
    /// The inputs and outputs, one a line: input, Placeholder:0, TF_FLOAT, [1, 3, 3, 2]
    info: PathBuf,
    #[command(flatten)]
    files: Files,
    /// Pass the nodes that this file lists through as custom ops
    #[arg(long, value_name = "CONF")]
    customop: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Files {
    /// The model to read
    model: PathBuf,
    /// The file to write
    output: PathBuf,
}

/// Turns `tf2tflite ARGS`, which is how a link of that name starts the program, into `tenon tf2tflite ARGS`.
pub(super) fn with_subcommand(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let program = arguments.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    if let Some(tool) = program.map(str::to_lowercase).filter(|name| Tool::has_subcommand(name)) {
        arguments.insert(1, tool.into());
    }
    arguments
}

impl Tool {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let mut options = CompileOptions { format: Some(Format::Circle), ..Default::default() };
        if matches!(self, Self::Tf2tflite(_) | Self::Onnx2tflite { .. }) {
            options.format = Some(Format::TfLite);
        }
        let (source, output) = match self {
            Self::Tf2tflite(graph) | Self::Tf2circle(graph) => {
                let (mut source, output) = graph.files.read_as(Format::TensorFlow, Encoding::Binary);
                // These two have no flag for text, so the file's name decides.
                source.encoding = None;
                (source.info, source.custom_ops) = (Some(graph.info), graph.customop);
                (source, output)
            }
            Self::Onnx2tflite { text: true, files, .. } => files.read_as(Format::Onnx, Encoding::Text),
            Self::Onnx2tflite { files, .. } | Self::Onnx2circle(files) => files.read_as(Format::Onnx, Encoding::Binary),
            Self::Caffe2circle(files) => files.read_as(Format::Caffe, Encoding::Binary),
            Self::Tflite2circle { files, .. } => {
                options.optimize = Some(Optimize::Off);
                files.read_as(Format::TfLite, Encoding::Binary)
            }
        };
        compile::execute(&source, &output, &options, console)
    }
}

impl Files {
    fn read_as(self, format: Format, encoding: Encoding) -> (Source, PathBuf) {
        let mut source = Source::file(self.model);
        (source.format, source.encoding) = (Some(format), Some(encoding));
        (source, self.output)
    }
}

/// `--version` without clap's `-V`, which is `--verbose` in tflite2circle.
fn version_flag() -> Arg {
    Arg::new("version").long("version").action(ArgAction::Version).help("Print version")
}
