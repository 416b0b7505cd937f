//! What a model is, what it costs, and what stands in the way of compiling it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use tenon_import::Session;
use tenon_ir::Model;
use tenon_passes::target::Unconstrained;
use tenon_passes::{Goal, Pipeline, Step};
use tenon_report::{Costs, Page, Problem};

use crate::backend::Backend;
use crate::describe::count_ops;
use crate::output::{Staged, refuse_overwriting};
use crate::{Cancellation, CompileOptions, Format, Metadata, Result, Source, TensorInfo};

/// How [`inspect`] works.
#[derive(Debug, Clone, Default, Args)]
#[command(about = None)]
#[non_exhaustive]
pub struct InspectOptions {
    /// Where to write a page that draws the model. It is one file, and works offline.
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Stops the job from another thread.
    #[arg(skip)]
    pub cancellation: Cancellation,
}

/// What [`inspect`] found. Counts are for one sample, after the optimisations that suit every target.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The format that the model was read as.
    pub format: Format,
    /// The inputs, in order.
    pub inputs: Vec<TensorInfo>,
    /// The outputs, in order.
    pub outputs: Vec<TensorInfo>,
    /// The tensors that last between calls.
    pub states: Vec<TensorInfo>,
    /// How many nodes apply each of tenon's ops. The names are for people, and may change.
    pub ops: BTreeMap<String, usize>,
    /// The elements of float and quantized constants.
    pub parameters: u64,
    /// The bytes of all constants.
    pub weight_bytes: u64,
    /// The multiply-adds of convolutions and matrix products, unless they depend on a dynamic dim other than the batch.
    pub macs: Option<u64>,
    /// What travels with the model.
    pub metadata: Metadata,
    /// Operators that tenon does not know. If there are any, the other fields describe the part before them.
    pub unsupported: Vec<UnsupportedOp>,
    /// Why the model cannot be compiled to a format, for each format that it cannot.
    pub refusals: Vec<Refusal>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// An operator that tenon does not know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnsupportedOp {
    /// The operator, as its format names it.
    pub op: String,
    /// The nodes that apply it.
    pub nodes: Vec<String>,
}

/// The first reason for which a model cannot be compiled to a format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The format.
    pub format: Format,
    /// What is wrong.
    pub cause: String,
    /// The node at fault, if one is.
    pub node: Option<String>,
    /// What to try.
    pub help: Option<String>,
}

/// Describes a model. That it cannot be compiled is a result, and no error.
pub fn inspect(source: &Source, options: &InspectOptions) -> Result<Inspection> {
    let mut session = source.session();
    let loaded = source.load(&mut session);
    let unsupported = session.unsupported().iter();
    let unsupported: Vec<_> =
        unsupported.map(|op| UnsupportedOp { op: op.op.clone(), nodes: op.nodes.clone() }).collect();
    let format = source.resolved_format()?;
    let (model, refusals) = match loaded {
        Ok(model) => {
            let refusals = Format::WRITTEN.iter().filter_map(|&to| refusal(&model, format, to, options));
            let refusals = refusals.collect();
            (model, refusals)
        }
        Err(error) if unsupported.is_empty() => return Err(error.into()),
        Err(_) => (part_before(source, &session).unwrap_or_default(), Vec::new()),
    };
    let observer = &mut |_: Step| options.cancellation.check();
    let model = Pipeline { target: &Unconstrained, goal: Goal::Size, deployed: format.is_deployed(), observer }
        .optimize(model)?;
    let totals = Costs::new(&model.graph).totals();
    let state = |(state, value, _): (&tenon_ir::State, _, _)| TensorInfo::new(&state.name, model.graph.ty(value));
    let inspection = Inspection {
        format,
        inputs: TensorInfo::inputs(&model),
        outputs: TensorInfo::outputs(&model),
        states: model.state_values().map(state).collect(),
        ops: count_ops([&model.graph]),
        parameters: totals.parameters,
        weight_bytes: totals.weight_bytes,
        macs: totals.macs,
        metadata: Metadata::of(&model, &mut session),
        unsupported,
        refusals,
        warnings: session.warnings().to_vec(),
    };
    if let Some(path) = &options.html {
        refuse_overwriting(path, session.files_read())?;
        let page =
            Page { title: title(source.path()), model: &model, problems: inspection.problems(), sqnr: Vec::new() };
        let file = Staged::holding(path, page.render()?.as_bytes())?;
        options.cancellation.check()?;
        file.commit()?;
    }
    Ok(inspection)
}

/// A page names its model without the folders around it, which the page's readers need not learn.
pub(crate) fn title(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The model up to the first operator that `failed` did not know.
fn part_before(source: &Source, failed: &Session) -> Option<Model> {
    let mut part = source.clone();
    part.output_names = vec![failed.last_supported()?.to_owned()];
    part.load(&mut part.session()).ok()
}

fn refusal(model: &Model, from: Format, to: Format, options: &InspectOptions) -> Option<Refusal> {
    let defaults = CompileOptions::default();
    let rehearse = |backend: Backend| backend.rehearse(model, from, &mut |_| options.cancellation.check());
    let error = Backend::new(to, &defaults).and_then(rehearse).err()?;
    let (node, help) = (error.node().map(str::to_owned), error.help().map(str::to_owned));
    Some(Refusal { format: to, cause: error.cause().to_owned(), node, help })
}

impl Inspection {
    fn problems(&self) -> Vec<Problem> {
        let unsupported = self.unsupported.iter().map(|UnsupportedOp { op, nodes }| Problem {
            text: format!("{op} is not supported. Only the part before it is drawn."),
            nodes: nodes.clone(),
        });
        let refused = self.refusals.iter().map(|Refusal { format, cause, node, help }| Problem {
            text: format!(
                "To {format}: {cause}{}",
                help.as_ref().map_or(String::new(), |help| format!("\nHelp: {help}"))
            ),
            nodes: node.iter().cloned().collect(),
        });
        unsupported.chain(refused).collect()
    }
}
