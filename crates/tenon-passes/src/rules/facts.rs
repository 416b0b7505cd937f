//! What rules need to know about the nodes that come after theirs.

use std::mem::discriminant;

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Graph, Node, Op, Value};

/// Tables by the index of a value.
pub(super) struct Facts {
    rounding_sensitive: Vec<bool>,
    siblings_alike: Vec<bool>,
}

impl Facts {
    pub(super) fn of(graph: &Graph) -> Self {
        Self { rounding_sensitive: rounding_sensitive(graph), siblings_alike: siblings_alike(graph) }
    }

    /// Whether the value leads to a step, where its last bit can change the result by a whole unit: `floor(x / 3)`
    /// is not `floor(x * (1 / 3))`.
    pub(super) fn is_rounding_sensitive(&self, value: Value) -> bool {
        self.rounding_sensitive[value.index()]
    }

    /// For the node that computes `result`, see [`super::At::siblings_alike`].
    pub(super) fn siblings_alike(&self, result: Value) -> bool {
        self.siblings_alike[result.index()]
    }
}

fn is_step(op: &Op) -> bool {
    match op {
        Op::Unary(kind) => matches!(kind, Unary::Floor | Unary::Ceil | Unary::Round | Unary::Sign),
        Op::Binary(kind) => matches!(kind, Binary::FloorDiv | Binary::FloorMod),
        Op::Cast(dtype) => !dtype.is_float(),
        Op::Compare(_) => true,
        _ => false,
    }
}

/// Past a layer or a transcendental function, no two runtimes agree on the last bit anyway.
fn rounds_predictably(op: &Op) -> bool {
    match op {
        Op::Unary(kind) => matches!(kind, Unary::Abs | Unary::Neg | Unary::Square | Unary::Sqrt),
        Op::Concat { .. } | Op::Pad { .. } => true,
        _ => op.is_elementwise() || op.is_movement(),
    }
}

fn rounding_sensitive(graph: &Graph) -> Vec<bool> {
    let mut rounding_sensitive = vec![false; graph.value_count()];
    for node in graph.nodes().iter().rev() {
        let passes_on =
            rounds_predictably(&node.op) && node.outputs.iter().any(|output| rounding_sensitive[output.index()]);
        if passes_on || is_step(&node.op) {
            node.inputs.iter().for_each(|input| rounding_sensitive[input.index()] = true);
        }
    }
    rounding_sensitive
}

fn siblings_alike(graph: &Graph) -> Vec<bool> {
    let mut first_reader: Vec<Option<&Op>> = vec![None; graph.value_count()];
    let mut others = graph.use_counts();
    for Node { op, inputs, .. } in graph.nodes() {
        if let Some(x) = inputs.first()
            && discriminant(*first_reader[x.index()].get_or_insert(op)) == discriminant(op)
        {
            others[x.index()] -= 1;
        }
    }
    let read_alike = |node: &Node| node.inputs.first().is_some_and(|x| others[x.index()] == 0);
    graph.values().map(|value| graph.producer(value).is_some_and(read_alike)).collect()
}
