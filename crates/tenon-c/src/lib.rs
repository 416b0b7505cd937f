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
mod schedule;
mod select;
mod target;
mod task;
mod view;

use memory::Memory;
use schedule::{Budget, Schedule};
use select::Selection;
pub use target::{check, target};
use task::Step;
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
    /// The most bytes that the arena may have.
    pub ram_budget: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { prefix: "model".into(), header_name: "model.h".into(), small: false, ram_budget: None }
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
    emit::emit(model, &Program::new(model, options)?, options)
}

/// The scheduled tasks of a model, and the size of its arena. The text is for tests, and is not stable.
pub fn list_tasks(model: &Model, options: &Options) -> Result<String> {
    let Program { memory, run, .. } = Program::new(model, options)?;
    Ok(format!("{}arena {}\n", task::listing(&memory, &run.steps), run.plan.arena_bytes))
}

/// All that is decided about a model.
struct Program {
    memory: Memory,
    run: Schedule,
    /// The steps that give the state its first values.
    reset: Vec<Step>,
}

impl Program {
    fn new(model: &Model, options: &Options) -> Result<Self> {
        check(model)?;
        let model = model.clone().map_graph(prepare::prepare)?;
        let Selection { mut memory, steps, reset } = select::select(&model, options.small)?;
        let budget = match options.ram_budget {
            Some(bytes) => Budget::Bytes(bytes),
            None if options.small => Budget::Least,
            None => Budget::Unbounded,
        };
        let run = schedule::schedule(&mut memory, steps, budget)?;
        Ok(Self { memory, run, reset })
    }
}
