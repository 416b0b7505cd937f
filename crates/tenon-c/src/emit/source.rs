//! The source file: the kernels, the layers, the public functions and the weights.

use std::collections::BTreeSet;

use super::NOTICE;
use super::interface::Interface;
use super::weights::{self, Weights};
use crate::library;
use crate::plan::MemoryPlan;
use crate::program::{Argument, Program, Step, Storage};
use crate::syntax::{self, Lines, c_type, code};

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

pub(super) fn definitions(interface: &Interface, program: &Program, plan: &MemoryPlan, weights: &Weights) -> String {
    let mut out = String::new();
    library::append(&program.kernels, &mut out);
    program.functions.iter().for_each(|function| out.extend(["\n", function]));
    weights::append(weights, &interface.macros, program.alignment, &mut out);
    let caller = Caller { interface, program, plan };
    if let Some(signature) = interface.reset_signature() {
        let body = caller.body(&program.reset, ["state"].into()).finish();
        out.push_str(&format!("\n{signature} {{\n{body}"));
    }
    let ports = interface.ports.iter().map(|port| port.parameter.as_str());
    let mut body =
        caller.body(&program.steps, ports.chain(["arena"]).chain(interface.state_bytes.map(|_| "state")).collect());
    body.push("return TN_DONE;");
    out.push_str(&format!("\n{} {{\n{}", interface.run_signature(), body.finish()));
    out
}

/// Writes steps as statements.
struct Caller<'a> {
    interface: &'a Interface<'a>,
    program: &'a Program,
    plan: &'a MemoryPlan,
}

impl Caller<'_> {
    fn body<'s>(&'s self, steps: &[Step], mut unused: BTreeSet<&'s str>) -> Lines {
        let mut out = Lines::body();
        if steps.iter().any(|step| matches!(step, Step::Call(call) if call.can_fail)) {
            out.push("int status;");
        }
        for argument in steps.iter().flat_map(Step::arguments) {
            self.parameter(argument).map(|(name, _)| unused.remove(name));
        }
        unused.iter().for_each(|name| code!(out, "(void){name};"));
        steps.iter().for_each(|step| self.step(step, &mut out));
        out
    }

    fn step(&self, step: &Step, out: &mut Lines) {
        match step {
            Step::Call(call) => {
                if call.origin.name().is_some() {
                    code!(out, "/* {} */", syntax::list(call.origin.names().map(syntax::comment)));
                }
                let arguments = syntax::list(call.arguments.iter().map(|argument| self.pointer(argument)));
                match call.can_fail {
                    true => code!(out, "if ((status = {}({arguments})) != TN_DONE) return status;", call.function),
                    false => code!(out, "{}({arguments});", call.function),
                }
            }
            Step::If(condition) => code!(out, "if (*({})) {{", self.pointer(condition)),
            Step::Else => out.push("} else {"),
            Step::Loop => out.push("for (;;) {"),
            Step::BreakUnless(condition) => code!(out, "if (!*({})) break;", self.pointer(condition)),
            Step::EndIf | Step::EndLoop => out.close(1),
        }
    }

    /// The parameter that holds an argument's buffer, and the buffer's offset in it.
    fn parameter(&self, Argument { view, .. }: &Argument) -> Option<(&str, usize)> {
        match self.program.buffer(view.buffer).storage {
            Storage::Arena => Some(("arena", self.plan.offsets[view.buffer.0])),
            Storage::State(offset) => Some(("state", offset)),
            Storage::Port(port) => Some((&self.interface.ports[port].parameter, 0)),
            Storage::Constant(_) => None,
        }
    }

    fn pointer(&self, argument: &Argument) -> String {
        let (Argument { view, is_written }, parameter) = (argument, self.parameter(argument));
        let base = parameter.map_or_else(|| weights::address(view.buffer), |(name, _)| name.into());
        let offset = parameter.map_or(0, |(_, offset)| offset / view.dtype.size()) as isize + view.offset;
        let cast = format!("({}{} *){base}", if *is_written { "" } else { "const " }, c_type(view.dtype));
        if offset == 0 { cast } else { format!("{cast} + {offset}") }
    }
}
