//! What the C back end has kernels for.

use crate::task::{Attention, BlockProduct};
use tenon_eval::requantize::{Arithmetic, Curve, IntegerLstm};
use tenon_ir::op::{Combine, Interpolation, Norm, Pool, Reduce, Unary};
use tenon_ir::{Affine, DType, Error, Graph, Model, Op, Result, Shape, Symbol, Type, Value, error};
use tenon_passes::integer::scales_fit;
use tenon_passes::rules::Rule;
use tenon_passes::target::{Rewrite, Support, Target};
use tenon_passes::{Goal, cache};

/// The description that the passes follow.
pub fn target() -> impl Target {
    C
}

struct C;

impl Target for C {
    fn name(&self) -> &str {
        "C"
    }

    fn fuses_elementwise(&self) -> bool {
        true
    }

    fn has_dynamic_shapes(&self) -> bool {
        false
    }

    fn rules(&self, _: Goal) -> Vec<Rule> {
        cache::IN_PLACE.to_vec()
    }

    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support {
        let types = graph.types(operands);
        let x = types.first().copied();
        if x.is_some_and(|x| x.dtype == DType::F16) && !only_moves_bits(op) && !matches!(op, Op::Opaque(_)) {
            return Support::Rewrite(Rewrite::ComputeAs(DType::F32));
        }
        let computes = || match (x, results.first()) {
            (_, Some(y)) if op.requantizes() && !scales_fit(op, &types, y) => {
                Support::Rewrite(Rewrite::ComputeAs(DType::F32))
            }
            (Some(x), Some(y)) if !has_arithmetic(op, &types, y) => match x.is_quantized() && op.requantizes() {
                true => Support::Rewrite(Rewrite::ComputeAs(DType::F32)),
                false => Support::Missing(error!("C has no {} of {}", op.name(), x.element())),
            },
            _ => Support::Kernel,
        };
        match op {
            Op::FullyConnected { .. } if let Some(blocks) = types[1].blocks() => {
                if BlockProduct::can_round_input(blocks) {
                    Support::Kernel
                } else {
                    Support::Rewrite(Rewrite::ComputeAs(DType::F32))
                }
            }
            Op::Lookup if types[0].blocks().is_some_and(BlockProduct::can_decode) => Support::Kernel,
            Op::Attention { .. } if types[0].shape[3].is_at_most(Attention::MAX_HEAD_WIDTH) => Support::Kernel,
            Op::Constant(_) | Op::Dims { .. } | Op::Bind(_) | Op::Iota { .. } | Op::Random { .. } => Support::Kernel,
            Op::If { .. } | Op::While { .. } | Op::Require { .. } => Support::Kernel,
            Op::Reshape(_) | Op::Transpose(_) | Op::Broadcast(_) | Op::Slice(_) | Op::Tile(_) => Support::Kernel,
            Op::Concat { .. } | Op::Split { .. } | Op::Pad { .. } | Op::UpdateSlice { .. } => Support::Kernel,
            Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } | Op::Gather { .. } | Op::GatherNd => Support::Kernel,
            Op::Select | Op::Cast(_) | Op::Dequantize | Op::Retype(_) | Op::Densify(_) => Support::Kernel,
            Op::ArgReduce { .. } | Op::TopK { .. } | Op::NonMaxSuppression { .. } => Support::Kernel,
            // The size of its result depends on values, which `check` refuses with the way to bound it.
            Op::NonZero => Support::Kernel,

            Op::Unary(Unary::Softplus) if !types[0].is_quantized() => Support::Decompose,
            Op::Conv { window, .. } | Op::ConvTranspose { window, .. } | Op::Pool { window, .. }
                if window.len() > 3 =>
            {
                Support::Decompose
            }
            // Decomposed, these use whole vectors along the axes that follow.
            Op::Normalize { axes, .. } if x.is_some_and(|x| !x.is_quantized() && !are_last(axes, x)) => {
                Support::Rewrite(Rewrite::Decompose)
            }
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Clamp { .. } | Op::LeakyRelu { .. } => computes(),
            Op::Quantize(_) | Op::ScatterNd(_) | Op::Reduce { .. } | Op::CumSum { .. } => computes(),
            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. } | Op::MatMul { .. } => computes(),
            Op::Pool { .. } | Op::Resize { .. } | Op::Softmax { .. } | Op::LogSoftmax { .. } => computes(),
            Op::Normalize { .. } | Op::Lrn { .. } => computes(),

            Op::Lstm(lstm) if x.is_some_and(Type::is_quantized) => {
                IntegerLstm::new(&types, lstm.cell_clip).map_or_else(Support::Missing, |_| Support::Kernel)
            }
            Op::Opaque(opaque) if opaque.definition.is_none() => {
                Support::Missing(error!("C has no code for the custom op {:?}", opaque.name))
            }
            _ => Support::Decompose,
        }
    }
}

/// Half precision is stored, moved and converted, and never computed in.
fn only_moves_bits(op: &Op) -> bool {
    use Op::*;
    op.is_movement()
        || matches!(op, Concat { .. } | Pad { .. } | UpdateSlice { .. } | ScatterNd(Combine::Replace) | Densify(_))
        || matches!(op, Cast(_) | Quantize(_) | Dequantize | Retype(_) | While { .. })
}

