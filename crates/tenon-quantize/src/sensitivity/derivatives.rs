//! From the gradient at an op's results to that at an operand. These only rank errors, so some are approximate.

use tenon_ir::op::{Binary, Compare, Norm, Pool, Reduce, Span, Unary, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Node, Op, Result, Value, error, permutation};

/// `None` if the op has no derivative here. `gradients` has one for each result that is read.
pub(super) fn pull_back(
    b: &mut Builder,
    node: &Node,
    position: usize,
    gradients: &[Option<Value>],
) -> Result<Option<Value>> {
    if let Op::Split { axis, .. } = node.op {
        let or_zeros = |(&y, g): (&Value, &Option<Value>)| match g {
            Some(g) => Ok(*g),
            None => b.full(DType::F32, b.shape(y).clone(), 0.0),
        };
        let parts = node.outputs.iter().zip(gradients).map(or_zeros).collect::<Result<Vec<_>>>()?;
        return b.concat(&parts, axis).map(Some);
    }
    let &[Some(g)] = gradients else { return Ok(None) };
    let (x, y) = (node.inputs[position], node.outputs[0]);
    let shape = b.shape(x).clone();
    let gradient = match &node.op {
        Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Sign) | Op::Cast(_) => return Ok(None),
        op if op.is_elementwise() => elementwise(b, node, position, g)?,
        Op::Conv { window, groups } if position == 0 => convolution(b, x, node.inputs[1], window, *groups, g)?,
        Op::ConvTranspose { window, groups } if position == 0 => {
            let weights = swap_channels(b, node.inputs[1], *groups)?;
            b.emit(Op::Conv { window: window.clone(), groups: *groups }, &[g, weights])?
        }
        Op::FullyConnected { .. } if position == 0 => b.matmul(g, node.inputs[1])?,
        &Op::MatMul { transpose_a, transpose_b } => {
            let other = node.inputs[1 - position];
            let (operands, transpose_a, transpose_b) = match position {
                0 if transpose_a => ([other, g], transpose_b, true),
                0 => ([g, other], false, !transpose_b),
                _ if transpose_b => ([g, other], true, transpose_a),
                _ => ([other, g], !transpose_a, false),
            };
            b.emit(Op::MatMul { transpose_a, transpose_b }, &operands)?
        }
        Op::Pool { kind, window } => pool(b, [x, y], *kind, window, g)?,
        Op::Reduce { kind: Reduce::Sum, .. } => b.broadcast(g, shape)?,
        Op::Reduce { kind: Reduce::Mean, axes } => {
            let share = b.div(g, count(b, x, axes)?)?;
            b.broadcast(share, shape)?
        }
        Op::Reduce { kind: Reduce::Max | Reduce::Min, .. } => where_true(b, Compare::Equal, [x, y], g)?,
        &Op::Softmax { axis, beta } => {
            let weighted = b.mul(g, y)?;
            let mean = b.reduce(Reduce::Sum, weighted, &[axis], true)?;
            let shared = b.mul(y, mean)?;
            let gradient = b.sub(weighted, shared)?;
            b.mul(gradient, beta)?
        }
        Op::Normalize { kind, axes, epsilon } => normalization(b, x, *kind, axes, *epsilon, g)?,
        Op::LogSoftmax { .. } | Op::Lrn { .. } | Op::Broadcast(_) | Op::Require { .. } => g,
        Op::Resize { interpolation, coordinates, size } => {
            let area = |dims: &[Dim]| dims.iter().map(|dim| dim.size().unwrap_or(1) as f64).product::<f64>();
            let growth = area(size) / area(&shape[1..3]);
            let size = [shape[1].clone(), shape[2].clone()];
            let sampled =
                b.emit(Op::Resize { interpolation: *interpolation, coordinates: *coordinates, size }, &[g])?;
            b.mul(sampled, growth.sqrt())?
        }
        _ => return moved_back(b, node, position, g),
    };
    // An operand that was broadcast gets the sum over its copies.
    let axes: Vec<usize> =
        (0..b.rank(x)).filter(|&axis| b.shape(x)[axis] == 1 && b.shape(gradient)[axis] != 1).collect();
    if axes.is_empty() { Ok(gradient) } else { b.reduce(Reduce::Sum, gradient, &axes, true) }.map(Some)
}

