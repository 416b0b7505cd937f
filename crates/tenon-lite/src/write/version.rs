//! The lowest version of each operator that has what a step uses, so that older runtimes load all that they can run.

use tenon_ir::DType::{Bool, F16, F32, I8, I16, I32, I64, U8, U16, U32};
use tenon_ir::{DType, Type};

use super::plan::{Step, Storage, SubgraphDraft};
use crate::schema::Builtin::{self, *};
use crate::schema::{Options, TensorType};
use crate::{Flavour, Lite, Profile};

pub(super) fn version(plan: &SubgraphDraft, step: &Step, target: Lite) -> i32 {
    let inputs: Vec<&Type> = step.inputs.iter().flatten().map(|&input| plan.ty(input)).collect();
    let data = match step.builtin {
        SPLIT | SELECT_V2 | FILL => inputs.get(1),
        TRANSPOSE_CONV => inputs.get(2),
        _ => inputs.first(),
    };
    let (Some(data), Some(&result)) = (data, step.outputs.first()) else { return 1 };
    let for_type = by_type(step.builtin).iter().find(|(dtype, _)| *dtype == data.dtype).map(|&(_, version)| version);
    let mut features = by_feature(step, &inputs, plan.ty(result));
    if step.builtin == GATHER && target.profile == Profile::Gpu {
        // The classic delegate accepts a constant table, and then fails on it. It leaves a later version to the CPU.
        features.push((step.inputs[0].is_some_and(|x| matches!(plan.slots[x.0].storage, Storage::Constant(_))), 2));
    }
    if step.builtin == DEQUANTIZE {
        features.push((step.inputs[0].is_some_and(|x| matches!(plan.slots[x.0].storage, Storage::Int4(_))), 6));
    }
    if step.builtin == FULLY_CONNECTED && target.flavour == Flavour::TfLite {
        // No version stands for a scale for each channel, and releases that load the usual one ignore the scales.
        features.push((inputs[0].is_quantized() && is_per_channel(inputs[1]), 10));
    }
    features.into_iter().filter_map(|(is_used, version)| is_used.then_some(version)).chain(for_type).max().unwrap_or(1)
}

fn is_per_channel(ty: &Type) -> bool {
    ty.quant.as_ref().is_some_and(|quant| quant.scales.len() > 1)
}

/// The versions that brought further types of data.
fn by_type(builtin: Builtin) -> &'static [(DType, i32)] {
    match builtin {
        CONV_2D => &[(I8, 3), (I16, 4)],
        DEPTHWISE_CONV_2D => &[(I8, 3), (I16, 5)],
        FULLY_CONNECTED => &[(I8, 4), (I16, 7)],
        ADD => &[(I8, 2), (I16, 3), (I64, 4)],
        SUB => &[(I8, 2), (I64, 4), (I16, 5)],
        MUL => &[(I8, 2), (I16, 4), (I64, 5)],
        FLOOR_DIV => &[(F32, 2)],
        ABS | RELU => &[(I8, 2), (U8, 2), (I16, 3)],
        GELU => &[(I8, 2), (U8, 2), (I16, 3)],
        LEAKY_RELU => &[(I16, 2)],
        EXP | LOG | SQRT | REDUCE_PROD => &[(I8, 2), (I16, 2)],
        DEQUANTIZE => &[(I8, 2), (I16, 3), (F16, 3)],
        GATHER => &[(I8, 2), (Bool, 3), (I16, 4)],
        GATHER_ND => &[(I16, 3), (Bool, 5)],
        TRANSPOSE => &[(I8, 2), (Bool, 3), (I16, 5)],
        STRIDED_SLICE => &[(I8, 2), (Bool, 3)],
        SPLIT => &[(I8, 2), (I32, 3), (I16, 4)],
        BROADCAST_TO => &[(I8, 3), (I16, 3)],
        WHERE => &[(F32, 2), (I32, 2), (I64, 2)],
        SLICE | MINIMUM | MAXIMUM | RESIZE_BILINEAR | RESIZE_NEAREST_NEIGHBOR => &[(I8, 2), (I16, 4)],
        MAX_POOL_2D | AVERAGE_POOL_2D | TANH | LOGISTIC | RELU6 | RSQRT | SOFTMAX | BATCH_MATMUL | CONCATENATION
        | PAD | PADV2 | MIRROR_PAD | MEAN | REDUCE_MIN | REDUCE_MAX | TOPK_V2 => &[(I8, 2), (I16, 3)],
        TRANSPOSE_CONV | L2_NORMALIZATION | LOG_SOFTMAX | SUM | SQUARED_DIFFERENCE | SPLIT_V | SPACE_TO_DEPTH
        | DEPTH_TO_SPACE | ARG_MAX | ARG_MIN | EQUAL | NOT_EQUAL | LESS | LESS_EQUAL | GREATER | GREATER_EQUAL => {
            &[(I8, 2)]
        }
        _ => &[],
    }
}

