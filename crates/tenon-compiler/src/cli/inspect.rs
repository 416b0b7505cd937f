//! `tenon inspect`

use std::cmp::Reverse;

use clap::Args;

use super::source::SourceArgs;
use super::{Console, Status, text};
use crate::{Dimension, EntryCosts, InspectOptions, Inspection, LayerCost, Metadata, Normalization, Result};

const EXAMPLES: &str = "\
Examples:
  tenon inspect model.onnx
  tenon inspect model.tflite --html model.html";

/// Characters of a metadata entry that are shown. `--json` has all of them.
const MAX_SHOWN: usize = 80;
const SHOWN_LAYERS: usize = 5;

/// Show a model's inputs, outputs, ops and costs, and what cannot be compiled
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Inspect {
    #[command(flatten)]
    pub(super) options: InspectOptions,
    #[command(flatten)]
    pub(super) source: SourceArgs,
}

impl Inspect {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let found = crate::inspect(&self.source.into_source(), &self.options)?;
        console.warn(&found.warnings);
        console.report(&found, &describe(&found))?;
        Ok(Status::Done)
    }
}

fn describe(found: &Inspection) -> String {
    let weights =
        format!("{} parameters in {}", text::metric(found.parameters, ""), text::metric(found.weight_bytes, "B"));
    let extent = if found.complete { "" } else { ", up to the first node that cannot be compiled" };
    let mut report = match &found.entries[..] {
        [] => format!("{} model\n", found.format),
        [only] => format!("{} model{extent}: {weights}, {}\n{}", found.format, work(only), entry(only, found.complete)),
        all => {
            let each = all.iter().map(|it| format!("entry {:?}: {}\n{}", it.name, work(it), entry(it, true)));
            format!("{} model: {weights}\n{}", found.format, each.collect::<String>())
        }
    };
    if !found.states.is_empty() {
        report += &format!("kept between calls\n{}", text::tensors(&[("state", &found.states)]));
    }

    let mut ops: Vec<_> = found.ops.iter().collect();
    ops.sort_by_key(|&(_, count)| Reverse(count));
    let heading = text::counted(found.ops.values().sum(), "op") + " after optimisation";
    report += &text::section(&heading, ops.into_iter().map(|(op, count)| vec![op.clone(), count.to_string()]));
    report += &text::section("metadata", metadata(&found.metadata));

    let unsupported = found.unsupported.iter().map(|unknown| {
        let first = unknown.nodes.first().map_or(String::new(), |node| format!("the first is {node:?}"));
        vec![unknown.op.clone(), text::counted(unknown.nodes.len(), "node"), first]
    });
    report += &text::section("operators that cannot be compiled", unsupported);
    for alike in found.refusals.chunk_by(|a, b| (&a.cause, &a.node) == (&b.cause, &b.node)) {
        let (refusal, formats) = (&alike[0], text::list(alike.iter().map(|refusal| refusal.format)));
        let node = refusal.node.as_ref().map_or(String::new(), |node| format!("node {node:?}: "));
        report += &format!("cannot be compiled to {formats}\n  {node}{}\n", refusal.cause);
        report.extend(refusal.help.as_ref().map(|help| format!("  help: {help}\n")));
    }
    report
}

fn work(entry: &EntryCosts) -> String {
    let is_dynamic = entry.inputs.iter().flat_map(|input| &input.shape).any(|dim| matches!(dim, Dimension::Dynamic(_)));
    match entry.macs {
        Some(macs) => text::metric(macs, "") + " multiply-adds",
        None if is_dynamic => "multiply-adds that are known only at run time (--dim fixes a dynamic dim)".into(),
        None => "multiply-adds that are known only at run time".into(),
    }
}

/// The interface, the peak and the costliest layers. A part of a model ends where it was cut, and not in an output.
fn entry(entry: &EntryCosts, is_whole: bool) -> String {
    let mut report =
        text::tensors(&[("input", &entry.inputs), (if is_whole { "output" } else { "cut at" }, &entry.outputs)]);
    if let Some(bytes) = entry.peak_bytes {
        let node = entry.peak_node.as_ref().map_or(String::new(), |node| format!(", at {node:?}"));
        report += &format!("peak of live tensors: {bytes} bytes{node}\n");
    }
    let row = |LayerCost { name, op, macs }: &LayerCost| {
        let share = 100.0 * (*macs)? as f64 / entry.macs.filter(|&total| total > 0)? as f64;
        Some(vec![format!("{share:5.1}%"), text::metric((*macs)?, ""), op.clone(), name.clone()])
    };
    report
        + &text::section(
            "the costliest layers, in multiply-adds",
            entry.layers.iter().filter_map(row).take(SHOWN_LAYERS),
        )
}

fn metadata(metadata: &Metadata) -> Vec<Vec<String>> {
    let properties = metadata.properties.iter().map(|(name, value)| vec![name.clone(), shortened(value)]);
    let normalization = metadata.normalization.iter().map(|(input, Normalization { mean, std })| {
        vec![format!("normalisation of {input}"), format!("mean {}; std {}", text::list(mean), text::list(std))]
    });
    let labels = metadata.labels.iter().map(|(output, labels)| {
        vec![format!("{} of {output}", text::counted(labels.len(), "label")), shortened(&text::list(labels))]
    });
    let attachments = metadata.attachments.iter().map(|(name, &size)| vec![name.clone(), text::metric(size, "B")]);
    properties.chain(normalization).chain(labels).chain(attachments).collect()
}

fn shortened(value: &str) -> String {
    value.char_indices().nth(MAX_SHOWN).map_or_else(|| value.to_owned(), |(end, _)| format!("{}…", &value[..end]))
}
