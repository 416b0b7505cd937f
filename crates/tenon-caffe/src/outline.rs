//! The layers of a network's test phase as they are written.

use std::collections::HashSet;

use tenon_import::outline::{Outline, SourceGraph, SourceNode, quoted};
use tenon_ir::Shape;
use tenon_prototext::{Field, Value};

use crate::net::{Definition, Net};

pub(crate) fn of(net: &Net) -> Outline {
    let mut graph = SourceGraph::new("network");
    let declared = |shape: Option<&Shape>| shape.map(|shape| format!("float32{shape}")).unwrap_or_default();
    graph.inputs =
        net.inputs.iter().map(|(name, shape)| graph.declare(name, declared(shape.as_ref()), false)).collect();
    for layer in net.layers.iter().filter(|layer| layer.is_in_test_phase) {
        if layer.is_source() {
            for (position, name) in layer.tops.iter().enumerate() {
                let shape = layer.declared_shape(position).ok().flatten();
                let input = graph.declare(name, declared(shape.as_ref()), false);
                graph.inputs.push(input);
            }
            continue;
        }
        let inputs = layer.bottoms.iter().map(|name| graph.tensor(name)).collect();
        // A layer that works in place gives its blob a new value.
        let outputs = layer.tops.iter().map(|name| graph.new_tensor(name)).collect();
        let (name, op) = (layer.label().to_owned(), layer.kind.clone());
        graph.nodes.push(SourceNode { name, op, attributes: attributes(layer), inputs, outputs, graphs: Vec::new() });
    }
    let read: HashSet<usize> = graph.nodes.iter().flat_map(|node| &node.inputs).copied().collect();
    graph.outputs =
        graph.nodes.iter().flat_map(|node| &node.outputs).copied().filter(|top| !read.contains(top)).collect();
    Outline { graphs: vec![graph] }
}

/// The fields of a layer's `*_param` messages. Only text has their names.
fn attributes(layer: &Definition) -> Vec<String> {
    let groups = layer.fields.unread().filter(|entry| entry.field.name.ends_with("_param"));
    groups.filter_map(|entry| entry.field.message().ok()).flat_map(|group| &group.fields).map(attribute).collect()
}

fn attribute(field: &Field) -> String {
    let value = match &field.value {
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Identifier(word) => word.clone(),
        Value::String(bytes) => quoted(bytes),
        Value::Message(inner) => format!("{{ {} }}", Vec::from_iter(inner.fields.iter().map(attribute)).join(", ")),
    };
    format!("{} = {value}", field.name)
}
