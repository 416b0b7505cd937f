//! Kernels that slide a window over exactly two axes, and pad in few ways.

use tenon_ir::op::{PadMode, Pool, Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Result, Site, Value, bail};
use tenon_ops::Shorthands;

use crate::decompose::pad_by_joining;
use crate::rewrite::{emit_instead, nearest_scalar, widths};
use crate::rules::always_meets_input;

fn window_of(op: &mut Op) -> Result<&mut Vec<WindowAxis>> {
    match op {
        Op::Conv { window, .. } | Op::ConvTranspose { window, .. } | Op::Pool { window, .. } => Ok(window),
        _ => bail!("{} has no window", op.name()),
    }
}

/// A single spatial axis becomes the width, along which kernels work fastest.
pub(super) fn planar(b: &mut Builder, site: Site) -> Result<Value> {
    let (mut op, mut operands) = (site.op.clone(), site.inputs.to_vec());
    let window = window_of(&mut op)?;
    let added: Vec<usize> = (1..3usize.saturating_sub(window.len())).collect();
    window.splice(..0, added.iter().map(|_| WindowAxis::new(1, 1, 1)));
    for operand in operands.iter_mut().take(2) {
        *operand = b.unsqueeze(*operand, &added)?;
    }
    let result = emit_instead(b, site, op, &operands)?;
    b.reshape(result, &site.types[0].shape)
}

/// Leaves the op's window without padding, and gives it as it was.
fn take_padding(op: &mut Op) -> Result<Vec<WindowAxis>> {
    let window = window_of(op)?;
    Ok(std::mem::replace(window, window.iter().map(|axis| axis.padded(0, 0)).collect()))
}

pub(super) fn joined_padding(b: &mut Builder, site: Site) -> Result<Value> {
    let mut op = site.op.clone();
    let padded = take_padding(&mut op)?;
    let x = pad_by_joining(b, site.inputs[0], None, PadMode::Constant, &widths(&padded))?;
    emit_instead(b, site, op, &[&[x], &site.inputs[1..]].concat())
}

pub(super) fn explicit_padding(b: &mut Builder, site: Site) -> Result<Value> {
    let (mut op, mut operands) = (site.op.clone(), site.inputs.to_vec());
    let padded = take_padding(&mut op)?;
    operands[0] = match op {
        Op::Conv { .. } => b.pad(operands[0], widths(&padded))?,
        Op::Pool { kind: Pool::Max, .. } => pad_for_maximum(b, operands[0], &padded)?,
        Op::ConvTranspose { .. } => return cropped(b, site, op, &padded),
        _ => bail!("the padding of this {} cannot be a node of its own", op.name()),
    };
    emit_instead(b, site, op, &operands)
}

/// Pads with what cannot raise a maximum. Zeros and copies are much faster than a fill of the lowest value.
fn pad_for_maximum(b: &mut Builder, x: Value, window: &[WindowAxis]) -> Result<Value> {
    const MAX_COPIES: usize = 2;
    if window.iter().all(always_meets_input) {
        if b.is_never_negative(x) {
            return b.pad(x, widths(window));
        }
        let copies = |width: &Dim| width.size().filter(|&width| width <= MAX_COPIES);
        let counts = window.iter().map(|axis| copies(&axis.before).zip(copies(&axis.after)));
        if let Some(counts) = counts.collect::<Option<Vec<_>>>() {
            return (1..).zip(counts).try_fold(x, |x, (axis, (before, after))| {
                let (first, last) = (b.slice_axis(x, axis, 0, 1)?, b.slice_axis(x, axis, b.dim(x, axis)? - 1, 1)?);
                b.concat(&[vec![first; before], vec![x], vec![last; after]].concat(), axis)
            });
        }
    }
    let lowest = nearest_scalar(b, &b.ty(x).element(), f32::NEG_INFINITY)?;
    b.emit(Op::Pad { mode: PadMode::Constant, widths: widths(window) }, &[x, lowest])
}

/// A transposed convolution without padding, cut down. Zeros around its input stand in for negative padding.
fn cropped(b: &mut Builder, site: Site, unpadded: Op, window: &[WindowAxis]) -> Result<Value> {
    let (mut operands, mut starts) = (site.inputs.to_vec(), Vec::new());
    for (axis, along) in (1..).zip(window) {
        let added = [&along.before, &along.after].map(|width| (-width).max(0).ceil_div(along.stride));
        starts.push(&along.before + &added[0] * along.stride);
        operands[0] = b.pad_axis(operands[0], axis, added)?;
    }
    let whole = emit_instead(b, site, unpadded, &operands)?;
    let mut spans: Vec<_> = site.types[0].shape.iter().map(Span::whole).collect();
    spans[1..].iter_mut().zip(starts).for_each(|(span, start)| span.start = start);
    b.emit(Op::Slice(spans), &[whole])
}
