//! A program that runs a model on files: what is particular to the model, and then `kernels/main.c`.

use super::NOTICE;
use super::interface::{Interface, Port};
use super::syntax::{c_type, list};

pub(super) fn main(interface: &Interface) -> String {
    let Interface { prefix, macros, header_name, entries, .. } = interface;
    let inputs: Vec<&Port> = entries.iter().flat_map(|entry| &entry.inputs).collect();
    let outputs: Vec<&Port> = entries.iter().flat_map(|entry| &entry.outputs).collect();
    // External weights are read as one more input, ahead of the others.
    let weights = interface.has_external_weights.then_some(0);
    let first_input = weights.iter().len();
    let arena = first_input + inputs.len() + outputs.len();
    let state = interface.state_bytes.map(|_| arena + 1);
    let state_bytes = state.map_or("0".into(), |_| format!("{macros}_STATE_BYTES"));
    let sizes = inputs.iter().chain(&outputs).map(|port| format!("{}_BYTES", port.macros));
    let sizes = weights.map(|_| format!("{macros}_WEIGHT_BYTES")).into_iter().chain(sizes);
    let sizes = list(sizes.chain([format!("{macros}_ARENA_BYTES"), state_bytes]));
    let start = state.map_or("(void)buffers".into(), |state| format!("{prefix}_reset(buffers[{state}])"));

    let mut next_input = first_input..;
    let mut next_output = first_input + inputs.len()..;
    let mut calls = String::new();
    for entry in entries {
        let memory = weights.into_iter().chain([arena]).chain(state).map(|at| format!("buffers[{at}]"));
        let ports = entry.inputs.iter().zip(&mut next_input).chain(entry.outputs.iter().zip(&mut next_output));
        let ports = ports.map(|(port, at)| format!("({} *)buffers[{at}]", c_type(port.ty.dtype)));
        calls += &format!("    if (!status) status = {}({});\n", entry.function, list(memory.chain(ports)));
    }
    format!(
        "{NOTICE}
#include <stddef.h>

#include \"{header_name}\"

enum {{ INPUTS = {}, OUTPUTS = {} }};

/* The buffers are the inputs, the outputs, the arena and the state. */
static const size_t sizes[] = {{{sizes}}};
static void start(void **buffers) {{ {start}; }}
static int call(void **buffers) {{
    int status = 0;
{calls}    return status;
}}

{}",
        first_input + inputs.len(),
        outputs.len(),
        super::library::text("main.c")
    )
}
