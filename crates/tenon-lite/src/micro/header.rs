//! A C++ header with a file as an array, the operators that it needs, and the size of its arena.

use std::collections::BTreeSet;
use std::fmt::Write;

use bytes::Bytes;
use tenon_ir::{Result, error};

use super::arena_bytes;
use crate::schema::{Builtin, Model, OperatorCode, Options};

const BYTES_IN_A_LINE: usize = 18;

/// The header's text. Its names start with `prefix`, less what cannot be in an identifier.
pub fn header(file: &Bytes, prefix: &str) -> Result<String> {
    let model = Model::read(file)?;
    let methods = model.operator_codes.iter().map(method).collect::<Result<BTreeSet<String>>>()?;
    let registrations: String =
        methods.iter().map(|name| format!("  TF_LITE_ENSURE_STATUS(resolver.Add{name}());\n")).collect();
    let handles =
        model.subgraphs.iter().flat_map(|graph| &graph.operators).filter_map(|operator| match &operator.options {
            Options::VarHandle(handle) => Some((&handle.container, &handle.shared_name)),
            _ => None,
        });
    let variables = handles.collect::<BTreeSet<_>>().len();

    let mut array = String::new();
    for line in file.chunks(BYTES_IN_A_LINE) {
        array.push_str("\n ");
        line.iter().for_each(|byte| write!(array, " {byte:#04x},").expect("writing to a string succeeds"));
    }
    let (name, arena, length, count) = (identifier(prefix), arena_bytes(file)?, file.len(), methods.len().max(1));
    let upper = name.to_ascii_uppercase();
    Ok(format!(
        "// A model for TFLite Micro, written by tenon.
#ifndef {upper}_H_
#define {upper}_H_

#include \"tensorflow/lite/micro/micro_mutable_op_resolver.h\"

// Enough for the reference kernels, and for CMSIS-NN on any Cortex-M.
#define {upper}_ARENA_BYTES {arena}
// If not 0, the interpreter needs tflite::MicroResourceVariables for so many.
#define {upper}_RESOURCE_VARIABLES {variables}
#define {upper}_TFLITE_BYTES {length}

using {name}_resolver = tflite::MicroMutableOpResolver<{count}>;

inline TfLiteStatus {name}_register_ops({name}_resolver& resolver) {{
{registrations}  return kTfLiteOk;
}}

alignas(16) inline constexpr unsigned char {name}_tflite[{upper}_TFLITE_BYTES] = {{{array}
}};

#endif
"
    ))
}

fn identifier(text: &str) -> String {
    let word: String = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if word.starts_with(|c: char| c.is_ascii_alphabetic()) { word } else { format!("model_{word}") }
}

/// What follows `Add` in the name of the resolver's method.
fn method(code: &OperatorCode) -> Result<String> {
    let capitalized = |word: &str| word[..1].to_owned() + &word[1..].to_ascii_lowercase();
    Ok(match (Builtin::from_code(code.number()), code.custom_name.as_deref()) {
        (_, Some("TFLite_Detection_PostProcess")) => "DetectionPostprocess".into(),
        (_, Some("CIRCULAR_BUFFER")) => "CircularBuffer".into(),
        (_, Some("ethos-u")) => "EthosU".into(),
        (Some(Builtin::CUSTOM) | None, name) => {
            let cause =
                error!("TFLite Micro's resolver has no method for the custom op {:?}", name.unwrap_or_default());
            return Err(cause.with_help("leave out --emit-header, and register the op yourself"));
        }
        (Some(Builtin::BATCH_MATMUL), _) => "BatchMatMul".into(),
        (Some(Builtin::CUMSUM), _) => "CumSum".into(),
        (Some(Builtin::PADV2), _) => "PadV2".into(),
        (Some(Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM), _) => "UnidirectionalSequenceLSTM".into(),
        (Some(builtin), _) => builtin.name().split('_').map(capitalized).collect::<String>().replace("2d", "2D"),
    })
}
