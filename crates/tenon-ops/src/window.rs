//! Windows that the IR's ops do not cover, and the coordinates of resizing.

use tenon_ir::op::{Coordinates, PadMode, Pool, Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Operand, Result, Value, bail, ensure};

/// Each tap becomes a node of its own.
const MAX_TAPS: usize = 4096;

/// Refuses a window that is too large to spell out.
pub fn check_taps(sizes: impl Iterator<Item = usize>) -> Result<()> {
    let count = sizes.fold(1, usize::saturating_mul);
    tenon_ir::limit!(
        (1..=MAX_TAPS).contains(&count),
        "the window has {count} taps, and must have from 1 to {MAX_TAPS}"
    );
    Ok(())
}

/// For each tap in row-major order, the elements of `x` that it meets, and `fill` where it meets padding.
///
/// The window moves over the axes from `first` on.
pub fn under_taps(
    b: &mut Builder,
    x: Value,
    first: usize,
    window: &[WindowAxis],
    fill: impl Into<Operand>,
) -> Result<Vec<Value>> {
    check_taps(window.iter().map(|axis| axis.size))?;
    let mut widths = vec![[Dim::ZERO; 2]; b.rank(x)];
    ensure!(first + window.len() <= widths.len(), "a window of {} axes does not fit {}", window.len(), b.shape(x));
    for (width, axis) in widths[first..].iter_mut().zip(window) {
        *width = [axis.before.clone(), axis.after.clone()];
    }
    let fill = b.operand(b.dtype(x), fill);
    let mut seen = vec![b.emit(Op::Pad { mode: PadMode::Constant, widths }, &[x, fill])?];
    for (at, axis) in (first..).zip(window) {
        let len = axis.output(&b.dim(x, at)?);
        let span =
            |tap: usize| Span { start: Dim::from(tap) * axis.dilation, len: len.clone(), step: axis.stride as i64 };
        let each = seen.iter().flat_map(|&part| (0..axis.size).map(move |tap| (part, tap)));
        seen = each.map(|(part, tap)| b.slice_span(part, at, span(tap))).collect::<Result<_>>()?;
    }
    Ok(seen)
}

/// Pools channels-last `x`, where `zeros` of the window's padding count as elements. The rest of it does not.
pub fn average_with_zeros(b: &mut Builder, x: Value, window: &[WindowAxis], zeros: &[[Dim; 2]]) -> Result<Value> {
    let none = [[Dim::ZERO; 2]];
    let padded = b.pad(x, [&none, zeros, &none].concat())?;
    let rest =
        |(axis, [before, after]): (&WindowAxis, &[Dim; 2])| axis.padded(&axis.before - before, &axis.after - after);
    b.emit(Op::Pool { kind: Pool::Average, window: window.iter().zip(zeros).map(rest).collect() }, &[padded])
}

/// What TensorFlow's and TFLite's two flags of a resize stand for.
pub fn coordinates(align_corners: bool, half_pixel_centers: bool) -> Result<Coordinates> {
    match (align_corners, half_pixel_centers) {
        (false, false) => Ok(Coordinates::Asymmetric),
        (true, false) => Ok(Coordinates::AlignCorners),
        (false, true) => Ok(Coordinates::HalfPixel),
        (true, true) => bail!("align_corners and half_pixel_centers cannot both be set"),
    }
}