fn elementwise(b: &mut Builder, node: &Node, position: usize, g: Value) -> Result<Value> {
    let (x, y) = (node.inputs[position], node.outputs[0]);
    match (&node.op, position) {
        (Op::Binary(Binary::Add), _) | (Op::Binary(Binary::Sub), 0) => Ok(g),
        (Op::Binary(Binary::Sub), _) => b.neg(g),
        (Op::Binary(Binary::Mul), _) => b.mul(g, node.inputs[1 - position]),
        (Op::Clamp { .. } | Op::Binary(Binary::Min | Binary::Max), _) => where_true(b, Compare::Equal, [x, y], g),
        (Op::Select, 1) => b.select(node.inputs[0], g, 0.0),
        (Op::Select, _) => b.select(node.inputs[0], 0.0, g),
        (Op::Unary(Unary::Sigmoid), _) => {
            let rest = b.sub(1.0, y)?;
            let slope = b.mul(y, rest)?;
            b.mul(g, slope)
        }
        // Any other function gets a difference quotient.
        (op, _) => {
            let magnitude = b.abs(x)?;
            let step = b.mul(magnitude, 1.0 / 256.0)?;
            let step = b.add(step, 1e-4)?;
            let mut operands = node.inputs.clone();
            operands[position] = b.add(x, step)?;
            let further = b.emit(op.clone(), &operands)?;
            let rise = b.sub(further, y)?;
            let slope = b.div(rise, step)?;
            b.mul(g, slope)
        }
    }
}

fn where_true(b: &mut Builder, kind: Compare, [x, y]: [Value; 2], g: Value) -> Result<Value> {
    let holds = b.compare(kind, x, y)?;
    let mask = b.cast(holds, DType::F32)?;
    b.mul(g, mask)
}

fn count(b: &Builder, x: Value, axes: &[usize]) -> Result<f64> {
    /// A size that is not known scales the gradients before the op by a factor that is wrong, but the same for all.
    const TYPICAL_SIZE: usize = 16;
    axes.iter().map(|&axis| Ok(b.dim(x, axis)?.size().unwrap_or(TYPICAL_SIZE) as f64)).product()
}

/// Weights `[out, taps.., in / groups]` as `[in, taps.., out / groups]`.
fn swap_channels(b: &mut Builder, weights: Value, groups: usize) -> Result<Value> {
    let sizes = b.shape(weights).sizes().ok_or_else(|| error!("the weights have no fixed shape"))?;
    let (outputs, taps, inputs) = (sizes[0] / groups, &sizes[1..sizes.len() - 1], sizes[sizes.len() - 1]);
    let grouped = b.reshape(weights, [groups, outputs, taps.iter().product(), inputs].as_slice())?;
    let swapped = b.transpose(grouped, &[0, 3, 2, 1])?;
    b.reshape(swapped, [&[groups * inputs], taps, &[outputs]].concat().as_slice())
}

