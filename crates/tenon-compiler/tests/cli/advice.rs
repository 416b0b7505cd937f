//! Following a `help:` line that names a flag gives a model that compiles and is not empty.

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::{Sandbox, repository};
use crate::{detections, entries, language};

impl Sandbox {
    fn help(&self, arguments: &str) -> String {
        let refusal = self.tenon(&format!("compile --json {arguments}")).exits(1).json();
        refusal["error"]["help"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn compiles(&self, arguments: &str) {
        let compiled = self.tenon(&format!("compile --json {arguments}")).exits(0).json();
        assert!(!compiled["ops"].as_object().unwrap().is_empty(), "{arguments}");
    }

    /// The refusal's help names the flags of each of `cures`, and adding any one of those cures it.
    #[track_caller]
    fn is_cured_by_adding(&self, arguments: &str, cures: &[&str]) {
        let help = self.help(arguments);
        for cure in cures {
            let mut flags = cure.split(' ').filter(|word| word.starts_with("--"));
            assert!(flags.all(|flag| help.contains(flag)), "{cure} is not in: {help}");
            self.compiles(&format!("{arguments} {cure}"));
        }
    }

    /// `arguments` with `faulty` are refused with a help that holds `advice`, and compile with `cured` in its place.
    #[track_caller]
    fn is_cured_by_changing(&self, arguments: &str, faulty: &str, advice: &str, cured: &str) {
        let help = self.help(&format!("{arguments} {faulty}"));
        assert!(help.contains(advice), "{advice} is not in: {help}");
        self.compiles(&format!("{arguments} {cured}"));
    }
}

fn with(name: &str, model: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, model);
    sandbox
}

fn onnx(model: Onnx) -> Sandbox {
    with("m.textproto", model.giving(&["y"]))
}

/// `h` is the ReLU of the input `x`.
fn rectified(shape: &str) -> Onnx {
    Onnx::default().input("x", shape).node("h", "Relu", &["x"], &[])
}

#[test]
fn fixing_sizes() {
    let open = with("m.textproto", rectified("2,width").node("y", "Tanh", &["h"], &[]).giving(&["y", "h"]));
    assert_eq!(open.help("m.textproto -o m.c"), "fix it with --dim width=SIZE or --input-shape x=2xSIZE");
    for target in ["-o m.c", "--profile micro -o m.tflite", "--profile gpu -o m.tflite", "--state x=h -o m.tflite"] {
        open.is_cured_by_adding(&format!("m.textproto {target}"), &["--dim width=3", "--input-shape x=2x3"]);
    }
    let rankless = "input { name: 'x' type { tensor_type { elem_type: 1 } } }";
    let rankless =
        Onnx::default().node("y", "Relu", &["x"], &[]).giving(&["y"]).replacen("node", &format!("{rankless} node"), 1);
    with("m.textproto", rankless).is_cured_by_adding("m.textproto -o m.c", &["--input-shape x=1x224x224x3"]);
}

#[test]
fn fixing_what_must_be_a_constant() {
    let by_value = onnx(rectified("2,3").int64_input("axis", "").node("y", "CumSum", &["h", "axis"], &[]));
    by_value.is_cured_by_adding("m.textproto -o m.tflite", &["--input-value axis=1"]);
    let by_shape = rectified("2,3").input("other", "size").node("axes", "Shape", &["other"], &[]);
    let by_shape = onnx(by_shape.node("y", "Unsqueeze", &["h", "axes"], &[]));
    by_shape.is_cured_by_adding("m.textproto -o m.tflite", &["--input-shape other=1"]);
}

#[test]
fn bounding_detections() {
    let sandbox = with("m.textproto", detections::detector().giving(&["kept"]));
    sandbox.is_cured_by_adding("m.textproto -o m.c", &["--max-detections 3"]);
    sandbox.is_cured_by_changing("shapes.onnx -o m.c", "--max-detections 3", "leave out --max-detections", "");
}

#[test]
fn cutting_before_a_node() {
    for (op, target) in [
        ("Unheard", "-o m.tflite"),
        ("NonZero", "-o m.c"),
        ("NonZero", "--profile micro -o m.tflite"),
        ("Atan", "--runtime 2.9 -o m.tflite"),
    ] {
        let sandbox = onnx(rectified("4").node("y", op, &["h"], &[]));
        sandbox.is_cured_by_adding(&format!("m.textproto {target}"), &["--output-name=h"]);
    }
}

#[test]
fn a_cut_is_before_every_node_that_is_refused() {
    let sandbox = onnx(rectified("4").node("angle", "Atan", &["h"], &[]).node("y", "Atan", &["angle"], &[]));
    sandbox.is_cured_by_adding("m.textproto --runtime 2.9 -o m.tflite", &["--output-name=h"]);
    sandbox.is_cured_by_changing("m.textproto -o m.tflite", "--runtime 2.9", "a later --runtime", "--runtime 2.10");
}

#[test]
fn no_cut_is_offered_that_leaves_nothing() {
    let model = Onnx::default().input("x", "4").node("same", "Identity", &["x"], &[]);
    for operand in ["x", "same"] {
        let sandbox = onnx(model.clone().node("y", "NonZero", &[operand], &[]));
        assert_eq!(sandbox.help("m.textproto -o m.c"), "write TFLite");
    }
}

#[test]
fn naming_the_ends_of_an_onnx_model() {
    let endless = with("m.textproto", rectified("4").giving(&[]));
    endless.is_cured_by_adding("m.textproto -o m.tflite", &["--output-name h"]);
    let undeclared = onnx(Onnx::default().declaring("x", "4").node("y", "Relu", &["x"], &[]));
    undeclared.is_cured_by_adding("m.textproto -o m.tflite", &["--input-name x"]);
}

#[test]
fn naming_formats() {
    let sandbox = Sandbox::new();
    sandbox.write("m.bin", sandbox.read("shapes.onnx")).write("m.circle", sandbox.read("shapes.onnx"));
    sandbox.is_cured_by_adding("m.bin -o m.tflite", &["--from onnx"]);
    sandbox.is_cured_by_adding("m.circle -o m.tflite", &["--from onnx"]);
    sandbox.is_cured_by_adding("shapes.onnx -o m.out", &["--to tflite"]);
}

#[test]
fn leaving_out_what_the_target_lacks() {
    let sandbox = with("m.textproto", rectified("1,4").node("y", "Tanh", &["h"], &[]).giving(&["y", "h"]));
    sandbox.is_cured_by_changing("m.textproto --profile gpu -o m.tflite", "--state x=h", "leave out --state", "");
    let sandbox = onnx(rectified("1,2").weights("huge", &[2], &[1e6, 1.0]).node("y", "Add", &["h", "huge"], &[]));
    sandbox.is_cured_by_changing("m.textproto -o m.tflite", "--profile gpu", "without --profile gpu", "");
}

#[test]
fn raising_a_budget() {
    let sandbox = Sandbox::new();
    let help = sandbox.help("shapes.onnx --ram-budget 16 -o m.c");
    let (advice, _) = help.trim_start_matches("try ").split_once(',').unwrap();
    sandbox.compiles(&format!("shapes.onnx {advice} -o m.c"));
}

#[test]
fn quantizing() {
    const INT8: &str = "--quantize int8 --calibration shapes.npz";
    let sandbox = Sandbox::new();
    sandbox.is_cured_by_adding("shapes.onnx --quantize int8 -o m.tflite", &["--calibration shapes.npz"]);
    sandbox.is_cured_by_adding("shapes.onnx --output-type int8 -o m.tflite", &[INT8]);
    for mode in ["--quantize float16", "--quantize int4"] {
        sandbox.is_cured_by_changing("shapes.onnx --profile micro -o m.tflite", mode, "--quantize int8", INT8);
    }
    let whole = format!("shapes.onnx {INT8} -o m.tflite");
    sandbox.is_cured_by_changing(&whole, "--integer-only --min-sqnr 90", "leave out --integer-only", "--min-sqnr 90");
    sandbox.is_cured_by_changing(
        &whole,
        "--integer-only --min-sqnr 90",
        "less with --min-sqnr",
        "--integer-only --min-sqnr 5",
    );

    let sandbox = onnx(rectified("1,4").node("y", "Atan", &["h"], &[]));
    sandbox.save("in.npz", &[("x", &[1, 4], &[-1.0, 0.3, 1.0, 2.0])]);
    let whole = "m.textproto --quantize int8 --calibration in.npz -o m.tflite";
    sandbox.is_cured_by_changing(whole, "--integer-only", "leave out --integer-only", "");
    sandbox.is_cured_by_adding(&format!("{whole} --integer-only"), &["--output-name h"]);
}

#[test]
fn feeding_images() {
    let two = onnx(rectified("1,3,8,8").input("other", "1,3,8,8").node("y", "Add", &["h", "other"], &[]));
    two.is_cured_by_changing("m.textproto -o m.tflite", "--mean 127.5", "--mean NAME=", "--mean x=127.5");
    let open = onnx(rectified("1,channels,8,8").node("y", "Tanh", &["h"], &[]));
    let arguments = "m.textproto --quantize int8 --calibration triangle.png -o m.tflite";
    open.is_cured_by_adding(arguments, &["--input-shape x=1x3x8x8"]);
}

#[test]
fn choosing_signatures() {
    let cures = ["--all-signatures", "--signature recall --freeze-variables"];
    for (advice, cured) in ["--all-signatures", "--freeze-variables"].into_iter().zip(cures) {
        entries::sandbox().is_cured_by_changing("model -o m.tflite", "--signature recall", advice, cured);
    }
}

#[test]
fn completing_a_graph_def() {
    let node = |name: &str, op: &str, rest: &str| format!("node {{ name: '{name}' op: '{op}' {rest} }}\n");
    let float = "attr { key: 'T' value { type: DT_FLOAT } }";
    let placeholder = |name, size| {
        let shape = format!("attr {{ key: 'shape' value {{ shape {{ dim {{ size: {size} }} dim {{ size: 3 }} }} }} }}");
        node(name, "Placeholder", &format!("attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} {shape}"))
    };
    let of_x = |name: &str, op| node(name, op, &format!("input: 'x' {float}"));

    let sum = node("y", "AddV2", &format!("input: 'x' input: 'other' {float}"));
    let sandbox = with("m.pbtxt", placeholder("x", 1) + &placeholder("other", 1) + &sum);
    sandbox.is_cured_by_adding("m.pbtxt --input-name x -o m.c", &["--input-name other"]);

    let sandbox = with("m.pbtxt", placeholder("x", -1) + &of_x("y", "Squeeze"));
    sandbox.is_cured_by_adding("m.pbtxt -o m.tflite", &["--input-shape x=1x3"]);

    let ends: String = (0..9).map(|end| of_x(&format!("y{end}"), "Relu")).collect();
    with("m.pbtxt", placeholder("x", 1) + &ends).is_cured_by_adding("m.pbtxt -o m.c", &["--output-name y3"]);
}

#[test]
fn completing_a_caffe_network() {
    let relu = "input: 'x' layer { name: 'y' type: 'ReLU' bottom: 'x' top: 'y' }";
    with("m.prototxt", relu).is_cured_by_adding("m.prototxt -o m.c", &["--input-shape x=1x3x224x224"]);

    let sum = "input: 'x' input_shape { dim: 2 } input: 'other' input_shape { dim: 2 }
        layer { name: 'y' type: 'Eltwise' bottom: 'x' bottom: 'other' top: 'y' }";
    with("m.prototxt", sum).is_cured_by_adding("m.prototxt --input-name x -o m.c", &["--input-name other"]);

    let case = repository().join("crates/tenon-compiler/tests/cases/caffe/convolutions");
    let read = |name| std::fs::read(case.join(name)).unwrap();
    let sandbox = with("m.prototxt", read("model.prototxt"));
    sandbox.write("trained.bin", read("model.caffemodel"));
    sandbox.is_cured_by_adding("m.prototxt -o m.tflite", &["--weights trained.bin"]);
    sandbox.write("m.caffemodel", "<html>");
    sandbox.is_cured_by_adding("m.prototxt -o m.tflite", &["--weights trained.bin"]);
}

#[test]
fn compiling_a_language_model() {
    let sandbox = language::with_model("llama");
    sandbox.is_cured_by_changing("lm -o m.c", "--dim length=16", "--context", "--context 16");
    sandbox.is_cured_by_changing("lm --context 16 -o m.tflite", "--profile micro", "without --profile", "");
    let calibrated = "--quantize int8 --calibration shapes.npz";
    sandbox.is_cured_by_changing("lm --context 16 -o m.c", calibrated, "--quantize int4", "--quantize int4");
    language::edit(&sandbox, "lm/tokenizer.json", "normalizer", json!({"type": "Lowercase"}));
    sandbox.is_cured_by_changing("lm --context 16 -o m.c", "--emit-main", "leave out --emit-main", "");
}
