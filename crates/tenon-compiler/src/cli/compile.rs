//! `tenon compile`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;

use super::quantize::{self, QuantizeArgs};
use super::source::SourceArgs;
use super::values::{word, word_where};
use super::verify::CheckArgs;
use super::{Console, Status, text};
use crate::output::refuse_overwriting;
use crate::{Compilation, CompileOptions, Format, Memory, Optimize, Profile, Result, Source};

const EXAMPLES: &str = "\
Examples:
  tenon compile model.onnx -o model.tflite
  tenon compile model.onnx --dim batch=1 --io-layout channels-last -o model.tflite
  tenon compile saved_model --input-shape image=1x96x96x1 -o model.c";

/// Compile a model to TFLite, Circle or C
#[derive(Args)]
#[command(after_help = EXAMPLES, group = CheckArgs::requiring("verify"))]
pub(super) struct Compile {
    /// The file to write: .tflite, .circle or .c
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The format to write, if the output's name does not tell it
    #[arg(long, value_name = "FORMAT", value_parser = word_where(|format| Format::WRITTEN.contains(&format)), ignore_case = true)]
    to: Option<Format>,
    /// Write only what this TFLite runtime runs
    #[arg(long, default_value = "cpu", value_parser = word::<Profile>(), ignore_case = true)]
    profile: Profile,
    /// What to optimise for [default: speed, and size under --profile micro]
    #[arg(long, value_name = "GOAL", value_parser = word::<Optimize>(), ignore_case = true)]
    optimize: Option<Optimize>,
    /// Make only the changes that the target needs
    #[arg(long, conflicts_with = "optimize")]
    no_optimize: bool,
    /// Write the names of the classes, one a line in this file, as TFLite metadata
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// What the names in generated C start with [default: the output's stem]
    #[arg(long)]
    prefix: Option<String>,
    /// With C, also write STEM_main.c, a program that runs and times the model on raw files
    #[arg(long)]
    emit_main: bool,
    /// With --profile micro, also write STEM.h: the model as an array, its op resolver and its arena's size
    #[arg(long)]
    emit_header: bool,
    /// Also write a page that draws the result, with what quantization costs each layer
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the IR after each pass into this folder, for debugging
    #[arg(long, value_name = "FOLDER")]
    dump_ir: Option<PathBuf>,
    #[command(flatten)]
    quantizing: QuantizeArgs,
    /// Compare the result with the source, and write it only if they agree
    #[arg(long, help_heading = "Verifying")]
    verify: bool,
    #[command(flatten, next_help_heading = "Verifying")]
    checking: CheckArgs,
    #[command(flatten)]
    source: SourceArgs,
}

impl Compile {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        for output in self.report.iter().chain([&self.output]) {
            refuse_overwriting(output, &self.checking.files())?;
        }
        let options = CompileOptions {
            format: self.to,
            optimize: if self.no_optimize { Some(Optimize::Off) } else { self.optimize },
            profile: self.profile,
            labels: self.labels,
            prefix: self.prefix,
            emit_main: self.emit_main,
            emit_header: self.emit_header,
            dump_ir: self.dump_ir,
            report: self.report,
            verify: self.verify.then(|| self.checking.options()).transpose()?,
            progress: console.progress(),
            ..self.quantizing.into_options(self.checking.running.resize)
        };
        execute(&self.source.into_source(), &self.output, &options, console)
    }
}

pub(super) fn execute(source: &Source, output: &Path, options: &CompileOptions, console: &Console) -> Result<Status> {
    let start = Instant::now();
    let compiled = crate::compile(source, output, options)?;
    console.warn(&compiled.warnings);
    console.summarize(&compiled, &summary(&compiled, start.elapsed()))?;
    Ok(Status::Done)
}

fn summary(compiled: &Compilation, time: Duration) -> String {
    let mut summary = format!(
        "wrote {} ({}) in {:.2} s\n{} became {}, with {} left\n",
        text::list(compiled.files_written.iter().map(|file| file.display())),
        text::metric(compiled.bytes, "B"),
        time.as_secs_f64(),
        text::counted(compiled.ops_before.values().sum(), "op"),
        compiled.ops.values().sum::<usize>(),
        text::counted(compiled.ops.get("transpose").copied().unwrap_or(0), "transpose"),
    );
    summary += &text::tensors(&[("input", &compiled.inputs), ("output", &compiled.outputs)]);
    if let Some(Memory { arena_bytes: arena, state_bytes: state, flash_bytes: flash }) = compiled.memory {
        let state = if state > 0 { format!(" and {state} of state") } else { String::new() };
        summary += &format!("RAM: {arena} bytes of arena{state}. Flash: {flash} bytes, and the code.\n");
    }
    summary.extend(compiled.quantization.as_ref().map(quantize::describe));
    summary.extend(compiled.verification.as_ref().map(super::verify::describe));
    summary
}
