//! The passes, and their order.

use tenon_ir::{Graph, Model, Result};

use crate::fuse::Sequel;
use crate::rules::Rewriter;
use crate::target::Target;
use crate::{
    decompose, fuse, half, integer, layout, legalize, pad, prune, recognize, reorder, select, simplify, widen,
};

/// A function from a graph to one that computes the same.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    /// Whether a model compiles without it.
    optional: bool,
    run: Run,
}

type Run = fn(Graph, Context) -> Result<Graph>;

struct Context<'a> {
    target: &'a dyn Target,
    goal: Goal,
    rewriter: &'a mut Rewriter,
}

const WIDEN: Pass = Pass::required("widen", |graph, _| widen::widen(graph));
const SIMPLIFY: Pass = Pass::optional("simplify", |graph, cx| simplify::simplify(graph, cx.rewriter));
const PAD: Pass = Pass::required("pad", |graph, cx| match cx.target.has_dynamic_shapes() {
    true => Ok(graph),
    false => pad::pad_to_bounds(graph),
});
const RECOGNIZE: Pass = Pass::optional("recognize", |graph, cx| recognize::recognize(graph, cx.rewriter));
const DECOMPOSE: Pass = Pass::required("decompose", |graph, cx| decompose::decompose(graph, cx.target));
const INTEGER: Pass = Pass::required("integer", |graph, cx| integer::fuse_qdq(graph, cx.target));
const LAYOUT: Pass = Pass::optional("layout", |graph, cx| layout::layout(graph, cx.target, cx.rewriter));
const FUSE: Pass = Pass::optional("fuse", |graph, cx| fuse::fuse(graph, Sequel::Nothing, cx.rewriter));
const FUSE_BEFORE_CALIBRATION: Pass =
    Pass::optional("fuse", |graph, cx| fuse::fuse(graph, Sequel::Calibration, cx.rewriter));
const FUSE_BEFORE_ROUNDING: Pass = Pass::optional("fuse", |graph, cx| fuse::fuse(graph, Sequel::Rounding, cx.rewriter));
const REORDER: Pass = Pass::optional("reorder", |graph, cx| reorder::reorder(graph, cx.rewriter));
const PRUNE: Pass = Pass::optional("prune", |graph, _| prune::prune(graph));
const SELECT: Pass = Pass::optional("select", |graph, cx| select::select(graph, cx.target, cx.goal, cx.rewriter));
const HALF: Pass = Pass::required("half", |graph, cx| half::keep_in_range(graph, cx.target, cx.rewriter));
const LEGALIZE: Pass = Pass::required("legalize", |graph, cx| legalize::legalize(graph, cx.target));

impl Pass {
    pub const ALL: &[Pass] =
        &[WIDEN, SIMPLIFY, PAD, RECOGNIZE, DECOMPOSE, INTEGER, LAYOUT, REORDER, FUSE, PRUNE, SELECT, HALF, LEGALIZE];

    const fn required(name: &'static str, run: Run) -> Self {
        Self { name, optional: false, run }
    }

    const fn optional(name: &'static str, run: Run) -> Self {
        Self { name, optional: true, run }
    }

    /// Applies the pass to the graph and to each nested one.
    pub fn apply(&self, graph: Graph, target: &dyn Target, goal: Goal, rewriter: &mut Rewriter) -> Result<Graph> {
        graph.map_all(&mut |graph| (self.run)(graph, Context { target, goal, rewriter }))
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

/// What a pass did.
pub struct Step<'a> {
    pub pass: &'a str,
    /// The model as the pass left it.
    pub model: &'a Model,
    /// The rules that fired, and how often.
    pub fired: Vec<(&'static str, usize)>,
}

/// Hears of each pass, and may stop the pipeline.
pub type Observer<'a> = dyn FnMut(Step) -> Result<()> + 'a;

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
        self.optimize_for(model, Sequel::Nothing)
    }

    /// As [`Pipeline::optimize`], without what would harm the quantizing that follows.
    pub fn optimize_for(&mut self, model: Model, sequel: Sequel) -> Result<Model> {
        let fuse = match sequel {
            Sequel::Nothing => FUSE,
            Sequel::Calibration => FUSE_BEFORE_CALIBRATION,
            Sequel::Rounding => FUSE_BEFORE_ROUNDING,
        };
        let mut model = self.run(model, &[WIDEN, SIMPLIFY, PAD, RECOGNIZE, DECOMPOSE, SIMPLIFY])?;
        if !self.deployed {
            model = self.run(model, &[INTEGER])?;
        }
        self.run(model, &[LAYOUT, fuse, REORDER, fuse])
    }

    /// Drops dead channels, selects the target's fastest forms, and leaves only nodes that it has kernels for.
    pub fn lower(&mut self, model: Model) -> Result<Model> {
        self.run(model, &[PRUNE, SELECT, HALF, LEGALIZE])
    }

    fn run(&mut self, mut model: Model, passes: &[Pass]) -> Result<Model> {
        let goal = if self.deployed && self.goal == Goal::Speed { Goal::Size } else { self.goal };
        for pass in passes.iter().filter(|pass| !pass.optional || goal != Goal::None) {
            let mut rewriter = Rewriter::default();
            model = model.map_graph(|graph| pass.apply(graph, self.target, goal, &mut rewriter))?;
            if cfg!(debug_assertions) {
                model.verify().map_err(|error| error.context(format_args!("after the {} pass", pass.name)))?;
            }
            let fired = rewriter.firings().filter(|&(_, count)| count > 0).collect();
            (self.observer)(Step { pass: pass.name, model: &model, fired })?;
        }
        Ok(model)
    }
}
