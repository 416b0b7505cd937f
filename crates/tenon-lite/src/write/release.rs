//! The oldest release of the runtime that runs a file.
//!
//! The numbers are those of LiteRT's `tools/versioning/runtime_version.cc`, for what came after [`Release::OLDEST`].

use tenon_ir::{DType, Result, error};

use super::plan::{Step, SubgraphDraft};
use super::version::version;
use crate::schema::Builtin::{self, *};
use crate::target::older;
use crate::{Lite, Release};

/// An operator, one of its versions, and the minor release that brought that version.
const NOVELTIES: &[(Builtin, i32, u16)] = &[
    (ATAN2, 1, 10),
    (BITCAST, 1, 13),
    (BITWISE_XOR, 1, 13),
    (CAST, 5, 12),
    (CONV_2D, 8, 15),
    (DEQUANTIZE, 6, 18),
    (EMBEDDING_LOOKUP, 4, 18),
    (EXP, 2, 12),
    (FULLY_CONNECTED, 10, 11),
    (FULLY_CONNECTED, 11, 15),
    (FULLY_CONNECTED, 12, 17),
    (FULLY_CONNECTED, 13, 18),
    (GATHER_ND, 5, 16),
    (GELU, 3, 21),
    (LOG, 2, 15),
    (MIRROR_PAD, 3, 12),
    (RELU_0_TO_1, 1, 10),
    (RIGHT_SHIFT, 1, 13),
    (RSQRT, 3, 15),
    (SIGN, 1, 11),
    (SQRT, 2, 21),
    (TOPK_V2, 3, 13),
    (TRANSPOSE, 6, 12),
    (TRANSPOSE_CONV, 5, 15),
    (UNSORTED_SEGMENT_MAX, 1, 10),
    (UNSORTED_SEGMENT_MIN, 1, 11),
    (UNSORTED_SEGMENT_PROD, 1, 10),
];

/// Refuses a step that is newer than the target allows.
pub(super) fn oldest_that_runs(plans: &[SubgraphDraft], target: Lite) -> Result<Release> {
    let mut needed = Release::OLDEST;
    for plan in plans {
        for step in &plan.steps {
            let release = first_with(plan, step, target);
            if !target.may_need(release) {
                let error =
                    error!("it needs a {} that TensorFlow Lite has only from {release} on", step.builtin.name());
                return Err(step.origin.blame(error.with_help("give a later --runtime").suggesting_cut()));
            }
            needed = needed.max(release);
        }
    }
    Ok(needed)
}

fn first_with(plan: &SubgraphDraft, step: &Step, target: Lite) -> Release {
    let (own, operands) =
        (version(plan, step, target), Vec::from_iter(step.inputs.iter().flatten().map(|&x| plan.ty(x))));
    let by_version = NOVELTIES.iter().filter(|&&(builtin, version, _)| builtin == step.builtin && version <= own);
    // These came without a version of their own.
    let by_feature = match step.builtin {
        _ if operands.iter().any(|ty| ty.blocks().is_some()) => older::BLOCKS,
        QUANTIZE if operands[0].dtype.size() == 1 && plan.ty(step.outputs[0]).dtype == DType::I16 => older::WIDENING,
        SUM if operands[0].dtype == DType::I16 => older::WIDE_SUM,
        TRANSPOSE_CONV if operands[1].is_quantized() && operands[2].dtype == DType::F32 => Release(17),
        _ => Release::OLDEST,
    };
    by_version.map(|&(.., minor)| Release(minor)).fold(by_feature, Release::max)
}