/// Whether the step uses each later feature of its operator, and the version that brought it.
fn by_feature(step: &Step, inputs: &[&Type], result: &Type) -> Vec<(bool, i32)> {
    let (x, second) = (inputs[0], inputs.get(1).unwrap_or(&inputs[0]));
    let is_hybrid = x.dtype == F32 && second.dtype == I8;
    let hybrid_per_channel = is_hybrid && is_per_channel(second);
    let names = |bias_type: TensorType| bias_type != TensorType::default();
    let scale = |ty: &Type| ty.quant.as_ref().map_or(0.0, |quant| quant.scales[0]);
    let broadcasts_past_rank_4 = x.shape != second.shape && result.rank() > 4;
    let involves = |dtype| x.dtype == dtype || result.dtype == dtype;
    match (step.builtin, &step.options) {
        (_, Options::Conv2d(options)) => {
            let is_grouped = x.shape[3].known().is_some() && x.shape[3] != second.shape[3];
            vec![(is_hybrid, 2), (hybrid_per_channel, 5), (is_grouped, 6), (names(options.bias_type), 8)]
        }
        (_, Options::Depthwise(options)) => {
            vec![(options.dilation_h > 1 || options.dilation_w > 1, 2), (is_hybrid, 4), (hybrid_per_channel, 6)]
        }
        (_, Options::FullyConnected(options)) => vec![
            (is_hybrid, 3),
            (options.keep_dims, 5),
            (inputs.len() == 2, 6),
            (is_hybrid && options.asymmetric, 9),
            (names(options.bias_type), 11),
            (hybrid_per_channel, 12),
            (second.blocks().is_some(), 13),
        ],
        (_, Options::TransposeConv(options)) => {
            vec![(is_hybrid, 2), (inputs.len() == 4, 3), (names(options.bias_type), 5)]
        }
        (_, Options::SequenceLstm(options)) => vec![(is_hybrid, 2), (is_hybrid && options.asymmetric, 3)],
        (_, Options::ResizeBilinear(options)) => vec![(options.half_pixel_centers, 3)],
        (_, Options::ResizeNearest(options)) => vec![(options.half_pixel_centers || options.align_corners, 3)],
        (_, Options::Gather(options)) => vec![(options.batch_dims > 0, 5)],
        (CAST, _) => vec![(involves(U32), 2), (involves(I8), 3), (involves(U16), 4), (involves(F16), 5)],
        (MUL, _) => vec![(x.is_quantized() && scale(x) * scale(second) >= scale(result), 3)],
        (SUB | MINIMUM | MAXIMUM, _) => vec![(broadcasts_past_rank_4, 3)],
        (DIV, _) => vec![(broadcasts_past_rank_4, 2)],
        (TRANSPOSE, _) => vec![(x.rank() > 4, 4), (x.rank() > 5, 6)],
        (SLICE, _) => vec![(x.rank() > 4, 5)],
        (STRIDED_SLICE | PAD | PADV2, _) => vec![(x.rank() > 4, 4)],
        (QUANTIZE, _) => vec![(result.dtype == I16, 2), (is_per_channel(result), 3)],
        (EMBEDDING_LOOKUP, _) => vec![(second.is_quantized(), 3), (is_per_channel(second), 4)],
        (DEQUANTIZE, _) => vec![(is_per_channel(x), 5)],
        // Its first version had another code, and was withdrawn.
        (BROADCAST_TO, _) => vec![(true, 2)],
        _ => Vec::new(),
    }
}
