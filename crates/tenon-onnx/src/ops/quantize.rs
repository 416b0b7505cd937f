//! Between real numbers and integers.
//!
//! ONNX's quantized values are plain integers, and their scale is an operand. Where that is a constant which an integer
//! kernel can use, it moves into the IR's type for as long as the quantized values are converted. Anything else is
//! plain arithmetic.

use std::ops::RangeInclusive;

use tenon_ir::{Element, Quant, resolve_axis};

use super::prelude::*;
use crate::element::ElementType;

pub(super) const OPERATORS: Table = &[
    ("DequantizeLinear", One(dequantize_linear)),
    ("DynamicQuantizeLinear", Many(|b, node| quantize_by_range(b, node.input(0)?).map(Vec::from))),
    ("QuantizeLinear", General(quantize_linear)),
    ("com.microsoft:DequantizeLinear", One(dequantize_linear)),
    ("com.microsoft:QuantizeLinear", General(quantize_linear)),
];

/// `real = scale * (q - zero_point)`
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    pub scale: Value,
    pub zero_point: Option<Value>,
    /// The axis that the scale varies along, unless it has only one element.
    pub axis: i64,
    /// How many neighbours on that axis share a scale. With 0, the scale is a vector along it.
    pub block: usize,
}

impl Scaling {
    /// The scale at one position among the inputs, and the zero point after it.
    pub(super) fn at(node: &Node, position: usize, axis: i64) -> Result<Self> {
        Ok(Self { scale: node.input(position)?, zero_point: node.optional(position + 1)?, axis, block: 0 })
    }

    fn of_linear(node: &Node) -> Result<Self> {
        Ok(Self { block: node.get("block_size")?.unwrap_or(0), ..Self::at(node, 1, node.int("axis", 1)?)? })
    }

    /// The IR's element for quantized values of `dtype` in the shape of `x`, if targets have kernels for it.
    fn element(&self, b: &Builder, x: Value, dtype: DType) -> Option<Element> {
        let (scales, is_stored) = (b.as_constant(self.scale)?.to_f32s(), b.as_constant(x).is_some());
        let zero_points = self.zero_point.map_or(Some(vec![0]), |it| Some(b.as_constant(it)?.to_i64s()))?;
        let has_kernels = match dtype {
            DType::I8 | DType::U8 => true,
            DType::I16 | DType::I32 => zero_points.iter().all(|&it| it == 0) && (is_stored || dtype == DType::I16),
            _ => false,
        };
        (has_kernels && scales.iter().all(|&scale| scale > 0.0 && scale.is_finite())).then_some(())?;
        let quant = match (scales.as_slice(), zero_points.as_slice()) {
            (&[scale], &[zero_point]) => Quant::per_tensor(scale, zero_point as i32),
            _ if is_stored && self.block == 0 && [1, scales.len()].contains(&zero_points.len()) => {
                let zero_points = zero_points.iter().cycle().take(scales.len()).map(|&it| it as i32).collect();
                Quant::per_axis(scales, zero_points, resolve_axis(self.axis, b.rank(x)).ok()?)
            }
            _ => return None,
        };
        Some(Element::quantized(dtype, quant))
    }

    /// A scale or a zero point as `dtype`, in a shape that broadcasts against `x`.
    fn spread(&self, b: &mut Builder, parameter: Value, dtype: DType, x: Value) -> Result<Value> {
        let parameter = b.cast(parameter, dtype)?;
        if b.shape(parameter).elements() == 1 {
            return b.scalar(parameter);
        }
        let axis = resolve_axis(self.axis, b.rank(x))?;
        let spread = match self.block {
            0 if b.rank(parameter) == 1 => b.along(parameter, axis, b.rank(x))?,
            0 => parameter,
            block => {
                let positions = b.iota(DType::I32, b.dim(x, axis)?)?;
                let blocks = b.div(positions, block as i64)?;
                b.gather(parameter, blocks, axis)?
            }
        };
        let fits = b.shape(x).broadcast(b.shape(spread)).is_ok_and(|shape| shape.may_equal(b.shape(x)));
        ensure!(fits, "a scale or zero point {} does not fit axis {axis} of {}", b.shape(parameter), b.shape(x));
        Ok(spread)
    }

