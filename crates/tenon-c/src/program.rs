//! All that is decided about a model before it is printed.

use std::collections::HashSet;

use tenon_ir::{Error, Module, Result, error};

use crate::memory::Memory;
use crate::schedule::{Budget, Overflow, Schedule, schedule};
use crate::select::{Selection, select};
use crate::task::{Bands, Step, Turn};
use crate::{Banded, Options, check, prepare};

/// The frames of a layer and of what it calls, with a margin. `tests/c/stack.rs` holds it against GCC's figures.
const LAYER_STACK_BYTES: usize = 1024;

pub(crate) struct Program {
    pub(crate) memory: Memory,
    pub(crate) entries: Vec<Schedule>,
    /// The steps that give the state its first values.
    pub(crate) reset: Vec<Step>,
}

impl Program {
    pub(crate) fn new(module: &Module, options: &Options) -> Result<Self> {
        module.entries.iter().try_for_each(check)?;
        let module = module.clone().try_map(|model| model.map_graph(prepare::prepare))?;
        let Selection { mut memory, entries, reset } = select(&module, options)?;
        let budget = match options.ram_budget {
            Some(bytes) => Budget::Bytes(bytes),
            None if options.small => Budget::Least,
            None => Budget::Unbounded,
        };
        let outcomes: Vec<_> = entries.into_iter().map(|steps| schedule(&mut memory, steps, budget)).collect();
        let overflows = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        if let Some(overflow) = overflows.max_by_key(|overflow| overflow.least) {
            return Err(refusal(overflow, options));
        }
        Ok(Self { memory, entries: outcomes.into_iter().flatten().collect(), reset })
    }

    /// The entries take turns in one arena.
    pub(crate) fn arena_bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.plan.arena_bytes).max().unwrap_or(0)
    }

    /// A run function may keep a word for each pointer that it has to compute, in a loop or for the longest call.
    pub(crate) fn stack_bytes(&self) -> usize {
        let of_step = |step: &Step| match step {
            Step::Bands(bands) => bands.lines.len() + bands.stages.len(),
            _ => step.operands().len(),
        };
        let steps = self.entries.iter().flat_map(|entry| &entry.steps);
        let words = steps.clone().map(of_step).max().unwrap_or(0);
        let tiles = steps.flat_map(Step::tasks).map(|task| task.kernel.tile_stack_bytes()).max().unwrap_or(0);
        (LAYER_STACK_BYTES + tiles + 4 * words).next_multiple_of(64)
    }

    pub(crate) fn bands(&self) -> Vec<Banded> {
        let steps = self.entries.iter().flat_map(|entry| &entry.steps);
        steps.filter_map(|step| if let Step::Bands(bands) = step { Some(summary(bands)) } else { None }).collect()
    }
}

fn summary(Bands { stages, lines, turns }: &Bands) -> Banded {
    let mut origins: Vec<_> = stages.iter().map(|stage| stage.task.origin.clone()).collect();
    let mut seen = HashSet::new();
    origins.retain(|origin| origin.name().is_some_and(|name| seen.insert(name.to_owned())));
    let runs = |of: usize| turns.iter().filter(|turn| matches!(turn, Turn::Run { stage, .. } if *stage == of)).count();
    let bands = (0..stages.len()).map(runs).max().unwrap_or(0);
    Banded { origins, bands, buffer_bytes: lines.iter().map(|line| line.view.bytes()).sum() }
}

fn refusal(Overflow { budget, least, fullest }: &Overflow, options: &Options) -> Error {
    let mut names = fullest.names();
    let layers = match (names.next(), names.next_back()) {
        (Some(first), Some(last)) => format!(", for the layers from {first:?} to {last:?}"),
        (Some(only), None) => format!(", for the layer {only:?}"),
        _ => String::new(),
    };
    let error = error!("the arena does not fit the budget of {budget} bytes: it needs {least} bytes{layers}");
    let size = if options.small { "" } else { " --optimize size," };
    error.with_help(format!("try --ram-budget {least},{size} a smaller input, or --quantize int8 for a float model"))
}
