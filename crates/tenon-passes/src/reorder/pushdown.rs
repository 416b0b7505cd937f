//! A slice or a gather goes ahead of the work that it would discard, as for a classifier that reads one token.

use tenon_ir::op::{AxisUse, Span};
use tenon_ir::{Builder, Dim, Op, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(push_down), exact_all(split_the_layer)];

/// How many nodes one slice passes at a time, which bounds the recursion.
const MAX_DISTANCE: usize = 12;

/// Narrower layers leave a kernel's tiles half empty.
const MIN_OUTPUTS: usize = 32;

/// Some positions of one axis.
#[derive(Clone)]
pub enum Positions {
    Span(Span),
    Indices(Value),
}

impl Positions {
    fn apply(&self, b: &mut Builder, x: Value, axis: usize) -> Match {
        Ok(match self {
            Self::Span(span) => b.slice_span(x, axis, span.clone())?,
            Self::Indices(indices) => b.gather(x, *indices, axis)?,
        })
    }

    /// These positions of `x`, taken as early as they can be.
    pub fn of(&self, b: &mut Builder, x: Value, axis: usize, distance: usize) -> Match {
        self.through(b, x, axis, distance).otherwise(|| self.apply(b, x, axis))
    }

    /// Computes only this part of `value`.
    fn through(&self, b: &mut Builder, value: Value, axis: usize, distance: usize) -> Match {
        let (mut node, distance) = (single_use(b, value)?, distance.checked_sub(1).ok_or(Miss)?);
        let (ty, last) = (b.ty(value).clone(), b.rank(value) - 1);
        require(!b.is_weights(value) && ty.quantized_axis().is_none())?;
        let is_unary = node.inputs.len() == 1 && node.outputs.len() == 1;
        // The operands that the slice moves to, with its axis in each.
        let sliced: Vec<(usize, usize)> = match &node.op {
            Op::Transpose(perm) => vec![(0, perm[axis])],
            Op::Quantize(_) | Op::Dequantize if b.ty(node.inputs[0]).quantized_axis().is_none() => vec![(0, axis)],
            // How an integer kernel rounds can depend on the shape.
            Op::Normalize { .. } | Op::Reduce { .. } if !is_f32(&ty) => return Err(Miss),
            op if matches!(op.axis_use(), AxisUse::Along(axes) if !axes.contains(&axis)) && is_unary => vec![(0, axis)],
            Op::MatMul { transpose_a: false, .. } if axis + 1 == last => vec![(0, axis)],
            op if op.is_elementwise() || (matches!(op, Op::MatMul { .. }) && axis + 1 < last) => {
                let is_full = |&operand: &usize| b.shape(node.inputs[operand])[axis] != 1;
                let operands: Vec<usize> = (0..node.inputs.len()).filter(is_full).collect();
                require(operands.iter().all(|&operand| b.shape(node.inputs[operand])[axis] == ty.shape[axis]))?;
                operands.into_iter().map(|operand| (operand, axis)).collect()
            }
            op => {
                let layer = Weighted::new(b, op, &node.inputs)?;
                if axis == last {
                    return self.filters(b, layer);
                } else {
                    require(layer.is_pointwise())?
                }
                vec![(0, axis)]
            }
        };
        for (operand, axis) in sliced {
            node.inputs[operand] = self.of(b, node.inputs[operand], axis, distance)?;
        }
        Ok(b.emit_like(node.op, &node.inputs, &[ty])?[0])
    }

    /// A layer with only these output channels.
    fn filters(&self, b: &mut Builder, layer: Weighted) -> Match {
        require(matches!(self, Self::Span(_)) && layer.groups() == 1 && layer.own_weights(b).is_ok())?;
        let bias = layer.bias.map(|bias| self.apply(b, bias, 0)).transpose()?;
        Weighted { weights: self.apply(b, layer.weights, 0)?, bias, ..layer }.emit(b)
    }
}

fn push_down(b: &mut Builder, at: At) -> Match {
    let x = at.inputs[0];
    let (positions, axis) = match at.op {
        Op::Slice(spans) => {
            let cut: Vec<usize> = (0..spans.len()).filter(|&axis| !spans[axis].is_whole(&b.shape(x)[axis])).collect();
            let [axis] = cut[..] else { return Err(Miss) };
            (Positions::Span(spans[axis].clone()), axis)
        }
        &Op::Gather { axis, batch_dims: 0 } if b.rank(at.inputs[1]) == 1 => (Positions::Indices(at.inputs[1]), axis),
        _ => return Err(Miss),
    };
    // One slice can become several, each a copy, so it must discard much.
    require(2.0 * volume(at.shape()) <= volume(b.shape(x)) && b.shape(x)[axis] != 1)?;
    positions.through(b, x, axis, MAX_DISTANCE)
}

/// A layer for each part, as for queries, keys and values, takes as long as one for all, and needs no copying.
fn split_the_layer(b: &mut Builder, at: At) -> Match<Vec<Value>> {
    let Op::Split { axis, sizes } = at.op else { return Err(Miss) };
    // The layer's channels may have been cut into several axes, of which this is the first.
    let whole = at.inputs[0];
    let unshaped = single_use(b, whole).ok().filter(|node| matches!(node.op, Op::Reshape(_)));
    let layer = Weighted::behind(b, unshaped.map_or(whole, |node| node.inputs[0]))?;
    let inner: Dim = b.shape(whole)[axis + 1..].iter().product();
    require((&inner * &b.shape(whole)[*axis]).size() == Some(layer.outputs))?;
    let (mut start, mut parts) = (Dim::ZERO, Vec::new());
    for (size, ty) in sizes.iter().zip(at.types) {
        let channels = size * &inner;
        require(channels.is_at_least(MIN_OUTPUTS))?;
        let part = Positions::Span(Span::new(&start, &channels)).filters(b, layer.clone())?;
        parts.push(b.reshape(part, &ty.shape)?);
        start = start + channels;
    }
    Ok(parts)
}