fn are_last(axes: &[usize], x: &Type) -> bool {
    let first = axes.first().copied().unwrap_or(x.rank());
    (first..x.rank()).all(|axis| axes.contains(&axis) || x.shape[axis] == 1)
}

/// Whether the op is defined on these elements.
fn has_arithmetic(op: &Op, operands: &[&Type], y: &Type) -> bool {
    let x = operands[0];
    if x.dtype.is_float() {
        return !matches!(op, Op::MatMul { transpose_a: true, .. } if operands[1].is_quantized());
    }
    let affine = |ty: &Type| Affine::of(&ty.element());
    let bytes = x.dtype.size();
    match (op, affine(x).zip(affine(y))) {
        (Op::Pool { .. }, _) if x.dtype == DType::Bool => false,
        (Op::Pool { kind: Pool::Max, .. }, _) => !matches!(x.dtype, DType::U32 | DType::I64),
        (Op::Pool { kind, window }, _) => {
            let taps = window.iter().fold(1usize, |taps, axis| taps.saturating_mul(axis.size));
            *kind == Pool::Average && bytes <= 2 && taps < 1 << (31 - 8 * bytes)
        }
        (Op::Resize { interpolation: Interpolation::Linear, .. }, _) => {
            matches!(x.dtype, DType::I8 | DType::U8 | DType::I16)
        }
        _ if !x.is_quantized() => true,
        (Op::Unary(kind), Some((input, output))) => Curve::unary(*kind, input, output).is_some(),
        (Op::Binary(kind), Some((a, output))) => {
            affine(operands[1]).is_some_and(|b| Arithmetic::new(*kind, a, b, output).is_some())
        }
        (Op::Compare(_) | Op::Clamp { .. } | Op::LeakyRelu { .. }, _) => bytes <= 2,
        (Op::Quantize(_), affines) => affines.is_some() && bytes <= 4 && y.dtype.size() <= 4,
        (Op::Reduce { kind, .. }, _) => *kind != Reduce::Prod && bytes <= 4,
        (Op::Softmax { beta, .. }, Some((input, _))) => {
            beta * input.scale >= 0.0 && (bytes == 1 || (x.dtype, y.dtype) == (DType::I16, DType::I16))
        }
        (Op::LogSoftmax { .. }, Some((input, _))) => bytes == 1 && input.scale >= 0.0,
        (Op::Normalize { kind, .. }, _) => bytes == 1 && *kind == Norm::L2,
        (Op::ScatterNd(Combine::Add), Some((input, _))) => input.zero_point == 0,
        (Op::ScatterNd(Combine::Mul) | Op::CumSum { .. } | Op::Lrn { .. }, _) => false,
        _ if op.is_product() => !operands.get(2).is_some_and(|bias| bias.dtype.is_float()),
        _ => true,
    }
}

/// Refuses sizes that are not known now, and nodes without a kernel.
pub fn check(model: &Model) -> Result<()> {
    for (name, value) in model.named_inputs() {
        let shape = model.graph.shape(value);
        let Some(dim) = shape.iter().find(|dim| dim.known().is_none()) else { continue };
        let sizes: Vec<String> =
            shape.iter().map(|dim| dim.known().map_or("SIZE".into(), |size| size.to_string())).collect();
        let by_name = match dim.as_symbol() {
            Some(Symbol::Named(dim)) => format!("--dim {dim}=SIZE or "),
            _ => String::new(),
        };
        let error = error!("C needs fixed sizes, and the input {name:?} has the dim {dim} in its shape {shape}");
        return Err(error.with_help(format!("fix it with {by_name}--input-shape {name}={}", sizes.join("x"))));
    }
    for graph in model.graph.with_nested() {
        for node in graph.nodes() {
            let mut values = node.inputs.iter().chain(&node.outputs);
            if let Some(shape) = values.find_map(|&value| Some(graph.shape(value)).filter(|shape| !shape.is_static())) {
                return Err(node.origin.blame(depends_on_values(graph, &node.op, shape)));
            }
            let results: Vec<Type> = graph.types(&node.outputs).into_iter().cloned().collect();
            let refusal = match C.support(graph, &node.op, &node.inputs, &results) {
                Support::Kernel => continue,
                Support::Missing(refusal) => refusal,
                _ => error!("C has no kernel for this {}, and it was not rewritten", node.op.name()),
            };
            return Err(node.origin.blame(refusal));
        }
    }
    Ok(())
}

fn depends_on_values(graph: &Graph, op: &Op, shape: &Shape) -> Error {
    let dims = shape.iter().map(|dim| dim.known().map_or("?".into(), |size| size.to_string()));
    let dims = dims.collect::<Vec<String>>().join(", ");
    let error =
        error!("C needs fixed sizes, and the shape [{dims}] at this {} depends on values", op.name()).suggesting_cut();
    match tenon_passes::pad::is_detector(graph) {
        true => error.with_help("bound a detector's results with --max-detections"),
        false => error.with_help("write TFLite"),
    }
}
