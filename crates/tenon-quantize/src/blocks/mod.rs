//! Packs the weights of a fully connected layer, or a table, for kernels that quantize their input as they run.

mod model;
mod moments;
mod nearest;
mod nearest_plane;

use tenon_ir::{Blocks, Builder, DType, Element, Op, Quant, Result, Tensor, Type, Value, ensure};
use tenon_passes::target::{Support, Target};

pub(crate) use model::{matrix_of, pack_model};
pub use moments::InputMoments;

const NARROW: Blocks = Blocks { size: 32, bits: 4 };
const WIDE: Blocks = Blocks { size: 64, bits: 8 };

/// Which parts of its input a target's kernels give a scale of their own. An outlier costs its part precision, so
/// outliers are moved into the weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputScales {
    ByRow,
    ByBlock,
}

impl InputScales {
    /// `None` if the target has no kernel for weights in blocks.
    pub fn of(target: &dyn Target) -> Result<Option<Self>> {
        let mut b = tenon_eval::builder();
        let x = b.input(Type::new(DType::F32, [1, NARROW.size].as_slice()))?;
        let element = Element::quantized(DType::I8, Quant::in_blocks(vec![1.0], vec![0], NARROW));
        let weights = b.constant(Tensor::zeros(element, [1, NARROW.size])?);
        let results = [Type::new(DType::F32, [1usize, 1].as_slice())];
        let has = |scales: &Self| target.support(&b, &scales.op(), &[x, weights], &results) == Support::Kernel;
        Ok([Self::ByBlock, Self::ByRow].into_iter().find(has))
    }

    fn op(self) -> Op {
        Op::FullyConnected { asymmetric: self == Self::ByRow }
    }
}

/// How many bits a weight is to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bits {
    Four,
    Eight,
}

/// A matrix `[outputs, inputs]` as quantized values.
#[derive(Debug, Clone)]
pub struct Packed {
    q_values: Tensor,
    /// What each input is multiplied by first, since its weights were divided by that.
    gains: Option<Tensor>,
    scales: InputScales,
    /// The power of the error that rounding leaves in the results, as a share of their own.
    pub noise: f64,
}

impl Packed {
    /// Rows that are not whole blocks get 8 bits. With `inputs`, the rounding suits what the layer really sees.
    pub fn new(weights: &Tensor, bits: Bits, scales: InputScales, inputs: Option<&InputMoments>) -> Result<Self> {
        let (reals, width) = (weights.values::<f32>(), weights.shape()[1]);
        ensure!(reals.iter().fold(true, |all, weight| all & weight.is_finite()), "a weight is not finite");
        // Beside the errors of 4 bits, those of an input in blocks are small.
        let has_gains = bits == Bits::Eight || scales == InputScales::ByRow;
        let gains = inputs.filter(|_| has_gains).map(|inputs| inputs.balancing_gains(&reals));
        let matrix = Weights { reals: &reals, width, gains: gains.as_deref() };
        let rounded = match (bits, scales) {
            _ if !Self::has_blocks(width) => nearest::by_row(matrix),
            (Bits::Four, _) => nearest_plane::round(matrix, inputs, scales == InputScales::ByBlock),
            (Bits::Eight, InputScales::ByRow) => nearest::by_row(matrix),
            (Bits::Eight, InputScales::ByBlock) => {
                nearest::by_block(matrix, if width.is_multiple_of(WIDE.size) { WIDE.size } else { NARROW.size })
            }
        };
        let zero_points = vec![0; rounded.scales.len()];
        let quant = match rounded.blocks {
            Some(blocks) => Quant::in_blocks(rounded.scales, zero_points, blocks),
            None => Quant::per_axis(rounded.scales, zero_points, 0),
        };
        Ok(Self {
            q_values: Tensor::new(weights.shape(), rounded.q_values).retyped(Element::quantized(DType::I8, quant))?,
            gains: gains.map(Tensor::vector),
            scales: if rounded.blocks.is_some() { scales } else { InputScales::ByRow },
            noise: rounded.noise,
        })
    }

    /// Whether rows of this width can be cut into blocks.
    pub fn has_blocks(width: usize) -> bool {
        width.is_multiple_of(NARROW.size)
    }

    pub fn bits(&self) -> Bits {
        if self.q_values.element().blocks() == Some(NARROW) { Bits::Four } else { Bits::Eight }
    }

    pub fn weight_count(&self) -> usize {
        self.q_values.len()
    }

    /// The fully connected layer.
    pub fn multiply(&self, b: &mut Builder, x: Value, bias: Option<Value>) -> Result<Value> {
        let mut operands = vec![self.with_gains(b, x)?, b.constant(self.q_values.clone())];
        operands.extend(bias);
        b.emit(self.scales.op(), &operands)
    }

    /// Rows of the matrix.
    pub fn look_up(&self, b: &mut Builder, indices: Value) -> Result<Value> {
        let table = b.constant(self.q_values.clone());
        let rows = b.emit(Op::Lookup, &[table, indices])?;
        self.with_gains(b, rows)
    }

    fn with_gains(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let Some(gains) = &self.gains else { return Ok(x) };
        let gains = b.constant(gains.clone());
        b.mul(x, gains)
    }
}

/// Which of the layers at 4 bits need 8: those whose noise costs least to remove, up to a small share of all weights.
pub fn layers_to_widen<'a>(layers: impl IntoIterator<Item = &'a Packed>) -> Vec<usize> {
    const SHARE: f64 = 0.02;
    /// A layer no noisier than this many times the typical one is no weak spot.
    const OUTLIER: f64 = 4.0;
    let mut narrow: Vec<(usize, &Packed)> =
        layers.into_iter().enumerate().filter(|(_, layer)| layer.bits() == Bits::Four).collect();
    narrow.sort_by(|a, b| a.1.noise.total_cmp(&b.1.noise));
    let typical = narrow.get(narrow.len() / 2).map_or(0.0, |(_, layer)| layer.noise);
    let mut budget = SHARE * narrow.iter().map(|(_, layer)| layer.weight_count() as f64).sum::<f64>();
    let worth = |layer: &Packed| layer.noise / layer.weight_count() as f64;
    narrow.sort_by(|a, b| worth(b.1).total_cmp(&worth(a.1)));
    narrow.retain(|(_, layer)| {
        let is_taken = layer.noise > OUTLIER * typical && layer.weight_count() as f64 <= budget;
        budget -= if is_taken { layer.weight_count() as f64 } else { 0.0 };
        is_taken
    });
    narrow.into_iter().map(|(position, _)| position).collect()
}

/// The matrix to round.
#[derive(Clone, Copy)]
struct Weights<'a> {
    reals: &'a [f32],
    width: usize,
    gains: Option<&'a [f32]>,
}

impl Weights<'_> {
    /// A row as it must be once the inputs have their gains.
    fn row(&self, row: usize) -> Vec<f32> {
        let reals = &self.reals[row * self.width..][..self.width];
        self.gains.map_or_else(|| reals.to_vec(), |gains| reals.iter().zip(gains).map(|(w, gain)| w / gain).collect())
    }
}

struct Rounded {
    q_values: Vec<i8>,
    scales: Vec<f32>,
    blocks: Option<Blocks>,
    noise: f64,
}

/// Adding this leaves a small float's nearest whole number in the low bits, in a way that compilers vectorise.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

#[cfg(test)]
mod tests;
