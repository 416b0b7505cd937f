//! A program that runs a model on files: what is particular to the model, and then `kernels/main.c`.

use super::NOTICE;
use super::interface::Interface;
use super::syntax::list;

pub(super) fn main(interface: &Interface) -> String {
    let Interface { prefix, macros, header_name, ports, inputs, .. } = interface;
    let (arena, state) = (ports.len(), interface.state_bytes.map(|_| ports.len() + 1));
    let state_bytes = state.map_or("0".into(), |_| format!("{macros}_STATE_BYTES"));
    let sizes = ports.iter().map(|port| format!("{}_BYTES", port.macros));
    let sizes = list(sizes.chain([format!("{macros}_ARENA_BYTES"), state_bytes]));
    let start = state.map_or("(void)buffers".into(), |state| format!("{prefix}_reset(buffers[{state}])"));
    let arguments = list([arena].into_iter().chain(state).chain(0..ports.len()).map(|at| format!("buffers[{at}]")));
    format!(
        "{NOTICE}
#include <stddef.h>

#include \"{header_name}\"

enum {{ INPUTS = {inputs}, OUTPUTS = {} }};

/* The buffers are the inputs, the outputs, the arena and the state. */
static const size_t sizes[] = {{{sizes}}};
static void start(void **buffers) {{ {start}; }}
static int call(void **buffers) {{ return {prefix}_run({arguments}); }}

{}",
        ports.len() - inputs,
        include_str!("../../kernels/main.c")
    )
}
