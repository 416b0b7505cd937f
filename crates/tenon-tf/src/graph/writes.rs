//! Which variables a part of a graph may write, found without translating it: a signature for training cannot be.

use std::collections::{BTreeSet, HashMap};

use tenon_ir::limits::MAX_NESTING;

use super::calls::callees;
use super::{Body, Program};
use crate::proto::NodeDef;

/// How the names of the ops that write to their first operand start, after any `Resource`.
const WRITERS: [&str; 13] = [
    "Apply",
    "Assign",
    "CountUpTo",
    "ScatterAdd",
    "ScatterDiv",
    "ScatterM",
    "ScatterNdAdd",
    "ScatterNdM",
    "ScatterNdSub",
    "ScatterNdUpdate",
    "ScatterSub",
    "ScatterUpdate",
    "SparseApply",
];

/// For each function, the parameters that it may write.
type Known<'a> = HashMap<&'a str, BTreeSet<usize>>;

impl Program {
    /// The nodes that declare the variables which computing `outputs` of the main graph may write.
    pub(crate) fn variables_written(&self, outputs: impl IntoIterator<Item = usize>) -> Vec<&NodeDef> {
        let written = self.written(&self.main, self.main.ancestors(outputs), 0, &mut Known::new());
        written.into_iter().map(|node| &self.main[node].def).collect()
    }

    fn written<'a>(
        &'a self,
        body: &'a Body,
        nodes: impl IntoIterator<Item = usize>,
        depth: usize,
        known: &mut Known<'a>,
    ) -> BTreeSet<usize> {
        let mut written = BTreeSet::new();
        for vertex in nodes.into_iter().map(|node| &body[node]) {
            let op = vertex.op().trim_start_matches("Resource");
            let is_writer = op == "StridedSliceAssign" || WRITERS.iter().any(|start| op.starts_with(start));
            let mut operands = Vec::from_iter(is_writer.then_some(0));
            // A branch's first operand chooses the function, and the others are its arguments.
            let skipped = usize::from(matches!(op, "If" | "Case" | "StatelessIf" | "StatelessCase"));
            for callee in callees(vertex) {
                operands.extend(self.parameters_written(callee, depth, known).iter().map(|at| at + skipped));
            }
            let handles = operands.into_iter().filter_map(|operand| vertex.inputs.get(operand));
            written.extend(handles.map(|handle| declaration(body, handle.node)));
        }
        written
    }

    fn parameters_written<'a>(&'a self, name: &'a str, depth: usize, known: &mut Known<'a>) -> BTreeSet<usize> {
        let Some(function) = self.functions.get(name).filter(|_| depth <= MAX_NESTING) else { return BTreeSet::new() };
        if !known.contains_key(name) {
            // A call that is recursive ends here.
            known.insert(name, BTreeSet::new());
            let mut written = self.written(&function.body, 0..function.body.nodes.len(), depth + 1, known);
            written.retain(|&node| node < function.parameter_count);
            known.insert(name, written);
        }
        known[name].clone()
    }
}

/// The node that a variable's handle comes from, through the ops that pass it on.
fn declaration(body: &Body, handle: usize) -> usize {
    let passed_on = |&node: &usize| {
        let passes = matches!(body[node].op(), "Identity" | "Enter" | "Switch");
        body[node].inputs.first().filter(|_| passes).map(|input| input.node)
    };
    std::iter::successors(Some(handle), passed_on).take(body.nodes.len()).last().unwrap_or(handle)
}
