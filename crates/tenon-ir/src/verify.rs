//! Checks that a graph is well formed. It runs after each pass in tests and debug builds.

use std::collections::HashSet;

use crate::{Dim, Graph, Model, Node, Result, Symbol, Type, Value, ensure, infer};

impl Model {
    pub fn verify(&self) -> Result<()> {
        let (graph, states) = (&self.graph, self.states.len());
        ensure!(graph.inputs().len() == self.inputs.len() + states, "the inputs' names do not fit the graph");
        ensure!(graph.outputs().len() == self.outputs.len() + states, "the outputs' names do not fit the graph");
        for (state, before, after) in self.state_values() {
            let initial = state.initial.ty();
            for ty in [graph.ty(before), graph.ty(after)] {
                let fits = ty.element() == initial.element() && ty.shape.may_equal(&initial.shape);
                ensure!(fits, "the state {:?} starts as {initial}, and is used as {ty}", state.name);
            }
        }
        graph.verify()
    }
}

impl Graph {
    pub fn verify(&self) -> Result<()> {
        if let Some(symbol) = self.free_symbols().first() {
            crate::bail!("the symbol {symbol} is used before it has a value");
        }
        self.with_nested().into_iter().try_for_each(Graph::verify_nodes)
    }

    fn verify_nodes(&self) -> Result<()> {
        let mut defined: HashSet<Value> = self.inputs.iter().copied().collect();
        let mut bound: HashSet<&Symbol> = self.input_symbols().collect();
        for (position, node) in self.nodes.iter().enumerate() {
            let in_place = |error: crate::Error| node.origin.blame(error.context(format_args!("IR node {position}")));
            self.verify_node(node, &defined, &bound).map_err(in_place)?;
            defined.extend(&node.outputs);
            bound.extend(self.symbols_told_by(node));
        }
        ensure!(self.outputs.iter().all(|output| defined.contains(output)), "an output is never computed");
        Ok(())
    }

    fn verify_node(&self, node: &Node, defined: &HashSet<Value>, bound: &HashSet<&Symbol>) -> Result<()> {
        let name = node.op.name();
        for (position, input) in node.inputs.iter().enumerate() {
            ensure!(defined.contains(input), "operand {position} of {name} is used before it is computed");
        }
        let operands = self.types(&node.inputs);
        let inferred = infer(&node.op, &operands)?;
        ensure!(inferred.len() == node.outputs.len(), "{name} has {} results", inferred.len());
        let declares = node.op.requantizes() && operands.iter().any(|ty| ty.is_quantized());
        for (position, (stored, inferred)) in self.types(&node.outputs).into_iter().zip(&inferred).enumerate() {
            let element_fits = stored.element() == inferred.element() || (declares && position == 0);
            // Renaming symbols inside a nested graph can leave a dim spelled otherwise than inference would.
            let dim_fits = |(stored, inferred): (&Dim, &Dim)| match inferred.known() {
                Some(_) => stored == inferred || stored.as_symbol().is_some_and(|symbol| !bound.contains(symbol)),
                None => stored.may_equal(inferred),
            };
            let Type { shape, .. } = inferred;
            let fits = element_fits && stored.rank() == shape.len() && stored.shape.iter().zip(shape).all(dim_fits);
            ensure!(fits, "result {position} of {name} is {stored}, and its operands make it {inferred}");
        }
        Ok(())
    }
}
