//! A model as its file has it, for people to look at. No op is interpreted, so a refused model has an outline too.

use std::collections::HashMap;
use std::fmt::Display;

/// The elements of a list, or the characters of a string, that an attribute shows.
const MAX_LISTED: usize = 16;
const MAX_QUOTED: usize = 200;

/// A file's graphs and functions. The first is the main one.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub graphs: Vec<SourceGraph>,
}

/// Its nodes may stand in any order, and may form cycles. A tensor is a position in `tensors`.
#[derive(Debug, Clone, Default)]
pub struct SourceGraph {
    pub name: String,
    pub tensors: Vec<SourceTensor>,
    pub nodes: Vec<SourceNode>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    latest: HashMap<String, usize>,
}

#[derive(Debug, Clone, Default)]
pub struct SourceTensor {
    pub name: String,
    /// Its type and shape, as far as the file declares them.
    pub ty: String,
    pub is_constant: bool,
}

#[derive(Debug, Clone, Default)]
pub struct SourceNode {
    /// What refusals call it.
    pub name: String,
    pub op: String,
    pub attributes: Vec<String>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The graphs that it runs, as positions in the outline.
    pub graphs: Vec<usize>,
}

impl Outline {
    /// Adds the graphs of another file.
    pub fn append(&mut self, file: &str, other: Self) {
        let first = self.graphs.len();
        for mut graph in other.graphs {
            graph.name = format!("{} in {file}", graph.name);
            graph.nodes.iter_mut().flat_map(|node| &mut node.graphs).for_each(|nested| *nested += first);
            self.graphs.push(graph);
        }
    }

    /// The names of the tensors that the node reads and other nodes compute.
    pub fn tensors_before(&self, node: &str) -> Vec<&str> {
        let in_graph = |at: usize| {
            let SourceGraph { nodes, tensors, .. } = &self.graphs[at];
            let is_computed = |tensor: &&usize| nodes.iter().any(|node| node.outputs.contains(tensor));
            let inputs = nodes.iter().find(|own| own.name == node)?.inputs.iter();
            Some(inputs.filter(is_computed).map(|&tensor| tensors[tensor].name.as_str()).collect())
        };
        (0..self.graphs.len()).find_map(in_graph).unwrap_or_default()
    }
}

impl SourceGraph {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The latest tensor of this name, or a new one if there is none.
    pub fn tensor(&mut self, name: &str) -> usize {
        self.latest.get(name).copied().unwrap_or_else(|| self.new_tensor(name))
    }

    /// A new tensor, which hides any earlier one of its name.
    pub fn new_tensor(&mut self, name: &str) -> usize {
        self.latest.insert(name.to_owned(), self.tensors.len());
        self.tensors.push(SourceTensor { name: name.to_owned(), ..SourceTensor::default() });
        self.tensors.len() - 1
    }

    /// Gives the latest tensor of this name its type.
    pub fn declare(&mut self, name: &str, ty: String, is_constant: bool) -> usize {
        let tensor = self.tensor(name);
        self.tensors[tensor].ty = ty;
        self.tensors[tensor].is_constant = is_constant;
        tensor
    }
}

/// `[1,2,3]`, cut short if it is long.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter().map(|item| item.to_string());
    let mut shown: Vec<String> = items.by_ref().take(MAX_LISTED).collect();
    shown.extend(items.next().map(|_| "…".to_owned()));
    format!("[{}]", shown.join(","))
}

/// Bytes as a string in quotes, cut short if it is long.
pub fn quoted(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_QUOTED)]);
    format!("{text:?}{}", if bytes.len() > MAX_QUOTED { "…" } else { "" })
}
