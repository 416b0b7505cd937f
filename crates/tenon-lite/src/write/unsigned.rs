//! Quantizes floats to `i8` by way of `u8`, since onert stores the negative quantized values of the direct form as 0.

use tenon_ir::{Affine, DType};

use super::plan::SubgraphDraft;
use crate::schema::{Builtin, Options};

pub(super) fn quantize_through_unsigned(plan: &mut SubgraphDraft) {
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
