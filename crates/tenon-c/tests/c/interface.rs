//! The header's contract, and what is refused.

use std::fs;

use tempfile::TempDir;
use tenon_c::Options;
use tenon_ir::{DType, Model, Op, Origin, Type};

use crate::build::{STRICT, command, generate, model, run_program, succeed, write};

fn named(stem: &str) -> Options {
    Options { prefix: stem.into(), header_name: format!("{stem}.h"), ..Options::default() }
}

fn scaling(factor: f32) -> Model {
    model(&format!("%x = input f32[2]\n%k = constant f32[1] {factor:?}\n%y = mul %x %k\nreturn %y"))
}

#[test]
fn any_names_give_valid_c_and_stay_text() {
    let names = ["*/ #include", "int", "1/x:0", "1.x-0", "вход", "输入", "", "a\\\n??/\"\0", "arena", "/*"];
    let mut b = tenon_eval::builder();
    let inputs = names.map(|_| b.input(Type::new(DType::F32, &[2][..])).unwrap());
    let outputs = names.iter().zip(inputs).map(|(name, x)| {
        b.set_origin(Origin::new(name));
        b.emit(Op::RELU, &[x]).unwrap()
    });
    let outputs: Vec<_> = outputs.collect();
    let model = Model::new(b.finish(&outputs).unwrap(), names, names);

    let folder = TempDir::new().unwrap();
    write(folder.path(), "3 d-net", &generate(&model, &named("3 d-net")).unwrap());
    let print =
        |at| format!("fwrite(MODEL_3_D_NET_INPUT_{at}_NAME, 1, sizeof MODEL_3_D_NET_INPUT_{at}_NAME - 1, stdout);");
    let prints: String = (0..names.len()).map(print).collect();
    let program = format!("#include <stdio.h>\n#include \"3 d-net.c\"\nint main(void) {{ {prints} return 0; }}\n");
    fs::write(folder.path().join("names.c"), program).unwrap();
    succeed(folder.path(), &format!("cc {STRICT} names.c -lm -o names"));
    assert_eq!(command(folder.path(), "./names").output().unwrap().stdout, names.concat().as_bytes());
}

#[test]
fn two_models_link_into_one_cpp_program_without_writable_data() {
    let folder = TempDir::new().unwrap();
    let quantized = model(
        "%x = input i8<0.5,-3>[1,2]\n%w = constant f32[1,2] [1.0,2.0]\n%r = dequantize %x\n%y = add %r %w\nreturn %y",
    );
    write(folder.path(), "first", &generate(&quantized, &named("first")).unwrap());
    write(folder.path(), "second", &generate(&scaling(3.0), &named("second")).unwrap());
    let program = r#"
        #include "first.h"
        #include "second.h"
        static_assert(FIRST_INPUT_0_SCALE == 0.5f && FIRST_INPUT_0_ZERO_POINT == -3 && FIRST_OUTPUT_0_BYTES == 8, "");
        int main() {
            const int shape[FIRST_INPUT_0_RANK] = FIRST_INPUT_0_SHAPE;
            const int8_t x[FIRST_INPUT_0_ELEMENTS] = {-1, 5};
            float between[2], y[2];
            return first_run(0, x, between) || second_run(0, between, y) || y[0] != 6 || y[1] != 18 || shape[1] != 2;
        }"#;
    fs::write(folder.path().join("both.cpp"), program).unwrap();
    succeed(folder.path(), &format!("cc {STRICT} -DFIRST_WEIGHTS_SECTION=\".flash\" -c first.c second.c"));
    succeed(folder.path(), "c++ -Wall -Werror both.cpp first.o second.o -o both");
    succeed(folder.path(), "./both");
    let symbols = String::from_utf8(command(folder.path(), "objdump -t first.o").output().unwrap().stdout).unwrap();
    assert!(symbols.lines().any(|line| line.contains(".flash") && line.contains("weights")), "{symbols}");
    assert!(!symbols.contains(" O .data") && !symbols.contains(" O .bss") && !symbols.contains("alloc"), "{symbols}");
}

#[test]
fn an_input_may_lie_in_the_arena_or_beside_it() {
    let model = model(
        "%x = input f32[64]\n%a = cumsum %x axis=0 exclusive=false reverse=false\n%y = reduce %a kind=max axes=[0]\nreturn %y",
    );
    let code = generate(&model, &Options { inputs_in_arena: true, ..Options::default() }).unwrap();
    assert_eq!(code.arena_bytes, 64 * 4);
    let program = "
        static float arena[MODEL_ARENA_BYTES / 4] __attribute__((aligned(64))), beside[64];
        int main(void) {
            float *inside = (float *)((char *)arena + MODEL_INPUT_0_OFFSET), first, second;
            for (int i = 0; i < 64; i++) inside[i] = 1, beside[i] = 2;
            return model_run(arena, inside, &first) || model_run(arena, beside, &second) || first != 64 || second != 128;
        }";
    run_program(&code, program, "");
}

