//! The attributes that convolutions and pools share.

use tenon_ir::op::WindowAxis;

use super::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AutoPad {
    Explicit,
    SameUpper,
    SameLower,
}

pub(super) fn auto_pad(node: &Node) -> Result<AutoPad> {
    use AutoPad::*;
    let choices = [("NOTSET", Explicit), ("VALID", Explicit), ("SAME_UPPER", SameUpper), ("SAME_LOWER", SameLower)];
    node.choice("auto_pad", &choices)
}

/// A list of `count` sizes. An empty list counts as none.
pub(super) fn sizes(node: &Node, name: &str, count: usize, default: usize) -> Result<Vec<usize>> {
    let sizes = node.get::<Vec<usize>>(name)?.filter(|sizes| !sizes.is_empty()).unwrap_or_else(|| vec![default; count]);
    ensure!(sizes.len() == count, "the attribute {name:?} has {} entries, and needs {count}", sizes.len());
    Ok(sizes)
}

/// A window with this many taps on each axis, and the node's `strides`, `dilations` and `pads`.
pub(super) fn explicit(node: &Node, taps: &[usize]) -> Result<Vec<WindowAxis>> {
    let rank = taps.len();
    let (strides, dilations) = (sizes(node, "strides", rank, 1)?, sizes(node, "dilations", rank, 1)?);
    ensure!(rank > 0, "the window has no axes");
    ensure!(![taps, &strides, &dilations].concat().contains(&0), "a window's size, stride or dilation is 0");
    let pads = sizes(node, "pads", 2 * rank, 0)?;
    if node.get("auto_pad")? == Some("VALID") {
        ensure!(pads.iter().all(|&width| width == 0), "it has both auto_pad = \"VALID\" and pads");
    }
    let axis = |at: usize| WindowAxis::new(taps[at], strides[at], dilations[at]).padded(pads[at], pads[rank + at]);
    Ok((0..rank).map(axis).collect())
}

/// The sizes of a channels-first tensor after its batch and its channels, which must be `count`.
pub(super) fn spatial_dims(b: &Builder, x: Value, count: usize) -> Result<Vec<Dim>> {
    let shape = b.shape(x);
    ensure!(shape.len() == count + 2, "a window of {count} axes does not fit an input of shape {shape}");
    Ok(shape[2..].to_vec())
}

/// As [`explicit`], with `auto_pad` applied for an input of these sizes.
pub(super) fn padded(node: &Node, taps: &[usize], input: &[Dim]) -> Result<Vec<WindowAxis>> {
    let auto_pad = auto_pad(node)?;
    let pad = |(axis, size): (WindowAxis, &Dim)| match auto_pad {
        AutoPad::Explicit => axis,
        AutoPad::SameUpper => axis.same(size),
        AutoPad::SameLower => axis.same_lower(size),
    };
    Ok(explicit(node, taps)?.into_iter().zip(input).map(pad).collect())
}

/// The sizes of `[out, in, taps..]` weights' window, which `kernel_shape` may repeat.
pub(super) fn taps_of(b: &mut Builder, node: &Node, weights: Value) -> Result<Vec<usize>> {
    let taps = (2..b.rank(weights)).map(|axis| b.known_size(weights, axis)).collect::<Result<Vec<_>>>()?;
    let declared = node.get::<Vec<usize>>("kernel_shape")?.filter(|declared| !declared.is_empty());
    ensure!(declared.is_none_or(|it| it == taps), "kernel_shape differs from the weights' shape {}", b.shape(weights));
    Ok(taps)
}

/// The coordinates of each tap, in row-major order.
pub(super) fn tap_coordinates(window: &[WindowAxis]) -> Result<Vec<Vec<usize>>> {
    tenon_ops::check_taps(window.iter().map(|axis| axis.size))?;
    Ok(window.iter().fold(vec![Vec::new()], |outer, axis| {
        outer.iter().flat_map(|outer| (0..axis.size).map(move |tap| [outer.as_slice(), &[tap]].concat())).collect()
    }))
}
