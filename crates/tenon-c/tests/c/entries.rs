//! Several entries in one file.

use tenon_c::{Options, generate};
use tenon_ir::{Model, Module};

use crate::build::{model, run_program, with_states};

fn entry(name: &str, text: &str, states: usize) -> Model {
    Model { signature: Some(name.into()), ..with_states(model(text), states) }
}

#[test]
fn entries_share_the_state_and_have_functions_of_their_own() {
    let add = entry("add", "%x = input f32[2]\n%s = input f32[2]\n%t = add %s %x\nreturn %t", 1);
    let read = entry("read it", "%s = input f32[2]\n%y = mul %s %s\nreturn %y %s", 1);
    let stateless = entry("Read-It", "%x = input f32[3]\n%y = neg %x\nreturn %y", 0);
    let code = generate(&Module { entries: vec![add, read, stateless] }, &Options::default()).unwrap();
    let program = "
        int main(void) {
            double arena[1], state[MODEL_STATE_BYTES / 8];
            float x[MODEL_READ_IT_2_INPUT_0_ELEMENTS] = {2, 3, 4}, y[MODEL_READ_IT_OUTPUT_0_ELEMENTS], z[3];
            model_reset(state);
            if (model_add_run(arena, state, x) || model_Read_It_2_run(arena, state, x, z) || model_read_it_run(arena, state, y)) return 1;
            return y[0] != 9 || y[1] != 25 || z[2] != -4 || MODEL_ARENA_BYTES > 8 || MODEL_STATE_BYTES != 8;
        }";
    run_program(&code, program, "");
}

#[test]
fn entries_store_their_weights_once_whatever_their_sizes() {
    let convolving = |side: usize| {
        let text = format!(
            "%x = input f32[1,{side},{side},32]
            %w = constant f32[32,3,3,32] ...
            %y = conv %x %w window=[3 pad [1,1],3 pad [1,1]] groups=1
            return %y"
        );
        entry(&format!("side{side}"), &text, 0)
    };
    let weight_bytes = |entries| generate(&Module { entries }, &Options::default()).unwrap().weight_bytes;
    assert_eq!(weight_bytes(vec![convolving(56), convolving(3)]), weight_bytes(vec![convolving(56)]));
}
