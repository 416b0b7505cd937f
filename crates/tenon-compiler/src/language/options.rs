//! Which options a language model takes.

use tenon_ir::{Result, bail, ensure, error};
use tenon_llm::Precision;
use tenon_passes::target::Target;
use tenon_quantize::blocks::{Bits, InputScales};

use crate::{CompileOptions, Format, Layout, PortTypes, Profile, QuantizeMode, Source};

fn refuse_any(flags: &[(&str, bool)]) -> Result<()> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => bail!("{flag} does not apply to a language model"),
        None => Ok(()),
    }
}

/// Its interface is fixed, but for the context.
pub(super) fn check_source(source: &Source) -> Result<()> {
    source.refuse_foreign_options(Format::HuggingFace)?;
    refuse_any(&[
        ("--input-shape", !source.input_shapes.is_empty()),
        ("--input-value", !source.input_values.is_empty()),
        ("--dim", !source.dims.is_empty()),
        ("--input-name", !source.input_names.is_empty()),
        ("--output-name", !source.output_names.is_empty()),
        ("--info", source.info.is_some()),
        ("--encoding", source.encoding.is_some()),
        ("--entry", !source.entries.is_empty()),
        ("--state", !source.states.is_empty()),
        ("--max-detections", source.max_detections.is_some()),
        ("preprocessing", !source.preprocessing.is_empty()),
        ("--io-layout", source.io_layout != Layout::Source || !source.named_layouts.is_empty()),
    ])
    .map_err(|error| error.with_help("its inputs and outputs are fixed, and --context sizes its cache"))
}

pub(super) fn precision(format: Format, options: &CompileOptions, target: &dyn Target) -> Result<Precision> {
    if format == Format::Circle || options.profile != Profile::Cpu {
        let error =
            error!("{} cannot write a language model's cache at a position known only at run time", target.name());
        return Err(error.with_help("write .litertlm, .tflite or .c, without --profile"));
    }
    let is_given = |types: &PortTypes| types.all.is_some() || !types.named.is_empty();
    refuse_any(&[
        ("--inputs-in-arena", options.inputs_in_arena),
        ("--runtime", options.runtime.is_some()),
        ("--labels", options.labels.is_some()),
        ("--input-type", is_given(&options.input_types)),
        ("--output-type", is_given(&options.output_types)),
    ])?;
    let Some(asked) = &options.quantize else { return Ok(Precision::Float32) };
    refuse_any(&[
        ("--calibration", !asked.calibration.is_empty()),
        ("--integer-only", asked.integer_only),
        ("--min-sqnr", asked.min_sqnr.is_some()),
        ("--quantize int16x8", asked.mode == QuantizeMode::Int16x8),
    ])
    .map_err(|error| error.with_help("--quantize int4 and dynamic-range need no data"))?;
    if asked.mode == QuantizeMode::Float16 {
        ensure!(format != Format::C, "C computes from float32, int8 or int4 weights, and not from float16");
        return Ok(Precision::Float16);
    }
    let scales = InputScales::of(target)?.ok_or_else(|| error!("{} has no weights in blocks", target.name()))?;
    Ok(Precision::Integer(if asked.mode == QuantizeMode::Int4 { Bits::Four } else { Bits::Eight }, scales))
}
