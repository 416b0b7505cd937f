//! `tenon verify`

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::run::RunArgs;
use super::source::SourceArgs;
use super::{Console, Status, text};
use crate::values::magnitude;
use crate::{Divergence, Method, OutputCheck, Result, Source, Verification, VerifyOptions, load_arrays};

const EXAMPLES: &str = "\
Examples:
  tenon verify model.onnx model.tflite
  tenon verify model.onnx model.tflite --inputs in.npz --expected out.npz

Both models are read by tenon, so only --expected checks how it reads the source.";

/// Compare a compiled model with its source, and name the first layer that differs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Verify {
    #[command(flatten)]
    source: SourceArgs,
    /// The .tflite, .circle or .litertlm file, which another converter may have written
    #[arg(required_unless_present = "expected", help_heading = None)]
    compiled: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Verifying")]
    checking: CheckArgs,
    /// Judge by signal-to-noise ratio, and ask for this much [default: 15, for quantized models only]
    #[arg(long, value_name = "DB", value_parser = magnitude, conflicts_with = "tolerance")]
    min_sqnr: Option<f64>,
}

/// The flags that `verify` shares with `compile --verify`.
#[derive(Args)]
pub(super) struct CheckArgs {
    #[command(flatten)]
    running: RunArgs,
    /// An .npz file with the outputs that your own framework computes from --inputs
    #[arg(long, value_name = "FILE")]
    expected: Option<PathBuf>,
    #[command(flatten)]
    options: VerifyOptions,
}

impl CheckArgs {
    /// Makes these flags wrong usage without another.
    pub(super) fn requiring(flag: &'static str) -> ArgGroup {
        let flags = ["inputs", "memory_limit", "expected", "seed", "tolerance", "max_kl"];
        ArgGroup::new("checking").args(flags).multiple(true).requires(flag)
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.running.inputs.iter().chain(&self.expected).cloned().collect()
    }

    pub(super) fn into_options(self) -> Result<VerifyOptions> {
        let (inputs, run) = self.running.load()?;
        let expected = self.expected.map(load_arrays).transpose()?.unwrap_or_default();
        Ok(VerifyOptions { inputs, expected, run, ..self.options })
    }
}

impl Verify {
    /// The source, the compiled model and the options.
    pub(super) fn into_job(self) -> Result<(Source, Option<Source>, VerifyOptions)> {
        let options = VerifyOptions { min_sqnr: self.min_sqnr, ..self.checking.into_options()? };
        Ok((self.source.into_source(), self.compiled.map(Source::file), options))
    }

    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let (source, compiled, options) = self.into_job()?;
        let found =
            crate::verify(&source, compiled.as_ref(), &VerifyOptions { progress: console.progress(), ..options })?;
        console.warn(&found.warnings);
        console.report(&found, &describe(&found))?;
        Ok(if found.passed { Status::Done } else { Status::Mismatch })
    }
}

pub(super) fn describe(found: &Verification) -> String {
    let subject = match found.method {
        Method::Interpreter => "the compiled model",
        Method::Float16 => "the compiled model, in float16,",
        Method::GeneratedC => "the generated C, built and run,",
    };
    let mut report = section(subject, "the source", &found.outputs);
    report += &section("the source, as tenon reads it,", "the expected outputs", &found.expected);
    report.extend(found.divergence.map(divergence));
    if let Some(culprit) = &found.culprit {
        report += &format!("the first node whose value is lost is {:?}\n", culprit.node);
        if let [_, .., last] = culprit.layer.as_slice() {
            report += &format!("the fault is in it or after it, no later than {last:?}\n");
        }
    }
    report
}

pub(super) fn divergence(Divergence { tokens, kl, agreement }: Divergence) -> String {
    let (tokens, percent) = (text::counted(tokens, "token"), 100.0 * agreement);
    format!("against float, on {tokens}: KL divergence {kl:.4}, and top-1 agreement {percent:.1} %\n")
}

fn section(subject: &str, reference: &str, checks: &[OutputCheck]) -> String {
    let row = |check: &OutputCheck| {
        vec![
            if check.passed { "ok" } else { "DIFFERS" }.to_owned(),
            check.name.clone(),
            check.max_error.map_or(String::new(), |error| format!("largest error {error:.1e}")),
            check.sqnr.map_or(String::new(), |sqnr| format!("{sqnr:.1} dB")),
            check.problem.clone().unwrap_or_default(),
        ]
    };
    let verb = if checks.iter().all(|check| check.passed) { "matches" } else { "differs from" };
    text::section(&format!("{subject} {verb} {reference}"), checks.iter().map(row))
}
