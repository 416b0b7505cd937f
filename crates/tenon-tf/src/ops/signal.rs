//! Fourier transforms, the complex numbers that they give, and the audio features made of them.

use std::f64::consts::{PI, TAU};

use tenon_ir::op::{Binary, Reduce, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Op, Result, Tensor, Value, bail, ensure, resolve_axis};
use tenon_ops::{MAX_MATRIX_ELEMENTS, Shorthands, Transform, dft, product};

use super::{Operator, items, one};
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    items("Complex", complex),
    one("Real", |b, node| Ok(parts(b, node)?[0])),
    one("Imag", |b, node| Ok(parts(b, node)?[1])),
    one("Angle", |b, node| parts(b, node).and_then(|[real, imaginary]| b.binary(Binary::Atan2, imaginary, real))),
    one("ComplexAbs", magnitude),
    items("FFT FFT2D IFFT IFFT2D", complex_transform),
    items("RFFT RFFT2D", real_transform),
    one("IRFFT IRFFT2D", inverse_real_transform),
    one("AudioSpectrogram", spectrogram),
    one("Mfcc", cepstrum),
];

/// The first operand, with its two parts along a last axis.
fn complex_input(node: &Node) -> Result<Value> {
    node.without_effect(&["Tout", "Treal", "Tcomplex"]);
    let Item::Complex(pairs) = node.item(0)? else { bail!("{} takes complex numbers", node.op()) };
    Ok(*pairs)
}

fn parts(b: &mut Builder, node: &Node) -> Result<[Value; 2]> {
    let pairs = complex_input(node)?;
    Ok([b.pick(pairs, b.rank(pairs) - 1, 0)?, b.pick(pairs, b.rank(pairs) - 1, 1)?])
}

fn complex(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Tout"]);
    let (b, [real, imaginary]) = (&mut t.b, node.operands()?);
    let shape = b.shape(real).broadcast(b.shape(imaginary))?;
    let parts = [b.broadcast(real, &shape)?, b.broadcast(imaginary, &shape)?];
    Ok(vec![Item::Complex(b.stack(&parts, shape.len())?)])
}

fn power(b: &mut Builder, pairs: Value) -> Result<Value> {
    let squares = b.square(pairs)?;
    b.reduce(Reduce::Sum, squares, &[b.rank(pairs) - 1], false)
}

fn magnitude(b: &mut Builder, node: &Node) -> Result<Value> {
    power(b, complex_input(node)?).and_then(|power| b.sqrt(power))
}

/// The axes of `pairs` that the node transforms, innermost first.
fn transformed_axes(b: &Builder, node: &Node, pairs: Value) -> Result<Vec<usize>> {
    let count = if node.op().ends_with("2D") { 2 } else { 1 };
    (1..=count).map(|from_end| resolve_axis(-from_end, b.rank(pairs) - 1)).collect()
}

/// Those axes, each with the length that the second operand gives it.
fn axes_with_lengths(b: &mut Builder, node: &Node, pairs: Value) -> Result<Vec<(usize, Dim)>> {
    let (axes, lengths) = (transformed_axes(b, node, pairs)?, b.as_sizes(node.input(1)?)?);
    ensure!(axes.len() == lengths.len(), "expected {} lengths, not {}", axes.len(), lengths.len());
    Ok(axes.into_iter().zip(lengths.into_iter().rev()).collect())
}

fn complex_transform(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let (mut pairs, inverse) = (complex_input(node)?, node.op().starts_with('I'));
    for axis in transformed_axes(&t.b, node, pairs)? {
        pairs = dft(&mut t.b, pairs, axis, None, inverse, false)?;
    }
    Ok(vec![Item::Complex(pairs)])
}

fn real_transform(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Treal", "Tcomplex"]);
    let (b, x) = (&mut t.b, node.input(0)?);
    let mut pairs = b.unsqueeze(x, &[b.rank(x)])?;
    for (position, (axis, length)) in axes_with_lengths(b, node, pairs)?.into_iter().enumerate() {
        pairs = dft(b, pairs, axis, Some(length), false, position == 0)?;
    }
    Ok(vec![Item::Complex(pairs)])
}

