//! DequantizePacked: GGUF's block formats, but for those with large codebooks.

use std::ops::Range;

use super::digits;
use crate::ops::prelude::*;

/// The elements and the bytes of one block, and the formula for its elements.
type Format = (usize, usize, fn(&mut Blocks) -> Result<Value>);

const FORMATS: &[(&str, Format)] = &[
    ("gguf:q4_0", (32, 18, |it| it.fields(2..18, 4, 16).and_then(|q_values| it.centred(q_values, 8.0, 0)))),
    ("gguf:q4_1", (32, 20, |it| it.fields(4..20, 4, 16).and_then(|q_values| it.shifted(q_values)))),
    ("gguf:q5_0", (32, 22, |it| it.five_bits(2).and_then(|q_values| it.centred(q_values, 16.0, 0)))),
    ("gguf:q5_1", (32, 24, |it| it.five_bits(4).and_then(|q_values| it.shifted(q_values)))),
    ("gguf:q8_0", (32, 34, |it| it.signed(2..34).and_then(|q_values| it.scaled(q_values, 0)))),
    ("gguf:q8_1", (32, 36, |it| it.signed(4..36).and_then(|q_values| it.scaled(q_values, 0)))),
    ("gguf:q2_0", (64, 18, |it| it.fields(2..18, 2, 1).and_then(|q_values| it.centred(q_values, 1.0, 0)))),
    ("gguf:tq2_0", (256, 66, |it| it.fields(0..64, 2, 32).and_then(|q_values| it.centred(q_values, 1.0, 64)))),
    ("gguf:q2_k", (256, 84, q2_k)),
    ("gguf:q3_k", (256, 110, q3_k)),
    ("gguf:q4_k", (256, 144, |it| it.fields(16..144, 4, 32).and_then(|q_values| with_six_bit_scales(it, q_values)))),
    ("gguf:q5_k", (256, 176, q5_k)),
    ("gguf:q6_k", (256, 210, q6_k)),
    ("gguf:iq4_nl", (32, 18, |it| it.coded(2..18, IQ4_VALUES).and_then(|q_values| it.scaled(q_values, 0)))),
    ("gguf:mxfp4", (32, 17, mxfp4)),
];

const IQ4_VALUES: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
/// Twice the values of a float with two bits of exponent and one of mantissa.
const FP4_VALUES: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

pub(super) fn dequantize_packed(b: &mut Builder, node: &Node) -> Result<Value> {
    ensure!(node.dtype("output_dtype")?.is_none_or(DType::is_float), "output_dtype is not a float");
    node.required::<&str>("format")?;
    let ((elements, bytes, decode), shape) =
        (node.choice("format", FORMATS)?, Shape::from(node.required::<&[i64]>("shape")?));
    let (x, count) = (b.cast(node.input(0)?, DType::I32)?, shape.elements().floor_div(elements));
    let bytes = b.reshape(x, [count, bytes.into()])?;
    let decoded = decode(&mut Blocks { b, bytes })?;
    b.reshape(decoded, shape)
}

/// All blocks at once, as `i32` bytes `[blocks, bytes]`. What is read from them is `[blocks, count]`.
struct Blocks<'b> {
    b: &'b mut Builder,
    bytes: Value,
}

