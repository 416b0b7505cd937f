//! Checks a compiled language model against its folder, by what the two predict.

use serde::Serialize;
use tenon_import::Session;
use tenon_ir::{Module, Result, Tensor, ensure};
use tenon_llm::{LanguageModel, logits_of_entries};
use tenon_quantize::Progress;

use super::MAX_KL;
use crate::verify::{self, Program, Standard};
use crate::{Format, Method, Source, Verification, VerifyOptions};

/// So many tokens at the end of the text go through `decode`, and the others through `prefill`.
const DECODED: usize = 32;
/// Dozens of layers add up their roundings.
const TOLERANCE: f64 = 1e-3;

/// How far a language model's predictions are from those of its float self, as means over a text.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// How many positions were compared.
    pub tokens: usize,
    /// The Kullback-Leibler divergence of the next token's probabilities, in nats.
    pub kl: f64,
    /// The share of positions at which the likeliest token is the same.
    pub agreement: f64,
}

#[doc(hidden)]
impl From<tenon_llm::Divergence> for Divergence {
    fn from(tenon_llm::Divergence { tokens, kl, agreement }: tenon_llm::Divergence) -> Self {
        Self { tokens, kl, agreement }
    }
}

pub(crate) fn verify(
    source: &Source,
    compiled: &Source,
    options: &VerifyOptions,
    session: &mut Session,
) -> Result<Verification> {
    let model = super::read(source, session)?;
    let mut compiled = compiled.clone();
    compiled.all_signatures = true;
    let progress = |step: &str, done, total| {
        options.progress.tell(step, done, total);
        Ok(())
    };
    check(&model, &compiled.load_entries(&mut compiled.session())?, None, options, &progress)
}

pub(super) fn check(
    model: &LanguageModel,
    compiled: &Module,
    program: Option<&Program>,
    options: &VerifyOptions,
    progress: Progress,
) -> Result<Verification> {
    let tokens = tokens(model, options, tenon_llm::context_of(compiled)?)?;
    let (prompt, decoded) = tokens.split_at(tokens.len() - DECODED.min(tokens.len().div_ceil(2)));
    let all = model.decoder.logits_after(&tokens, progress)?;
    let actual = match program {
        Some(program) => {
            let logits = program.run(&[Tensor::vector(tokens.clone())], 1, decoded.len())?.concat();
            Tensor::from_bytes(all.dtype(), [decoded.len(), model.decoder.vocabulary()], logits.into())?
        }
        None => logits_of_entries(compiled, prompt, decoded, progress)?,
    };
    let divergence = Divergence::from(tenon_llm::Divergence::between(&all, &actual)?);
    let expected =
        Tensor::from_bytes(all.dtype(), actual.shape(), all.bytes().slice(all.bytes().len() - actual.bytes().len()..))?;

    let is_lossy = compiled.entries.iter().any(verify::is_narrow);
    let standard = match (options.min_sqnr, options.tolerance) {
        (Some(decibels), _) => Standard::Sqnr(decibels),
        (None, None) if is_lossy => Standard::Sqnr(f64::MIN),
        (None, tolerance) => Standard::Tolerance(tolerance.unwrap_or(TOLERANCE)),
    };
    let mut logits = standard.check("logits", &expected, &actual)?;
    let max_kl = options.max_kl.unwrap_or(MAX_KL);
    if divergence.kl > max_kl {
        (logits.passed, logits.problem) = (false, Some(format!("the KL divergence is above {max_kl}")));
    }
    let mut found = Verification {
        passed: logits.passed,
        method: if program.is_some() { Method::GeneratedC } else { Method::Interpreter },
        outputs: vec![logits],
        divergence: Some(divergence),
        ..Verification::default()
    };
    if !options.expected.is_empty() {
        let whole = model.decoder.without_cache()?;
        found.expected = verify::check(&whole, Format::HuggingFace, None, options, &mut Session::default())?.expected;
        found.passed &= found.expected.iter().all(|output| output.passed);
    }
    Ok(found)
}

/// The user's, or else a passage of prose.
fn tokens(model: &LanguageModel, options: &VerifyOptions, context: usize) -> Result<Vec<i32>> {
    let context = context.min(model.decoder.context());
    let [(name, array)] = &options.inputs[..] else {
        ensure!(
            options.inputs.is_empty() && options.run.pictures.is_empty(),
            "a language model has one input, \"tokens\""
        );
        return Ok(model.passage().into_iter().take(context).collect());
    };
    ensure!(
        name == "tokens" && array.0.dtype().is_integer(),
        "a language model has one input, the integers \"tokens\""
    );
    ensure!(
        (1..=context).contains(&array.0.len()),
        "there are {} tokens, and the context holds {context}",
        array.0.len()
    );
    Ok(array.0.to_i64s().into_iter().map(|token| token.try_into().unwrap_or(-1)).collect())
}
