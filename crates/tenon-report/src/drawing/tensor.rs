//! What the page says about a tensor.

use serde::Serialize;
use tenon_import::outline::{SourceTensor, listed};
use tenon_ir::{Quant, Value};

use crate::cost::Scope;

/// A constant with at most so many elements shows them.
const MAX_SHOWN_VALUES: usize = 8;
/// Of more scales than these, only the range is shown.
const MAX_SHOWN_SCALES: usize = 4096;

#[derive(Serialize, Default)]
pub(super) struct Tensor {
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(rename = "type")]
    ty: String,
    /// The item that computes it. A constant has none.
    pub(super) from: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quantization: Option<Quantization>,
}

#[derive(Serialize)]
struct Quantization {
    axis: Option<usize>,
    /// The elements that share a scale, if the scales are by block.
    block: Option<usize>,
    count: usize,
    least: f32,
    greatest: f32,
    scales: Vec<f32>,
    zero_points: Vec<i32>,
}

impl Tensor {
    pub(super) fn of_source(tensor: &SourceTensor) -> Self {
        Self { name: tensor.name.clone(), ty: tensor.ty.clone(), ..Self::default() }
    }

    /// A weight shows as it is stored.
    pub(super) fn of_value(scope: &Scope, value: Value) -> Self {
        let (weight, shape) = (scope.weight(value), scope.graph.shape(value));
        let element = weight.map_or_else(|| scope.graph.ty(value).element(), |weight| weight.element().clone());
        let dtype = element.blocks().map_or(element.dtype.numpy_name().into(), |blocks| format!("int{}", blocks.bits));
        let is_shown =
            |weight: &&tenon_ir::Tensor| weight.len() <= MAX_SHOWN_VALUES && shape.elements() == weight.len() as i64;
        let values = weight.filter(is_shown).map(|weight| match weight.dtype().is_float() {
            true => listed(weight.to_f32s().iter().map(|number| format!("{number:?}"))),
            false => listed(weight.to_i64s()),
        });
        let quantization = element.quant.as_deref().map(Quantization::of);
        Self { ty: format!("{dtype}{shape}"), values, quantization, ..Self::default() }
    }
}

impl Quantization {
    fn of(quant: &Quant) -> Self {
        let count = quant.scales.len();
        let shown = if count <= MAX_SHOWN_SCALES && quant.blocks.is_none() { count } else { 0 };
        Self {
            axis: quant.axis,
            block: quant.blocks.map(|blocks| blocks.size),
            count,
            least: quant.scales.iter().copied().fold(f32::MAX, f32::min),
            greatest: quant.scales.iter().copied().fold(f32::MIN, f32::max),
            scales: quant.scales[..shown].to_vec(),
            zero_points: quant.zero_points[..shown].to_vec(),
        }
    }
}