#[test]
fn the_hook_hears_of_each_layer_as_a_function_or_a_macro_and_is_free_when_absent() {
    let mut b = tenon_eval::builder();
    let mut x = b.input(Type::new(DType::F32, &[4][..])).unwrap();
    for name in ["first", "\"second\""] {
        b.set_origin(Origin::new(name));
        x = b.emit(Op::Softmax { axis: 0, beta: 1.0 }, &[x]).unwrap();
    }
    let code = generate(&Model::new(b.finish(&[x]).unwrap(), ["x"], ["y"]), &Options::default()).unwrap();
    let program = r#"
        #include <stdio.h>
        void tell(int layer, const char *name) { printf("%d/%d %s;", layer, MODEL_LAYER_COUNT, name); }
        static float arena[MODEL_ARENA_BYTES / 4] __attribute__((aligned(64))), x[4], y[4];
        int main(void) { return model_run(arena, x, y); }"#;
    assert_eq!(run_program(&code, program, "-DMODEL_AFTER_LAYER=tell"), "0/2 first;1/2 \"second\";");
    assert_eq!(run_program(&code, program, "-include stdio.h -DMODEL_AFTER_LAYER(n,s)=putchar(65+n)"), "AB");
    assert_eq!(run_program(&code, program, ""), "");
}

#[test]
fn a_source_does_not_build_with_another_models_header() {
    let folder = TempDir::new().unwrap();
    let [mut mixed, other] = [2.0, 3.0].map(|factor| generate(&scaling(factor), &Options::default()).unwrap());
    mixed.header = other.header;
    write(folder.path(), "model", &mixed);
    let built = command(folder.path(), "cc -c model.c").output().unwrap();
    assert!(!built.status.success() && String::from_utf8_lossy(&built.stderr).contains("belongs to another model"));
}

#[test]
fn the_header_says_whether_outputs_may_overlap_inputs() {
    let staged = model("%x = input f32[4,4]\n%a = softmax %x axis=1 beta=1.0\n%y = transpose %a [1,0]\nreturn %y");
    for (model, allowed) in [(staged, 1), (scaling(2.0), 0)] {
        let header = generate(&model, &Options::default()).unwrap().header;
        assert!(header.contains(&format!("#define MODEL_OUTPUTS_MAY_OVERLAP_INPUTS {allowed}\n")), "{header}");
    }
}

#[test]
fn refusals_say_what_to_try() {
    let cases = [
        ("%x = input f32[batch,3]\nreturn %x", "model.h", "--dim batch=SIZE"),
        ("%x = input f32[3]\n%y = non_zero %x\nreturn %y", "model.h", "write TFLite"),
        ("%x = input f32[3]\nreturn %x", "a\"b.h", "without quotes"),
    ];
    for (text, header_name, help) in cases {
        let error =
            generate(&model(text), &Options { header_name: header_name.into(), ..Options::default() }).unwrap_err();
        assert!(error.help().is_some_and(|given| given.contains(help)), "{error}");
    }
}

#[test]
fn tables_and_weights_that_a_few_bytes_ask_for_are_bounded() {
    let resize = "%x = input f32[1,1,1,1]\n%y = resize %x interpolation=nearest coordinates=asymmetric size=[1,500000000]\nreturn %y";
    let product = "%x = input f32[1,50000]\n%one = constant f32[1,1] [1]\n%w = broadcast %one [50000,50000]\n%y = fully_connected %x %w asymmetric=false\nreturn %y";
    for text in [resize, product] {
        let error = generate(&model(text), &Options::default()).unwrap_err();
        assert!(error.to_string().contains("the limit"), "{error}");
    }
}

/// The compiler is told of a 16-bit `int` or a 4-byte `double`, as AVR has them.
#[test]
fn the_source_does_not_build_where_it_would_be_wrong() {
    let folder = TempDir::new().unwrap();
    write(
        folder.path(),
        "model",
        &generate(&model("%x = input f32[2]\n%y = neg %x\nreturn %y"), &Options::default()).unwrap(),
    );
    for (name, value, cause) in
        [("__INT_MAX__", 32767, "an int of 32 bits"), ("__DBL_MANT_DIG__", 24, "an 8-byte double")]
    {
        let done = command(folder.path(), &format!("cc -E -U{name} -D{name}={value} model.c")).output().unwrap();
        assert!(!done.status.success() && String::from_utf8_lossy(&done.stderr).contains(cause), "{name}");
    }
}
