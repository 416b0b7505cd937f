//! The order of the passes.

use tenon_ir::target::Target;
use tenon_ir::{Graph, Model, Result};

use crate::decompose::decompose;
use crate::legalize::legalize;

/// What the optional passes aim for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Goal {
    /// They do not run.
    None,
    #[default]
    Speed,
    /// Speed, without whatever grows the weights or the working memory.
    Size,
}

/// Sees the model after each pass, with the pass's name.
pub type Observer<'a> = dyn FnMut(&str, &Model) -> Result<()> + 'a;

/// The passes from an imported model to one that a target accepts. Quantization goes between the two halves.
pub struct Pipeline<'a> {
    pub target: &'a dyn Target,
    pub goal: Goal,
    pub observer: &'a mut Observer<'a>,
}

impl Pipeline<'_> {
    /// Simplifies, decomposes, lays out and fuses.
    pub fn optimize(&mut self, model: Model) -> Result<Model> {
        let target = self.target;
        self.run("decompose", model, |graph| decompose(graph, target))
    }

    /// Selects the target's fastest forms, and leaves only nodes that it has kernels for.
    pub fn lower(&mut self, model: Model) -> Result<Model> {
        let target = self.target;
        self.run("legalize", model, |graph| legalize(graph, target))
    }

    /// Applies a pass to the model's graph and to each nested one.
    fn run(&mut self, name: &str, model: Model, mut pass: impl FnMut(Graph) -> Result<Graph>) -> Result<Model> {
        let model = model.map_graph(|graph| graph.map_all(&mut pass))?;
        if cfg!(debug_assertions) {
            model.verify().map_err(|error| error.context(format_args!("after the {name} pass")))?;
        }
        (self.observer)(name, &model)?;
        Ok(model)
    }
}
