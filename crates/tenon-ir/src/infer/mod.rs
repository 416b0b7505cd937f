//! The types of an op's results, and the checks on its operands.

mod arithmetic;
mod control;
mod movement;
mod neural;

use crate::{DType, Dim, Op, Result, Type, ensure, error};

/// The types of the results. A size that depends on values is a fresh symbol.
///
/// Symbolic dims pass any check that they might meet; the interpreter checks again with the real sizes.
pub fn infer(op: &Op, operands: &[&Type]) -> Result<Vec<Type>> {
    let checked = result_types(op, operands).and_then(|types| types.iter().try_for_each(Type::check).map(|()| types));
    checked.map_err(|error| {
        let operands: Vec<String> = operands.iter().take(8).map(ToString::to_string).collect();
        error.context(format_args!("{}({})", op.name(), operands.join(", ")))
    })
}

fn result_types(op: &Op, operands: &[&Type]) -> Result<Vec<Type>> {
    for (position, _) in operands.iter().enumerate().filter(|(_, operand)| operand.blocks().is_some()) {
        let decodes = matches!((op, position), (Op::Dequantize | Op::Lookup, 0) | (Op::FullyConnected { .. }, 1));
        ensure!(decodes && (position == 0 || operands[0].dtype == DType::F32), "an operand is quantized in blocks");
    }
    let none = || exactly::<0>(operands).map(drop);
    let one = || exactly(operands).map(|[x]| x);
    let ty = match op {
        Op::Constant(tensor) => none().map(|()| tensor.ty())?,
        Op::Dims { dtype, shape, values } => {
            let ty = none().map(|()| Type::new(*dtype, shape.as_slice()))?;
            ensure!(dtype.is_integer() && ty.shape.elements() == Dim::from(values.len()), "the dims are no {ty}");
            ty
        }
        Op::Bind(_) => return single_element(one()?, DType::is_integer).map(|()| Vec::new()),
        Op::Iota { dtype, len } => none().map(|()| Type::new(*dtype, [len]))?,
        Op::Random { shape, .. } => none().map(|()| Type::new(DType::F32, shape))?,

        Op::Unary(kind) => arithmetic::unary(*kind, one()?)?,
        Op::Binary(kind) => arithmetic::binary(*kind, exactly(operands)?)?,
        Op::Compare(_) => arithmetic::broadcast_pair(exactly(operands)?)?.with_element(DType::Bool),
        Op::Select => arithmetic::select(exactly(operands)?)?,
        Op::Clamp { min, max } => {
            ensure!(min <= max, "the bounds {min} and {max} are out of order");
            real(one()?)?
        }
        Op::LeakyRelu { .. } => real(one()?)?,
        Op::Cast(dtype) => plain(one()?)?.with_element(*dtype),

        Op::Reshape(shape) => movement::reshape(one()?, shape)?,
        Op::Transpose(perm) => movement::transpose(one()?, perm)?,
        Op::Broadcast(shape) => movement::broadcast(one()?, shape)?,
        Op::Slice(spans) => movement::slice(one()?, spans)?,
        Op::Concat { axis } => movement::concat(operands, *axis)?,
        Op::Split { axis, sizes } => return movement::split(one()?, *axis, sizes),
        Op::Pad { mode, widths } => movement::pad(operands, *mode, widths)?,
        Op::Tile(counts) => movement::tile(one()?, counts)?,
        Op::SpaceToDepth { block } => movement::space_to_depth(one()?, *block)?,
        Op::DepthToSpace { block } => movement::depth_to_space(one()?, *block)?,
        Op::Gather { axis, batch_dims } => movement::gather(exactly(operands)?, *axis, *batch_dims)?,
        Op::GatherNd => movement::gather_nd(exactly(operands)?)?,
        Op::Lookup => neural::lookup(exactly(operands)?)?,
        Op::ScatterNd(_) => movement::scatter_nd(exactly(operands)?)?,
        Op::UpdateSlice { starts } => movement::update_slice(exactly(operands)?, starts)?,

        Op::Reduce { kind, axes } => arithmetic::reduce(*kind, one()?, axes)?,
        Op::ArgReduce { axis, dtype, .. } => arithmetic::arg_reduce(one()?, *axis, *dtype)?,
        Op::CumSum { axis, .. } => along(one()?, &[*axis])?,
        Op::TopK { k } => return arithmetic::top_k(one()?, k),
        Op::NonZero => Type::new(DType::I64, [Dim::fresh(), plain(one()?)?.rank().into()]),
        Op::NonMaxSuppression { max } => return neural::non_max_suppression(exactly(operands)?, max),

        Op::Conv { window, groups } => neural::conv(operands, window, *groups)?,
        Op::ConvTranspose { window, groups } => neural::conv_transpose(operands, window, *groups)?,
        Op::Pool { window, .. } => neural::pool(one()?, window)?,
        Op::FullyConnected { .. } => neural::fully_connected(operands)?,
        Op::MatMul { transpose_a, transpose_b } => neural::matmul(exactly(operands)?, [*transpose_a, *transpose_b])?,
        Op::Attention { window, .. } => neural::attention(exactly(operands)?, *window)?,
        Op::Softmax { axis, .. } | Op::LogSoftmax { axis } => along(&real(one()?)?, &[*axis])?,
        Op::Normalize { axes, .. } => along(&real(one()?)?, axes)?,
        Op::Lrn { .. } => along(&real(one()?)?, &[0])?,
        Op::Resize { size, .. } => neural::resize(one()?, size)?,
        Op::Lstm(lstm) => return lstm.infer(operands),

        Op::Quantize(element) => {
            let x = one()?;
            let is_affine = element.quant.is_some() && element.blocks().is_none();
            ensure!(is_real(x) && is_affine, "real values cannot become {element}");
            x.with_element(element.clone())
        }
        Op::Dequantize => {
            let x = one()?;
            ensure!(x.is_quantized() || x.dtype == DType::F16, "the operand is not quantized");
            x.with_element(DType::F32)
        }
        Op::Retype(element) => {
            let x = one()?;
            ensure!(x.dtype.size() == element.dtype.size(), "an element of {element} has another size");
            x.with_element(element.clone())
        }
        Op::Densify(sparsity) => per_tensor(one()?)?.with_shape(sparsity.shape.as_slice()),

        Op::If { then, otherwise } => return control::if_else(operands, then, otherwise),
        Op::While { condition, body } => return control::while_loop(operands, condition, body),
        Op::Require { .. } => {
            let [condition, x] = exactly(operands)?;
            single_element(condition, |dtype| dtype == DType::Bool).map(|()| x.clone())?
        }
        Op::Opaque(opaque) => return Ok(opaque.results.clone()),
    };
    Ok(vec![ty])
}

