//! How far a compiled model's predictions are from the float model's.

use rayon::prelude::*;
use tenon_eval::Interpreter;
use tenon_ir::{Model, Module, Result, Tensor, bail, ensure, error};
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

/// Feeds `prompt` to a compiled model's `prefill`, and then `decoded` to its `decode`. Gives the logits of the latter.
///
/// The entries may have either [`Interface`](crate::Interface).
pub fn logits_of_entries(module: &Module, prompt: &[i32], decoded: &[i32], progress: Progress) -> Result<Tensor> {
    let entry = |name: &str| {
        let found = module.entries.iter().find(|entry| entry.name().starts_with(name));
        found.map(with_states_as_ports).ok_or_else(|| error!("the compiled model has no signature {name:?}"))
    };
    let (prefill, decode) = (entry("prefill")?, entry("decode")?);
    let mut carried = Carried::new();
    let chunk = shape_of(&prefill, "tokens")?.iter().product::<usize>().max(1);
    for (number, tokens) in prompt.chunks(chunk).enumerate() {
        call(&prefill, tokens, number * chunk, &mut carried)?;
    }
    let mut all = Vec::new();
    for (done, &token) in decoded.iter().enumerate() {
        call(&decode, &[token], prompt.len() + done, &mut carried)?;
        all.extend(carried.remove("logits").ok_or_else(|| error!("\"decode\" has no output \"logits\""))?.to_f32s());
        progress("decoding", done + 1, decoded.len())?;
    }
    Tensor::try_new([decoded.len(), all.len() / decoded.len().max(1)], all)
}

/// How many tokens a compiled model's mask has room for. Without one, it is as many as its source's context.
pub fn context_of(module: &Module) -> Result<usize> {
    let masks = module.entries.iter().filter_map(|entry| shape_of(&with_states_as_ports(entry), "mask").ok()?.pop());
    let context = masks.min().unwrap_or(usize::MAX);
    ensure!(context > 0, "the compiled model's mask is empty");
    Ok(context)
}

/// The latest outputs, by name.
type Carried = std::collections::HashMap<String, Tensor>;

/// The entry with its ports under the names in its signature.
fn with_states_as_ports(entry: &Model) -> Model {
    let names = |ports: &[tenon_ir::Port]| -> Vec<String> {
        let own = ports.iter().map(|port| port.alias.clone().unwrap_or_else(|| port.name.clone()));
        own.chain(entry.states.iter().map(|state| state.name.clone())).collect()
    };
    Model::new(entry.graph.clone(), names(&entry.inputs), names(&entry.outputs))
}

fn shape_of(entry: &Model, input: &str) -> Result<Vec<usize>> {
    let value = entry.named_inputs().find(|(name, _)| *name == input).map(|(_, value)| value);
    let shape = value.and_then(|value| entry.graph.shape(value).sizes());
    shape.ok_or_else(|| error!("the compiled model has no input {input:?} of a fixed shape"))
}

/// Pads a short chunk as LiteRT-LM does: with token 0 at position 0, which sees nothing.
fn call(entry: &Model, tokens: &[i32], start: usize, carried: &mut Carried) -> Result<()> {
    let input = |(name, value): (&str, _)| {
        let shape = shape_of(entry, name)?;
        let count = shape.iter().product();
        let padded = |values: &dyn Fn(usize) -> i32| {
            (0..count).map(|at| if at < tokens.len() { values(at) } else { 0 }).collect()
        };
        match name {
            "tokens" => Tensor::try_new::<i32>(shape.clone(), padded(&|at| tokens[at])),
            "input_pos" | "position" => Tensor::try_new::<i32>(shape.clone(), padded(&|at| (start + at) as i32)),
            "mask" => {
                let capacity = shape.last().copied().unwrap_or(1);
                let is_seen = |at: usize| at / capacity < tokens.len() && at % capacity <= start + at / capacity;
                Tensor::try_new(shape.clone(), (0..count).map(|at| if is_seen(at) { 0.0 } else { -1e5f32 }).collect())
            }
            _ if name.starts_with("kv_cache_") => {
                carried.remove(name).map_or_else(|| Tensor::zeros(entry.graph.dtype(value), shape.clone()), Ok)
            }
            _ => bail!("the compiled model has the input {name:?}, which a language model does not take"),
        }
    };
    let inputs: Vec<Tensor> = entry.named_inputs().map(input).collect::<Result<_>>()?;
    let outputs = Interpreter::new(entry).with_memory_limit(u64::MAX).run(&inputs)?;
    carried.extend(entry.outputs.iter().map(|port| port.name.clone()).zip(outputs));
    Ok(())
}
