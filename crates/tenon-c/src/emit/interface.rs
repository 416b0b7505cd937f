//! What a model's user sees of it, under names that are valid C.

use std::collections::HashSet;

use tenon_ir::{Model, Result, Type, error};

use super::syntax::{self, c_type};
use crate::memory::Storage;
use crate::{Options, Program};

pub(super) struct Interface<'a> {
    /// What the functions' names start with.
    pub(super) prefix: String,
    /// What the macros' names start with.
    pub(super) macros: String,
    pub(super) header_name: &'a str,
    /// The inputs, and then the outputs.
    pub(super) ports: Vec<Port<'a>>,
    pub(super) inputs: usize,
    pub(super) arena_bytes: usize,
    pub(super) state_bytes: Option<usize>,
    /// Whether the last read of an input comes before the first write of an output.
    pub(super) outputs_may_overlap_inputs: bool,
}

pub(super) struct Port<'a> {
    pub(super) name: &'a str,
    pub(super) parameter: String,
    /// Such as `MODEL_INPUT_0`.
    pub(super) macros: String,
    pub(super) ty: &'a Type,
}

impl<'a> Interface<'a> {
    pub(super) fn new(model: &'a Model, program: &Program, options: &'a Options) -> Result<Self> {
        let header_name = options.header_name.as_str();
        if header_name.contains(|c: char| c.is_control() || "\"\\".contains(c)) || header_name.contains("??") {
            let error = error!("C cannot include a file named {header_name:?}");
            return Err(error.with_help("give the output a name without quotes, backslashes or question marks"));
        }
        let prefix = match syntax::identifier(&options.prefix) {
            word if word.starts_with(char::is_alphabetic) => word,
            word => syntax::identifier(&format!("model_{word}")),
        };
        let macros = prefix.to_uppercase();

        let (mut ports, mut taken) = (Vec::new(), HashSet::new());
        let sides: [(_, _, Vec<_>); 2] =
            [("in", "INPUT", model.named_inputs().collect()), ("out", "OUTPUT", model.named_outputs().collect())];
        for (stem, side, named) in sides {
            for (position, (name, value)) in named.into_iter().enumerate() {
                let mut parameter = syntax::identifier(&format!("{stem}_{name}"));
                parameter.truncate(48);
                // A number keeps a name that is empty, taken or the run function's own apart from the others.
                while parameter == stem || parameter == format!("{prefix}_run") || !taken.insert(parameter.clone()) {
                    parameter = format!("{parameter}_{position}");
                }
                ports.push(Port {
                    name,
                    parameter,
                    macros: format!("{macros}_{side}_{position}"),
                    ty: model.graph.ty(value),
                });
            }
        }
        Ok(Self {
            prefix,
            macros,
            header_name,
            ports,
            inputs: model.inputs.len(),
            arena_bytes: program.run.plan.arena_bytes,
            state_bytes: program.memory.state_bytes,
            outputs_may_overlap_inputs: reads_before_it_writes(program, model.inputs.len()),
        })
    }

    pub(super) fn run_signature(&self) -> String {
        let memory = ["void *arena"].into_iter().chain(self.state_bytes.map(|_| "void *state")).map(String::from);
        let declare = |(position, port): (usize, &Port)| {
            let qualifier = if position < self.inputs { "const " } else { "" };
            format!("{qualifier}{} *{}", c_type(port.ty.dtype), port.parameter)
        };
        format!("int {}_run({})", self.prefix, syntax::list(memory.chain(self.ports.iter().enumerate().map(declare))))
    }

    pub(super) fn reset_signature(&self) -> Option<String> {
        self.state_bytes.map(|_| format!("void {}_reset(void *state)", self.prefix))
    }
}

/// A loop writes no output before it ends, so positions in the list of steps decide this.
fn reads_before_it_writes(program: &Program, inputs: usize) -> bool {
    let ports = program.memory.buffers.iter().zip(&program.run.plan.lifetimes).filter_map(|(buffer, lifetime)| {
        match buffer.storage {
            Storage::Port(port) => Some((port, (*lifetime)?)),
            _ => None,
        }
    });
    let last_read = ports.clone().filter(|(port, _)| *port < inputs).map(|(_, lifetime)| lifetime.last).max();
    let first_write = ports.filter(|(port, _)| *port >= inputs).map(|(_, lifetime)| lifetime.first).min();
    last_read.zip(first_write).is_none_or(|(read, write)| read < write)
}
