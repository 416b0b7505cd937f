//! What a model's user sees of it, under names that are valid C.

use std::collections::HashSet;

use tenon_ir::{Model, Module, Result, Type, error};

use super::syntax::{self, c_type};
use crate::memory::{Memory, Storage};
use crate::schedule::Schedule;
use crate::task::Step;
use crate::{Options, Program};

const MAX_PARAMETER_CHARS: usize = 48;

pub(super) struct Interface<'a> {
    /// What the functions' names start with.
    pub(super) prefix: String,
    /// What the macros' names start with.
    pub(super) macros: String,
    pub(super) header_name: &'a str,
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) arena_bytes: usize,
    pub(super) state_bytes: Option<usize>,
    pub(super) has_external_weights: bool,
    /// Whether the header declares the entries. A language model has functions of its own around them.
    pub(super) shows_entries: bool,
}

/// One run function.
pub(super) struct Entry<'a> {
    pub(super) function: String,
    /// `MODEL`, or `MODEL_ENCODE` for one of several.
    pub(super) macros: String,
    pub(super) inputs: Vec<Port<'a>>,
    pub(super) outputs: Vec<Port<'a>>,
    /// Whether the last read of an input comes before the first write of an output.
    pub(super) outputs_may_overlap_inputs: bool,
}

pub(super) struct Port<'a> {
    pub(super) name: &'a str,
    pub(super) parameter: String,
    /// Such as `MODEL_INPUT_0`.
    pub(super) macros: String,
    pub(super) ty: &'a Type,
    /// Of an input that lives in the arena.
    pub(super) offset: Option<usize>,
}

impl<'a> Interface<'a> {
    pub(super) fn new(module: &'a Module, program: &Program, options: &'a Options) -> Result<Self> {
        let header_name = options.header_name.as_str();
        if header_name.contains(|c: char| c.is_control() || "\"\\".contains(c)) || header_name.contains("??") {
            let error = error!("C cannot include a file named {header_name:?}");
            return Err(error.with_help("give the output a name without quotes, backslashes or question marks"));
        }
        let prefix = match syntax::identifier(&options.prefix) {
            word if word.starts_with(char::is_alphabetic) => word,
            word => syntax::identifier(&format!("model_{word}")),
        };
        let mut names = Names::default();
        names.take(prefix.clone(), 0);
        let entry = |(position, (model, schedule)): (usize, (&'a Model, &Schedule))| {
            let stem = match module.has_several_entries() {
                true => names.take(syntax::identifier(&format!("{prefix}_{}", model.name())), position),
                false => prefix.clone(),
            };
            Entry::new(&stem, model, &program.memory, schedule)
        };
        Ok(Self {
            entries: module.entries.iter().zip(&program.entries).enumerate().map(entry).collect(),
            macros: prefix.to_uppercase(),
            prefix,
            header_name,
            arena_bytes: program.arena_bytes(),
            state_bytes: program.memory.state_bytes,
            has_external_weights: options.external_weights || options.chat.is_some(),
            shows_entries: options.chat.is_none(),
        })
    }

    /// The parameters before the ports.
    pub(super) fn memory_parameters(&self) -> impl Iterator<Item = &str> {
        self.has_external_weights
            .then_some("weights")
            .into_iter()
            .chain(["arena"])
            .chain(self.state_bytes.map(|_| "state"))
    }

    pub(super) fn run_signature(&self, entry: &Entry) -> String {
        let memory = self
            .memory_parameters()
            .map(|name| format!("{}void *{name}", if name == "weights" { "const " } else { "" }));
        let declare = |port: &Port| format!("{} *{}", c_type(port.ty.dtype), port.parameter);
        let inputs = entry.inputs.iter().map(|port| format!("const {}", declare(port)));
        format!(
            "int {}({})",
            entry.function,
            syntax::list(memory.chain(inputs).chain(entry.outputs.iter().map(declare)))
        )
    }

    pub(super) fn reset_signature(&self) -> Option<String> {
        self.state_bytes.filter(|_| self.shows_entries).map(|_| format!("void {}_reset(void *state)", self.prefix))
    }
}

impl<'a> Entry<'a> {
    fn new(stem: &str, model: &'a Model, memory: &Memory, schedule: &Schedule) -> Self {
        let function = format!("{stem}_run");
        let macros = stem.to_uppercase();
        let mut names = Names::default();
        for reserved in ["in", "out", &function] {
            names.take(reserved.into(), 0);
        }
        let mut port = |stem: &str, side: &str, position: usize, name: &'a str, value| {
            let mut parameter = syntax::identifier(&format!("{stem}_{name}"));
            parameter.truncate(MAX_PARAMETER_CHARS);
            let macros = format!("{macros}_{side}_{position}");
            Port { name, parameter: names.take(parameter, position), macros, ty: model.graph.ty(value), offset: None }
        };
        let mut inputs: Vec<Port> =
            model.named_inputs().enumerate().map(|(at, (name, value))| port("in", "INPUT", at, name, value)).collect();
        let outputs = model
            .named_outputs()
            .enumerate()
            .map(|(at, (name, value))| port("out", "OUTPUT", at, name, value))
            .collect();
        let outputs_may_overlap_inputs = if let Some(Step::Receive(copies)) = schedule.steps.first() {
            for (input, copy) in inputs.iter_mut().zip(copies) {
                input.offset = Some(schedule.plan.offsets[copy.view("y").buffer.0]);
            }
            false
        } else {
            reads_before_it_writes(memory, schedule, inputs.len())
        };
        Self { function, macros, inputs, outputs, outputs_may_overlap_inputs }
    }

    /// The inputs, and then the outputs.
    pub(super) fn ports(&self) -> impl Iterator<Item = &Port<'a>> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub(super) fn port(&self, position: usize) -> &Port<'a> {
        self.inputs.get(position).unwrap_or_else(|| &self.outputs[position - self.inputs.len()])
    }
}

/// Names that differ even in capitals, as macros have them.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    /// The name, with a number if it is taken.
    fn take(&mut self, mut name: String, number: usize) -> String {
        while !self.0.insert(name.to_uppercase()) {
            name = format!("{name}_{number}");
        }
        name
    }
}

/// A loop writes no output before it ends, so positions in the list of steps decide this.
fn reads_before_it_writes(memory: &Memory, schedule: &Schedule, inputs: usize) -> bool {
    let buffers = memory.buffers.iter().zip(&schedule.plan.lifetimes);
    let ports = buffers.filter_map(|(buffer, lifetime)| match buffer.storage {
        Storage::Port(port) => Some((port, (*lifetime)?)),
        _ => None,
    });
    let last_read = ports.clone().filter(|(port, _)| *port < inputs).map(|(_, lifetime)| lifetime.last).max();
    let first_write = ports.filter(|(port, _)| *port >= inputs).map(|(_, lifetime)| lifetime.first).min();
    last_read.zip(first_write).is_none_or(|(read, write)| read < write)
}
