//! The C back end: a model becomes one C99 file and its header, which need no runtime.
//!
//! [`generate`] works in four stages:
//! 1. `prepare` computes the weights and rewrites the few ops that other kernels can do.
//! 2. `select` turns nodes into tasks: a kernel from `kernels/`, the memory that it works on, and its epilogue.
//! 3. `schedule` joins tasks into bands of rows, orders them, and places their buffers in one arena.
//! 4. `emit` writes the text, and decides nothing.

mod emit;
mod memory;
mod prepare;
mod program;
mod schedule;
mod select;
mod target;
mod task;
mod view;

use program::Program;
pub use target::{check, target};
use tenon_ir::{Bytes, Module, Origin, Result};

/// How [`generate`] writes a model.
#[derive(Debug, Clone)]
pub struct Options {
    /// What the public names start with. Whatever cannot be part of a C identifier is replaced.
    pub prefix: String,
    /// The header's file name, by which the source includes it.
    pub header_name: String,
    /// Gives up whatever grows the weights or the arena.
    pub small: bool,
    /// The most bytes that the arena may have.
    pub ram_budget: Option<usize>,
    /// Gives each input a place in the arena, whose memory is used again once the input has been read.
    pub inputs_in_arena: bool,
    /// Keeps the weights out of the source, in a file that the caller maps.
    pub external_weights: bool,
    /// Gives a language model the functions that feed it tokens, in place of its entries. Its weights are external.
    pub chat: Option<Chat>,
}

/// What the functions of a language model need to know.
#[derive(Debug, Clone)]
pub struct Chat {
    /// How many tokens the cache holds.
    pub context: usize,
    /// The file in which a program looks for the weights.
    pub weights_name: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            prefix: "model".into(),
            header_name: "model.h".into(),
            small: false,
            ram_budget: None,
            inputs_in_arena: false,
            external_weights: false,
            chat: None,
        }
    }
}

/// A model as C.
#[derive(Debug, Clone)]
pub struct Generated {
    pub source: String,
    pub header: String,
    /// A program that runs and times the model on raw files. For a language model, the start of a program that
    /// gives its sizes and functions fixed names.
    pub main: String,
    /// The pieces of the file of weights, if they are external.
    pub weights: Option<Vec<Bytes>>,
    /// Working memory, which need not last between calls.
    pub arena_bytes: usize,
    /// Memory that must last between calls.
    pub state_bytes: usize,
    /// A bound on the stack of a call, when the code is optimised for a Cortex-M.
    pub stack_bytes: usize,
    /// Read-only data.
    pub weight_bytes: usize,
    pub bands: Vec<Banded>,
}

/// Layers that take turns on bands of rows.
#[derive(Debug, Clone)]
pub struct Banded {
    pub origins: Vec<Origin>,
    /// How many bands the layer with the most has.
    pub bands: usize,
    /// The line buffers between the layers.
    pub buffer_bytes: usize,
}

/// Writes a model whose nodes are all kernels of [`target`].
pub fn generate(module: &Module, options: &Options) -> Result<Generated> {
    emit::emit(module, &Program::new(module, options)?, options)
}

/// The scheduled tasks of each entry, and the size of the arena. The text is for tests, and is not stable.
pub fn list_tasks(module: &Module, options: &Options) -> Result<String> {
    let program = Program::new(module, options)?;
    let entries = program.entries.iter().map(|entry| task::listing(&program.memory, &entry.steps));
    Ok(format!("{}arena {}\n", entries.collect::<Vec<_>>().join("\n"), program.arena_bytes()))
}
