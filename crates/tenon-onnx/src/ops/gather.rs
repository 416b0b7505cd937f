//! Reading and writing at positions that a tensor gives. ONNX's may be negative, and the IR's may not.

use tenon_ir::op::{Combine, Span};

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Gather", One(gather)),
    ("GatherElements", One(gather_elements)),
    ("GatherND", One(gather_nd)),
    ("ReverseSequence", One(reverse_sequence)),
    ("Scatter", One(scatter_elements)),
    ("ScatterElements", One(scatter_elements)),
    ("ScatterND", One(scatter_nd)),
    ("TensorScatter", One(tensor_scatter)),
];

fn gather(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, indices] = node.inputs()?;
    let axis = node.axis(0, b.rank(x))?;
    let indices = b.wrap_indices(indices, &b.dim(x, axis)?)?;
    if let Some([position]) = b.known_dims(indices).as_deref() {
        let slice = b.slice_axis(x, axis, position, 1)?;
        return b.replace_axes(slice, axis..axis + 1, &b.shape(indices).clone());
    }
    b.gather(x, indices, axis)
}

fn gather_elements(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, indices] = node.inputs()?;
    let axis = node.axis(0, b.rank(x))?;
    let indices = b.wrap_indices(indices, &b.dim(x, axis)?)?;
    take_along_axis(b, x, indices, axis)
}

/// NumPy's `take_along_axis`, except that `indices` may be shorter than `x` on the other axes.
fn take_along_axis(b: &mut Builder, x: Value, indices: Value, axis: usize) -> Result<Value> {
    let rank = b.rank(x);
    ensure!(b.rank(indices) == rank, "the indices {} and the data {} differ in rank", b.shape(indices), b.shape(x));
    let used = b.shape(indices).with(axis, b.dim(x, axis)?);
    let x = b.emit(Op::Slice(used.iter().map(Span::whole).collect()), &[x])?;
    let (rows, indices) = (b.move_axis(x, axis, rank - 1)?, b.move_axis(indices, axis, rank - 1)?);
    let taken = b.emit(Op::Gather { axis: rank - 1, batch_dims: rank - 1 }, &[rows, indices])?;
    b.move_axis(taken, rank - 1, axis)
}

/// Wraps coordinates `[.., k]` into the first `k` of `sizes`.
fn wrap_coordinates(b: &mut Builder, indices: Value, sizes: &[Dim]) -> Result<Value> {
    let depth = b.known_size(indices, b.rank(indices).saturating_sub(1))?;
    ensure!(depth <= sizes.len(), "an index has {depth} coordinates, for {} axes", sizes.len());
    if b.as_constant(indices).is_some_and(|known| known.to_i64s().iter().all(|&index| index >= 0)) {
        return Ok(indices);
    }
    let sizes = b.dims(b.dtype(indices), &sizes[..depth])?;
    let from_end = b.add(indices, sizes)?;
    b.choose((indices, Compare::Less, 0), from_end, indices)
}

/// Puts each index's own position on the first `count` axes in front of its coordinates.
fn prepend_own_position(b: &mut Builder, indices: Value, count: usize) -> Result<Value> {
    let (shape, last) = (b.shape(indices).clone(), b.rank(indices) - 1);
    let mut parts = Vec::new();
    for axis in 0..count {
        let own = b.positions(b.dtype(indices), &shape[axis], axis, shape.len())?;
        parts.push(b.broadcast(own, shape.with(last, 1))?);
    }
    parts.push(indices);
    b.concat(&parts, last)
}

fn gather_nd(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x, indices], batch_dims) = (node.inputs()?, node.get("batch_dims")?.unwrap_or(0));
    ensure!(batch_dims < b.rank(x).min(b.rank(indices)), "batch_dims is {batch_dims}, and must be below both ranks");
    let indices = wrap_coordinates(b, indices, &b.shape(x).clone()[batch_dims..])?;
    let indices = prepend_own_position(b, indices, batch_dims)?;
    b.emit(Op::GatherNd, &[x, indices])
}

