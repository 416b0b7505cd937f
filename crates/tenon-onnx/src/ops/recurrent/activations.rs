//! The activations that recurrent layers name in their attributes.

use tenon_ops::Activation;

use crate::ops::prelude::*;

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
            "relu" => Activation::RELU,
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
