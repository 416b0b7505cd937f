//! Changes to a Circle file's operators that keep onert 0.1.0 from giving wrong numbers.

use tenon_ir::{Affine, DType};

use super::plan::{Id, Storage, SubgraphDraft};
use crate::schema::{Builtin, Options};

pub(super) fn apply(plan: &mut SubgraphDraft) {
    quantize_through_unsigned(plan);
    copy_what_is_handed_on(plan);
    plan.squeeze_scalars();
}

/// Outputs, and the operands of branches and loops, leave the back end that has the kernels. That back end reuses
/// their memory once its own operators have read them, and mixes up the constants that it shares with them.
fn copy_what_is_handed_on(plan: &mut SubgraphDraft) {
    let is_control = |builtin| matches!(builtin, Builtin::IF | Builtin::WHILE);
    let mut is_read = vec![false; plan.slots.len()];
    let kernels = plan.steps.iter().filter(|step| !is_control(step.builtin));
    kernels.flat_map(|step| step.inputs.iter().flatten()).for_each(|x| is_read[x.0] = true);
    let needs_copy = |plan: &SubgraphDraft, x: Id| is_read[x.0] && plan.slots[x.0].producer.is_some();

    for mut step in std::mem::take(&mut plan.steps) {
        plan.origin = step.origin.clone();
        for x in step.inputs.iter_mut().flatten().filter(|_| is_control(step.builtin)) {
            if let Storage::Constant(data) = &plan.slots[x.0].storage {
                *x = plan.slot(plan.ty(*x).clone(), Storage::Constant(data.clone()));
            } else if needs_copy(plan, *x) {
                *x = plan.copy(*x);
            }
        }
        plan.push(step);
    }
    for (at, output) in plan.outputs.clone().into_iter().enumerate() {
        if needs_copy(plan, output) {
            let copy = plan.copy(output);
            plan.slots[copy.0].name = std::mem::take(&mut plan.slots[output.0].name);
            plan.outputs[at] = copy;
        }
    }
}

/// onert stores the negative values as 0 when it quantizes floats to `i8`.
fn quantize_through_unsigned(plan: &mut SubgraphDraft) {
    for mut step in std::mem::take(&mut plan.steps) {
        if let (Builtin::QUANTIZE, &[Some(x)], &[y]) = (step.builtin, &step.inputs[..], &step.outputs[..])
            && let Some(signed) = Affine::of(&plan.ty(y).element())
            && (plan.ty(x).dtype, signed.dtype) == (DType::F32, DType::I8)
            && let Ok(zero_point) = i8::try_from(signed.zero_point)
        {
            plan.origin = step.origin.clone();
            let unsigned = Affine { dtype: DType::U8, zero_point: i32::from(zero_point) + 128, ..signed };
            let ty = plan.ty(y).with_element(unsigned);
            step.inputs[0] = Some(plan.apply(Builtin::QUANTIZE, Options::None, &[x], &ty));
        }
        plan.push(step);
    }
}
