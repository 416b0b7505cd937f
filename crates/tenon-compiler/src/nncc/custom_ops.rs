//! A custom-op file: text protobuf that gives the type and shape of each node to pass through.

use std::collections::BTreeMap;

use tenon_import::CustomOp;
use tenon_ir::{DType, Error, Result, Type, error};
use tenon_prototext::{Field, FromText, Value, text_fields};

#[derive(Default)]
struct File {
    nodes: Vec<Node>,
}
text_fields!(File { nodes = "custom_op" });

#[derive(Default)]
struct Node {
    name: String,
    op: String,
    attr: BTreeMap<String, Attribute>,
}
text_fields!(Node { name, op, attr });

#[derive(Default)]
struct Attribute {
    dtype: Option<TypeName>,
    shape: Option<Shape>,
}
text_fields!(Attribute { dtype = "type", shape });

#[derive(Default)]
struct Shape {
    dim: Vec<Dim>,
}
text_fields!(Shape { dim });

#[derive(Default)]
struct Dim {
    size: u32,
}
text_fields!(Dim { size; ignored: name });

struct TypeName(DType);

impl FromText for TypeName {
    fn from_field(field: &Field) -> tenon_prototext::Result<Self> {
        let dtype = if let Value::Identifier(name) = &field.value { super::dtype_named("DT_", name) } else { None };
        dtype.map(Self).ok_or_else(|| field.expected("a type such as DT_FLOAT or DT_INT32"))
    }
}

pub(crate) fn parse(contents: &[u8]) -> Result<Vec<CustomOp>> {
    let file: File = tenon_prototext::from_text(contents).map_err(|error| Error::new(error.to_string()))?;
    file.nodes.into_iter().map(custom_op).collect()
}

fn custom_op(Node { name, op, attr }: Node) -> Result<CustomOp> {
    let missing = |key| error!("the custom op {name:?} lacks the attribute {key:?}");
    let dtype = attr.get("dtype").and_then(|value| value.dtype.as_ref()).ok_or_else(|| missing("dtype"))?;
    let shape = attr.get("output_shape").and_then(|value| value.shape.as_ref());
    let sizes = shape.ok_or_else(|| missing("output_shape"))?.dim.iter().map(|dim| dim.size as usize);
    let result = Type::new(dtype.0, sizes.collect::<Vec<_>>());
    result.check()?;
    Ok(CustomOp { node: name, op, result })
}

#[cfg(test)]
mod tests {
    use super::*;

    const DTYPE: &str = r#"attr { key: "dtype" value { type: DT_INT32 } }"#;
    const SHAPE: &str = r#"attr { key: "output_shape" value { shape { dim { size: 2 } dim { size: 5 } } } }"#;

    #[test]
    fn gives_each_node_its_type() {
        let ops = parse(format!(r#"custom_op {{ name: "head/nms" op: "Nms" {DTYPE} {SHAPE} }}"#).as_bytes()).unwrap();
        let result = Type::new(DType::I32, [2, 5]);
        assert_eq!(ops, [CustomOp { node: "head/nms".into(), op: "Nms".into(), result }]);
    }

    #[test]
    fn refuses_a_node_without_a_shape() {
        let error = parse(format!(r#"custom_op {{ name: "n" op: "Nms" {DTYPE} }}"#).as_bytes()).unwrap_err();
        assert_eq!(error.cause(), r#"the custom op "n" lacks the attribute "output_shape""#);
    }
}
