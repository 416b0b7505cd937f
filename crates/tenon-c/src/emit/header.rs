//! The header, which is the contract with a model's user: later releases only add to it.

use tenon_ir::DType;

use super::NOTICE;
use super::interface::{Interface, Port};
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

pub(super) fn declarations(interface: &Interface, weight_bytes: usize) -> String {
    let Interface { macros, prefix, inputs, .. } = interface;
    let mut out = Lines::default();
    out.push("/* Working memory for one call: aligned to 64 bytes, with any contents. */");
    code!(out, "#define {macros}_ARENA_BYTES {}", interface.arena_bytes);
    if let Some(bytes) = interface.state_bytes {
        code!(out, "/* Memory that lasts between calls: aligned to 8 bytes, and set by {prefix}_reset. */");
        code!(out, "#define {macros}_STATE_BYTES {bytes}");
    }
    code!(
        out,
        "/* Read-only data. To place it, define {macros}_WEIGHTS_SECTION as a string when building the source. */"
    );
    code!(out, "#define {macros}_WEIGHT_BYTES {weight_bytes}\n");
    code!(out, "#define {macros}_INPUT_COUNT {inputs}");
    code!(out, "#define {macros}_OUTPUT_COUNT {}\n", interface.ports.len() - inputs);
    interface.ports.iter().for_each(|port| describe(port, &mut out));
    out.push("/* Inputs may overlap one another, and if this is 1 also the outputs. Nothing else may overlap. */");
    code!(out, "#define {macros}_OUTPUTS_MAY_OVERLAP_INPUTS {}\n", u8::from(interface.outputs_may_overlap_inputs));
    if let Some(signature) = interface.reset_signature() {
        code!(out, "{signature};\n");
    }
    out.push("/* Runs the model on row-major tensors. Returns 0 when done, 1 if an index was out of range,");
    out.push("   2 if an integer was divided by zero, and 3 if one of the model's own checks failed.");
    out.push("   After a failure, the outputs and the state are undefined. */");
    code!(out, "{};", interface.run_signature());
    out.finish()
}

fn describe(Port { name, parameter, macros, ty }: &Port, out: &mut Lines) {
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