fn exactly<'a, const N: usize>(operands: &[&'a Type]) -> Result<[&'a Type; N]> {
    operands.try_into().map_err(|_| error!("expected {N} operands"))
}

fn is_real(x: &Type) -> bool {
    x.dtype.is_float() || x.is_quantized()
}

fn real(x: &Type) -> Result<Type> {
    ensure!(is_real(x), "expected floats, not {}", x.dtype);
    per_tensor(x).cloned()
}

fn plain(x: &Type) -> Result<&Type> {
    ensure!(!x.is_quantized(), "the operand must not be quantized");
    Ok(x)
}

fn per_tensor(x: &Type) -> Result<&Type> {
    ensure!(x.quantized_axis().is_none(), "the operand must have one scale, not one for each channel");
    Ok(x)
}

/// The operand's type, once `axes` are found to be its axes, in order.
fn along(x: &Type, axes: &[usize]) -> Result<Type> {
    let valid = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < x.rank());
    ensure!(valid, "the axes {axes:?} are out of range or repeated");
    per_tensor(x).cloned()
}

fn single_element(x: &Type, accepts: fn(DType) -> bool) -> Result<()> {
    ensure!(accepts(x.dtype) && x.shape.elements().may_equal(1), "{x} is not a single element of the right type");
    Ok(())
}

/// Of two dims that must be equal, the more useful one.
fn unify(a: &Dim, b: &Dim) -> Option<Dim> {
    a.may_equal(b).then(|| if b.known().is_some() { b } else { a }.clone())
}
