//! Keeps LiteRT from overwriting a tensor that is still needed.
//!
//! Its planner lets some operators write their result over an operand that nothing else reads. A view shares the
//! memory of its source, so the planner also counts the readers of the first tensor in that memory, but not those of
//! the tensors in between. Where one of those has other readers, the operator gets a copy.

use super::plan::{Id, Step, SubgraphDraft};
use crate::schema::{Builtin, Options};

const MAX_SLICE_RANK: usize = 5;

/// What is known of the memory of one tensor.
#[derive(Clone, Copy, Default)]
struct Memory {
    /// Whether an earlier tensor may lie in it too.
    may_be_inherited: bool,
    /// Whether the planner is sure to see that it has several readers.
    is_guarded: bool,
    /// Whether it has other readers under another shape or type.
    is_read_elsewhere: bool,
}

pub(super) fn protect_shared_memory(plan: &mut SubgraphDraft) {
    let (mut uses, mut reads) = (vec![0; plan.slots.len()], vec![0; plan.slots.len()]);
    plan.outputs.iter().for_each(|output| uses[output.0] += 1);
    for step in &plan.steps {
        for input in step.inputs.iter().flatten() {
            uses[input.0] += 1;
            reads[input.0] += usize::from(step.builtin != Builtin::SHAPE);
        }
    }

    let mut memories = vec![Memory::default(); plan.slots.len()];
    for mut step in std::mem::take(&mut plan.steps) {
        plan.origin = step.origin.clone();
        // Inputs and constants lend their memory to nothing.
        let computed =
            |plan: &SubgraphDraft, operand: Option<Id>| operand.filter(|id| plan.slots[id.0].producer.is_some());
        let mut memory = Memory::default();
        if let Builtin::RESHAPE | Builtin::BITCAST = step.builtin
            && let Some(Id(source)) = computed(plan, step.inputs[0])
        {
            memory = Memory {
                may_be_inherited: true,
                is_guarded: uses[source] > 1 && !memories[source].may_be_inherited,
                is_read_elsewhere: reads[source] > 1 || memories[source].is_read_elsewhere,
            };
        }
        for at in 0..overwritable_operands(&step) {
            let is_exposed = |id: &Id| uses[id.0] == 1 && !memories[id.0].is_guarded;
            let Some(operand) = computed(plan, step.inputs[at]).filter(is_exposed) else { continue };
            let sizes = [operand, step.outputs[0]].map(|id| plan.ty(id).bytes());
            if sizes[0].zip(sizes[1]).is_none_or(|(own, result)| own == result) {
                memory.may_be_inherited = true;
                if memories[operand.0].is_read_elsewhere {
                    step.inputs[at] = Some(in_new_memory(plan, operand));
                }
            }
        }
        step.outputs.iter().take(1).for_each(|result| memories[result.0] = memory);
        plan.push(step);
    }
}

/// How many of the step's first operands its result may take the place of.
fn overwritable_operands(step: &Step) -> usize {
    match step.builtin {
        Builtin::ADD | Builtin::SUB | Builtin::MUL | Builtin::DIV => 2,
        Builtin::SOFTMAX | Builtin::DYNAMIC_UPDATE_SLICE => 1,
        _ => 0,
    }
}

/// Delegates take a slice, and a cast takes any rank.
fn in_new_memory(plan: &mut SubgraphDraft, x: Id) -> Id {
    let ty = plan.ty(x).clone();
    if !(1..=MAX_SLICE_RANK).contains(&ty.rank()) {
        return plan.apply(Builtin::CAST, Options::None, &[x], &ty);
    }
    let sizes = ty.shape.iter().map(|dim| dim.known().map_or(-1, |size| size as i32)).collect();
    let bounds = [plan.axes(&vec![0; ty.rank()]), plan.integers(&[ty.rank()], sizes)];
    plan.apply(Builtin::SLICE, Options::None, &[x, bounds[0], bounds[1]], &ty)
}
