//! What the importer decides and refuses. Its numbers are checked against TensorFlow's in `tenon-compiler`'s cases.

mod interface;
mod refusals;
mod saved_model;
mod structure;

use std::path::{Path, PathBuf};

use tenon_eval::Interpreter;
use tenon_import::{Options, Session};
use tenon_ir::{Model, Result, Tensor};

/// A node in the text form, with attributes as pairs of a name and a value.
fn node(name: &str, op: &str, inputs: &[&str], attributes: &[(&str, &str)]) -> String {
    let attributes = attributes.iter().map(|(key, value)| format!("attr {{ key: '{key}' value {{ {value} }} }}"));
    format!("node {{ name: '{name}' op: '{op}' input: {inputs:?} {} }}\n", attributes.collect::<String>())
}

fn shape(dims: &[i64]) -> String {
    dims.iter().map(|size| format!("dim {{ size: {size} }}")).collect()
}

fn placeholder(name: &str, dims: &[i64]) -> String {
    node(name, "Placeholder", &[], &[("dtype", "type: DT_FLOAT"), ("shape", &format!("shape {{ {} }}", shape(dims)))])
}

/// `contents` are the type and the values.
fn constant(name: &str, dims: &[i64], contents: &str) -> String {
    node(name, "Const", &[], &[("value", &format!("tensor {{ tensor_shape {{ {} }} {contents} }}", shape(dims)))])
}

fn options(inputs: &[&str], outputs: &[&str]) -> Options {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    Options { input_names: owned(inputs), output_names: owned(outputs), ..Options::default() }
}

fn import(parts: &[String], options: Options) -> Result<Model> {
    tenon_tf::import(&mut Session::from_bytes("model.pbtxt", parts.concat().into(), options))
}

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tenon-compiler/tests/cases/tf").join(path)
}

fn import_file(path: &Path, options: Options) -> Result<Model> {
    tenon_tf::import(&mut Session::new(path, options))
}

/// The names of the inputs and of the outputs.
fn ports(model: &Model) -> [Vec<&str>; 2] {
    [&model.inputs, &model.outputs].map(|ports| ports.iter().map(|port| port.name.as_str()).collect())
}

/// The first output, for one vector as the input.
fn run(model: &Model, input: &[f32]) -> Vec<f32> {
    Interpreter::new(model).run(&[Tensor::vector(input.to_vec())]).unwrap()[0].to_f32s()
}

#[track_caller]
fn assert_refused(result: Result<Model>, parts: &[&str]) {
    let message = result.expect_err("the model should be refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
