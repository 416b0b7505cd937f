//! Gives each tensor a name of its own, from those of the source. Quantizers and ONE's tools find tensors by name,
//! and profilers and viewers show an operator by the name of its result.

use std::collections::{HashMap, HashSet};

use super::plan::{Id, Step, SubgraphDraft};
use crate::schema::Builtin::{self, *};

/// The first `entries` plans have inputs and outputs whose names stay.
pub(super) fn make_unique(plans: &mut [SubgraphDraft], entries: usize) {
    let mut namer = Namer::default();
    for (position, plan) in plans.iter().enumerate().take(entries) {
        for &port in plan.inputs.iter().chain(&plan.outputs) {
            namer.taken.insert(plan.slots[port.0].name.clone());
            namer.named.insert((position, port));
        }
    }
    // Of the steps that a source node became, the one that does its work gets the plain name.
    for claim in [Claim::Layer, Claim::Other, Claim::Auxiliary] {
        for (position, SubgraphDraft { slots, steps, .. }) in plans.iter_mut().enumerate() {
            for step in steps.iter().filter(|step| Claim::of(step.builtin) == claim) {
                for &result in step.outputs.iter().chain(&step.intermediates) {
                    let name = namer.name((position, result), stem(step), &step.builtin.name().to_lowercase());
                    name.into_iter().for_each(|name| slots[result.0].name = name);
                }
            }
        }
    }
    for (position, SubgraphDraft { slots, steps, inputs, outputs, .. }) in plans.iter_mut().enumerate() {
        let operands = steps.iter().flat_map(|step| step.inputs.iter().flatten().map(|&operand| (operand, stem(step))));
        for (tensor, reader) in operands.chain(inputs.iter().chain(&*outputs).map(|&port| (port, ""))) {
            let own = &mut slots[tensor.0].name;
            let name = namer.name((position, tensor), if own.is_empty() { reader } else { own }, "operand");
            name.into_iter().for_each(|name| *own = name);
        }
    }
}

fn stem(step: &Step) -> &str {
    step.origin.name().unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Layer,
    Other,
    Auxiliary,
}

impl Claim {
    fn of(builtin: Builtin) -> Self {
        match builtin {
            CONV_2D | DEPTHWISE_CONV_2D | TRANSPOSE_CONV | FULLY_CONNECTED | BATCH_MATMUL => Self::Layer,
            RESHAPE | TRANSPOSE | PAD | PADV2 | QUANTIZE | DEQUANTIZE | DENSIFY | SHAPE => Self::Auxiliary,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
struct Namer {
    taken: HashSet<String>,
    /// By the position of the plan.
    named: HashSet<(usize, Id)>,
    /// How often each name with a role was asked for.
    repeats: HashMap<String, usize>,
}

impl Namer {
    /// The first that is free of `stem`, `stem/role`, `stem/role_2` and so on. `None` if the tensor has its name.
    fn name(&mut self, tensor: (usize, Id), stem: &str, role: &str) -> Option<String> {
        if !self.named.insert(tensor) {
            return None;
        }
        let with_role = if stem.is_empty() { role.to_owned() } else { format!("{stem}/{role}") };
        let mut name = stem.to_owned();
        while name.is_empty() || self.taken.contains(&name) {
            let count = self.repeats.entry(with_role.clone()).or_default();
            *count += 1;
            name = if *count == 1 { with_role.clone() } else { format!("{with_role}_{count}") };
        }
        self.taken.insert(name.clone());
        Some(name)
    }
}
