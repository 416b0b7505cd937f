//! What a model is, what it costs, and what stands in the way of compiling it.

mod costs;
mod reading;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tenon_ir::{Error, Module};
use tenon_report::Weights;

pub use costs::{EntryCosts, LayerCost};
use reading::{Outcome, Reading};

use crate::backend::Backend;
use crate::describe::count_ops;
use crate::output::{Staged, refuse_overwriting};
use crate::{Cancellation, CompileOptions, Format, Metadata, Result, Source, TensorInfo, page};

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
    /// Whether tenon can read all of it. If not, the other fields describe the part before the first node that it
    /// cannot, and `entries` is empty if there is no such part.
    pub complete: bool,
    /// The inputs of the first entry, in order.
    pub inputs: Vec<TensorInfo>,
    /// The outputs of the first entry, in order.
    pub outputs: Vec<TensorInfo>,
    /// The tensors that last between calls.
    pub states: Vec<TensorInfo>,
    /// How many nodes apply each of tenon's ops. The names are for people, and may change.
    pub ops: BTreeMap<String, usize>,
    /// The elements of float and quantized constants.
    pub parameters: u64,
    /// The bytes of all constants.
    pub weight_bytes: u64,
    /// The [multiply-adds](EntryCosts::macs) of the first entry.
    pub macs: Option<u64>,
    /// The [peak of its working memory](EntryCosts::peak_bytes).
    pub peak_bytes: Option<u64>,
    /// Its convolutions and matrix products, the costliest first.
    pub layers: Vec<LayerCost>,
    /// Each entry point. Unless the source names some signatures, these are all of them, with the default one first.
    pub entries: Vec<EntryCosts>,
    /// What travels with the model.
    pub metadata: Metadata,
    /// Operators that tenon does not know.
    pub unsupported: Vec<UnsupportedOp>,
    /// Why the model cannot be compiled to a format, for each format that it cannot. A language model is not tried.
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
    let Reading { source, mut session, outcome } = reading::read(source, &options.cancellation)?;
    let format = source.resolved_format()?;
    let unsupported = session.unsupported().iter();
    let unsupported: Vec<_> =
        unsupported.map(|op| UnsupportedOp { op: op.op.clone(), nodes: op.nodes.clone() }).collect();
    let (module, complete, refusals) = match outcome {
        Outcome::Whole { imported, optimized } => {
            let refusal = |&to| Some(Refusal::new(to, &rehearse(&source, &imported, to, options).err()?));
            (Some(optimized), true, rehearsed_targets(format).iter().filter_map(refusal).collect())
        }
        Outcome::Refused { part, .. } if !unsupported.is_empty() => (part, false, Vec::new()),
        Outcome::Refused { part, error } => (part, false, Format::WRITTEN.map(|to| Refusal::new(to, &error)).into()),
    };
    let models = || module.iter().flat_map(|module| &module.entries);
    let entries: Vec<EntryCosts> = models().map(EntryCosts::of).collect();
    let EntryCosts { inputs, outputs, macs, peak_bytes, layers, .. } = entries.first().cloned().unwrap_or_default();
    let (states, weights) =
        (module.iter().flat_map(Module::states), module.as_ref().map(Weights::of).unwrap_or_default());
    let inspection = Inspection {
        format,
        complete,
        inputs,
        outputs,
        states: states.map(|state| TensorInfo::new(&state.name, &state.initial.ty())).collect(),
        ops: count_ops(models().map(|entry| &entry.graph)),
        parameters: weights.parameters,
        weight_bytes: weights.bytes,
        macs,
        peak_bytes,
        layers,
        entries,
        metadata: models().next().map(|first| Metadata::of(first, &mut session)).unwrap_or_default(),
        unsupported,
        refusals,
        warnings: session.warnings().to_vec(),
    };
    options.cancellation.check()?;
    if let Some(path) = &options.html {
        refuse_overwriting(path, session.files_read())?;
        let html = page::of_inspection(&source, module.as_ref().filter(|_| complete), &inspection)?;
        let file = Staged::holding(path, html.as_bytes())?;
        options.cancellation.check()?;
        file.commit()?;
    }
    Ok(inspection)
}

/// A language model is compiled from its weights with a cache, and not from the graph that is inspected.
pub(crate) fn rehearsed_targets(from: Format) -> &'static [Format] {
    if from == Format::HuggingFace { &[] } else { &Format::WRITTEN }
}

/// Compiles each entry with the default options, and writes nothing.
fn rehearse(source: &Source, imported: &Module, to: Format, options: &InspectOptions) -> Result<(), Error> {
    let defaults = CompileOptions::default();
    let backend = Backend::new(to, &defaults)?;
    // The importer fixes a dynamic batch for a target that needs that.
    let mut session = backend.session(source);
    let fixed = session.options.needs_fixed_shapes.then(|| source.load_entries(&mut session)).transpose()?;
    let (module, from) = (fixed.as_ref().unwrap_or(imported), source.resolved_format()?);
    for entry in &module.entries {
        let in_entry = |error: Error| match module.has_several_entries() {
            true => error.context(format_args!("in the entry {:?}", entry.name())),
            false => error,
        };
        backend.rehearse(entry, from, &mut |_| options.cancellation.check()).map_err(in_entry)?;
    }
    Ok(())
}

impl Refusal {
    fn new(format: Format, error: &Error) -> Self {
        let (node, help) = (error.node().map(str::to_owned), error.help().map(str::to_owned));
        Self { format, cause: error.cause().to_owned(), node, help }
    }
}
