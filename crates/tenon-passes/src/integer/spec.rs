//! What LiteRT's quantization specification demands of each op: <https://ai.google.dev/edge/litert/models/quantization_spec>.

use tenon_eval::requantize::{Arithmetic, Curve};
use tenon_ir::op::{Binary, Interpolation, Norm, Pool, Reduce, Unary};
use tenon_ir::{Affine, DType, Element, Graph, Op, Quant, Tensor, Value, infer};

use crate::target::{Rewrite, Support, Target};

/// How the scale of an integer op's result relates to those of its operands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scaling {
    /// Any scale, from an input, symmetric weights and a bias whose scale is the product of theirs.
    Weighted,
    /// Any scale, from operands of any scales.
    Free,
    /// This scale, whatever the operand's.
    Fixed(Affine),
    /// The scale of all its real operands, whose quantized values it moves or picks from. So it commutes with
    /// quantizing.
    Selecting,
    /// The scale of its operand, whose quantized values it averages.
    Averaging,
}

/// `None` if the op has no meaning on quantized values of `dtype`.
pub fn scaling(op: &Op, dtype: DType) -> Option<Scaling> {
    let unit = Affine { dtype, scale: 1.0, zero_point: 0 };
    let is_wide = dtype == DType::I16;
    let fixed = |steps_in_one: f32, zero_point_of_i8| {
        Scaling::Fixed(match dtype {
            DType::I16 => Affine { scale: 1.0 / 32768.0, ..unit },
            DType::U8 => Affine { dtype, scale: 1.0 / steps_in_one, zero_point: zero_point_of_i8 + 128 },
            _ => Affine { dtype, scale: 1.0 / steps_in_one, zero_point: zero_point_of_i8 },
        })
    };
    Some(match op {
        _ if op.is_weighted() => Scaling::Weighted,

        Op::Unary(Unary::Sigmoid) => fixed(256.0, -128),
        Op::Softmax { beta, .. } if *beta > 0.0 => fixed(256.0, -128),
        Op::Unary(Unary::Tanh) => fixed(128.0, 0),
        Op::Normalize { kind: Norm::L2, .. } if !is_wide => fixed(128.0, 0),
        Op::LogSoftmax { .. } if !is_wide => fixed(16.0, 127),

        _ if op.is_movement() => Scaling::Selecting,
        Op::Concat { .. } | Op::Pad { .. } | Op::UpdateSlice { .. } | Op::Select => Scaling::Selecting,
        Op::Clamp { .. } | Op::Binary(Binary::Min | Binary::Max) | Op::Pool { kind: Pool::Max, .. } => {
            Scaling::Selecting
        }
        Op::Reduce { kind: Reduce::Min | Reduce::Max, .. } => Scaling::Selecting,
        Op::Resize { interpolation: Interpolation::Nearest, .. } => Scaling::Selecting,
        Op::Pool { kind: Pool::Average, .. } | Op::Resize { .. } => Scaling::Averaging,

        Op::Unary(kind) => Curve::unary(*kind, unit, unit).map(|_| Scaling::Free)?,
        Op::Binary(kind) => Arithmetic::new(*kind, unit, unit, unit).map(|_| Scaling::Free)?,
        Op::LeakyRelu { .. } | Op::MatMul { .. } | Op::ArgReduce { .. } => Scaling::Free,
        Op::Reduce { kind: Reduce::Sum | Reduce::Mean, .. } => Scaling::Free,
        _ => return None,
    })
}

/// Whether the target computes `op` on these operands as they are typed, with `result` as its quantized results.
pub fn has_kernel(target: &dyn Target, graph: &Graph, op: &Op, operands: &[Value], result: Option<&Element>) -> bool {
    let Ok(mut types) = infer(op, &graph.types(operands)) else { return false };
    for ty in types.iter_mut().filter(|ty| ty.is_quantized()) {
        *ty = ty.with_element(result.cloned().unwrap_or_else(|| ty.element()));
    }
    let support = target.support(graph, op, operands, &types);
    !matches!(support, Support::Missing(_) | Support::Rewrite(Rewrite::ComputeAs(DType::F32)))
}

/// Whether the target computes `op` on these quantized operands more slowly than between conversions to float.
pub fn is_slow(target: &dyn Target, graph: &Graph, op: &Op, operands: &[Value]) -> bool {
    infer(op, &graph.types(operands)).is_ok_and(|types| target.is_slow_on_integers(graph, op, operands, &types))
}

/// The bias of a layer with this input and these weights. `None` if it does not fit the layer's accumulator.
pub fn quantize_bias(bias: &[f64], input: Affine, weights: &Quant) -> Option<Tensor> {
    let element = input.bias_element(weights);
    // The kernels for 16 bits rescale sums of at most 48 bits.
    let limit = 2f64.powi(if element.dtype == DType::I64 { 46 } else { 31 });
    let scales = &element.quant.as_ref()?.scales;
    let quantize = |(real, &scale): (&f64, &f32)| {
        let q = (real / f64::from(scale)).round();
        (q.abs() < limit).then_some(q as i64)
    };
    let q_values: Vec<i64> = bias.iter().zip(scales.iter().cycle()).map(quantize).collect::<Option<_>>()?;
    Tensor::from_i64s(element.dtype, [bias.len()], q_values).retyped(element).ok()
}