fn inverse_real_transform(b: &mut Builder, node: &Node) -> Result<Value> {
    let mut pairs = complex_input(node)?;
    for (position, (axis, length)) in axes_with_lengths(b, node, pairs)?.into_iter().enumerate().rev() {
        pairs = dft(b, pairs, axis, Some(length), true, position == 0)?;
    }
    b.squeeze(pairs, &[b.rank(pairs) - 1])
}

/// From `[samples, channels]` to `[channels, frames, bins]`: a convolution whose filters are the windowed basis.
fn spectrogram(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x], size, stride) = (node.operands()?, node.count("window_size")?, node.count("stride")?);
    let length = size.checked_next_power_of_two().unwrap_or(usize::MAX);
    let bins = Dim::from(length / 2 + 1);
    let transform = Transform {
        length: length.into(),
        inputs: size.into(),
        input_parts: 1,
        outputs: bins.clone(),
        output_parts: 2,
        inverse: false,
    };
    let basis = transform.basis(b).and_then(|basis| b.merge_axes(basis, 0..2))?;
    let hann = (0..size).map(|at| 0.5 - 0.5 * (TAU * at as f64 / size as f64).cos());
    let hann = b.constant(Tensor::from_f64s(DType::F32, [size, 1], hann));
    let (filters, signal) = (b.mul(basis, hann)?, b.transpose(x, &[1, 0]).and_then(|rows| b.unsqueeze(rows, &[2]))?);
    let spectra = b.emit(Op::Conv { window: vec![WindowAxis::new(size, stride, 1)], groups: 1 }, &[signal, filters])?;
    let power = b.split_axis(spectra, 2, bins).and_then(|pairs| power(b, pairs))?;
    if node.flag("magnitude_squared", false)? { Ok(power) } else { b.sqrt(power) }
}

/// Mel-frequency cepstral coefficients of a spectrogram of squared magnitudes.
fn cepstrum(b: &mut Builder, node: &Node) -> Result<Value> {
    /// What silence counts as, so that it has a logarithm.
    const FLOOR: f32 = 1e-12;
    let [power, rate] = node.operands()?;
    let (bins, rate) = (b.known_size(power, 2)?, b.known_int(rate, "the sample rate")? as f64);
    let (bands, count) =
        (node.int("filterbank_channel_count", 40)? as usize, node.int("dct_coefficient_count", 13)? as usize);
    let (low, high) = (
        f64::from(node.float("lower_frequency_limit", 20.0)?),
        f64::from(node.float("upper_frequency_limit", 4000.0)?),
    );
    let is_valid = bins > 1 && rate > 0.0 && (1..=bands).contains(&count) && (0.0..high).contains(&low);
    ensure!(
        is_valid && bands.saturating_mul(bins.max(count)) <= MAX_MATRIX_ELEMENTS,
        "its sizes or frequencies are out of range"
    );

    // Triangles that lie evenly on the mel scale, whose factor cancels out.
    let (mel, bin_width) = (|hertz: f64| (hertz / 700.0).ln_1p(), rate / 2.0 / (bins - 1) as f64);
    let used = (1.5 + low / bin_width) as usize..=(high / bin_width) as usize;
    let weight = |band: usize, bin: usize| {
        let position = (mel(bin as f64 * bin_width) - mel(low)) / (mel(high) - mel(low)) * (bands + 1) as f64;
        if used.contains(&bin) { (1.0 - (position - (band + 1) as f64).abs()).max(0.0) } else { 0.0 }
    };
    let cosine = |row: usize, band: usize| {
        (2.0 / bands as f64).sqrt() * (PI * row as f64 * (band as f64 + 0.5) / bands as f64).cos()
    };
    let apply = |b: &mut Builder, x: Value, [rows, columns]: [usize; 2], entry: &dyn Fn(usize, usize) -> f64| {
        let entries = (0..rows * columns).map(|at| entry(at / columns, at % columns));
        let matrix = b.constant(Tensor::from_f64s(DType::F32, [rows, columns], entries));
        product(b, [x, matrix], [false, true])
    };
    let energies = b.sqrt(power).and_then(|magnitudes| apply(b, magnitudes, [bands, bins], &weight))?;
    let logarithms = b.max(energies, FLOOR).and_then(|floored| b.log(floored))?;
    apply(b, logarithms, [count, bands], &cosine)
}
