//! From one quantized element to another.

use tenon_ir::{Affine, Builder, DType, Element, Op, Quant, Result, Tensor, Value};

/// The element of `dtype` that stands for the same reals. Only `i8` and `u8` have each other's.
pub fn in_dtype(element: &Element, dtype: DType) -> Option<Element> {
    let offset = match (element.dtype, dtype) {
        (from, to) if from == to => 0,
        (DType::I8, DType::U8) => 128,
        (DType::U8, DType::I8) => -128,
        _ => return None,
    };
    let quant = element.quant.as_deref()?;
    let zero_points = quant.zero_points.iter().map(|zero_point| zero_point.saturating_add(offset)).collect();
    Some(Element::quantized(dtype, Quant { zero_points, ..quant.clone() }.into()))
}

/// The float or quantized `x` as `element`. Constants are converted now, and conversions that lose nothing cancel.
pub fn requantize(b: &mut Builder, x: Value, element: &Element) -> Result<Value> {
    let from = b.ty(x).element();
    if from == *element {
        return Ok(x);
    }
    if let Some(tensor) = b.as_constant(x) {
        let converted = match same_reals(&from, element) {
            true => Tensor::new(tensor.shape(), tensor.iter().map(|bits: u8| bits ^ 0x80).collect())
                .retyped(element.clone()),
            false => tenon_eval::quantize(&tenon_eval::dequantize(tensor)?, element),
        };
        return Ok(b.constant(converted?));
    }
    if let Some(node) = b.producer(x)
        && let (Op::Quantize(_), &[source]) = (&node.op, node.inputs.as_slice())
        && (same_reals(&b.ty(source).element(), &from) || same_reals(&from, element))
    {
        return requantize(b, source, element);
    }
    // Kernels change the width of signed integers only.
    let x = match in_dtype(&from, DType::I8) {
        Some(signed) if element.dtype == DType::I16 => requantize(b, x, &signed)?,
        _ => x,
    };
    b.emit(Op::Quantize(element.clone()), &[x])
}

fn same_reals(a: &Element, b: &Element) -> bool {
    in_dtype(a, b.dtype).as_ref() == Some(b)
}

/// The quantized value that `x` is the dequantized form of.
pub(super) fn dequantized_from(b: &Builder, x: Value) -> Option<Value> {
    b.decoded_from(x).filter(|&source| b.ty(source).is_quantized())
}

/// The element's one scale, if integer kernels can compute on it.
pub(super) fn activation(element: &Element) -> Option<Affine> {
    let affine = Affine::of(element).filter(|affine| affine.scale.is_normal() && affine.scale > 0.0)?;
    let zero_points = match affine.dtype {
        DType::I8 | DType::U8 => affine.dtype.range()?,
        DType::I16 => 0..=0,
        _ => return None,
    };
    zero_points.contains(&affine.zero_point.into()).then_some(affine)
}
