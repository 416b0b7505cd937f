//! What rules need to know about the nodes that come after theirs.

use std::mem::discriminant;

use tenon_ir::{Graph, Node, Op, Value};

use super::sensitivity::{Slack, slack};

/// Tables by the index of a value.
pub(super) struct Facts {
    slack: Vec<Slack>,
    siblings_alike: Vec<bool>,
}

impl Facts {
    pub(super) fn of(graph: &Graph) -> Self {
        Self { slack: slack(graph), siblings_alike: siblings_alike(graph) }
    }

    pub(super) fn slack(&self, value: Value) -> Slack {
        self.slack[value.index()]
    }

    /// For the node that computes `result`, see [`super::At::siblings_alike`].
    pub(super) fn siblings_alike(&self, result: Value) -> bool {
        self.siblings_alike[result.index()]
    }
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
