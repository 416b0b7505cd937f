//! The special cases that the formats have words for. The descriptions and the writer must agree on them.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Element, Op, Shape, Tensor, Type};

use crate::schema::{Activation, Padding};

/// The padding of a window over an image of this shape.
pub(crate) fn padding(window: &[WindowAxis], image: &Shape) -> Option<Padding> {
    let axes = || window.iter().zip(&image[1..]);
    if axes().all(|(axis, size)| axis.is_valid(size)) {
        return Some(Padding::Valid);
    }
    axes().all(|(axis, size)| axis.is_same(size)).then_some(Padding::Same)
}

/// The padding of a transposed convolution: that of the plain one which leads from its result back to its input.
pub(crate) fn transposed_padding(window: &[WindowAxis], image: &Shape) -> Option<Padding> {
    if window.iter().all(|axis| !axis.is_padded()) {
        return Some(Padding::Valid);
    }
    let leads_back = |(axis, size): (&WindowAxis, _)| *axis == axis.same(&axis.transposed_output(size));
    window.iter().zip(&image[1..]).all(leads_back).then_some(Padding::Same)
}

pub(crate) fn is_depthwise(op: &Op, weights: &Type) -> bool {
    matches!(op, Op::Conv { groups: 2.., .. }) && weights.shape.last().is_some_and(|channels| *channels == 1)
}

/// The activation that clamps values of `element` as the bounds do. Quantized ones may have less to do.
pub(crate) fn activation(min: f32, max: f32, element: &Element) -> Option<Activation> {
    const BOUNDS: [(Activation, [f32; 2]); 4] = [
        (Activation::Relu, [0.0, f32::INFINITY]),
        (Activation::Relu6, [0.0, 6.0]),
        (Activation::ReluN1To1, [-1.0, 1.0]),
        (Activation::None, [f32::NEG_INFINITY, f32::INFINITY]),
    ];
    let q_values = |bounds: [f32; 2]| tenon_eval::quantize(&Tensor::vector(bounds.to_vec()), element).ok();
    let exact = BOUNDS.iter().find(|(_, bounds)| *bounds == [min, max]);
    let alike = || {
        let wanted = element.quant.as_ref().and_then(|_| q_values([min, max]))?;
        BOUNDS.iter().rfind(|(_, bounds)| q_values(*bounds).as_ref() == Some(&wanted))
    };
    exact.or_else(alike).map(|&(activation, _)| activation)
}