    pub(super) fn dequantize(&self, b: &mut Builder, q_values: Value) -> Result<Value> {
        ensure!(
            b.dtype(q_values).is_integer(),
            "the quantized values are {}, not integers",
            b.dtype(q_values).numpy_name()
        );
        if let Some(element) = self.element(b, q_values, b.dtype(q_values)) {
            let stripped = b.producer(q_values).filter(|node| matches!(node.op, Op::Retype(_))).map(|it| it.inputs[0]);
            let typed = b.emit(Op::Retype(element), &[stripped.unwrap_or(q_values)])?;
            return b.emit(Op::Dequantize, &[typed]);
        }
        let mut real = b.cast(q_values, DType::F32)?;
        if let Some(zero_point) = self.zero_point {
            let zero_point = self.spread(b, zero_point, DType::F32, q_values)?;
            real = b.sub(real, zero_point)?;
        }
        let scale = self.spread(b, self.scale, DType::F32, q_values)?;
        b.mul(real, scale)
    }

    /// The nearest quantized values of the zero point's type, or without one of `default`.
    pub(super) fn quantize(&self, b: &mut Builder, x: Value, default: DType) -> Result<Value> {
        let (x, dtype) = (b.cast(x, DType::F32)?, self.zero_point.map_or(default, |it| b.dtype(it)));
        if let Some(element) = self.element(b, x, dtype).filter(|_| b.as_constant(x).is_none()) {
            let typed = b.emit(Op::Quantize(element), &[x])?;
            return b.emit(Op::Retype(dtype.into()), &[typed]);
        }
        let range = dtype.range().ok_or_else(|| error!("quantized values cannot be {}", dtype.numpy_name()))?;
        self.round_to_quantized(b, x, dtype, range)
    }

    /// Weights are rounded here and now, so that the model stores their quantized values.
    fn round_to_quantized(&self, b: &mut Builder, x: Value, dtype: DType, range: RangeInclusive<i64>) -> Result<Value> {
        let scale = self.spread(b, self.scale, DType::F32, x)?;
        let steps = b.emit_now(Op::Binary(Binary::Div), &[x, scale])?;
        let mut q_values = b.emit_now(Op::Unary(Unary::Round), &[steps])?;
        if let Some(zero_point) = self.zero_point {
            let zero_point = self.spread(b, zero_point, DType::F32, x)?;
            q_values = b.emit_now(Op::Binary(Binary::Add), &[q_values, zero_point])?;
        }
        let saturated = b.emit_now(Op::Clamp { min: *range.start() as f32, max: *range.end() as f32 }, &[q_values])?;
        b.emit_now(Op::Cast(dtype), &[saturated])
    }
}

fn dequantize_linear(b: &mut Builder, node: &Node) -> Result<Value> {
    ensure!(node.dtype("output_dtype")?.is_none_or(DType::is_float), "output_dtype is not a float");
    Scaling::of_linear(node)?.dequantize(b, node.input(0)?)
}

fn quantize_linear(importer: &mut Importer, node: &Node) -> Result<Vec<Entry>> {
    // `saturate` bears only on floats of 8 bits, and the division is in `f32` whatever `precision` says.
    node.irrelevant(&["saturate", "precision"]);
    let (b, x, scaling) = (&mut importer.b, node.input(0)?, Scaling::of_linear(node)?);
    let element = match (node.entry(2), node.element_type("output_dtype")?) {
        (&Entry::Packed(_, element), _) | (_, Some(element)) => element,
        _ => ElementType::Uint8,
    };
    Ok(vec![match element.packed_range() {
        Some(range) => Entry::Packed(scaling.round_to_quantized(b, x, element.held_as()?, range)?, element),
        None => Entry::Tensor(scaling.quantize(b, x, element.held_as()?)?),
    }])
}

/// The `u8` quantized values, the scale and the zero point that span the values of `x`, and zero.
pub(super) fn quantize_by_range(b: &mut Builder, x: Value) -> Result<[Value; 3]> {
    let flat = b.flatten(x)?;
    let (low, high) = (b.reduce(Reduce::Min, flat, &[0], false)?, b.reduce(Reduce::Max, flat, &[0], false)?);
    let (low, high) = (b.min(low, 0.0)?, b.max(high, 0.0)?);
    let (width, below_zero) = (b.sub(high, low)?, b.neg(low)?);
    let step = b.div(width, 255.0)?;
    let scale = b.choose((width, Compare::Equal, 0.0), 1.0, step)?;
    let unshifted = Scaling { scale, zero_point: None, axis: 0, block: 0 };
    let zero_point = unshifted.round_to_quantized(b, below_zero, DType::U8, 0..=255)?;
    let q_values =
        Scaling { zero_point: Some(zero_point), ..unshifted }.round_to_quantized(b, x, DType::U8, 0..=255)?;
    Ok([q_values, scale, zero_point])
}
