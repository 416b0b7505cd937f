//! The source file: the kernels, the layers, the public functions and the weights.

use super::function::Definitions;
use super::interface::Interface;
use super::steps::{Caller, Layers};
use super::weight_file::WeightFile;
use super::weights::{self, Weights};
use super::{NOTICE, library};
use crate::Program;

pub(super) fn opening(Interface { header_name, macros, .. }: &Interface, fingerprint: u32) -> String {
    format!(
        "{NOTICE}
#include \"{header_name}\"

#if {macros}_FINGERPRINT != {fingerprint:#010x}
#error \"the header belongs to another model: generate both files again\"
#endif
"
    )
}

/// All but the opening, and the number of layers that the hook hears of.
pub(super) fn definitions(
    interface: &Interface,
    program: &Program,
    weights: &Weights,
    file: Option<&WeightFile>,
) -> (String, usize) {
    let mut definitions = Definitions::default();
    let mut layers = Layers::default();
    let mut public = String::new();
    let memory = &program.memory;
    if let Some(signature) = interface.reset_signature() {
        let mut caller = Caller { memory, file: None, entry: None, definitions: &mut definitions, layers: None };
        public += &format!("\n{signature} {{\n{}", caller.body(&program.reset, ["state"].into()).finish());
    }
    for (entry, schedule) in interface.entries.iter().zip(&program.entries) {
        let parameters = entry.ports().map(|port| port.parameter.as_str()).chain(interface.memory_parameters());
        let entry_and_plan = Some((entry, &schedule.plan));
        let mut caller =
            Caller { memory, file, entry: entry_and_plan, definitions: &mut definitions, layers: Some(&mut layers) };
        let mut body = caller.body(&schedule.steps, parameters.collect());
        body.push("return TN_DONE;");
        let storage = if interface.shows_entries { "" } else { "static " };
        let check =
            file.filter(|_| interface.shows_entries).map(|_| format!("    {}\n", WeightFile::check(&interface.macros)));
        let signature = interface.run_signature(entry);
        public += &format!("\n{storage}{signature} {{\n{}{}", check.unwrap_or_default(), body.finish());
    }

    let mut out = String::new();
    library::append(&definitions.headers, &mut out);
    definitions.functions.iter().for_each(|function| out.extend(["\n", function]));
    weights::append(weights, &interface.macros, memory.alignment, &mut out);
    let hook = format!("{}_AFTER_LAYER", interface.macros);
    out += &format!(
        "
#ifdef {hook}
#define TN_AFTER_LAYER(layer, name) {hook}(layer, name)
#else
#define TN_AFTER_LAYER(layer, name) (void)0
#endif
"
    );
    (out + &public, layers.len())
}
