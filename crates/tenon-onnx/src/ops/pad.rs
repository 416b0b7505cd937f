//! Padding, in all its modes.

use tenon_ir::op::{PadMode, Span};

use super::prelude::*;

pub(super) const OPERATORS: Table = &[("Pad", One(pad))];

/// Where the new elements come from, if not from a constant.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Reflect,
    Edge,
    Wrap,
}

const MODES: &[(&str, Option<Source>)] = &[
    ("constant", None),
    ("reflect", Some(Source::Reflect)),
    ("edge", Some(Source::Edge)),
    ("wrap", Some(Source::Wrap)),
];

fn pad(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let rank = b.rank(x);
    let (listed, fill) = if node.opset < 11 {
        let fill = node.get::<f32>("value")?.map(|fill| b.operand(b.dtype(x), fill));
        (Shape::from(node.required::<&[i64]>("pads")?).to_vec(), fill)
    } else {
        (b.as_dims(node.input(1)?)?, node.optional(2)?.filter(|&fill| b.shape(fill).elements() != 0))
    };
    let axes = match node.optional(3)? {
        Some(axes) => resolve_axes(&b.known_ints(axes, "the list of axes")?, rank)?,
        None => (0..rank).collect(),
    };
    ensure!(listed.len() == 2 * axes.len(), "there are {} pads for {} axes", listed.len(), axes.len());
    let mut signed = vec![[Dim::ZERO; 2]; rank];
    for (at, &axis) in axes.iter().enumerate() {
        signed[axis] = [listed[at].clone(), listed[axes.len() + at].clone()];
    }

    let widths = signed.iter().map(|pair| pair.each_ref().map(|width| width.max(0))).collect();
    let Some(source) = node.choice("mode", MODES)? else {
        let fill = fill.filter(|&fill| b.known_splat(fill) != Some(0.0)).map(|fill| b.scalar(fill)).transpose()?;
        let padded =
            b.emit(Op::Pad { mode: PadMode::Constant, widths }, &Vec::from_iter([x].into_iter().chain(fill)))?;
        return crop(b, padded, &signed);
    };
    let cropped = crop(b, x, &signed)?;
    repeat(b, cropped, source, widths)
}

/// Removes as many elements as the negative widths say.
fn crop(b: &mut Builder, x: Value, widths: &[[Dim; 2]]) -> Result<Value> {
    let span =
        |([before, after], size): (&[Dim; 2], &Dim)| Span::new(-before.min(0), size + before.min(0) + after.min(0));
    b.emit(Op::Slice(widths.iter().zip(b.shape(x)).map(span).collect()), &[x])
}

/// Pads with the tensor's own elements.
fn repeat(b: &mut Builder, mut x: Value, source: Source, widths: Vec<[Dim; 2]>) -> Result<Value> {
    let mut pairs = widths.iter().zip(b.shape(x)).flat_map(|(pair, size)| pair.iter().map(move |width| (width, size)));
    let mirror = match source {
        Source::Reflect => {
            pairs.all(|(width, size)| *width == 0 || !size.is_at_most(width)).then_some(PadMode::Reflect)
        }
        Source::Edge => pairs.all(|(width, _)| width.is_at_most(1)).then_some(PadMode::Symmetric),
        Source::Wrap => None,
    };
    if let Some(mode) = mirror {
        return b.emit(Op::Pad { mode, widths }, &[x]);
    }
    for (axis, [before, after]) in widths.into_iter().enumerate().filter(|(_, pair)| *pair != [Dim::ZERO; 2]) {
        let size = b.dim(x, axis)?;
        ensure!(size != 0, "axis {axis} is empty, so it has no elements to pad with");
        let (padded, offset) = (b.iota(DType::I32, &before + &size + after)?, b.dim_scalar(DType::I32, before)?);
        let (positions, last) = (b.sub(padded, offset)?, b.dim_scalar(DType::I32, &size - 1)?);
        let inside = match source {
            Source::Edge => b.bound(positions, 0, last)?,
            Source::Wrap => {
                b.dim_scalar(DType::I32, size).and_then(|size| b.binary(Binary::FloorMod, positions, size))?
            }
            Source::Reflect => {
                let period = b.dim_scalar(DType::I32, (size * 2 - 2).max(1))?;
                let forwards = b.binary(Binary::FloorMod, positions, period)?;
                let backwards = b.sub(period, forwards)?;
                b.min(forwards, backwards)?
            }
        };
        x = b.gather(x, inside, axis)?;
    }
    Ok(x)
}
