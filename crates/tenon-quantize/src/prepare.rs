//! Rewrites float ops that have no integer form as equal ones that do.

use tenon_ir::op::{Binary, Pool, Reduce, Unary, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Element, Graph, Op, Quant, Result, Site, Tensor, Value};
use tenon_passes::integer::decompose_composites;
use tenon_passes::refuse_missing;
use tenon_passes::target::Target;

use crate::{Mode, Options};

/// NPUs pool over no more rows than this.
const MAX_POOLED_SIDE: usize = 256;

pub(crate) fn prepare(graph: Graph, target: &dyn Target, options: &Options) -> Result<Graph> {
    // Whole, these are more accurate and faster in float than their pieces are in integers.
    let graph = match options.mode.activations() {
        Some(dtype) if options.integer_only => decompose_composites(graph, target, dtype)?,
        _ => graph,
    };
    let mode = options.mode;
    let graph = tenon_eval::builder().folding_weights().rewrite(graph, &mut |b, site| {
        let result = match decoded(b, site, mode)? {
            None if options.integer_only && is_slow_mean(b, site, target) => Some(pooled_mean(b, site)?),
            None if mode == Mode::Int4 && !options.keeps_float(b.origin()) => on_own_blocks(b, site)?,
            None if mode.activations().is_some() => rewritten(b, site)?,
            decoded => decoded,
        };
        Ok(result.map(|result| vec![result]))
    })?;
    // No float kernel can stand in, so the target's own reason is the one to give.
    if !target.has_floats() {
        refuse_missing(&graph, target)?;
    }
    Ok(graph)
}

fn is_slow_mean(b: &Builder, site: Site, target: &dyn Target) -> bool {
    let is_over_image = matches!(site.op, Op::Reduce { kind: Reduce::Mean, axes } if *axes == [1, 2]);
    let is_side = |dim: &Dim| dim.size().is_some_and(|size| (2..=MAX_POOLED_SIDE).contains(&size));
    let has_image = |x: Value| b.dtype(x) == DType::F32 && b.rank(x) == 4 && b.shape(x)[1..3].iter().all(is_side);
    is_over_image && has_image(site.inputs[0]) && target.is_slow_on_integers(b, site.op, site.inputs, site.types)
}

/// Pools along the image's longer side, which is most of the work. A pool keeps its input's coarse scale, and the mean
/// along the other side averages that rounding down.
fn pooled_mean(b: &mut Builder, site: Site) -> Result<Value> {
    let x = site.inputs[0];
    let [height, width] = [1, 2].map(|axis| b.shape(x)[axis].size().unwrap_or(1));
    let sides = if height >= width { [height, 1] } else { [1, width] };
    let window = sides.map(|side| WindowAxis::new(side, 1, 1)).into();
    let pooled = b.emit(Op::Pool { kind: Pool::Average, window }, &[x])?;
    b.emit(site.op.clone(), &[pooled])
}

/// A layer whose weights have 4 bits already keeps them, and rounds its input as the others will.
fn on_own_blocks(b: &mut Builder, site: Site) -> Result<Option<Value>> {
    let (Op::FullyConnected { .. }, &[x, weights, ref bias @ ..]) = (site.op, site.inputs) else { return Ok(None) };
    let stored = b.decoded_from(weights).filter(|&stored| b.ty(stored).blocks().is_some());
    stored.map(|stored| b.emit(Op::FULLY_CONNECTED, &[&[x, stored], bias].concat())).transpose()
}

/// Weights in another encoding, as plain floats. Integer ones stay as they are unless activations become integers too,
/// or they are in blocks and 8 bits are asked for.
fn decoded(b: &mut Builder, site: Site, mode: Mode) -> Result<Option<Value>> {
    let Some(stored) = site.inputs.first().and_then(|&x| b.as_constant(x)) else { return Ok(None) };
    let is_widened = mode == Mode::DynamicRange && stored.element().blocks().is_some();
    let is_kept = stored.quant().is_some() && mode.activations().is_none() && !is_widened;
    match site.op {
        Op::Dequantize | Op::Densify(_) if !is_kept => Ok(b.emit_folded(site.op.clone(), site.inputs)?.pop()),
        _ => Ok(None),
    }
}

fn rewritten(b: &mut Builder, site: Site) -> Result<Option<Value>> {
    if site.types.first().is_none_or(|ty| ty.dtype != DType::F32) {
        return Ok(None);
    }
    match (site.op, site.inputs) {
        (Op::Unary(Unary::Square), &[x]) => b.mul(x, x),
        (Op::Unary(Unary::Neg), &[x]) => b.mul(x, -1.0),
        (Op::Unary(Unary::Silu), &[x]) => b.sigmoid(x).and_then(|gate| b.mul(x, gate)),
        (Op::Binary(Binary::Div), &[x, divisor]) => match reciprocal(b, divisor)? {
            Some(factor) => b.mul(x, factor),
            None => return Ok(None),
        },
        (Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. }, &[_, weights, ..]) => {
            let Some(stored) = b.as_constant(weights).filter(|stored| stored.quant().is_some()) else {
                return Ok(None);
            };
            let (reals, mut operands) = (tenon_eval::dequantize(stored)?, site.inputs.to_vec());
            operands[1] = b.constant(reals);
            b.emit(site.op.clone(), &operands)
        }
        (Op::Cast(_), &[x]) if matches!(b.dtype(x), DType::U8 | DType::I8) => {
            let q_values = b.emit(Op::Retype(Element::quantized(b.dtype(x), Quant::per_tensor(1.0, 0))), &[x])?;
            b.emit(Op::Dequantize, &[q_values])
        }
        _ => return Ok(None),
    }
    .map(Some)
}

/// The reciprocal of a constant or of a square root.
fn reciprocal(b: &mut Builder, x: Value) -> Result<Option<Value>> {
    match b.producer(x).map(|node| (&node.op, node.inputs.as_slice())) {
        Some((Op::Constant(tensor), _)) => {
            let factors = Tensor::new(tensor.shape(), tensor.iter().map(f32::recip).collect());
            Ok(Some(b.constant(factors)))
        }
        Some((Op::Unary(Unary::Sqrt), &[square])) => b.rsqrt(square).map(Some),
        _ => Ok(None),
    }
}
