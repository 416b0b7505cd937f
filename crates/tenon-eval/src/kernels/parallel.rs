//! Splitting an output among the cores.

use rayon::prelude::*;

/// About how many cheap steps make it worth waking another thread.
const GRAIN: usize = 1 << 16;

/// Calls `fill(first_row, rows)` on blocks of `out`'s rows, which are `width` long and cost `work` steps each.
///
/// Blocks depend on the sizes alone, so results do not change with the number of cores.
pub(crate) fn rows<T: Send>(out: &mut [T], width: usize, work: usize, fill: &(dyn Fn(usize, &mut [T]) + Sync)) {
    blocks(out, width, GRAIN.div_ceil(work.max(1)), fill);
}

/// Like [`rows`], with `block` rows in each call but the last.
pub(crate) fn blocks<T: Send>(out: &mut [T], width: usize, block: usize, fill: &(dyn Fn(usize, &mut [T]) + Sync)) {
    if out.is_empty() {
        return;
    }
    let length = block.max(1).saturating_mul(width);
    if out.len() <= length {
        return fill(0, out);
    }
    out.par_chunks_mut(length).enumerate().for_each(|(index, chunk)| fill(index * block.max(1), chunk));
}

/// `function` of each element.
pub(crate) fn map<A: Copy + Sync, B: Copy + Default + Send>(values: &[A], function: impl Fn(A) -> B + Sync) -> Vec<B> {
    let mut out = vec![B::default(); values.len()];
    rows(&mut out, 1, 1, &|first, out| {
        out.iter_mut().zip(&values[first..]).for_each(|(out, &value)| *out = function(value));
    });
    out
}
