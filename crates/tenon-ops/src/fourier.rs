//! Fourier transforms, as products with their basis.
//!
//! A last axis of size 1 holds real numbers, and one of size 2 complex ones.

use std::f64::consts::TAU;

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure, error};

use crate::{Shorthands, product};

/// The most elements of a matrix that is computed while compiling.
pub const MAX_MATRIX_ELEMENTS: usize = 1 << 25;

/// A transform of period `length` from `inputs` numbers of `input_parts` to `outputs` numbers of `output_parts`.
pub struct Transform {
    pub length: Dim,
    pub inputs: Dim,
    pub input_parts: usize,
    pub outputs: Dim,
    pub output_parts: usize,
    pub inverse: bool,
}

impl Transform {
    /// `[outputs, output_parts, inputs, input_parts]`. The angles are reduced as integers, which keeps them exact.
    pub fn basis(&self, b: &mut Builder) -> Result<Value> {
        let elements = &self.outputs * self.output_parts * &self.inputs * self.input_parts;
        if elements.size().is_some_and(|elements| elements > MAX_MATRIX_ELEMENTS) {
            return Err(error!("a transform of length {} needs a matrix above the limit", self.length)
                .with_help("transform shorter frames, or compute this step outside the model"));
        }
        ensure!(!self.length.is_below(1) && (1..=2).contains(&self.input_parts), "the signal's shape is wrong");
        let binary = |b: &mut Builder, kind, x, y| b.emit_now(Op::Binary(kind), &[x, y]);
        let counting = |b: &mut Builder, len: Dim, axis| {
            b.emit_now(Op::Iota { dtype: DType::I64, len }, &[]).and_then(|iota| b.along(iota, axis, 4))
        };
        // Angles count in quarters of `1 / length` turns, since going between the parts adds a quarter turn.
        let (quarter, turn) = (b.dim_scalar(DType::I64, &self.length)?, b.dim_scalar(DType::I64, &self.length * 4)?);
        let (to, from) = (counting(b, self.output_parts.into(), 1)?, counting(b, self.input_parts.into(), 3)?);
        let phase = b.sub(to, from).and_then(|quarters| b.mul(quarters, quarter))?;
        let (frequency, time) = (counting(b, self.outputs.clone(), 0)?, counting(b, self.inputs.clone(), 2)?);
        let step = b.operand(DType::I64, if self.inverse { -4 } else { 4 });
        let mut angle = frequency;
        for (kind, operand) in
            [(Binary::Mul, step), (Binary::Mul, time), (Binary::Add, phase), (Binary::FloorMod, turn)]
        {
            angle = binary(b, kind, angle, operand)?;
        }
        let (angle, unit) = (b.emit_now(Op::Cast(DType::F32), &[angle])?, b.cast(turn, DType::F32)?);
        let radians = b.div(TAU, unit).and_then(|unit| binary(b, Binary::Mul, angle, unit))?;
        // A rounded right angle has a cosine just below 0. That keeps the phase of a negative mean at π, as PyTorch has
        // it, in exports whose `atan2` gives -π for an imaginary part of exactly 0.
        b.emit_now(Op::Unary(Unary::Cos), &[radians])
    }
}

/// The transform along `axis`. A `onesided` one goes from real numbers to half a spectrum or, if `inverse`, back.
pub fn dft(
    b: &mut Builder,
    x: Value,
    axis: usize,
    length: Option<Dim>,
    inverse: bool,
    onesided: bool,
) -> Result<Value> {
    let rank = b.rank(x);
    ensure!(axis + 1 < rank, "the last axis holds the parts of a number, and cannot be transformed");
    let (size, to_real) = (b.dim(x, axis)?, inverse && onesided);
    let natural = if to_real { (&size - 1) * 2 } else { size.clone() };
    let length = length.unwrap_or(natural);
    let half = length.floor_div(2) + 1;
    let transform = Transform {
        inputs: size.min(if to_real { &half } else { &length }),
        input_parts: b.known_size(x, rank - 1)?,
        outputs: if onesided && !inverse { half } else { length.clone() },
        output_parts: if to_real { 1 } else { 2 },
        length,
        inverse,
    };

    let mut signal = b.slice_axis(x, axis, 0, &transform.inputs).and_then(|it| b.move_axis(it, axis, rank - 2))?;
    if inverse {
        let length = b.dim_scalar(DType::F32, &transform.length)?;
        let mut weight = b.div(1.0, length)?;
        if to_real {
            // Each frequency stands for its mirror image too, but for those at 0 and at half the length.
            let frequency = b.positions(DType::F32, &transform.inputs, 0, 2)?;
            let mirror = b.mul(frequency, 2.0).and_then(|twice| b.binary(Binary::FloorMod, twice, length))?;
            let copies = b.choose((mirror, Compare::Equal, 0.0), 1.0, 2.0)?;
            weight = b.mul(weight, copies)?;
        }
        signal = b.mul(signal, weight)?;
    }
    let outer = b.shape(signal)[..rank - 2].to_vec();
    let rows = b.merge_axes(signal, rank - 2..rank).and_then(|rows| b.merge_axes(rows, 0..rank - 2))?;
    let basis = transform.basis(b).and_then(|it| b.merge_axes(it, 2..4)).and_then(|it| b.merge_axes(it, 0..2))?;
    let spectrum = product(b, [rows, basis], [false, true])?;
    let spectrum = b.reshape(spectrum, [outer, vec![transform.outputs, transform.output_parts.into()]].concat())?;
    b.move_axis(spectrum, rank - 2, axis)
}
