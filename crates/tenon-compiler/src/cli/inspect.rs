//! `tenon inspect`

use std::cmp::Reverse;

use clap::Args;

use super::source::SourceArgs;
use super::{Console, Status, text};
use crate::{InspectOptions, Inspection, Metadata, Normalization, Result};

const EXAMPLES: &str = "\
Examples:
  tenon inspect model.onnx
  tenon inspect model.tflite --html model.html";

/// Characters of a metadata entry that are shown. `--json` has all of them.
const MAX_SHOWN: usize = 80;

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
    let macs = found.macs.map(|macs| text::metric(macs, "") + " multiply-adds");
    let mut report = format!(
        "{} model{}: {} parameters in {}, {}\n",
        found.format,
        if found.unsupported.is_empty() { "" } else { ", up to its first unknown operator" },
        text::metric(found.parameters, ""),
        text::metric(found.weight_bytes, "B"),
        macs.as_deref().unwrap_or("multiply-adds that depend on its dynamic dims"),
    );
    report += &text::tensors(&[("input", &found.inputs), ("output", &found.outputs), ("state", &found.states)]);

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
    for refusal in &found.refusals {
        let node = refusal.node.as_ref().map_or(String::new(), |node| format!("node {node:?}: "));
        report += &format!("cannot be compiled to {}\n  {node}{}\n", refusal.format, refusal.cause);
        report.extend(refusal.help.as_ref().map(|help| format!("  help: {help}\n")));
    }
    report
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
