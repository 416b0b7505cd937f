//! The windows of convolution and pooling.

use tenon_ir::op::{PadMode, Span, WindowAxis};
use tenon_ir::{Builder, Op, Result, Value, bail, ensure};

use crate::message::{Key, Message};

/// Each tap becomes a node of its own.
const MAX_TAPS: usize = 4096;

/// The keys of a parameter that is given for all axes at once, or for the height and the width.
pub(super) type Spellings = (Key, Option<[Key; 2]>);

/// A parameter for each of `axes` spatial axes.
pub(super) fn per_axis(
    params: &Message,
    (all, apart): Spellings,
    axes: usize,
    default: Option<i32>,
) -> Result<Vec<usize>> {
    let mut given: Vec<i32> = params.integers(all)?;
    if let Some([height, width]) = apart
        && let pair @ ([Some(_), _] | [_, Some(_)]) = [params.get(height)?, params.get(width)?]
    {
        ensure!(given.is_empty(), "it has both `{}` and `{}` or `{}`", all.1, height.1, width.1);
        ensure!(axes == 2, "`{}` and `{}` need two spatial axes", height.1, width.1);
        given = pair.map(Option::unwrap_or_default).into();
    }
    let numbers = match (&given[..], default) {
        ([], None) => bail!("`{}` is missing", all.1),
        (&[], Some(one)) | (&[one], _) => vec![one; axes],
        _ => given,
    };
    ensure!(numbers.len() == axes, "`{}` has {} values for {axes} spatial axes", all.1, numbers.len());
    let lowest = default.unwrap_or(1);
    ensure!(numbers.iter().all(|&number| number >= lowest), "`{}` must be at least {lowest} on each axis", all.1);
    Ok(numbers.into_iter().map(|number| number as usize).collect())
}

/// For each tap in row-major order, what it sees of `x`, whose last axes the window moves over.
pub(super) fn taps(b: &mut Builder, x: Value, window: &[WindowAxis], fill: f32) -> Result<Vec<Value>> {
    let count = window.iter().fold(1usize, |count, axis| count.saturating_mul(axis.size));
    ensure!(count <= MAX_TAPS, "its window has {count} taps, and the limit is {MAX_TAPS}");
    let (shape, first) = (b.shape(x).clone(), b.rank(x) - window.len());
    let mut widths = vec![[0.into(), 0.into()]; first];
    widths.extend(window.iter().map(|axis| [axis.before.clone(), axis.after.clone()]));
    let fill = b.operand(b.dtype(x), fill);
    let mut seen = vec![b.emit(Op::Pad { mode: PadMode::Constant, widths }, &[x, fill])?];
    for (axis, window) in (first..).zip(window) {
        let (len, step) = (window.output(&shape[axis]), window.stride as i64);
        let span = |tap: usize| Span { start: (tap * window.dilation).into(), len: len.clone(), step };
        let each = seen.iter().flat_map(|&part| (0..window.size).map(move |tap| (part, tap)));
        seen = each.map(|(part, tap)| b.slice_span(part, axis, span(tap))).collect::<Result<_>>()?;
    }
    Ok(seen)
}
