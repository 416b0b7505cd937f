//! The nodes of one graph or function, linked by position.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use tenon_ir::{Result, ensure, error};

use super::frames::{Frame, Frames};
use crate::proto::NodeDef;

/// One result of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub node: usize,
    pub index: usize,
}

impl Endpoint {
    pub(crate) fn first_of(node: usize) -> Self {
        Self { node, index: 0 }
    }
}

pub(crate) struct Vertex {
    pub def: NodeDef,
    pub inputs: Vec<Endpoint>,
    /// Nodes that must run first, and hand over no data.
    pub controls: Vec<usize>,
}

impl Vertex {
    /// The op. Those that steer TensorFlow 1's control flow have twins for variables, which act the same here.
    pub(crate) fn op(&self) -> &str {
        match self.def.op.strip_prefix("Ref") {
            Some(op @ ("Enter" | "Exit" | "Identity" | "Merge" | "NextIteration" | "Switch")) => op,
            _ => &self.def.op,
        }
    }

    /// The nodes behind the inputs and the controls.
    pub(crate) fn predecessors(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.inputs.iter().map(|input| input.node).chain(self.controls.iter().copied())
    }
}

pub(crate) struct Body {
    pub nodes: Vec<Vertex>,
    positions: HashMap<String, usize>,
    frames: Frames,
}

impl Body {
    /// `resolve` knows how tensors are named, which differs between a graph and a function.
    pub(super) fn new(defs: Vec<NodeDef>, resolve: impl Fn(&Self, &str) -> Option<Endpoint>) -> Result<Self> {
        let mut positions = HashMap::with_capacity(defs.len());
        for (position, def) in defs.iter().enumerate() {
            ensure!(positions.insert(def.name.clone(), position).is_none(), "two nodes are named {:?}", def.name);
        }
        let nodes = defs.into_iter().map(|def| Vertex { def, inputs: Vec::new(), controls: Vec::new() }).collect();
        let mut body = Self { nodes, positions, frames: Frames::default() };
        for node in 0..body.nodes.len() {
            for name in std::mem::take(&mut body.nodes[node].def.input) {
                let missing = || error!("no node gives its input {name:?}").at(&body[node].def.name);
                if let Some(control) = name.strip_prefix('^') {
                    let control = body.find(control).ok_or_else(missing)?;
                    body.nodes[node].controls.push(control);
                } else {
                    let input = resolve(&body, &name).ok_or_else(missing)?;
                    body.nodes[node].inputs.push(input);
                }
            }
        }
        body.frames = Frames::find(&body.nodes);
        Ok(body)
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The tensor named `node` or `node:position`.
    pub(crate) fn endpoint(&self, name: &str) -> Option<Endpoint> {
        match name.rsplit_once(':') {
            Some((node, index)) => Some(Endpoint { node: self.find(node)?, index: index.parse().ok()? }),
            None => self.find(name).map(Endpoint::first_of),
        }
    }

    /// The name that a user knows a tensor by: its node's, without `:0`.
    pub(crate) fn name_of(&self, Endpoint { node, index }: Endpoint) -> String {
        let name = &self[node].def.name;
        if index == 0 { name.clone() } else { format!("{name}:{index}") }
    }

    /// The TensorFlow 1 loop that `node` leaves, if it is an `Exit`.
    pub(crate) fn frame_left_by(&self, node: usize) -> Option<&Frame> {
        self.frames.left_by(node)
    }

    /// The nodes `from`, and all that they depend on.
    pub(crate) fn ancestors(&self, from: impl IntoIterator<Item = usize>) -> HashSet<usize> {
        let (mut pending, mut found): (Vec<usize>, _) = (from.into_iter().collect(), HashSet::new());
        while let Some(node) = pending.pop() {
            if found.insert(node) {
                pending.extend(self[node].predecessors());
            }
        }
        found
    }
}

impl Index<usize> for Body {
    type Output = Vertex;

    fn index(&self, node: usize) -> &Vertex {
        &self.nodes[node]
    }
}
