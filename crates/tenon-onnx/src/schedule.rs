//! Which nodes some outputs need, and an order to translate them in.

use std::collections::{HashMap, HashSet};

use tenon_ir::{Result, error};

use crate::proto::{GraphProto, NodeProto};

pub(crate) struct Schedule<'m> {
    /// Each after those that it reads from, and otherwise in the file's order.
    pub nodes: Vec<&'m NodeProto>,
    /// The names that are read and that none of the nodes gives: inputs, constants and values from outside.
    pub sources: HashSet<&'m str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unneeded,
    Needed,
    /// Waiting for the nodes that it reads from.
    Open,
    Done,
}

impl<'m> Schedule<'m> {
    /// Nothing is computed for the sake of a name in `given`.
    pub(crate) fn new(nodes: &'m [NodeProto], given: &[&str], outputs: &[&'m str]) -> Result<Self> {
        let mut producers = producers(nodes)?;
        for name in given {
            producers.remove(name);
        }
        let mut marks = vec![Mark::Unneeded; nodes.len()];
        let mut waits_for = vec![Vec::new(); nodes.len()];
        let (mut sources, mut pending) = (HashSet::new(), outputs.to_vec());
        while let Some(name) = pending.pop() {
            match producers.get(name) {
                None => drop(sources.insert(name)),
                Some(&at) if marks[at] == Mark::Unneeded => {
                    let reads = reads(&nodes[at]);
                    marks[at] = Mark::Needed;
                    waits_for[at] = reads.iter().filter_map(|name| producers.get(name).copied()).collect();
                    pending.extend(reads);
                }
                Some(_) => {}
            }
        }

        let (mut ordered, mut path) = (Vec::new(), Vec::new());
        for start in 0..nodes.len() {
            path.extend((marks[start] == Mark::Needed).then_some(start));
            while let Some(&at) = path.last() {
                marks[at] = Mark::Open;
                match waits_for[at].pop().map(|earlier| (earlier, marks[earlier])) {
                    Some((earlier, Mark::Open)) => {
                        let error = error!("the graph has a cycle: this node depends on its own result");
                        return Err(error.at(nodes[earlier].label()).with_help("export the model again"));
                    }
                    Some((earlier, Mark::Needed)) => path.push(earlier),
                    Some(_) => {}
                    None => {
                        marks[at] = Mark::Done;
                        ordered.push(&nodes[at]);
                        path.pop();
                    }
                }
            }
        }
        Ok(Self { nodes: ordered, sources })
    }

    pub(crate) fn of_graph(graph: &'m GraphProto) -> Result<Self> {
        Self::new(&graph.node, &[], &graph.output_names())
    }
}

fn producers(nodes: &[NodeProto]) -> Result<HashMap<&str, usize>> {
    let mut producers = HashMap::new();
    for (at, node) in nodes.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            if let Some(other) = producers.insert(name.as_str(), at) {
                let error = error!("its output {name:?} is also that of the node {:?}", nodes[other].label());
                return Err(error.at(node.label()).with_help("give each tensor a name of its own"));
            }
        }
    }
    Ok(producers)
}

/// A node's inputs, and the names that its nested graphs take from outside.
pub(crate) fn reads(node: &NodeProto) -> Vec<&str> {
    let mut names: Vec<&str> = node.input.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    for graph in node.graphs() {
        let inputs = graph.input.iter().map(|info| info.name.as_str());
        let results = graph.node.iter().flat_map(|node| &node.output).map(String::as_str);
        let local: HashSet<&str> = inputs.chain(results).chain(graph.constant_names()).collect();
        let used = graph.node.iter().flat_map(reads).chain(graph.output_names());
        names.extend(used.filter(|name| !local.contains(name)));
    }
    names
}
