//! Fourier transforms, and what goes into and comes out of a model of speech.

use std::f64::consts::{PI, TAU};

use tenon_ir::op::{Reduce, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Op, Result, Tensor, Value, ensure, error, resolve_axis};
use tenon_ops::{Decoded, GreedyDecoder, MAX_MATRIX_ELEMENTS, Shorthands, Transform, dft, product};

use super::complex::{Complex, operand};
use super::{Operator, items, many, one, routing};
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    routing("DecodeWav", None, decode_wav).giving(&["audio", "sample_rate"]),
    many("CTCGreedyDecoder", greedy_decoder).giving(&[
        "decoded_indices",
        "decoded_values",
        "decoded_shape",
        "log_probability",
    ]),
    items("FFT FFT2D IFFT IFFT2D", complex_transform),
    items("RFFT RFFT2D", real_transform),
    one("IRFFT IRFFT2D", inverse_real_transform),
    one("AudioSpectrogram", spectrogram),
    one("Mfcc", cepstrum),
];

/// The rate that the samples of a `DecodeWav` are taken to have, unless the user gives one.
const SAMPLE_RATE: i32 = 16_000;

/// The samples are an input of the model, so this is run only for the rate.
fn decode_wav(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["desired_channels", "desired_samples"]);
    let name = &node.def().name;
    let error = error!("a WAV file cannot be decoded, and its samples are not among the inputs");
    let samples = t.fail(error.with_help(format!("add --input-name={name}")));
    t.warnings.push(format!(
        "{name:?} takes samples from -1 to 1, at {SAMPLE_RATE} Hz; for another rate, add --input-value={name}:1=RATE"
    ));
    Ok(vec![samples, Item::Tensor(t.b.operand(DType::I32, SAMPLE_RATE))])
}

fn greedy_decoder(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [scores, lengths] = node.operands()?;
    let (classes, index) = (b.dim(scores, 2)?, node.int("blank_index", -1)?);
    let blank = if index < 0 { &classes + index } else { index.into() };
    ensure!(!blank.is_below(0) && !blank.is_at_least(&classes), "blank_index {index} is none of the {classes} classes");
    let decoder = GreedyDecoder { blank, merges_repeats: node.flag("merge_repeated", false)? };
    let Decoded { indices, labels, shape, cost } = decoder.decode(b, scores, lengths)?;
    Ok(vec![indices, labels, shape, cost])
}

fn power(b: &mut Builder, pairs: Value) -> Result<Value> {
    let squares = b.square(pairs)?;
    b.reduce(Reduce::Sum, squares, &[b.rank(pairs) - 1], false)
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
    let (mut pairs, inverse) = (operand(node, 0)?.to_pairs(&mut t.b)?, node.op().starts_with('I'));
    for axis in transformed_axes(&t.b, node, pairs)? {
        pairs = dft(&mut t.b, pairs, axis, None, inverse, false)?;
    }
    Ok(vec![Item::Complex(Complex::from_pairs(&mut t.b, pairs)?)])
}

fn real_transform(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Treal", "Tcomplex"]);
    let (b, x) = (&mut t.b, node.input(0)?);
    let mut pairs = b.unsqueeze(x, &[b.rank(x)])?;
    for (position, (axis, length)) in axes_with_lengths(b, node, pairs)?.into_iter().enumerate() {
        pairs = dft(b, pairs, axis, Some(length), false, position == 0)?;
    }
    Ok(vec![Item::Complex(Complex::from_pairs(&mut t.b, pairs)?)])
}

fn inverse_real_transform(b: &mut Builder, node: &Node) -> Result<Value> {
    let mut pairs = operand(node, 0)?.to_pairs(b)?;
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
