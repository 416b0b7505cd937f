//! The graphs of a model's file, with its own ops and tensors.

use std::collections::HashMap;

use tenon_import::outline::{Outline, SourceGraph, SourceNode};

use super::{Drawing, Item, Tensor};

/// Appends a drawing for each graph of the outline.
pub(crate) fn draw_outline(outline: &Outline, drawings: &mut Vec<Drawing>) {
    let first = drawings.len();
    drawings.extend(outline.graphs.iter().map(|graph| draw(graph, first)));
}

fn draw(graph: &SourceGraph, first_drawing: usize) -> Drawing {
    let tensors = graph.tensors.iter().map(Tensor::of_source).collect();
    let mut drawing = Drawing { title: graph.name.clone(), tensors, ..Drawing::default() };
    let results = graph.nodes.iter().enumerate().flat_map(|(at, node)| node.outputs.iter().map(move |&it| (it, at)));
    let producers: HashMap<usize, usize> = results.collect();

    // What a nested graph takes from the one around it is an input too.
    let read = graph.nodes.iter().flat_map(|node| &node.inputs).chain(&graph.outputs);
    for &tensor in graph.inputs.iter().chain(read) {
        let is_given = !graph.tensors[tensor].is_constant && !producers.contains_key(&tensor);
        if is_given && drawing.tensors[tensor].from.is_none() {
            drawing.add(Item { results: vec![tensor], ..Item::port("input", &graph.tensors[tensor].name) });
        }
    }
    for node in in_order(graph, &producers) {
        drawing.add(Item {
            op: node.op.clone(),
            name: node.name.clone(),
            attributes: node.attributes.clone(),
            operands: node.inputs.clone(),
            results: node.outputs.clone(),
            nested: node.graphs.iter().map(|graph| first_drawing + graph).collect(),
            ..Item::default()
        });
    }
    for &tensor in &graph.outputs {
        drawing.add(Item { operands: vec![tensor], ..Item::port("output", &graph.tensors[tensor].name) });
    }
    drawing
}

/// The nodes, each after those that it reads from, except along an edge that closes a cycle.
fn in_order<'a>(graph: &'a SourceGraph, producers: &HashMap<usize, usize>) -> Vec<&'a SourceNode> {
    let (mut is_seen, mut ordered) = (vec![false; graph.nodes.len()], Vec::new());
    let mut pending: Vec<(usize, bool)> = (0..graph.nodes.len()).rev().map(|node| (node, false)).collect();
    while let Some((node, is_ready)) = pending.pop() {
        if is_ready {
            ordered.push(&graph.nodes[node]);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            pending.push((node, true));
            let earlier = graph.nodes[node].inputs.iter().rev().filter_map(|input| producers.get(input));
            pending.extend(earlier.map(|&earlier| (earlier, false)));
        }
    }
    ordered
}
