//! Convolutions and fully connected layers, seen as one kind: weights `[out, .., in]` and a bias.

use tenon_ir::{Builder, Op, Tensor, Value};

use super::{Match, Miss, float_constant, is_f32, require, single_use};

/// Shared weights up to this many elements may be copied, so that each layer can change its own.
const SMALL_WEIGHTS: usize = 1024;

/// A layer that computes in `f32`.
#[derive(Clone)]
pub struct Weighted {
    pub op: Op,
    pub x: Value,
    pub weights: Value,
    pub bias: Option<Value>,
    pub outputs: usize,
}

impl Weighted {
    pub fn new(b: &Builder, op: &Op, operands: &[Value]) -> Match<Self> {
        require(op.is_weighted())?;
        let (x, weights, bias) = (operands[0], operands[1], operands.get(2).copied());
        // With quantized weights a runtime quantizes the input too, and any change to that changes the result.
        require(is_f32(b.ty(x)) && is_f32(b.ty(weights)))?;
        Ok(Self { op: op.clone(), x, weights, bias, outputs: b.dim(weights, 0)?.size().ok_or(Miss)? })
    }

    /// The layer that computes `value`, if that has no other use.
    pub fn behind(b: &Builder, value: Value) -> Match<Self> {
        let node = single_use(b, value)?;
        Self::new(b, &node.op, &node.inputs)
    }

    /// The weights, if changing them stores nothing twice.
    pub fn own_weights(&self, b: &Builder) -> Match<Tensor> {
        let tensor = float_constant(b, self.weights)?;
        require(!tensor.is_empty() && (b.uses(self.weights) <= 1 || tensor.len() <= SMALL_WEIGHTS))?;
        Ok(tensor.clone())
    }

    pub fn groups(&self) -> usize {
        match self.op {
            Op::Conv { groups, .. } | Op::ConvTranspose { groups, .. } => groups,
            _ => 1,
        }
    }

    /// Whether each position is computed from the same position alone.
    pub fn is_pointwise(&self) -> bool {
        match &self.op {
            Op::Conv { window, .. } => {
                window.iter().all(|axis| axis.size == 1 && axis.stride == 1 && !axis.is_padded())
            }
            op => matches!(op, Op::FullyConnected { .. }),
        }
    }

    /// Adds one number to each output channel.
    pub fn shift(&mut self, b: &mut Builder, mut shifts: Vec<f32>) -> Match<()> {
        if let Some(bias) = self.bias {
            shifts.iter_mut().zip(float_constant(b, bias)?.iter::<f32>()).for_each(|(shift, bias)| *shift += bias);
        }
        self.bias = Some(b.constant(Tensor::vector(shifts)));
        Ok(())
    }

    /// Multiplies each output channel by a number.
    pub fn scale(&mut self, b: &mut Builder, scales: &[f32]) -> Match<()> {
        let weights = self.own_weights(b)?;
        let mut scaled: Vec<f32> = weights.iter().collect();
        for (filter, scale) in scaled.chunks_mut(weights.len() / self.outputs).zip(scales) {
            filter.iter_mut().for_each(|weight| *weight *= scale);
        }
        if let Some(bias) = self.bias {
            let bias = float_constant(b, bias)?.iter::<f32>().zip(scales).map(|(bias, scale)| bias * scale).collect();
            self.bias = Some(b.constant(Tensor::vector(bias)));
        }
        self.weights = b.constant(Tensor::new(weights.shape(), scaled));
        Ok(())
    }

    pub fn emit(self, b: &mut Builder) -> Match {
        let operands: Vec<Value> = [self.x, self.weights].into_iter().chain(self.bias).collect();
        Ok(b.emit(self.op, &operands)?)
    }
}

/// One finite number for each of `channels`, from a constant that varies along its last axis at most.
pub fn per_channel(b: &Builder, constant: Value, channels: usize) -> Match<Vec<f32>> {
    let tensor = float_constant(b, constant)?;
    let along_last = tensor.len() == channels && tensor.shape().last() == Some(&channels);
    require((along_last || tensor.len() == 1) && tensor.iter().all(f32::is_finite))?;
    Ok(tensor.iter().cycle().take(channels).collect())
}

/// Weights whose taps along `axis` are sums of those of `weights`: one for each row of coefficients.
pub fn mix_taps(b: &mut Builder, weights: Value, axis: usize, rows: &[impl AsRef<[f32]>]) -> Match {
    let tensor = float_constant(b, weights)?;
    let mut shape = tensor.shape().to_vec();
    let (taps, inner) = (shape[axis], shape[axis + 1..].iter().product());
    let mut mixed = Vec::with_capacity(tensor.len() / taps * rows.len());
    for block in tensor.values::<f32>().chunks(taps * inner) {
        for row in rows {
            let start = mixed.len();
            mixed.resize(start + inner, 0.0);
            for (tap, coefficient) in
                block.chunks(inner).zip(row.as_ref()).filter(|(_, coefficient)| **coefficient != 0.0)
            {
                mixed[start..].iter_mut().zip(tap).for_each(|(sum, weight)| *sum += coefficient * weight);
            }
        }
    }
    shape[axis] = rows.len();
    Ok(b.constant(Tensor::new(shape, mixed)))
}
