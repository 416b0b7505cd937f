//! The flags that say how to read a model, which every command shares.

use std::path::PathBuf;

use clap::Args;

use super::preprocess::PreprocessArgs;
use super::values::{layout, named_shape, named_size, pair, word, word_where};
use crate::{Encoding, Format, Layout, Source};

#[derive(Args)]
#[command(next_help_heading = "Reading the model")]
pub(super) struct SourceArgs {
    /// An .onnx, .pb, .pbtxt, .tflite, .circle, .prototxt or .caffemodel file, or a SavedModel's folder
    #[arg(help_heading = None)]
    model: PathBuf,
    /// The model's format, if its name does not tell it
    #[arg(long, value_name = "FORMAT", value_parser = word_where(|format: Format| format != Format::C), ignore_case = true)]
    from: Option<Format>,
    /// How the model's protobuf is stored, if its name does not tell it
    #[arg(long, value_parser = word::<Encoding>(), ignore_case = true)]
    encoding: Option<Encoding>,
    /// Fix an input's shape, in the source's layout, as in image=1x3x224x224 (a scalar: NAME=)
    #[arg(long, value_name = "NAME=SHAPE", value_parser = named_shape)]
    input_shape: Vec<(String, Vec<usize>)>,
    /// Fix a named dim in every input, as in batch=1
    #[arg(long, value_name = "NAME=SIZE", value_parser = named_size)]
    dim: Vec<(String, usize)>,
    /// Take this tensor, which may be an inner one, as the next input
    #[arg(long, value_name = "NAME")]
    input_name: Vec<String>,
    /// Give this tensor, which may be an inner one, as the next output
    #[arg(long, value_name = "NAME")]
    output_name: Vec<String>,
    /// With channels-last, the rank-4 inputs and outputs of an ONNX or Caffe model, or the named one, become NHWC
    #[arg(long, value_name = "[NAME=]LAYOUT", value_parser = layout)]
    io_layout: Vec<(Option<String>, Layout)>,
    /// Turn this input and this output into state that starts as zeros and lasts between calls
    #[arg(long, value_name = "IN=OUT", value_parser = pair)]
    state: Vec<(String, String)>,
    /// Pad what non-max suppression picks to this many rows, and add the output num_detections
    #[arg(long, value_name = "N")]
    max_detections: Option<usize>,
    /// The signature to take from a SavedModel or a TFLite file
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,
    /// A tag of the graph to take from a SavedModel
    #[arg(long)]
    tag: Vec<String>,
    /// The .caffemodel, if it is not beside the .prototxt
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Take the inputs, their shapes and the outputs from a file in nncc's info format
    #[arg(long, value_name = "FILE")]
    info: Option<PathBuf>,
    /// Pass the TensorFlow nodes that this file lists through as custom ops
    #[arg(long, value_name = "FILE")]
    customop: Option<PathBuf>,
    #[command(flatten)]
    preprocessing: PreprocessArgs,
}

impl SourceArgs {
    pub(super) fn into_source(self) -> Source {
        let mut source = Source::file(self.model);
        source.format = self.from;
        source.input_shapes = self.input_shape;
        source.dims = self.dim;
        source.input_names = self.input_name;
        source.output_names = self.output_name;
        source.signature = self.signature;
        source.tags = self.tag;
        source.weights = self.weights;
        source.encoding = self.encoding;
        source.info = self.info;
        source.custom_ops = self.customop;
        source.states = self.state;
        source.max_detections = self.max_detections;
        source.preprocessing = self.preprocessing.into_steps();
        for (name, layout) in self.io_layout {
            match name {
                Some(name) => source.named_layouts.push((name, layout)),
                None => source.io_layout = layout,
            }
        }
        source
    }
}
