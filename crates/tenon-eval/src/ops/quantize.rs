//! Between real numbers and quantized values.

use tenon_ir::{Affine, DType, Element, Result, Tensor, Type, error};

use crate::kernels::parallel;
use crate::requantize::Curve;
use crate::values::{Output, affine, q_values, reals};

/// Calls `convert` on each run of `values` that shares a scale.
fn by_channel<A: Sync, B: Clone + Default + Send>(
    values: &[A],
    element: &Element,
    shape: &[usize],
    convert: impl Fn(Affine, &A) -> B + Sync,
) -> Result<Vec<B>> {
    let quant = element.quant.as_ref().ok_or_else(|| error!("a tensor of {element} has no scale"))?;
    let run = quant.axis.map_or(1, |axis| shape[axis + 1..].iter().product());
    let channels: Vec<Affine> = Affine::channels(element).collect();
    let mut out = vec![B::default(); values.len()];
    parallel::rows(&mut out, run, 4 * run, &|first, out| {
        let runs = out.chunks_exact_mut(run).zip(values[first * run..].chunks_exact(run));
        for ((out, values), &channel) in runs.zip(channels.iter().cycle().skip(first % channels.len())) {
            out.iter_mut().zip(values).for_each(|(out, value)| *out = convert(channel, value));
        }
    });
    Ok(out)
}

/// The quantized values of `element` that are nearest to the float or quantized `x`.
pub fn quantize(x: &Tensor, element: &Element) -> Result<Tensor> {
    let out = Output::new(&Type::new(element.clone(), x.shape()))?;
    if x.quant().is_some() {
        let curve = Curve::requantize(affine(x.element())?, out.affine()?);
        return out.of_quantized(parallel::map(&q_values(x), |q| curve.apply(q)));
    }
    out.of_quantized(by_channel(&reals(x), element, x.shape(), |channel, &real| channel.quantize(real))?)
}

/// The real numbers that `x` stands for, as `f32`. Without a scale, those are its own values.
pub fn dequantize(x: &Tensor) -> Result<Tensor> {
    let values = match (x.quant(), x.dtype()) {
        (None, DType::F32) => return Ok(x.clone()),
        (None, _) => reals(x).into_owned(),
        (Some(quant), _) if quant.blocks.is_some() => super::blocks::dequantize(x),
        (Some(_), DType::I64) => by_channel(&x.to_i64s(), x.element(), x.shape(), |channel, &q| {
            ((q as f64 - f64::from(channel.zero_point)) * f64::from(channel.scale)) as f32
        })?,
        (Some(_), _) => by_channel(&q_values(x), x.element(), x.shape(), |channel, &q| channel.dequantize(q))?,
    };
    Tensor::try_new(x.shape(), values)
}
