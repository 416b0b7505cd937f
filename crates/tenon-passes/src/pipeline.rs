//! The passes, and their order.

use tenon_ir::target::Target;
use tenon_ir::{Graph, Model, Result};

use crate::{decompose, fuse, integer, layout, legalize, recognize, reorder, select, simplify, trade, widen};

/// A function from a graph to one that computes the same.
pub struct Pass {
    pub name: &'static str,
    /// Whether a model compiles without it.
    optional: bool,
    run: fn(Graph, &dyn Target) -> Result<Graph>,
}

const WIDEN: Pass = Pass { name: "widen", optional: false, run: |graph, _| widen::widen(graph) };
const SIMPLIFY: Pass = Pass { name: "simplify", optional: true, run: |graph, _| simplify::simplify(graph) };
const RECOGNIZE: Pass = Pass { name: "recognize", optional: true, run: |graph, _| recognize::recognize(graph) };
const DECOMPOSE: Pass = Pass { name: "decompose", optional: false, run: decompose::decompose };
const INTEGER: Pass = Pass { name: "integer", optional: false, run: integer::fuse_qdq };
const LAYOUT: Pass = Pass { name: "layout", optional: true, run: layout::layout };
const FUSE: Pass = Pass { name: "fuse", optional: true, run: |graph, _| fuse::fuse(graph) };
const SELECT: Pass = Pass { name: "select", optional: true, run: select::select };
const REORDER: Pass = Pass { name: "reorder", optional: true, run: |graph, _| reorder::reorder(graph) };
const TRADE: Pass = Pass { name: "trade", optional: true, run: trade::trade };
const LEGALIZE: Pass = Pass { name: "legalize", optional: false, run: legalize::legalize };

impl Pass {
    pub const ALL: &[Pass] =
        &[WIDEN, SIMPLIFY, RECOGNIZE, DECOMPOSE, INTEGER, LAYOUT, REORDER, FUSE, SELECT, TRADE, LEGALIZE];

    /// Applies the pass to the graph and to each nested one.
    pub fn apply(&self, graph: Graph, target: &dyn Target) -> Result<Graph> {
        graph.map_all(&mut |graph| (self.run)(graph, target))
    }
}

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
    /// Whether the source was written for a device already. Its float ops between integer ones are then meant, and
    /// are no simulation of integers, and its weights keep their size.
    pub deployed: bool,
    pub observer: &'a mut Observer<'a>,
}

impl Pipeline<'_> {
    /// Simplifies, decomposes, lays out and fuses.
    pub fn optimize(&mut self, model: Model) -> Result<Model> {
        let mut model = self.run(model, &[WIDEN, SIMPLIFY, RECOGNIZE, DECOMPOSE, SIMPLIFY])?;
        if !self.deployed {
            model = self.run(model, &[INTEGER])?;
        }
        self.run(model, &[LAYOUT, FUSE, REORDER, FUSE])
    }

    /// Selects the target's fastest forms, and leaves only nodes that it has kernels for.
    pub fn lower(&mut self, model: Model) -> Result<Model> {
        let mut model = self.run(model, &[SELECT])?;
        if self.goal == Goal::Speed && !self.deployed {
            model = self.run(model, &[TRADE])?;
        }
        self.run(model, &[LEGALIZE])
    }

    fn run(&mut self, mut model: Model, passes: &[Pass]) -> Result<Model> {
        for pass in passes.iter().filter(|pass| !pass.optional || self.goal != Goal::None) {
            model = model.map_graph(|graph| pass.apply(graph, self.target))?;
            if cfg!(debug_assertions) {
                model.verify().map_err(|error| error.context(format_args!("after the {} pass", pass.name)))?;
            }
            (self.observer)(pass.name, &model)?;
        }
        Ok(model)
    }
}
