//! Tensors from a seed or from a sparse encoding.

use tenon_ir::op::{Distribution, SparseLevel, Sparsity};
use tenon_ir::{Result, Tensor, ensure, error};

use crate::kernels::strided::View;
use crate::values::Output;

pub(super) fn random(distribution: Distribution, seed: u64, out: &Output) -> Result<Tensor> {
    let mut random = fastrand::Rng::with_seed(seed);
    let draw = |_| match distribution {
        Distribution::Uniform => random.f32(),
        // The Box-Muller transform.
        Distribution::Normal => {
            ((-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()) as f32
        }
    };
    out.of_reals((0..out.len()).map(draw).collect())
}

pub(super) fn densify(sparsity: &Sparsity, stored: &Tensor, out: &Output) -> Result<Tensor> {
    let misfit = || error!("the indices of a sparse tensor do not fit its shape {:?}", sparsity.shape);
    let axes = stored_axes(sparsity).ok_or_else(misfit)?;
    // Where each entry of the current level starts in the dense tensor.
    let mut entries = vec![0];
    for (level, (length, stride)) in sparsity.levels.iter().zip(axes) {
        let mut below = Vec::new();
        for (entry, start) in entries.into_iter().enumerate() {
            match level {
                SparseLevel::Dense(count) if *count == length => {
                    below.extend((0..length).map(|at| start + at * stride))
                }
                SparseLevel::Dense(_) => return Err(misfit()),
                SparseLevel::Compressed { segments, indices } => {
                    let listed = segments.get(entry..entry + 2).and_then(|ends| indices.get(ends[0]..ends[1]));
                    let listed = listed.filter(|listed| listed.len() <= length && listed.iter().all(|&at| at < length));
                    below.extend(listed.ok_or_else(misfit)?.iter().map(|at| start + at * stride));
                }
            }
        }
        entries = below;
    }
    ensure!(entries.len() == stored.len(), "a sparse tensor has {} indices for {} values", entries.len(), stored.len());
    let size = stored.dtype().size();
    let mut dense = vec![0; out.len() * size];
    for (at, value) in entries.into_iter().zip(stored.bytes().chunks_exact(size)) {
        dense[at * size..][..size].copy_from_slice(value);
    }
    out.of_bytes(dense)
}

/// The length of each level's axis, and its stride in the dense tensor.
fn stored_axes(Sparsity { shape, traversal_order, block_map, levels }: &Sparsity) -> Option<Vec<(usize, usize)>> {
    let mut axes: Vec<_> =
        View::dense(shape).axes.into_iter().map(|(length, stride)| (length, stride as usize)).collect();
    for &blocked in block_map {
        let level = levels.get(traversal_order.iter().position(|&axis| axis == axes.len())?)?;
        let (&SparseLevel::Dense(block @ 1..), &(length, stride)) = (level, axes.get(blocked)?) else { return None };
        axes[blocked] = (length / block, stride.checked_mul(block)?);
        axes.push((block, stride));
    }
    let fits =
        [levels.len(), traversal_order.len()] == [axes.len(); 2] && tenon_ir::permutation::is_valid(traversal_order);
    (fits && axes.iter().all(|axis| axis.0 > 0)).then(|| tenon_ir::permutation::apply(&axes, traversal_order))
}
