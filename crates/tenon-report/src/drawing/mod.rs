//! Graphs as the boxes and edges that the page shows. Weights are no boxes: they belong to the nodes that read them.

mod compiled;
mod source;
mod tensor;

use std::ops::Range;

use serde::Serialize;

pub(crate) use compiled::draw_entry;
pub(crate) use source::draw_outline;
use tensor::Tensor;

use crate::layout::{Point, lay_out};

#[derive(Serialize, Default)]
pub(crate) struct Drawing {
    title: String,
    /// `None` for a graph of the source, whose ops tenon has not interpreted.
    costs: Option<Totals>,
    pub(crate) items: Vec<Item>,
    tensors: Vec<Tensor>,
    edges: Vec<Edge>,
}

#[derive(Serialize)]
struct Totals {
    /// How often one call of the model runs the graph.
    runs: Option<u64>,
    macs: Option<u64>,
    peak_bytes: Option<u64>,
    peak_item: Option<usize>,
    buffers: Vec<Buffer>,
}

/// The memory of a tensor, and the items during which it is alive.
#[derive(Serialize)]
struct Buffer {
    tensor: usize,
    bytes: u64,
    items: Range<usize>,
}

#[derive(Serialize, Default)]
pub(crate) struct Item {
    op: String,
    name: String,
    /// Whether it is an input or an output, and no op.
    is_port: bool,
    /// The source nodes that it stands for.
    sources: Vec<String>,
    attributes: Vec<String>,
    /// Positions among the drawing's tensors.
    operands: Vec<usize>,
    results: Vec<usize>,
    /// The positions of the drawings of its own graphs.
    nested: Vec<usize>,
    centre: Point,
    #[serde(flatten)]
    figures: Option<Figures>,
}

/// The fields of a [`Step`](crate::cost::Step).
#[derive(Serialize)]
struct Figures {
    /// The [numbers](tenon_ir::Origin::number) of its node and of its activation.
    numbers: Vec<u32>,
    activation: Option<String>,
    own_macs: Option<u64>,
    macs: Option<u64>,
    iterations: Option<u64>,
    weight_bytes: u64,
    live_bytes: Option<u64>,
}

#[derive(Serialize)]
struct Edge {
    ends: [usize; 2],
    route: Vec<Point>,
}

impl Item {
    fn port(role: &str, name: &str) -> Self {
        Self { op: role.to_owned(), name: name.to_owned(), is_port: true, ..Self::default() }
    }
}

impl Drawing {
    fn add(&mut self, item: Item) {
        item.results.iter().for_each(|&result| self.tensors[result].from = Some(self.items.len()));
        self.items.push(item);
    }

    /// Joins each item to those that compute its operands, and places them all.
    pub(crate) fn lay_out(&mut self) {
        let mut ends = Vec::new();
        for (to, item) in self.items.iter().enumerate() {
            ends.extend(item.operands.iter().filter_map(|&operand| Some([self.tensors[operand].from?, to])));
        }
        ends.sort_unstable_by_key(|&[from, to]| (to, from));
        ends.dedup();
        let layout = lay_out(self.items.len(), &ends);
        self.items.iter_mut().zip(layout.centres).for_each(|(item, centre)| item.centre = centre);
        self.edges = ends.into_iter().zip(layout.routes).map(|(ends, route)| Edge { ends, route }).collect();
    }
}
