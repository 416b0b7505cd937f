//! Language models: a Hugging Face folder becomes the entries `prefill` and `decode`.
//!
//! Llama, Qwen2, Qwen3 and Gemma 3 are one [`Decoder`] with options. Its weights stay in their files until they are
//! used, and it is quantized and measured a layer at a time, so that it never lies in memory as floats. What comes out
//! is an ordinary [`Module`](tenon_ir::Module), for the passes and the writers that every model uses.

mod checkpoint;
mod config;
mod decoder;
mod divergence;
mod entries;
mod folder;
mod layers;
mod linear;
mod quantize;
mod sample;
mod stages;
mod text;

use std::cell::OnceCell;

pub use decoder::Decoder;
pub use divergence::Divergence;
pub use entries::{Interface, context_of, logits_of_entries};
pub use folder::is_model_folder;
pub use quantize::Precision;
use tenon_import::Session;
use tenon_ir::{Result, Tensor};
pub use text::{Text, TokenizerFile};

/// A model, and what turns text into its tokens.
pub struct LanguageModel {
    pub decoder: Decoder,
    pub text: Text,
    /// The float residual stream of the passage, if quantizing has computed it.
    passage_stream: OnceCell<Tensor>,
}

/// Reads the folder at the session's path. `context` is the number of tokens that the cache is to hold.
pub fn read(session: &mut Session, context: Option<usize>) -> Result<LanguageModel> {
    let mut folder = folder::Folder::new(session);
    let config = config::Config::read(&mut folder, context)?;
    let text = Text::read(&mut folder, &config)?;
    Ok(LanguageModel {
        decoder: Decoder::read(checkpoint::Checkpoint::read(&mut folder)?, config)?,
        text,
        passage_stream: OnceCell::new(),
    })
}
