//! What the jobs tell the HTML page.

use std::path::Path;

use tenon_ir::{Module, Result};
use tenon_report::{Bands, Findings, Noise, Page, Problem, Quantization, Raised, Subject, Verdict};

use crate::backend::Written;
use crate::inspect::rehearsed_targets;
use crate::{
    Format, HigherPrecision, Inspection, LayerAccuracy, Memory, OutputAccuracy, QuantizeReport, Refusal, Source,
    UnsupportedOp,
};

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
        Some(_) => findings.verdicts = rehearsed_targets(found.format).iter().copied().map(verdict).collect(),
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
    written: &Written,
    quantization: Option<&QuantizeReport>,
) -> Result<String> {
    let mut findings = Findings::default();
    if let Some(Memory { arena_bytes, state_bytes, flash_bytes, .. }) = written.memory {
        let sizes = [("Arena", arena_bytes), ("State", state_bytes), ("Flash", flash_bytes)];
        findings.device_bytes = sizes.into_iter().filter(|&(_, bytes)| bytes > 0).collect();
    }
    let bands = |banded: &tenon_c::Banded| Bands {
        layers: banded.origins.iter().filter_map(|origin| origin.name()).map(str::to_owned).collect(),
        count: banded.bands,
        buffer_bytes: banded.buffer_bytes,
    };
    findings.bands = written.bands.iter().map(bands).collect();
    findings.quantization = quantization.map(of_quantization).unwrap_or_default();
    Page { title: title(output), module: Some(module), source: &source.outline()?, findings }.render()
}

fn of_quantization(report: &QuantizeReport) -> Quantization {
    let subject = |name: &str, op: &str, number| Subject { name: name.to_owned(), op: op.to_owned(), number };
    let output = |it: &OutputAccuracy| Noise {
        subject: subject(&it.name, "output", None),
        sqnr: it.sqnr,
        agreement: it.agreement,
    };
    let layer =
        |it: &LayerAccuracy| Noise { subject: subject(&it.node, &it.op, it.number), sqnr: it.sqnr, agreement: None };
    let raised = |it: &HigherPrecision| Raised {
        subject: subject(&it.node, &it.op, it.number),
        reason: format!("{}: {}", it.data_type, it.reason),
    };
    Quantization {
        samples: report.samples,
        outputs: report.outputs.iter().map(output).collect(),
        layers: report.layers.iter().map(layer).collect(),
        raised: report.higher_precision.iter().map(raised).collect(),
    }
}

/// A page names its model without the folders around it, which the page's readers need not learn.
fn title(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
