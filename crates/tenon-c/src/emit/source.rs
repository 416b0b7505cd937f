//! The source file: the kernels, the layers, the public functions and the weights.

use super::function::Definitions;
use super::interface::Interface;
use super::steps::Caller;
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

pub(super) fn definitions(interface: &Interface, program: &Program, weights: &Weights) -> String {
    let mut definitions = Definitions::default();
    let mut caller =
        Caller { interface, memory: &program.memory, plan: &program.run.plan, definitions: &mut definitions };
    let mut public = String::new();
    if let Some(signature) = interface.reset_signature() {
        let body = caller.body(&program.reset, ["state"].into());
        public.push_str(&format!("\n{signature} {{\n{}", body.finish()));
    }
    let ports = interface.ports.iter().map(|port| port.parameter.as_str());
    let parameters = ports.chain(["arena"]).chain(interface.state_bytes.map(|_| "state"));
    let mut body = caller.body(&program.run.steps, parameters.collect());
    body.push("return TN_DONE;");
    public.push_str(&format!("\n{} {{\n{}", interface.run_signature(), body.finish()));

    let mut out = String::new();
    library::append(&definitions.headers, &mut out);
    definitions.functions.iter().for_each(|function| out.extend(["\n", function]));
    weights::append(weights, &interface.macros, program.memory.alignment, &mut out);
    out + &public
}
