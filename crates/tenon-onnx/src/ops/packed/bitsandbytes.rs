//! The 4-bit floats of bitsandbytes. Their steps are uneven, which no target's kernel takes, so they are expanded.

use crate::ops::prelude::*;

/// The magnitudes of FP4, in twelfths. The highest bit is the sign.
const FP4: [f32; 8] = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];

/// Quantiles of the normal distribution, from Dettmers et al., "QLoRA".
#[rustfmt::skip]
const NF4: [f32; 16] = [
    -1.0, -0.696_192_8, -0.525_073_05, -0.394_917_5, -0.284_441_38, -0.184_773_43, -0.091_050_036, 0.0,
    0.079_580_3, 0.160_930_2, 0.246_112_3, 0.337_915_24, 0.440_709_83, 0.562_617, 0.722_956_84, 1.0,
];

/// The weights `[N, K]` are one run of codes, the high half of each byte first, with a scale for each block.
pub(super) fn product(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(&["training_mode"]);
    let [x, codes, scales] = node.inputs()?;
    let (rows, depth, block): (usize, usize, usize) =
        (node.required("N")?, node.required("K")?, node.required("block_size")?);
    let values = match node.int("quant_type", 0)? {
        0 => std::array::from_fn(|code| FP4[code % 8] / if code < 8 { 12.0 } else { -12.0 }),
        1 => NF4,
        other => bail!("its quant_type is {other}, and must be 0 for FP4 or 1 for NF4"),
    };
    let (codes, scales, count) =
        (b.known(codes, "B")?, b.known(scales, "absmax")?.to_f32s(), rows.saturating_mul(depth));
    let fits = codes.dtype() == DType::U8
        && codes.len() == count.div_ceil(2)
        && block > 0
        && scales.len() == count.div_ceil(block);
    ensure!(fits, "its weights and scales do not fit {rows} rows of {depth} in blocks of {block}");
    let bytes = codes.bytes();
    let weight = |at: usize| {
        values[usize::from(bytes[at / 2] >> if at.is_multiple_of(2) { 4 } else { 0 }) % 16] * scales[at / block]
    };
    let mut weights = b.constant(Tensor::new([rows, depth], (0..count).map(weight).collect()));
    if node.flag("transB", true)? {
        weights = b.transpose(weights, &[1, 0])?;
    }
    let weights = b.cast(weights, b.dtype(x))?;
    b.matmul(x, weights)
}
