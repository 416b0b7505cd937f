//! Pooling, and its reverse.

use tenon_ir::op::{Combine, Pool, WindowAxis};

use super::prelude::*;
use super::window::{self, AutoPad};

pub(super) const OPERATORS: Table = &[
    ("AveragePool", One(|b, node| average_pool(b, node, node.input(0)?))),
    ("GlobalAveragePool", One(|b, node| global(b, node.input(0)?, Reduce::Mean))),
    ("GlobalLpPool", One(|b, node| lp_norm(b, node, |b, powers| global(b, powers, Reduce::Sum)))),
    ("GlobalMaxPool", One(|b, node| global(b, node.input(0)?, Reduce::Max))),
    ("LpPool", One(|b, node| lp_norm(b, node, |b, powers| sum_pool(b, node, powers)))),
    ("MaxPool", Many(max_pool)),
    ("MaxUnpool", One(max_unpool)),
];

pub(super) fn global(b: &mut Builder, x: Value, kind: Reduce) -> Result<Value> {
    b.reduce(kind, x, &Vec::from_iter(2..b.rank(x)), true)
}

/// A pool's window, with `ceil_mode` turned into padding at the end.
struct PoolWindow {
    axes: Vec<WindowAxis>,
    /// The part of each axis's padding that the node itself asks for.
    declared: Vec<[Dim; 2]>,
}

fn pool_window(b: &Builder, node: &Node, x: Value) -> Result<PoolWindow> {
    let taps: Vec<usize> = node.required("kernel_shape")?;
    let input = window::spatial_dims(b, x, taps.len())?;
    let mut axes = window::padded(node, &taps, &input)?;
    let rounds_up = node.flag("ceil_mode", false)? && window::auto_pad(node)? == AutoPad::Explicit;
    let mut declared = Vec::new();
    for (axis, size) in axes.iter_mut().zip(&input) {
        let asked = axis.after.clone();
        if rounds_up {
            axis.after = &asked + axis.stride - 1;
            // A window may not start in the padding at the end.
            if size.known().is_some() || axis.after.is_at_least(axis.span()) {
                let positions = axis.output(size).min((size + &axis.before).ceil_div(axis.stride));
                axis.after = ((positions - 1) * axis.stride + axis.span() - size - &axis.before).max(0);
            }
        }
        declared.push([axis.before.clone(), asked.min(&axis.after)]);
    }
    Ok(PoolWindow { axes, declared })
}

fn pool(b: &mut Builder, kind: Pool, x: Value, window: Vec<WindowAxis>) -> Result<Value> {
    let x = b.channels_last(x)?;
    let pooled = b.emit(Op::Pool { kind, window }, &[x])?;
    b.channels_first(pooled)
}

fn average_with_zeros(b: &mut Builder, x: Value, window: &[WindowAxis], zeros: &[[Dim; 2]]) -> Result<Value> {
    let x = b.channels_last(x)?;
    let pooled = tenon_ops::average_with_zeros(b, x, window, zeros)?;
    b.channels_first(pooled)
}

pub(super) fn average_pool(b: &mut Builder, node: &Node, x: Value) -> Result<Value> {
    let PoolWindow { axes, declared } = pool_window(b, node, x)?;
    if !node.flag("count_include_pad", false)? {
        return pool(b, Pool::Average, x, axes);
    }
    // Without dilation PyTorch, whose pooling the standard cites, settles it: what hangs over does not count.
    if axes.iter().zip(&declared).any(|(axis, [_, after])| axis.dilation > 1 && axis.after != *after) {
        return Err(error!(
            "ceil_mode makes a dilated window hang over the padding, \
             and ONNX Runtime and the standard's own tests differ on whether count_include_pad counts that part"
        )
        .with_help("put that part into pads and set ceil_mode to 0, or set count_include_pad to 0"));
    }
    average_with_zeros(b, x, &axes, &declared)
}

fn sum_pool(b: &mut Builder, node: &Node, x: Value) -> Result<Value> {
    let window = pool_window(b, node, x)?.axes;
    let zeros: Vec<_> = window.iter().map(|axis| [axis.before.clone(), axis.after.clone()]).collect();
    let average = average_with_zeros(b, x, &window, &zeros)?;
    b.scale(average, window.iter().map(|axis| axis.size as f32).product())
}

/// `sum(|x|^p)^(1/p)`
fn lp_norm(b: &mut Builder, node: &Node, sum: impl Fn(&mut Builder, Value) -> Result<Value>) -> Result<Value> {
    let (magnitude, p) = (b.abs(node.input(0)?)?, node.count("p", 2)? as f32);
    let powers = b.pow(magnitude, p)?;
    let total = sum(b, powers)?;
    b.pow(total, p.recip())
}

fn max_pool(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let x = node.input(0)?;
    let (window, column_major) = (pool_window(b, node, x)?.axes, node.flag("storage_order", false)?);
    let largest = pool(b, Pool::Max, x, window.clone())?;
    if !node.wants(1) {
        return Ok(vec![largest]);
    }

    // The taps are tried last to first, so that the first of equal elements wins.
    let (positions, nowhere) = (flat_positions(b, x, column_major)?, b.operand(DType::I32, -1));
    let zero = b.operand(b.dtype(x), 0);
    let taps = tenon_ops::under_taps(b, x, 2, &window, zero)?
        .into_iter()
        .zip(tenon_ops::under_taps(b, positions, 2, &window, nowhere)?);
    let mut found = nowhere;
    for (element, position) in taps.rev() {
        let (is_largest, is_real) =
            (b.compare(Compare::Equal, element, largest)?, b.compare(Compare::NotEqual, position, nowhere)?);
        let wins = b.and(is_largest, is_real)?;
        found = b.select(wins, position, found)?;
    }
    Ok(vec![largest, b.cast(found, DType::I64)?])
}

/// Each element's position in the flattened tensor. In column-major order the spatial axes are reversed.
fn flat_positions(b: &mut Builder, x: Value, column_major: bool) -> Result<Value> {
    let shape = b.shape(x).clone();
    let mut order = Vec::from_iter(0..shape.len());
    if column_major {
        order[2..].reverse();
    }
    let flat = b.iota(DType::I32, shape.elements())?;
    let stored = b.reshape(flat, tenon_ir::permutation::apply(&shape, &order))?;
    b.transpose(stored, &order)
}

fn max_unpool(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, indices] = node.inputs()?;
    let taps: Vec<usize> = node.required("kernel_shape")?;
    let (input, window) = (window::spatial_dims(b, x, taps.len())?, window::explicit(node, &taps)?);
    let spatial = window.iter().zip(&input).map(|(axis, size)| axis.transposed_output(size));
    let inferred: Shape = b.shape(x)[..2].iter().cloned().chain(spatial).collect();
    let shape: Shape = node.optional(2)?.map_or(Ok(inferred), |sizes| b.as_sizes(sizes).map(Shape::from))?;
    let (zeros, indices, updates) =
        (b.full(b.dtype(x), [shape.elements()], 0)?, b.along(indices, 0, 2)?, b.flatten(x)?);
    let filled = b.emit(Op::ScatterNd(Combine::Replace), &[zeros, indices, updates])?;
    b.reshape(filled, shape)
}
