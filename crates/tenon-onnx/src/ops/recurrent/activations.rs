//! The activations that recurrent layers name in their attributes.

use tenon_ops::{elu, softplus, softsign};

use crate::ops::activation::{hard_sigmoid, thresholded_relu};
use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activation {
    Relu,
    Tanh,
    Sigmoid,
    Softsign,
    Softplus,
    LeakyRelu(f32),
    ThresholdedRelu(f32),
    Elu(f32),
    Affine(f32, f32),
    ScaledTanh(f32, f32),
    HardSigmoid(f32, f32),
}

impl Activation {
    pub(super) fn apply(self, b: &mut Builder, x: Value) -> Result<Value> {
        match self {
            Self::Relu => b.relu(x),
            Self::Tanh => b.tanh(x),
            Self::Sigmoid => b.sigmoid(x),
            Self::Softsign => softsign(b, x),
            Self::Softplus => softplus(b, x),
            Self::LeakyRelu(alpha) => b.emit(Op::LeakyRelu { alpha }, &[x]),
            Self::ThresholdedRelu(alpha) => thresholded_relu(b, x, alpha),
            Self::Elu(alpha) => elu(b, x, alpha),
            Self::Affine(alpha, beta) => b.mul_add(x, alpha, beta),
            Self::ScaledTanh(alpha, beta) => b.scale(x, beta).and_then(|x| b.tanh(x)).and_then(|x| b.scale(x, alpha)),
            Self::HardSigmoid(alpha, beta) => hard_sigmoid(b, x, alpha, beta),
        }
    }
}

/// The three lists. Only an activation that has an alpha or a beta uses one up.
pub(super) struct Activations<'m> {
    names: std::vec::IntoIter<&'m str>,
    alphas: std::slice::Iter<'m, f32>,
    betas: std::slice::Iter<'m, f32>,
}

impl<'m> Activations<'m> {
    pub(super) fn read(node: &Node<'m>, defaults: &[&'m str], directions: usize) -> Result<Self> {
        let numbers = |name| Ok(node.get::<&[f32]>(name)?.unwrap_or_default().iter());
        let names = node.get::<Vec<&str>>("activations")?.filter(|names| !names.is_empty());
        let names = names.unwrap_or_else(|| defaults.repeat(directions)).into_iter();
        Ok(Self { names, alphas: numbers("activation_alpha")?, betas: numbers("activation_beta")? })
    }

    pub(super) fn take(&mut self, count: usize) -> Result<Vec<Activation>> {
        (0..count).map(|_| self.next()).collect()
    }

    fn next(&mut self) -> Result<Activation> {
        let name = self.names.next().ok_or_else(|| error!("the list of activations is too short"))?;
        let mut alpha = |default| self.alphas.next().copied().unwrap_or(default);
        let mut beta = |default| self.betas.next().copied().unwrap_or(default);
        Ok(match name.to_lowercase().as_str() {
            "relu" => Activation::Relu,
            "tanh" => Activation::Tanh,
            "sigmoid" => Activation::Sigmoid,
            "softsign" => Activation::Softsign,
            "softplus" => Activation::Softplus,
            "leakyrelu" => Activation::LeakyRelu(alpha(0.01)),
            "thresholdedrelu" => Activation::ThresholdedRelu(alpha(1.0)),
            "elu" => Activation::Elu(alpha(1.0)),
            "affine" => Activation::Affine(alpha(1.0), beta(0.0)),
            "scaledtanh" => Activation::ScaledTanh(alpha(1.0), beta(1.0)),
            "hardsigmoid" => Activation::HardSigmoid(alpha(0.2), beta(0.5)),
            _ => return Err(unsupported(format_args!("the activation {name:?}"))),
        })
    }
}
