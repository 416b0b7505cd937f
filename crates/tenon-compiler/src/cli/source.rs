//! The flags that say how to read a model, which every command shares.

use clap::Args;

use super::perhaps_named;
use super::preprocess::PreprocessArgs;
use crate::words::Words;
use crate::{Layout, Source};

/// The source's own flags, and those that fill several of its fields.
#[derive(Args)]
pub(super) struct SourceArgs {
    #[command(flatten)]
    source: Source,
    /// With channels-last, the rank-4 inputs and outputs of an ONNX or Caffe model, or the named one, become NHWC
    #[arg(long, value_name = "[NAME=]LAYOUT", value_parser = layout)]
    io_layout: Vec<(Option<String>, Layout)>,
    #[command(flatten)]
    preprocessing: PreprocessArgs,
}

impl SourceArgs {
    pub(super) fn into_source(self) -> Source {
        let mut source = self.source;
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

fn layout(text: &str) -> Result<(Option<String>, Layout), String> {
    let (name, word) = perhaps_named(text);
    Ok((name, Layout::from_word(word).map_err(|error| error.to_string())?))
}
