//! Writes models in protobuf's text format, and imports them.

use std::path::Path;

use tenon_import::{Options, Session};
use tenon_ir::{Error, Model, Result};

/// A node `name: outputs = Op(inputs)`, with any further fields. An op outside the standard is `domain.Op`.
pub(crate) fn node(formula: &str, fields: &str) -> String {
    let (name, formula) = formula.split_once(": ").unwrap_or(("", formula));
    let (outputs, call) = formula.split_once(" = ").unwrap();
    let (op, inputs) = call.trim_end_matches(')').split_once('(').unwrap();
    let (domain, op) = op.rsplit_once('.').unwrap_or(("", op));
    let list = |names: &str| format!("{:?}", Vec::from_iter(names.split(", ").filter(|_| !names.is_empty())));
    let (inputs, outputs) = (list(inputs), list(outputs));
    format!("node {{ name: {name:?} domain: {domain:?} op_type: {op:?} input: {inputs} output: {outputs} {fields} }}\n")
}

pub(crate) fn int(name: &str, value: i64) -> String {
    format!("attribute {{ name: {name:?} type: INT i: {value} }}")
}

/// A dim that is not a number is a name.
pub(crate) fn typed(role: &str, name: &str, element: &str, dims: &[&str]) -> String {
    let dim = |dim: &&str| match dim.parse::<i64>() {
        Ok(size) => format!("dim {{ dim_value: {size} }}"),
        Err(_) => format!("dim {{ dim_param: {dim:?} }}"),
    };
    let dims: String = dims.iter().map(dim).collect();
    format!("{role} {{ name: {name:?} type {{ tensor_type {{ elem_type: {element} shape {{ {dims} }} }} }} }}\n")
}

/// A model whose output is `y`.
pub(crate) fn model(graph: &str) -> String {
    format!("opset_import {{ version: 18 }}\ngraph {{\n{graph}output {{ name: 'y' }}\n}}\n")
}

/// A model from a float `x` of shape `[2,3]` to `y`.
pub(crate) fn model_of_x(nodes: &[String]) -> String {
    model(&(typed("input", "x", "FLOAT", &["2", "3"]) + &nodes.concat()))
}

pub(crate) fn import_with(text: &str, path: &Path, options: Options) -> (Result<Model>, Session) {
    let mut session = Session::from_bytes(path, text.to_owned().into(), Options { text: Some(true), ..options });
    (tenon_onnx::import(&mut session), session)
}

pub(crate) fn import(text: &str) -> Result<Model> {
    import_with(text, Path::new("model.onnx"), Options::default()).0
}

/// Asserts a refusal whose message has all the `parts`.
#[track_caller]
pub(crate) fn assert_refused(result: Result<Model>, parts: &[&str]) -> Error {
    let error = result.expect_err("the model is accepted");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}\nlacks one of {parts:?}");
    error
}
