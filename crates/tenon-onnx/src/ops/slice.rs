//! Operators that keep a part of a tensor.

use tenon_ir::op::Span;

use super::prelude::*;

pub(super) const OPERATORS: Table =
    &[("CenterCropPad", One(center_crop_pad)), ("Slice", One(slice)), ("Split", Many(split)), ("Trilu", One(trilu))];

fn slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (starts, ends, axes, steps) = if node.opset < 10 {
        let bounds = |name| Ok(Shape::from(node.required::<&[i64]>(name)?).to_vec());
        (bounds("starts")?, bounds("ends")?, node.get::<&[i64]>("axes")?.map(<[i64]>::to_vec), None)
    } else {
        let mut list = |position, what| node.optional(position)?.map(|list| b.known_ints(list, what)).transpose();
        let (axes, steps) = (list(3, "the list of axes")?, list(4, "the list of steps")?);
        (b.as_dims(node.input(1)?)?, b.as_dims(node.input(2)?)?, axes, steps)
    };
    let axes = resolve_axes(&axes.unwrap_or_else(|| (0..starts.len() as i64).collect()), b.rank(x))?;
    let steps = steps.unwrap_or_else(|| vec![1; axes.len()]);
    ensure!(
        [starts.len(), ends.len(), steps.len()] == [axes.len(); 3],
        "the starts, ends, axes and steps differ in number"
    );
    ensure!(!steps.contains(&0), "a step is 0");

    let shape = b.shape(x);
    let mut spans: Vec<Span> = shape.iter().map(Span::whole).collect();
    for (((axis, mut start), end), step) in axes.into_iter().zip(starts).zip(ends).zip(steps) {
        // Going backwards from before the first element, ONNX still takes that one, where Python takes none.
        if step < 0 && start != -1 {
            start = start.max(-&shape[axis]);
        }
        spans[axis] = Span::python(&shape[axis], Some(start), Some(end), step);
    }
    b.emit(Op::Slice(spans), &[x])
}

fn split(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let x = node.input(0)?;
    let (axis, count) = (node.axis(0, b.rank(x))?, node.output_count());
    let listed = match node.optional(1)? {
        Some(sizes) => b.as_sizes(sizes)?,
        None => Shape::from(node.get::<&[i64]>("split")?.unwrap_or_default()).to_vec(),
    };
    let sizes = match (listed.is_empty(), node.get::<usize>("num_outputs")?) {
        (false, _) => listed,
        (true, None) => vec![b.dim(x, axis)?.floor_div(count); count],
        (true, Some(declared)) => {
            ensure!(declared == count, "num_outputs is {declared}, and the node has {count} outputs");
            parts_of(&b.dim(x, axis)?, &b.dim(x, axis)?.ceil_div(count), count)
        }
    };
    ensure!(sizes.len() == count, "there are {} sizes for {count} outputs", sizes.len());
    b.split(x, axis, &sizes)
}

/// The sizes of `count` parts of an axis. Each is `size`, until the axis runs out.
pub(super) fn parts_of(total: &Dim, size: &Dim, count: usize) -> Vec<Dim> {
    (0..count).map(|part| (total - size * part).clamp(0, size)).collect()
}

fn center_crop_pad(b: &mut Builder, node: &Node) -> Result<Value> {
    let [mut x, sizes] = node.inputs()?;
    let axes = node.get("axes")?.map_or_else(|| Ok((0..b.rank(x)).collect()), |axes| resolve_axes(axes, b.rank(x)))?;
    let sizes = b.as_sizes(sizes)?;
    ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
    for (axis, wanted) in axes.into_iter().zip(sizes) {
        let size = b.dim(x, axis)?;
        let kept = size.min(&wanted);
        let (cropped, missing) = (b.slice_axis(x, axis, (size - &kept).floor_div(2), &kept)?, wanted - kept);
        x = b.pad_axis(cropped, axis, [missing.floor_div(2), &missing - missing.floor_div(2)])?;
    }
    Ok(x)
}

/// Zeroes what lies below diagonal `k` of each matrix, or without `upper` what lies above it.
fn trilu(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let [.., rows, columns] = b.shape(x).as_slice() else { bail!("the input must be of rank 2 or more") };
    let (rows, columns) = (rows.clone(), columns.clone());
    let k = node.optional(1)?.map_or(Ok(Dim::ZERO), |k| b.as_dim(k))?;
    let k = b.dim_scalar(DType::I32, k.clamp(-&rows, &columns))?;
    let (rows, columns) = (b.positions(DType::I32, rows, 0, 2)?, b.iota(DType::I32, columns)?);
    let diagonal = b.add(rows, k)?;
    let keeps = if node.flag("upper", true)? { Compare::GreaterEqual } else { Compare::LessEqual };
    b.choose((columns, keeps, diagonal), x, 0)
}
