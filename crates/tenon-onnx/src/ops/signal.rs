//! Fourier transforms, and the windows and filters that go with them.
//!
//! A last axis of size 1 holds real numbers, and one of size 2 complex ones.

use std::f64::consts::TAU;

use tenon_ir::op::WindowAxis;
use tenon_ir::resolve_axis;
use tenon_ops::{MAX_MATRIX_ELEMENTS, Transform};

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("BlackmanWindow", One(|b, node| cosine_window(b, node, [0.42, 0.5, 0.08]))),
    ("DFT", One(dft)),
    ("HammingWindow", One(hamming_window)),
    ("HannWindow", One(|b, node| cosine_window(b, node, [0.5, 0.5, 0.0]))),
    ("MelWeightMatrix", One(mel_weight_matrix)),
    ("STFT", One(stft)),
];

fn dft(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, inverse, onesided) = (node.input(0)?, node.flag("inverse", false)?, node.flag("onesided", false)?);
    let axis = match node.optional(2)? {
        Some(axis) => b.known_int(axis, "the axis")?,
        None => node.int("axis", if node.opset < 20 { 1 } else { -2 })?,
    };
    let length = node.optional(1)?.map(|length| b.as_size(length)).transpose()?;
    tenon_ops::dft(b, x, resolve_axis(axis, b.rank(x))?, length, inverse, onesided)
}

/// A convolution whose filters are the windowed basis.
fn stft(b: &mut Builder, node: &Node) -> Result<Value> {
    let (mut signal, window) = (node.input(0)?, node.optional(2)?);
    if b.rank(signal) == 2 {
        signal = b.unsqueeze(signal, &[2])?;
    }
    let mut size = |given, what| b.known_int(given, what).map(|number| usize::try_from(number).unwrap_or(0));
    let stride = size(node.input(1)?, "the frame step")?;
    let length = match (node.optional(3)?, window) {
        (Some(length), _) => size(length, "the frame length")?,
        (None, Some(window)) => b.known_size(window, 0)?,
        (None, None) => b.known_size(signal, 1)?,
    };
    let outputs = Dim::from(if node.flag("onesided", true)? { length / 2 + 1 } else { length });
    let (inputs, input_parts) = (Dim::from(length), b.known_size(signal, 2)?);
    let transform = Transform { length: inputs.clone(), inputs, input_parts, outputs, output_parts: 2, inverse: false };
    let mut filters = transform.basis(b).and_then(|basis| b.merge_axes(basis, 0..2))?;
    if let Some(window) = window {
        filters = b.along(window, 1, 3).and_then(|window| b.mul(filters, window))?;
    }
    let spectra =
        b.emit(Op::Conv { window: vec![WindowAxis::new(length, stride, 1)], groups: 1 }, &[signal, filters])?;
    b.split_axis(spectra, 2, transform.outputs)
}

fn hamming_window(b: &mut Builder, node: &Node) -> Result<Value> {
    let (alpha, beta) = if node.opset < 29 { (25.0 / 46.0, 21.0 / 46.0) } else { (0.54, 0.46) };
    cosine_window(b, node, [node.float("alpha", alpha)?, node.float("beta", beta)?, 0.0])
}

/// `a0 - a1 * cos(t) + a2 * cos(2t)`, with `t` going once round the circle.
fn cosine_window(b: &mut Builder, node: &Node, [a0, a1, a2]: [f32; 3]) -> Result<Value> {
    let size = b.as_size(node.input(0)?)?;
    let period = b.dim_scalar(DType::F32, &size - i64::from(!node.flag("periodic", true)?))?;
    let (positions, step) = (b.iota(DType::F32, size)?, b.div(TAU, period)?);
    let cosine = b.mul(positions, step).and_then(|angle| b.unary(Unary::Cos, angle))?;
    // cos(2t) = 2 * cos(t)^2 - 1
    let window = b.mul_add(cosine, 2.0 * a2, -a1).and_then(|line| b.mul_add(line, cosine, a0 - a2))?;
    b.cast(window, node.dtype("output_datatype")?.unwrap_or(DType::F32))
}

/// Triangles between frequency bins that lie evenly on the mel scale.
fn mel_weight_matrix(b: &mut Builder, node: &Node) -> Result<Value> {
    let numbers = node.inputs()?.map(|input| b.known_splat(input));
    let [Some(bands), Some(length), Some(rate), Some(low), Some(high)] = numbers else {
        return Err(unsupported("a mel matrix whose inputs are not constants"));
    };
    let (bins, bands) = (length as usize / 2 + 1, bands as usize);
    ensure!(
        bins.saturating_mul(bands.max(1)) <= MAX_MATRIX_ELEMENTS,
        "a matrix of {bins} by {bands} is above the limit"
    );
    // The mel scale's factor cancels out.
    let [low, high] = [low, high].map(|hertz| (hertz / 700.0).ln_1p());
    let edge = |at: usize| {
        let hertz = 700.0 * (low + (high - low) * at as f64 / (bands + 2) as f64).exp_m1();
        ((length + 1.0) * hertz / rate).floor()
    };
    let weight = |at: usize| {
        let (bin, [start, peak, end]) = ((at / bands) as f64, [0, 1, 2].map(|corner| edge(at % bands + corner)));
        let side = if bin < peak { (bin - start) / (peak - start) } else { (end - bin) / (end - peak) };
        if bin == peak { 1.0 } else { side.max(0.0) }
    };
    let dtype = node.dtype("output_datatype")?.unwrap_or(DType::F32);
    Ok(b.constant(Tensor::from_f64s(dtype, [bins, bands], (0..bins * bands).map(weight))))
}
