//! What the jobs tell the HTML page.

use std::path::Path;

use tenon_ir::{Module, Result};
use tenon_report::{Findings, Page, Problem, Verdict};

use crate::{Format, Inspection, Memory, QuantizeReport, Refusal, Source, UnsupportedOp};

/// The page of `inspect`. `module` is `None` for a model that cannot be read whole.
pub(crate) fn of_inspection(source: &Source, module: Option<&Module>, found: &Inspection) -> Result<String> {
    let problem = |Refusal { cause, node, help, .. }: &Refusal| Problem {
        cause: cause.clone(),
        help: help.clone(),
        nodes: Vec::from_iter(node.clone()),
    };
    let verdict = |target: Format| Verdict {
        target: target.to_string(),
        refusal: found.refusals.iter().find(|refusal| refusal.format == target).map(problem),
    };
    let unknown = |UnsupportedOp { op, nodes }: &UnsupportedOp| Problem {
        cause: format!("the operator {op} is not supported"),
        help: Some("export the model without it, or compile a part with --input-name and --output-name".into()),
        nodes: nodes.clone(),
    };
    let mut findings = Findings::default();
    match module {
        Some(_) => findings.verdicts = Format::WRITTEN.map(verdict).into(),
        None => {
            findings.problems.extend(found.unsupported.iter().map(unknown).chain(found.refusals.first().map(problem)))
        }
    }
    Page { title: title(source.path()), module, source: &source.outline()?, findings }.render()
}

/// The page of `compile --report`.
pub(crate) fn of_compilation(
    source: &Source,
    output: &Path,
    module: &Module,
    memory: Option<Memory>,
    quantization: Option<&QuantizeReport>,
) -> Result<String> {
    let mut findings = Findings::default();
    if let Some(Memory { arena_bytes, state_bytes, flash_bytes, .. }) = memory {
        let sizes = [("Arena", arena_bytes), ("State", state_bytes), ("Flash", flash_bytes)];
        findings.device_bytes = sizes.into_iter().filter(|&(_, bytes)| bytes > 0).collect();
    }
    if let Some(report) = quantization {
        findings.output_sqnr = report.outputs.iter().map(|output| (output.name.clone(), output.sqnr)).collect();
        findings.layer_sqnr = report.layers.iter().map(|it| ([it.node.clone(), it.op.clone()], it.sqnr)).collect();
        let higher = report.higher_precision.iter();
        findings.higher_precision =
            higher.map(|it| ([it.node.clone(), it.op.clone()], format!("{}: {}", it.data_type, it.reason))).collect();
    }
    Page { title: title(output), module: Some(module), source: &source.outline()?, findings }.render()
}

/// A page names its model without the folders around it, which the page's readers need not learn.
fn title(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
