//! Where symbols get their values.

use std::collections::{BTreeSet, HashSet};

use crate::{Dim, Graph, Node, Op, Symbol, Type};

impl Type {
    /// The symbols that are a whole dim, with their axes: a tensor of this type tells their values.
    pub fn whole_symbols(&self) -> impl Iterator<Item = (usize, &Symbol)> {
        self.shape.iter().enumerate().filter_map(|(axis, dim)| Some((axis, dim.as_symbol()?)))
    }
}

impl Op {
    /// The symbols that must have a value before this op runs, with repeats.
    pub fn needed_symbols(&self) -> Vec<Symbol> {
        let own = self.dims().into_iter().flat_map(Dim::symbols);
        own.chain(self.graphs().into_iter().flat_map(Graph::free_symbols)).collect()
    }
}

impl Graph {
    /// The symbols whose values are known once `node` has run, whether or not they were before.
    pub fn symbols_told_by<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Symbol> {
        let bound = if let Op::Bind(symbol) = &node.op { Some(symbol) } else { None };
        node.outputs.iter().flat_map(|&value| self.ty(value).whole_symbols()).map(|(_, symbol)| symbol).chain(bound)
    }

    /// The symbols that the inputs tell.
    pub(crate) fn input_symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.inputs.iter().flat_map(|&value| self.ty(value).whole_symbols()).map(|(_, symbol)| symbol)
    }

    /// The symbols that this graph needs from the graph around it.
    pub fn free_symbols(&self) -> BTreeSet<Symbol> {
        let mut bound: HashSet<&Symbol> = self.input_symbols().collect();
        let in_inputs = self.inputs.iter().flat_map(|&value| self.shape(value)).flat_map(Dim::symbols);
        let mut free: BTreeSet<Symbol> = in_inputs.filter(|symbol| !bound.contains(symbol)).collect();
        for node in &self.nodes {
            free.extend(node.op.needed_symbols().into_iter().filter(|symbol| !bound.contains(symbol)));
            bound.extend(self.symbols_told_by(node));
        }
        free
    }
}
