//! How far a compiled model's predictions are from the float model's.

use rayon::prelude::*;
use tenon_ir::{Result, Tensor, ensure};
use tenon_quantize::Progress;

use crate::{Decoder, LanguageModel};

/// Means over the positions of a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Divergence {
    pub tokens: usize,
    /// The Kullback-Leibler divergence, in nats. Infinite if a logit is not finite.
    pub kl: f64,
    /// The share of positions at which the likeliest token is the same.
    pub agreement: f64,
}

impl LanguageModel {
    /// The tokens of the passage that models are compared on, as far as they fit the context.
    pub fn passage(&self) -> Vec<i32> {
        const MAX_TOKENS: usize = 160;
        let mut tokens = self.text.passage(self.decoder.vocabulary());
        tokens.truncate(MAX_TOKENS.min(self.decoder.context()));
        tokens
    }

    pub(crate) fn passage_tensor(&self) -> Tensor {
        let tokens = self.passage();
        Tensor::new([1, tokens.len()], tokens)
    }

    /// How far another form of the decoder is from the float one, on the passage.
    pub fn divergence_of(&self, decoder: &Decoder, progress: Progress) -> Result<Divergence> {
        let expected = match self.passage_stream.get() {
            Some(stream) => self.decoder.logits_of_stream(stream.clone())?,
            None => self.decoder.logits_after(&self.passage(), progress)?,
        };
        Divergence::between(&expected, &decoder.logits_after(&self.passage(), progress)?)
    }
}

impl Divergence {
    /// Between two tensors of logits, whose last rows are for the same positions.
    pub fn between(expected: &Tensor, actual: &Tensor) -> Result<Self> {
        let [words, actual_words] = [expected, actual].map(|logits| logits.shape().last().copied().unwrap_or(1));
        ensure!(words == actual_words, "the compiled model has {actual_words} logits, and its source has {words}");
        let (expected, actual) = (expected.values::<f32>(), actual.values::<f32>());
        let rows = expected.par_rchunks(words).zip(actual.par_rchunks(words));
        let rows: Vec<(f64, bool)> = rows.map(|(p, q)| (kl(p, q), likeliest(p) == likeliest(q))).collect();
        let kl = rows.iter().map(|row| row.0).sum::<f64>() / rows.len() as f64;
        Ok(Self {
            tokens: rows.len(),
            kl: if kl.is_nan() { f64::INFINITY } else { kl.max(0.0) },
            agreement: rows.iter().filter(|row| row.1).count() as f64 / rows.len() as f64,
        })
    }
}

fn likeliest(logits: &[f32]) -> usize {
    (0..logits.len()).fold(0, |best, at| if logits[at] > logits[best] { at } else { best })
}

fn kl(expected: &[f32], actual: &[f32]) -> f64 {
    let [expected_peak, actual_peak] = [expected, actual].map(|logits| logits[likeliest(logits)]);
    let (mut expected_total, mut actual_total, mut weighted) = (0.0, 0.0, 0.0);
    for (p, q) in expected.iter().zip(actual).map(|(p, q)| (p - expected_peak, q - actual_peak)) {
        let weight = f64::from(p.exp());
        expected_total += weight;
        actual_total += f64::from(q.exp());
        weighted += weight * f64::from(p - q);
    }
    weighted / expected_total + (actual_total / expected_total).ln()
}