fn convolution(
    b: &mut Builder,
    x: Value,
    weights: Value,
    window: &[WindowAxis],
    groups: usize,
    g: Value,
) -> Result<Value> {
    let mut weights = swap_channels(b, weights, groups)?;
    let is_padded_within_span =
        |axis: &WindowAxis| axis.before.is_below(axis.span()) && axis.after.is_below(axis.span());
    // The interpreter's plain convolution is the faster one.
    if window.iter().all(|axis| axis.stride == 1 && is_padded_within_span(axis)) {
        for axis in 1..=window.len() {
            weights = b.reverse(weights, axis)?;
        }
        let rest = |axis: &WindowAxis, padding: &Dim| Dim::from(axis.span() - 1) - padding;
        let window = window.iter().map(|axis| axis.padded(rest(axis, &axis.before), rest(axis, &axis.after))).collect();
        return b.emit(Op::Conv { window, groups }, &[g, weights]);
    }
    let back_to_input = |(position, axis): (usize, &WindowAxis)| {
        let surplus =
            axis.padded(&axis.before, 0).transposed_output(&b.shape(g)[position + 1]) - &b.shape(x)[position + 1];
        axis.padded(&axis.before, surplus)
    };
    let window = window.iter().enumerate().map(back_to_input).collect();
    b.emit(Op::ConvTranspose { window, groups }, &[g, weights])
}

fn pool(b: &mut Builder, [x, y]: [Value; 2], kind: Pool, window: &[WindowAxis], g: Value) -> Result<Value> {
    let channels = b.dim(x, window.len() + 1)?.size().ok_or_else(|| error!("the channels are not known"))?;
    let taps: Vec<usize> = window.iter().map(|axis| axis.size).collect();
    let ones = b.full(DType::F32, [&[channels], &taps[..], &[1]].concat().as_slice(), 1.0)?;
    let spread = |b: &mut Builder, result| convolution(b, x, ones, window, channels, result);
    let gradient = spread(b, g)?;
    if kind != Pool::Max {
        return b.div(gradient, taps.iter().product::<usize>() as f64);
    }
    // An element is taken to have won if it reaches the mean of its windows' maxima. Without overlap, that is exact.
    let each = b.full(DType::F32, b.shape(y).clone(), 1.0)?;
    let (maxima, windows) = (spread(b, y)?, spread(b, each)?);
    let reach = b.mul(x, windows)?;
    where_true(b, Compare::GreaterEqual, [reach, maxima], gradient)
}

/// The gradient over the divisor. The parts along the mean and along the result are small in a long row, and stay in.
fn normalization(b: &mut Builder, x: Value, kind: Norm, axes: &[usize], epsilon: f32, g: Value) -> Result<Value> {
    let mean = b.reduce(Reduce::Mean, x, axes, true)?;
    let centred = if kind == Norm::Standardize { b.sub(x, mean)? } else { x };
    let squares = b.mul(centred, centred)?;
    let power = b.reduce(if kind == Norm::L2 { Reduce::Sum } else { Reduce::Mean }, squares, axes, true)?;
    let power = b.add(power, epsilon)?;
    let gain = b.rsqrt(power)?;
    b.mul(g, gain)
}

fn moved_back(b: &mut Builder, node: &Node, position: usize, g: Value) -> Result<Option<Value>> {
    let shape = b.shape(node.inputs[position]).clone();
    match &node.op {
        Op::Reshape(_) => b.reshape(g, shape),
        Op::Transpose(perm) => b.transpose(g, &permutation::inverse(perm)),
        &Op::SpaceToDepth { block } => b.emit(Op::DepthToSpace { block }, &[g]),
        &Op::DepthToSpace { block } => b.emit(Op::SpaceToDepth { block }, &[g]),
        &Op::Concat { axis } => {
            let start = node.inputs[..position].iter().fold(Dim::ZERO, |start, &part| start + &b.shape(part)[axis]);
            b.slice_axis(g, axis, start, &shape[axis])
        }
        Op::Pad { widths, .. } if position == 0 => {
            let spans = widths.iter().zip(&shape).map(|([before, _], size)| Span::new(before, size));
            b.emit(Op::Slice(spans.collect()), &[g])
        }
        Op::Slice(spans) if spans.iter().all(|span| span.step == 1) => {
            let widths =
                spans.iter().zip(&shape).map(|(span, size)| [span.start.clone(), size - &span.start - &span.len]);
            b.pad(g, widths.collect())
        }
        _ => return Ok(None),
    }
    .map(Some)
}
