//! The header, which is the contract with a model's user: later releases only add to it.

use tenon_ir::DType;

use super::NOTICE;
use super::interface::{Entry, Interface, Port};
use super::syntax::{self, Lines, code};

pub(super) fn header(interface: &Interface, fingerprint: u32, declarations: &str) -> String {
    let macros = &interface.macros;
    format!(
        "{NOTICE}
#ifndef {macros}_FINGERPRINT
/* The source file checks this, so that it builds only with its own header. */
#define {macros}_FINGERPRINT {fingerprint:#010x}

#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {{
#endif

{declarations}
#ifdef __cplusplus
}}
#endif

#endif
"
    )
}

pub(super) fn declarations(interface: &Interface, weight_bytes: usize, layers: usize) -> String {
    let Interface { macros, prefix, .. } = interface;
    let mut out = Lines::default();
    out.push("/* Working memory for one call: aligned to 64 bytes, with any contents. */");
    code!(out, "#define {macros}_ARENA_BYTES {}", interface.arena_bytes);
    if let Some(bytes) = interface.state_bytes {
        code!(out, "/* Memory that lasts between calls: aligned to 8 bytes, and set by {prefix}_reset. */");
        code!(out, "#define {macros}_STATE_BYTES {bytes}");
    }
    out.push(match interface.has_external_weights {
        true => "/* The file of weights. Map it, or read it into memory that is aligned to 64 bytes. */".into(),
        false => format!(
            "/* Read-only data. To place it, define {macros}_WEIGHTS_SECTION as a string when building the source. */"
        ),
    });
    code!(out, "#define {macros}_WEIGHT_BYTES {weight_bytes}\n");
    code!(
        out,
        "/* If {macros}_AFTER_LAYER is defined when the source is built, as a macro or as the name of a function,"
    );
    out.push("   it is called after each layer, or each band of one. Layers have numbers below the count. */");
    code!(out, "#define {macros}_LAYER_COUNT {layers}");
    code!(out, "#ifdef {macros}_AFTER_LAYER");
    code!(out, "void ({macros}_AFTER_LAYER)(int layer, const char *name);");
    out.push("#endif\n");
    if let Some(signature) = interface.reset_signature() {
        code!(out, "{signature};\n");
    }
    let entries = interface.entries.iter().map(|entry| declare_entry(interface, entry));
    out.finish() + &entries.collect::<Vec<_>>().join("\n")
}

fn declare_entry(interface: &Interface, entry: &Entry) -> String {
    let macros = &entry.macros;
    let mut out = Lines::default();
    code!(out, "#define {macros}_INPUT_COUNT {}", entry.inputs.len());
    code!(out, "#define {macros}_OUTPUT_COUNT {}\n", entry.outputs.len());
    entry.ports().for_each(|port| describe(port, &mut out));
    out.push("/* Inputs may overlap one another, and if this is 1 also the outputs. Nothing else may overlap. */");
    code!(out, "#define {macros}_OUTPUTS_MAY_OVERLAP_INPUTS {}\n", u8::from(entry.outputs_may_overlap_inputs));
    out.push("/* Runs the model on row-major tensors. Returns 0 when done, 1 if an index was out of range,");
    out.push("   2 if an integer was divided by zero, and 3 if one of the model's own checks failed.");
    if interface.has_external_weights {
        out.push("   It returns 4 if the weights belong to another model.");
    }
    out.push("   After a failure, the outputs and the state are undefined. */");
    code!(out, "{};", interface.run_signature(entry));
    out.finish()
}

fn describe(Port { name, parameter, macros, ty, offset }: &Port, out: &mut Lines) {
    let encoding = match ty.dtype {
        DType::Bool => ", each 0 or 1",
        DType::F16 => ", as their bits",
        _ if ty.is_quantized() => ", where real = SCALE * (value - ZERO_POINT)",
        _ => "",
    };
    code!(out, "/* {parameter}: {} {}{encoding} */", ty.dtype.numpy_name(), ty.shape);
    let mut literal = String::new();
    syntax::push_string(name.as_bytes(), &mut literal);
    code!(out, "#define {macros}_NAME {literal}");
    code!(out, "#define {macros}_RANK {}", ty.rank());
    code!(out, "#define {macros}_SHAPE {{{}}}", if ty.rank() > 0 { syntax::list(&ty.shape) } else { "1".into() });
    code!(out, "#define {macros}_ELEMENTS {}", ty.shape.elements());
    code!(out, "#define {macros}_BYTES {}", ty.shape.elements() * ty.dtype.size());
    if let Some(offset) = offset {
        out.push(
            "/* Pass the arena plus this many bytes, and the input is not copied. The call overwrites it there. */",
        );
        code!(out, "#define {macros}_OFFSET {offset}");
    }
    if let Some(quant) = &ty.quant {
        let scales = syntax::list(quant.scales.iter().map(|&scale| syntax::float(scale)));
        let zero_points = syntax::list(&quant.zero_points);
        if let Some(axis) = quant.axis {
            code!(out, "#define {macros}_QUANTIZED_AXIS {axis}");
            code!(out, "#define {macros}_SCALES {{{scales}}}");
            code!(out, "#define {macros}_ZERO_POINTS {{{zero_points}}}");
        } else {
            code!(out, "#define {macros}_SCALE {scales}");
            code!(out, "#define {macros}_ZERO_POINT ({zero_points})");
        }
    }
    out.push("");
}
