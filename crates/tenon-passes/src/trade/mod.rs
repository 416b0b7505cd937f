//! Trades size for speed: forms of a convolution that need fewer multiplications, and more weights.

mod upsampling;
mod winograd;

use tenon_ir::target::Target;
use tenon_ir::{Builder, Graph, Result, Tensor, Value};

use crate::deduplicate::deduplicate;
use crate::rules::{Match, float_constant, settle};

pub(crate) fn trade(graph: Graph, target: &dyn Target) -> Result<Graph> {
    let tuning = target.tuning();
    // A back end that writes its own kernels makes these choices inside them.
    if !tuning.delegated {
        return Ok(graph);
    }
    deduplicate(settle(graph, &[upsampling::RULES, winograd::RULES], &tuning)?)
}

/// Weights whose taps along `axis` are sums of those of `weights`: one for each row of coefficients.
fn mix_taps(b: &mut Builder, weights: Value, axis: usize, rows: &[impl AsRef<[f32]>]) -> Match {
    let tensor = float_constant(b, weights)?;
    let mut shape = tensor.shape().to_vec();
    let (taps, inner) = (shape[axis], shape[axis + 1..].iter().product());
    let mut mixed = Vec::with_capacity(tensor.len() / taps * rows.len());
    for block in tensor.values::<f32>().chunks(taps * inner) {
        for row in rows {
            let start = mixed.len();
            mixed.resize(start + inner, 0.0);
            for (tap, coefficient) in block.chunks(inner).zip(row.as_ref()) {
                mixed[start..].iter_mut().zip(tap).for_each(|(sum, weight)| *sum += coefficient * weight);
            }
        }
    }
    shape[axis] = rows.len();
    Ok(b.constant(Tensor::new(shape, mixed)))
}