impl Blocks<'_> {
    fn bytes(&mut self, range: Range<usize>) -> Result<Value> {
        self.b.slice_axis(self.bytes, 1, range.start, range.len())
    }

    fn signed(&mut self, range: Range<usize>) -> Result<Value> {
        let bytes = self.bytes(range)?;
        self.look_up(bytes, (0..=u8::MAX).map(|byte| byte.cast_signed().into()))
    }

    /// The `i32` fields of `bits` bits. Each run of `run` bytes gives its lowest fields first, then the next ones.
    fn fields(&mut self, range: Range<usize>, bits: u32, run: usize) -> Result<Value> {
        let (runs, bytes) = (range.len() / run, self.bytes(range)?);
        let b = &mut *self.b;
        let fields = b.split_axis(bytes, 1, runs).and_then(|runs| digits(b, runs, 1 << bits, 8 / bits))?;
        b.move_axis(fields, 3, 2).and_then(|fields| b.merge_axes(fields, 1..4))
    }

    fn look_up(&mut self, indices: Value, table: impl IntoIterator<Item = f32>) -> Result<Value> {
        let table = self.b.constant(Tensor::vector(table.into_iter().collect()));
        self.b.gather(table, indices, 0)
    }

    fn coded(&mut self, range: Range<usize>, values: [i8; 16]) -> Result<Value> {
        let codes = self.fields(range, 4, 16)?;
        self.look_up(codes, values.map(f32::from))
    }

    /// The `float16` at a byte: what its upper byte stands for, plus its lower byte times the step at that exponent.
    fn half(&mut self, at: usize) -> Result<Value> {
        let (low, high) = (self.bytes(at..at + 1)?, self.bytes(at + 1..at + 2)?);
        let value = |low, high| half::f16::from_le_bytes([low, high]).to_f32();
        let step = |high| Some(value(1, high) - value(0, high)).filter(|step| step.is_finite()).unwrap_or(0.0);
        let coarse = self.look_up(high, (0..=u8::MAX).map(|high| value(0, high)))?;
        let (step, low) = (self.look_up(high, (0..=u8::MAX).map(step))?, self.b.cast(low, DType::F32)?);
        self.b.mul_add(low, step, coarse)
    }

    /// The quantized values times the `float16` at a byte.
    fn scaled(&mut self, q_values: Value, at: usize) -> Result<Value> {
        let (q_values, scale) = (self.b.cast(q_values, DType::F32)?, self.half(at)?);
        self.b.mul(q_values, scale)
    }

    fn centred(&mut self, q_values: Value, zero_point: f32, scale_at: usize) -> Result<Value> {
        self.b.sub(q_values, zero_point).and_then(|q_values| self.scaled(q_values, scale_at))
    }

    /// With a scale and then a shift at the block's start.
    fn shifted(&mut self, q_values: Value) -> Result<Value> {
        let (scaled, shift) = (self.scaled(q_values, 0)?, self.half(2)?);
        self.b.add(scaled, shift)
    }

    /// Four bytes of fifth bits, and then the low four bits of each quantized value.
    fn five_bits(&mut self, at: usize) -> Result<Value> {
        let (high, low) = (self.fields(at..at + 4, 1, 1)?, self.fields(at + 4..at + 20, 4, 16)?);
        self.b.mul_add(high, 16, low)
    }

    /// `scale * q - minimum`, where each part of a block has its own scale and minimum.
    fn in_parts(&mut self, q_values: Value, scales: Value, minimums: Option<Value>) -> Result<Value> {
        let b = &mut *self.b;
        let parts = b.cast(q_values, DType::F32).and_then(|q_values| b.split_axis(q_values, 1, b.dim(scales, 1)?))?;
        let scaled = b.unsqueeze(scales, &[2]).and_then(|scales| b.mul(parts, scales))?;
        minimums.map_or(Ok(scaled), |minimums| b.unsqueeze(minimums, &[2]).and_then(|it| b.sub(scaled, it)))
    }
}

fn q2_k(it: &mut Blocks) -> Result<Value> {
    let (q_values, nibbles) = (it.fields(16..80, 2, 32)?, it.fields(0..16, 4, 16)?);
    let [scales, minimums] = it.b.chunks(nibbles, 1)?;
    let (scales, minimums) = (it.scaled(scales, 80)?, it.scaled(minimums, 82)?);
    it.in_parts(q_values, scales, Some(minimums))
}

fn q3_k(it: &mut Blocks) -> Result<Value> {
    let (high, low) = (it.fields(0..32, 1, 32)?, it.fields(32..96, 2, 32)?);
    let q_values = it.b.mul_add(high, 4, low).and_then(|q_values| it.b.sub(q_values, 4))?;
    let (low, high) = (it.fields(96..104, 4, 8)?, it.fields(104..108, 2, 4)?);
    let scales = it.b.mul_add(high, 16, low).and_then(|scales| it.centred(scales, 32.0, 108))?;
    it.in_parts(q_values, scales, None)
}

fn q5_k(it: &mut Blocks) -> Result<Value> {
    let (high, low) = (it.fields(16..48, 1, 32)?, it.fields(48..176, 4, 32)?);
    it.b.mul_add(high, 16, low).and_then(|q_values| with_six_bit_scales(it, q_values))
}

/// Eight scales and eight minimums in twelve bytes. The first four of each are the low six bits of a byte. The others
/// take the top two bits of those bytes, above a nibble from the last four.
fn with_six_bit_scales(it: &mut Blocks, q_values: Value) -> Result<Value> {
    let (bytes, nibbles) = (it.bytes(4..12)?, it.fields(12..16, 4, 4)?);
    let b = &mut *it.b;
    let early = b.binary(Binary::FloorMod, bytes, 64)?;
    let late = b.binary(Binary::FloorDiv, bytes, 64).and_then(|top| b.mul_add(top, 16, nibbles))?;
    let ([early_scales, early_minimums], [late_scales, late_minimums]) = (b.chunks(early, 1)?, b.chunks(late, 1)?);
    let (scales, minimums) =
        (b.concat(&[early_scales, late_scales], 1)?, b.concat(&[early_minimums, late_minimums], 1)?);
    let (scales, minimums) = (it.scaled(scales, 0)?, it.scaled(minimums, 2)?);
    it.in_parts(q_values, scales, Some(minimums))
}

fn q6_k(it: &mut Blocks) -> Result<Value> {
    let (low, high) = (it.fields(0..128, 4, 64)?, it.fields(128..192, 2, 32)?);
    let q_values = it.b.mul_add(high, 16, low).and_then(|q_values| it.b.sub(q_values, 32))?;
    let scales = it.signed(192..208).and_then(|scales| it.scaled(scales, 208))?;
    it.in_parts(q_values, scales, None)
}

fn mxfp4(it: &mut Blocks) -> Result<Value> {
    let (exponents, values) = (it.bytes(0..1)?, it.coded(1..17, FP4_VALUES)?);
    let scale = it.look_up(exponents, (-128..128).map(|exponent| 2_f64.powi(exponent) as f32))?;
    it.b.mul(values, scale)
}
