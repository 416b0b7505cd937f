//! The operators of StableHLO that the converter leaves in a JAX model: <https://openxla.org/stablehlo/spec>.

use tenon_ir::op::{Combine, Compare, PadMode, Pool, Reduce, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value, bail, ensure, error, permutation};
use tenon_ops::{Shorthands, resolve_axes};

use crate::read::importer::{Importer, Slot};
use crate::read::node::Node;
use crate::schema::{Activation, Builtin, Options, SecondOptions};

/// The windows of a tensor that a gather reads or a scatter writes, each at a start that the indices give.
struct Windows {
    /// The tensor's axes: first those along which a window is only a part, and then the others.
    order: Vec<usize>,
    /// The sizes of the tensor and of a window, in that order.
    whole: Vec<Dim>,
    sizes: Vec<Dim>,
    /// `[windows, partial axes]`
    starts: Value,
    /// The axes of the tensor that holds the windows, as those that count them and then theirs, and the sizes of these.
    held_order: Vec<usize>,
    held: Shape,
}

/// The axes along which a window lies in the tensor that holds it, those of size 1 that it lacks there, and those
/// that the coordinates of an index are for.
type Numbering<'a> = [&'a [i64]; 3];

impl Windows {
    fn new(
        b: &mut Builder,
        [x, indices]: [Value; 2],
        axes: Numbering,
        coordinate_axis: i64,
        sizes: &[Dim],
    ) -> Result<Self> {
        let shape = b.shape(x).clone();
        let indices = match usize::try_from(coordinate_axis) {
            Ok(axis) if axis == b.rank(indices) => b.unsqueeze(indices, &[axis])?,
            Ok(axis) => b.move_axis(indices, axis, b.rank(indices).saturating_sub(1))?,
            Err(_) => bail!("its index_vector_dim is negative"),
        };
        let counts = b.shape(indices)[..b.rank(indices) - 1].to_vec();
        let held_rank = counts.len() + axes[0].len();
        let (window_axes, collapsed) = (resolve_axes(axes[0], held_rank)?, resolve_axes(axes[1], shape.len())?);
        let mut order = resolve_axes(axes[2], shape.len())?;
        let fits = sizes.len() == shape.len() && window_axes.len() + collapsed.len() == shape.len();
        ensure!(
            fits && !order.is_empty() && b.dim(indices, counts.len())? == order.len() as i64,
            "its axes do not fit {shape}"
        );

        let others = (0..shape.len()).filter(|axis| !order.contains(axis));
        let (from_zero, covered): (Vec<usize>, Vec<usize>) = others.partition(|&axis| sizes[axis] != shape[axis]);
        let starts = b.merge_axes(indices, 0..counts.len())?;
        let starts = b.pad_axis(starts, 1, [Dim::ZERO, from_zero.len().into()])?;
        order.extend(from_zero.into_iter().chain(covered));

        let kept: Vec<usize> = (0..shape.len()).filter(|axis| !collapsed.contains(axis)).collect();
        let places = order.iter().filter_map(|axis| kept.iter().position(|kept| kept == axis));
        let counting = (0..held_rank).filter(|axis| !window_axes.contains(axis));
        Ok(Self {
            held_order: counting.chain(places.clone().map(|place| window_axes[place])).collect(),
            held: counts.iter().chain(places.map(|place| &sizes[kept[place]])).collect(),
            whole: permutation::apply(&shape, &order),
            sizes: permutation::apply(sizes, &order),
            order,
            starts,
        })
    }

    /// `[windows, sizes of the partial axes.., coordinates]`
    fn positions(&self, b: &mut Builder) -> Result<Value> {
        let (dtype, depth) = (b.dtype(self.starts), b.known_size(self.starts, 1)?);
        let partial = &self.sizes[..depth];
        let offset =
            |axis: usize| b.positions(dtype, &partial[axis], axis, depth).and_then(|it| b.broadcast(it, partial));
        let offsets = (0..depth).map(offset).collect::<Result<Vec<_>>>()?;
        let (starts, offsets) = (b.unsqueeze(self.starts, &Vec::from_iter(1..=depth))?, b.stack(&offsets, depth)?);
        b.add(starts, offsets)
    }
}

/// A window that would stick out is moved back inside.
pub(super) fn gather(b: &mut Builder, node: &Node) -> Result<Value> {
    let SecondOptions::GatherWindows(options) = &node.operator.second_options else { bail!("it has no options") };
    let (x, sizes) = (node.input(0)?, Vec::from_iter(options.sizes.iter().map(|&size| Dim::from(size))));
    let axes = [&options.window_axes[..], &options.collapsed, &options.indexed];
    let mut windows = Windows::new(b, [x, node.input(1)?], axes, options.coordinate_axis, &sizes)?;
    let room = windows.whole.iter().zip(&windows.sizes).map(|(whole, size)| whole - size);
    let room = Vec::from_iter(room.take(b.known_size(windows.starts, 1)?));
    windows.starts = b.dims(b.dtype(windows.starts), &room).and_then(|room| b.bound(windows.starts, 0, room))?;
    let operands = [b.transpose(x, &windows.order)?, windows.positions(b)?];
    let held = b.emit(Op::GatherNd, &operands).and_then(|gathered| b.reshape(gathered, &windows.held))?;
    b.transpose(held, &permutation::inverse(&windows.held_order))
}

