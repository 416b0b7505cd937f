//! `--labels`

use serde_json::json;

use crate::sandbox::Sandbox;

const COMPILE: &str = "compile shapes.onnx --labels labels.txt -o m.tflite";

#[test]
fn a_file_as_editors_save_it_gives_the_same_model() {
    let sandbox = Sandbox::new();
    sandbox.write("labels.txt", "one\ntwo words\n삼\nfour\n").tenon(COMPILE).exits(0);
    let clean = sandbox.read("m.tflite");
    sandbox.write("labels.txt", "\u{feff}one\r\ntwo words\t\r\n삼\r\nfour\r\n\r\n \r\n").tenon(COMPILE).exits(0);
    assert!(sandbox.read("m.tflite") == clean);
    let found = sandbox.tenon("inspect m.tflite --json").exits(0).json();
    assert_eq!(found["metadata"]["labels"], json!({ "scores": ["one", "two words", "삼", "four"] }));
}

#[test]
fn labels_that_may_name_the_wrong_classes_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("labels.txt", "a\nb\nc\n").refuses(COMPILE, &["3 labels", "[1,4]"]);
    sandbox.write("labels.txt", "a\n\nb\nc\n").refuses(COMPILE, &["labels.txt: line 2 is blank"]);
    sandbox.write("labels.txt", b"\xff\xfea\0\n\0").refuses(COMPILE, &["save it as UTF-8"]);
}
