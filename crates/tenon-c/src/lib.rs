//! The C back end: a model becomes one C99 file and its header, which need no runtime.
//!
//! [`generate`] works in four stages:
//! 1. `prepare` computes the weights and rewrites the few ops that other kernels can do.
//! 2. `lower` turns nodes into calls of small C functions, each of which gives a kernel from `kernels/` its sizes.
//! 3. `plan` orders the calls and places their buffers in one arena.
//! 4. `emit` writes the text.

mod emit;
mod layer;
mod library;
mod lower;
mod plan;
mod prepare;
mod program;
mod syntax;
mod target;
mod view;

pub use target::{check, target};
use tenon_ir::{Model, Result};

/// How [`generate`] writes a model.
#[derive(Debug, Clone)]
pub struct Options {
    /// What the public names start with. Whatever cannot be part of a C identifier is replaced.
    pub prefix: String,
    /// The header's file name, by which the source includes it.
    pub header_name: String,
    /// Gives up whatever grows the weights or the arena.
    pub small: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { prefix: "model".into(), header_name: "model.h".into(), small: false }
    }
}

/// A model as C.
#[derive(Debug, Clone)]
pub struct Generated {
    pub source: String,
    pub header: String,
    /// A program that runs and times the model on raw files.
    pub main: String,
    /// Working memory, which need not last between calls.
    pub arena_bytes: usize,
    /// Memory that must last between calls.
    pub state_bytes: usize,
    /// Read-only data.
    pub weight_bytes: usize,
}

/// Writes a model whose nodes are all kernels of [`target`].
pub fn generate(model: &Model, options: &Options) -> Result<Generated> {
    check(model)?;
    let model = model.clone().map_graph(prepare::prepare)?;
    let mut program = lower::lower(&model, options.small)?;
    let plan = plan::plan(&mut program);
    emit::emit(&model, &program, &plan, options)
}