/// An update that lies outside is dropped, which a spare row does.
pub(super) fn scatter(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let SecondOptions::ScatterWindows(options) = &node.operator.second_options else { bail!("it has no options") };
    let (combine, b) = (combination(importer, options.subgraph)?, &mut importer.b);
    let &[x, indices, updates] = node.inputs()?.as_slice() else { bail!("it must scatter into one tensor") };
    let mut held = resolve_axes(&options.window_axes, b.rank(updates))?.into_iter().map(|axis| &b.shape(updates)[axis]);
    let size = |axis| if options.collapsed.contains(&axis) { Some(Dim::ONE) } else { held.next().cloned() };
    let sizes: Vec<Dim> = (0..b.rank(x) as i64).filter_map(size).collect();
    let axes = [&options.window_axes[..], &options.collapsed, &options.indexed];
    let windows = Windows::new(b, [x, indices], axes, options.coordinate_axis, &sizes)?;

    let (mut table, mut positions) = (b.transpose(x, &windows.order)?, windows.positions(b)?);
    let (dtype, last) = (b.dtype(positions), b.rank(positions) - 1);
    let ends = b.dims(dtype, &windows.whole[..last - 1])?;
    let (above, below) = (b.compare(Compare::GreaterEqual, positions, 0)?, b.compare(Compare::Less, positions, ends)?);
    let is_inside = b.and(above, below).and_then(|both| b.reduce(Reduce::All, both, &[last], true))?;
    if b.known_splat(is_inside) != Some(1.0) {
        let spare = b.dims(dtype, &Shape::from(vec![Dim::ZERO; last - 1]).with(0, &windows.whole[0]))?;
        (table, positions) = (b.pad_axis(table, 0, [Dim::ZERO, Dim::ONE])?, b.select(is_inside, positions, spare)?);
    }
    let rows = [vec![b.dim(positions, 0)?], windows.sizes].concat();
    let rows = b.transpose(updates, &windows.held_order).and_then(|held| b.reshape(held, rows))?;
    let table = b.emit(Op::ScatterNd(combine), &[table, positions, rows])?;
    let table = b.slice_axis(table, 0, 0, &windows.whole[0])?;
    Ok(vec![Slot::Value(b.transpose(table, &permutation::inverse(&windows.order))?)])
}

/// A pool. The initial value also fills the padding.
pub(super) fn reduce_window(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let SecondOptions::ReduceWindow(options) = &node.operator.second_options else { bail!("it has no options") };
    let (combine, b) = (combination(importer, options.subgraph)?, &mut importer.b);
    let &[x, initial] = node.inputs()?.as_slice() else { bail!("it must reduce one tensor") };
    ensure!(
        b.dtype(x) == DType::F32 && matches!(combine, Combine::Add | Combine::Max),
        "only sums and maxima of floats are supported"
    );
    ensure!(options.spreads.iter().all(|&spread| spread == 1), "base dilations are not supported");
    let at_least = |least: usize, list: &[i64], at: usize| {
        let number =
            list.get(at).map_or(Some(least), |&number| u32::try_from(number).ok().map(|number| number as usize));
        number
            .filter(|&number| number >= least)
            .ok_or_else(|| error!("its window has a size, a step or a padding that is not supported"))
    };
    let (mut window, mut widths, mut taps) = (Vec::new(), Vec::new(), 1.0);
    for axis in 0..b.rank(x) {
        let [size, stride, dilation] =
            [&options.sizes, &options.strides, &options.dilations].map(|list| at_least(1, list, axis));
        window.push(WindowAxis::new(size?, stride?, dilation?));
        widths.push([
            at_least(0, &options.padding, 2 * axis)?.into(),
            at_least(0, &options.padding, 2 * axis + 1)?.into(),
        ]);
        taps *= window[axis].size as f32;
    }
    let initial = b.scalar(initial)?;
    let padded = b.emit(Op::Pad { mode: PadMode::Constant, widths }, &[x, initial])?;

    // A pool has a first and a last axis that it leaves alone.
    let is_idle = |axis: &WindowAxis| (axis.size, axis.stride) == (1, 1);
    let added = match &window[..] {
        [first, inner @ .., last] if is_idle(first) && is_idle(last) && !inner.is_empty() => {
            window = inner.to_vec();
            Vec::new()
        }
        _ => vec![0, window.len() + 1],
    };
    let (kind, image) = (if combine == Combine::Add { Pool::Average } else { Pool::Max }, b.unsqueeze(padded, &added)?);
    let pooled = b.emit(Op::Pool { kind, window }, &[image]).and_then(|pooled| b.squeeze(pooled, &added))?;
    Ok(vec![Slot::Value(if kind == Pool::Max { b.max(pooled, initial)? } else { b.mul_add(pooled, taps, initial)? })])
}

/// What a subgraph makes of the old value and the new one.
fn combination(importer: &Importer, subgraph: i32) -> Result<Combine> {
    use Builtin::*;
    let graph = importer.file.subgraph(subgraph)?;
    let unknown = || error!("its function is not a sum, a product, a minimum, a maximum or a replacement");
    match (&graph.operators[..], &graph.inputs[..]) {
        ([], &[_, new]) if graph.outputs == [new] => Ok(Combine::Replace),
        ([only], &[old, new])
            if only.outputs == graph.outputs
                && (only.inputs == [old, new] || only.inputs == [new, old])
                && is_plain(&only.options) =>
        {
            match importer.file.builtin(only) {
                Some(ADD | STABLEHLO_ADD) => Ok(Combine::Add),
                Some(MUL | STABLEHLO_MULTIPLY) => Ok(Combine::Mul),
                Some(MINIMUM | STABLEHLO_MINIMUM) => Ok(Combine::Min),
                Some(MAXIMUM | STABLEHLO_MAXIMUM) => Ok(Combine::Max),
                _ => Err(unknown()),
            }
        }
        _ => Err(unknown()),
    }
}

/// Whether the operator has no fused activation.
fn is_plain(options: &Options) -> bool {
    match options {
        Options::Add(options) => options.activation == Activation::None,
        Options::Mul(options) => options.activation == Activation::None,
        _ => true,
    }
}