/// A mean includes the element that was there, and for integers it rounds down.
fn scatter(b: &mut Builder, node: &Node, [x, indices, updates]: [Value; 3]) -> Result<Value> {
    use Combine::*;
    let plain = [("none", Replace), ("add", Add), ("mul", Mul), ("min", Min), ("max", Max)]
        .map(|(name, how)| (name, Some(how)));
    if let Some(combine) = node.choice("reduction", &[&plain[..], &[("mean", None)]].concat())? {
        return b.emit(Op::ScatterNd(combine), &[x, indices, updates]);
    }
    let (dtype, sum) = (b.dtype(x), if b.dtype(x).is_float() { DType::F32 } else { DType::I64 });
    let terms = [b.cast(x, sum)?, indices, b.cast(updates, sum)?];
    let ones = [b.full(sum, b.shape(x).clone(), 1)?, indices, b.full(sum, b.shape(updates).clone(), 1)?];
    let (totals, counts) = (b.emit(Op::ScatterNd(Add), &terms)?, b.emit(Op::ScatterNd(Add), &ones)?);
    let means = b.binary(if dtype.is_float() { Binary::Div } else { Binary::FloorDiv }, totals, counts)?;
    b.cast(means, dtype)
}

fn scatter_nd(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, indices, updates] = node.inputs()?;
    let indices = wrap_coordinates(b, indices, &b.shape(x).clone())?;
    scatter(b, node, [x, indices, updates])
}

/// A scatter into the flattened tensor, where one number tells each position.
fn scatter_elements(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, indices, updates] = node.inputs()?;
    let (shape, dtype) = (b.shape(x).clone(), b.dtype(indices));
    let scattered = node.axis(0, shape.len())?;
    ensure!(b.rank(indices) == shape.len(), "the indices {} and the data {shape} differ in rank", b.shape(indices));
    ensure!(b.shape(indices).may_equal(b.shape(updates)), "the indices and the updates differ in shape");
    let (coordinates, mut offsets) = (b.wrap_indices(indices, &shape[scattered])?, Vec::new());
    for axis in 0..shape.len() {
        let coordinate = match axis == scattered {
            true => coordinates,
            false => b.positions(dtype, b.dim(indices, axis)?, axis, shape.len())?,
        };
        let stride = b.dim_scalar(dtype, shape[axis + 1..].iter().product::<Dim>())?;
        offsets.push(b.mul(coordinate, stride)?);
    }
    let positions = b.combine(&offsets, Builder::add)?;
    // An index outside its axis must not land in another row. Past the last element, it is an error at run time.
    let (size, end) = (b.dim_scalar(dtype, &shape[scattered])?, b.dim_scalar(dtype, shape.elements())?);
    let positions = b.choose((coordinates, Compare::Less, size), positions, end)?;
    let positions = b.choose((coordinates, Compare::Less, 0), end, positions)?;
    let flat = [b.flatten(x)?, b.along(positions, 0, 2)?, b.flatten(updates)?];
    let result = scatter(b, node, flat)?;
    b.reshape(result, shape)
}

fn tensor_scatter(b: &mut Builder, node: &Node) -> Result<Value> {
    let [cache, update] = node.inputs()?;
    let (axis, circular) =
        (node.axis(-2, b.rank(cache))?, node.choice("mode", &[("linear", false), ("circular", true)])?);
    ensure!(axis > 0, "the sequence axis cannot be the batch axis");
    let Some(starts) = node.optional(2)? else {
        return b.emit(Op::UpdateSlice { starts: vec![Dim::ZERO; b.rank(cache)] }, &[cache, update]);
    };
    write_at(b, cache, update, axis, starts, circular)
}

/// Writes each batch item's update along `axis`, from its own position on. If `circular`, positions wrap around.
pub(super) fn write_at(
    b: &mut Builder,
    cache: Value,
    update: Value,
    axis: usize,
    starts: Value,
    circular: bool,
) -> Result<Value> {
    let (starts, steps) = (b.along(starts, 0, 3)?, b.positions(b.dtype(starts), b.dim(update, axis)?, 1, 3)?);
    let mut positions = b.add(starts, steps)?;
    if circular {
        let capacity = b.dim_scalar(b.dtype(starts), b.dim(cache, axis)?)?;
        positions = b.binary(Binary::FloorMod, positions, capacity)?;
    }
    // With one item the positions alone name the rows, and the passes see a write that can happen in place.
    let (front, indices) = match b.dim(cache, 0)? == 1 {
        true => (0, b.squeeze(positions, &[0])?),
        false => (1, prepend_own_position(b, positions, 1)?),
    };
    let operands = [b.move_axis(cache, axis, front)?, indices, b.move_axis(update, axis, front)?];
    let written = b.emit(Op::ScatterNd(Combine::Replace), &operands)?;
    b.move_axis(written, front, axis)
}

fn reverse_sequence(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, lengths] = node.inputs()?;
    let axes = match (node.int("batch_axis", 1)?, node.int("time_axis", 0)?) {
        (0, 1) => [0, 1],
        (1, 0) => [1, 0],
        _ => bail!("the batch axis and the time axis must be 0 and 1, in either order"),
    };
    tenon_ops::reverse_sequence(b, x, lengths, axes)
}
