//! The file's subgraphs as they are written.

use tenon_import::outline::{Outline, SourceGraph, SourceNode, listed};
use tenon_ir::Result;

use super::plan::Step;
use crate::schema::{Model, Options, Tensor};

pub(super) fn of(file: &Model) -> Result<Outline> {
    let graphs = (0..file.subgraphs.len()).map(|position| graph(file, position as i32));
    Ok(Outline { graphs: graphs.collect::<Result<_>>()? })
}

fn graph(file: &Model, position: i32) -> Result<SourceGraph> {
    let subgraph = file.subgraph(position)?;
    let signature = file.signatures.iter().find(|signature| signature.subgraph as i32 == position);
    let mut graph = SourceGraph::new(match signature.map_or(&subgraph.name, |signature| &signature.key) {
        name if name.is_empty() => format!("subgraph {position}"),
        name => name.clone(),
    });
    for tensor in &subgraph.tensors {
        graph.new_tensor(&tensor.name);
        graph.declare(&tensor.name, declared_type(tensor), !file.buffer(tensor.buffer)?.is_empty());
    }
    let tensors = |indices: &[i32]| below(subgraph.tensors.len(), indices);
    (graph.inputs, graph.outputs) = (tensors(&subgraph.inputs), tensors(&subgraph.outputs));
    for step in Step::all(file, position)? {
        let (operator, code) = (step.operator, file.code(step.operator)?);
        let op = code.custom_name.clone().or(step.builtin.map(|builtin| builtin.name().into()));
        graph.nodes.push(SourceNode {
            name: step.name(),
            op: op.unwrap_or_else(|| format!("builtin operator {}", code.number())),
            attributes: attributes(&operator.options),
            inputs: tensors(&operator.inputs),
            outputs: tensors(&operator.outputs),
            graphs: below(file.subgraphs.len(), &operator.callees()),
        });
    }
    Ok(graph)
}

/// Leaves out optional operands that are not given, and what a damaged file refers to and lacks.
fn below(count: usize, indices: &[i32]) -> Vec<usize> {
    indices.iter().filter_map(|&index| usize::try_from(index).ok()).filter(|&index| index < count).collect()
}

fn declared_type(tensor: &Tensor) -> String {
    let dims = tensor.shape_signature.as_ref().filter(|dims| !dims.is_empty()).unwrap_or(&tensor.shape);
    let dims = dims.iter().map(|&dim| if dim < 0 { "?".to_owned() } else { dim.to_string() });
    format!("{:?}", tensor.dtype).to_lowercase() + &listed(dims)
}

/// The fields of the options' table, as they print.
fn attributes(options: &Options) -> Vec<String> {
    let printed = format!("{options:?}");
    let fields = printed.split_once(" { ").and_then(|(_, rest)| rest.strip_suffix(" })"));
    Vec::from_iter(fields.map(|fields| fields.replace(": ", " = ")))
}
