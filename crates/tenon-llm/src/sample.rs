//! Text that a model writes itself, which shows the quantizer what its layers see.

use tenon_eval::Interpreter;
use tenon_ir::{Result, Tensor};
use tenon_quantize::Progress;

use crate::decoder::Decoder;
use crate::entries::{Phase, native};

/// Vocabularies start with their common tokens.
const COMMON_TOKENS: usize = 8192;

impl Decoder {
    /// Tokens `[batch, length]`. Each sequence opens with `opening` and a random token, so that they differ in kind.
    pub(crate) fn sample(self, [batch, length]: [usize; 2], opening: &[i32], progress: Progress) -> Result<Tensor> {
        let mut random = fastrand::Rng::with_seed(0);
        let model = native::batched_entry(&self, Phase::Decode, batch, length)?;
        let mut interpreter = Interpreter::new(&model).with_memory_limit(u64::MAX);
        let common = self.vocabulary().min(COMMON_TOKENS);
        let mut sequences: Vec<_> = (0..batch).map(|_| [opening, &[random.usize(..common) as i32]].concat()).collect();
        for position in 0..length - 1 {
            progress("sampling text", position, length - 1)?;
            let tokens = Tensor::new([batch, 1], sequences.iter().map(|tokens| tokens[position]).collect());
            let logits = interpreter.run(&[tokens, Tensor::vector(vec![position as i32])])?.remove(0);
            for (tokens, logits) in sequences.iter_mut().zip(logits.values().chunks(self.vocabulary())) {
                if tokens.len() == position + 1 {
                    tokens.push(draw(logits, random.f32()));
                }
            }
        }
        progress("sampling text", length - 1, length - 1)?;
        Ok(Tensor::new([batch, length], sequences.iter().flat_map(|tokens| &tokens[..length]).copied().collect()))
    }
}

/// The token at which the probabilities add up to `share`.
fn draw(logits: &[f32], share: f32) -> i32 {
    let peak = logits.iter().copied().fold(f32::MIN, f32::max);
    let mut total = 0.0;
    let add = |logit: &f32| {
        total += f64::from((logit - peak).exp());
        total
    };
    let sums: Vec<f64> = logits.iter().map(add).collect();
    sums.partition_point(|&sum| sum < total * f64::from(share)).min(logits.len() - 1) as i32
}
