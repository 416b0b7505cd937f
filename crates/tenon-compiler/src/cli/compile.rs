//! `tenon compile`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;

use super::quantize::{self, PortTypeArgs};
use super::source::SourceArgs;
use super::verify::CheckArgs;
use super::{Console, Status, text};
use crate::output::refuse_overwriting;
use crate::{Compilation, CompileOptions, Memory, Optimize, Result, Source};

const EXAMPLES: &str = "\
Examples:
  tenon compile model.onnx -o model.tflite
  tenon compile model.onnx --dim batch=1 --io-layout channels-last -o model.tflite
  tenon compile saved_model --input-shape image=1x96x96x1 -o model.c
  tenon compile SmolLM2-135M-Instruct --quantize int4 -o chat.litertlm";

/// Compile a model to TFLite, Circle or C
#[derive(Args)]
#[command(after_help = EXAMPLES, group = CheckArgs::requiring("verify"))]
pub(super) struct Compile {
    /// The file to write: .tflite, .circle, .c or .litertlm
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Make only the changes that the target needs
    #[arg(long, conflicts_with = "optimize")]
    no_optimize: bool,
    #[command(flatten)]
    options: CompileOptions,
    #[command(flatten)]
    port_types: PortTypeArgs,
    /// Compare the result with the source, and write it only if they agree
    #[arg(long, help_heading = "Verifying")]
    verify: bool,
    #[command(flatten, next_help_heading = "Verifying")]
    checking: CheckArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// More models for the same output, as with --entry
    #[arg(value_name = "MORE_MODELS", help_heading = None)]
    more_models: Vec<PathBuf>,
}

impl Compile {
    pub(super) fn execute(self, console: &Console) -> Result<Status> {
        let (source, output, options) = self.into_job()?;
        execute(&source, &output, &CompileOptions { progress: console.progress(), ..options }, console)
    }

    pub(super) fn into_job(self) -> Result<(Source, PathBuf, CompileOptions)> {
        let mut options = self.options;
        for output in options.report.iter().chain([&self.output]) {
            refuse_overwriting(output, &self.checking.files())?;
        }
        if self.no_optimize {
            options.optimize = Some(Optimize::Off);
        }
        (options.input_types, options.output_types) = self.port_types.into_types();
        let checking = self.checking.into_options()?;
        if let Some(quantize) = &mut options.quantize {
            quantize.resize = checking.run.resize;
        }
        options.verify = self.verify.then_some(checking);
        let mut source = self.source.into_source();
        source.entries.splice(..0, self.more_models);
        Ok((source, self.output, options))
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
    let file = |(position, path): (usize, &PathBuf)| match position {
        0 => format!("{} ({})", path.display(), text::metric(compiled.bytes, "B")),
        _ => path.display().to_string(),
    };
    let mut summary = format!(
        "wrote {} in {:.2} s\n{} became {}, with {} left\n",
        text::list(compiled.files_written.iter().enumerate().map(file)),
        time.as_secs_f64(),
        text::counted(compiled.ops_before.values().sum(), "op"),
        compiled.ops.values().sum::<usize>(),
        text::counted(compiled.ops.get("transpose").copied().unwrap_or(0), "transpose"),
    );
    for entry in &compiled.entries {
        summary.extend((compiled.entries.len() > 1).then(|| format!("entry {}\n", entry.name)));
        summary += &text::tensors(&[("input", &entry.inputs), ("output", &entry.outputs)]);
    }
    summary.extend(compiled.memory.map(describe_memory));
    summary.extend(
        compiled.min_runtime_version.iter().map(|version| format!("needs TensorFlow Lite {version} or later\n")),
    );
    summary.extend(compiled.quantization.as_ref().map(quantize::describe));
    summary.extend(compiled.verification.as_ref().map(super::verify::describe));
    summary
}

fn describe_memory(memory: Memory) -> String {
    let Memory { arena_bytes, state_bytes, input_bytes, output_bytes, stack_bytes, flash_bytes } = memory;
    let ram = match stack_bytes {
        Some(stack_bytes) => format!(
            "{} bytes: arena {arena_bytes}, inputs {input_bytes}, outputs {output_bytes}, state {state_bytes}, \
             stack at most {stack_bytes} on a Cortex-M",
            arena_bytes + input_bytes + output_bytes + state_bytes + stack_bytes
        ),
        None => format!("{arena_bytes} bytes of arena, with the inputs, the outputs and the state"),
    };
    format!("RAM: {ram}\nFlash: {flash_bytes} bytes, and the code\n")
}
