//! Ops that scale each row by something of the whole row.

use tenon_ir::op::Norm;
use tenon_ir::{DType, Result, Tensor};

use super::no_kernel;
use super::reduce::sum;
use super::rows::Rows;
use crate::requantize::{Softmax8, Softmax16, l2_normalize};
use crate::values::{Output, affine, q_values, reals};

fn on_reals(x: &Tensor, axes: &[usize], out: &Output, change: &(dyn Fn(&mut [f32]) + Sync)) -> Result<Tensor> {
    let rows = Rows::new(x, axes)?;
    rows.update(reals(&rows.tensor).into_owned(), change, Output::of_reals, out)
}

fn on_quantized(x: &Tensor, axes: &[usize], out: &Output, change: &(dyn Fn(&mut [i32]) + Sync)) -> Result<Tensor> {
    let rows = Rows::new(x, axes)?;
    rows.update(q_values(&rows.tensor), change, Output::of_quantized, out)
}

/// Makes the largest element 0, so that no exponential overflows.
fn lower(row: &mut [f32]) {
    let largest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    row.iter_mut().for_each(|x| *x -= largest);
}

pub(super) fn softmax(axis: usize, beta: f32, x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.quant().is_none() {
        return on_reals(x, &[axis], out, &|row| {
            row.iter_mut().for_each(|x| *x *= beta);
            lower(row);
            row.iter_mut().for_each(|x| *x = x.exp());
            let total = sum(row.iter().copied()) as f32;
            row.iter_mut().for_each(|x| *x /= total);
        });
    }
    let (input, output) = (affine(x.element())?, out.affine()?);
    match x.dtype() {
        _ if beta * input.scale < 0.0 => Err(no_kernel("softmax with a negative beta", x)),
        DType::I8 | DType::U8 => {
            let softmax = Softmax8::new(input, beta);
            on_quantized(x, &[axis], out, &|row| softmax.apply(row, output))
        }
        DType::I16 => {
            let softmax = Softmax16::new(input, beta);
            on_quantized(x, &[axis], out, &|row| softmax.apply(row))
        }
        _ => Err(no_kernel("softmax", x)),
    }
}

pub(super) fn log_softmax(axis: usize, x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.quant().is_none() {
        return on_reals(x, &[axis], out, &|row| {
            lower(row);
            let log_total = sum(row.iter().map(|x| x.exp())).ln() as f32;
            row.iter_mut().for_each(|x| *x -= log_total);
        });
    }
    let (input, output) = (affine(x.element())?, out.affine()?);
    if x.dtype().size() != 1 || input.scale < 0.0 {
        return Err(no_kernel("log_softmax", x));
    }
    let softmax = Softmax8::new(input, 1.0);
    on_quantized(x, &[axis], out, &|row| softmax.apply_log(row, output))
}

pub(super) fn normalize(kind: Norm, axes: &[usize], epsilon: f32, x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.quant().is_some() {
        if kind != Norm::L2 || x.dtype().size() != 1 {
            return Err(no_kernel(kind.name(), x));
        }
        let (input, output) = (affine(x.element())?, out.affine()?);
        return on_quantized(x, axes, out, &|row| l2_normalize(row, input, output));
    }
    on_reals(x, axes, out, &|row| {
        let count = row.len() as f64;
        let mean = if kind == Norm::Standardize { sum(row.iter().copied()) / count } else { 0.0 };
        let squares: f64 = row.iter().map(|&x| (f64::from(x) - mean) * (f64::from(x) - mean)).sum();
        let gain = match kind {
            Norm::Standardize | Norm::Rms => (squares / count + f64::from(epsilon)).sqrt().recip(),
            Norm::L2 => squares.sqrt().max(epsilon.into()).recip(),
        };
        row.iter_mut().for_each(|x| *x = ((f64::from(*x) - mean) * gain) as f32);
    })
}

pub(super) fn lrn(radius: usize, [bias, alpha, beta]: [f32; 3], x: &Tensor, out: &Output) -> Result<Tensor> {
    let Some(last) = x.shape().len().checked_sub(1).filter(|_| x.quant().is_none()) else {
        return Err(no_kernel("lrn", x));
    };
    on_reals(x, &[last], out, &|row| {
        let squares: Vec<f32> = row.iter().map(|x| x * x).collect();
        for (at, x) in row.iter_mut().enumerate() {
            let near = &squares[at.saturating_sub(radius)..=at.saturating_add(radius).min(squares.len() - 1)];
            *x *= (bias + alpha * near.iter().sum::<f32>()).powf(-beta);
        }
    })
}
