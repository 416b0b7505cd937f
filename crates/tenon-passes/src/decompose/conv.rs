//! Convolutions as simpler ones, and in the end as matrix products.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Op, Quant, Result, Site, Tensor, Value, error};
use tenon_ops::Shorthands;

use super::product::real_weights;
use crate::rewrite::{emit_instead, every, few_enough, known};

/// Takes away the first spatial axis: each of its taps is a convolution over the others, and they add up.
pub(super) fn conv(b: &mut Builder, site: Site, window: &[WindowAxis], groups: usize) -> Result<Value> {
    let (x, weights, result) = (site.inputs[0], real_weights(b, site.inputs[1])?, &site.types[0].shape);
    let Some((first, others)) = window.split_first() else {
        return if groups == 1 { b.emit(Op::FULLY_CONNECTED, site.inputs) } else { in_groups(b, site) };
    };
    let padded = b.pad_axis(x, 1, [first.before.clone(), first.after.clone()])?;
    let term = |tap: usize| {
        let planes = every(b, padded, 1, tap * first.dilation, &result[1], first.stride)?;
        let batch = b.reshape(planes, [&[&result[0] * &result[1]], &b.shape(planes)[2..]].concat())?;
        let filters = b.slice_axis(weights, 1, tap, 1)?;
        let mut operands = vec![batch, b.squeeze(filters, &[1])?];
        operands.extend(site.inputs.get(2).filter(|_| tap == 0));
        b.emit(Op::Conv { window: others.to_vec(), groups }, &operands)
    };
    let terms = (0..few_enough(first.size, "taps")?).map(term).collect::<Result<Vec<_>>>()?;
    let sum = b.combine(&terms, Builder::add)?;
    b.reshape(sum, result)
}

/// A convolution, or a transposed one, as one for each group.
pub(crate) fn in_groups(b: &mut Builder, site: Site) -> Result<Value> {
    let mut single = site.op.clone();
    let (Op::Conv { groups, .. } | Op::ConvTranspose { groups, .. }) = &mut single else {
        return Err(error!("{} has no groups", site.op.name()));
    };
    let groups = few_enough(std::mem::replace(groups, 1), "groups")?;
    let (x, weights, last) = (site.inputs[0], site.inputs[1], b.rank(site.inputs[0]) - 1);
    let (channels, filters) = (b.dim(weights, last)?, known(&b.dim(weights, 0)?, "a grouped convolution")? / groups);
    let part = |group: usize| {
        let mut operands = vec![b.slice_axis(x, last, &channels * group, &channels)?];
        for &parameter in &site.inputs[1..] {
            operands.push(some_filters(b, parameter, group * filters, filters)?);
        }
        emit_instead(b, site, single.clone(), &operands)
    };
    let parts = (0..groups).map(part).collect::<Result<Vec<_>>>()?;
    b.concat(&parts, last)
}

/// A run of the first axis, with its share of the scales.
fn some_filters(b: &mut Builder, parameter: Value, start: usize, len: usize) -> Result<Value> {
    if let Some(stored) = b.decoded_from(parameter) {
        let stored = some_filters(b, stored, start, len)?;
        return b.emit(Op::Dequantize, &[stored]);
    }
    let per_filter = b.as_constant(parameter).filter(|tensor| tensor.ty().quantized_axis() == Some(0));
    let Some((tensor, quant)) = per_filter.and_then(|tensor| Some((tensor, tensor.quant()?))) else {
        return b.slice_axis(parameter, 0, start, len);
    };
    let (run, filter_bytes) = (start..start + len, tensor.bytes().len() / tensor.shape()[0]);
    let quant = Quant::per_axis(quant.scales[run.clone()].to_vec(), quant.zero_points[run.clone()].to_vec(), 0);
    let bytes = tensor.bytes().slice(run.start * filter_bytes..run.end * filter_bytes);
    let element = tenon_ir::Element::quantized(tensor.dtype(), quant);
    let part = Tensor::from_bytes(element, [&[len], &tensor.shape()[1..]].concat(), bytes)?;
    Ok(b.constant(part))
}
