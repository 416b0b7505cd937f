//! Rewriting: a pass copies a graph node by node, and a rule may build something else in place of each.
//!
//! A rule looks back at the new graph, in which everything earlier is already rewritten. Use counts are exact at
//! all times, and what a rewrite leaves unused is let go at once, so folded weights do not pile up in memory.

use std::borrow::Cow;
use std::collections::HashMap;

use smallvec::SmallVec;

use super::Builder;
use crate::{Dim, Graph, Node, NodeId, Op, Origin, Result, Symbol, Tensor, Type, Value, Values, ensure};

/// A node of the old graph that is about to be copied.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub op: &'a Op,
    /// The operands, as values of the new graph.
    pub inputs: &'a [Value],
    /// The types that the results had.
    pub types: &'a [Type],
    /// The results, as values of the old graph: keys for what a pass found out beforehand.
    pub old_outputs: &'a [Value],
}

/// Builds the values that replace a node's results, or gives `None` to have the node copied.
pub type Rule<'a> = dyn FnMut(&mut Builder, Site) -> Result<Option<Vec<Value>>> + 'a;

impl Builder {
    /// A copy of `graph` with `rule` applied to each node. For its nested graphs too, see [`Graph::map_all`].
    pub fn rewrite(mut self, graph: Graph, rule: &mut Rule) -> Result<Graph> {
        let inputs = self.inputs_like(&graph)?;
        let outputs = self.inline_with(graph, &inputs, rule)?;
        self.finish(&outputs)
    }

    /// Adds inputs with the types of those of `graph`, and makes the symbols that it sees visible here.
    pub fn inputs_like(&mut self, graph: &Graph) -> Result<Vec<Value>> {
        self.binders.extend(graph.free_symbols().into_iter().map(|symbol| (symbol, None)));
        graph.types(graph.inputs()).into_iter().map(|ty| self.input(ty.clone())).collect()
    }

    /// Copies `graph` here with `arguments` as its inputs, and gives its outputs.
    pub fn inline(&mut self, graph: Graph, arguments: &[Value]) -> Result<Vec<Value>> {
        self.inline_with(graph, arguments, &mut |_, _| Ok(None))
    }

    /// As [`Builder::inline`], with `rule` applied to each node.
    pub fn inline_with(&mut self, graph: Graph, arguments: &[Value], rule: &mut Rule) -> Result<Vec<Value>> {
        ensure!(arguments.len() == graph.inputs.len(), "a graph takes {} arguments", graph.inputs.len());
        let outer_origin = self.origin.clone();
        self.graph.nodes.reserve(graph.nodes.len());
        self.graph.values.reserve(graph.values.len());
        let mut sweep = Sweep {
            values: vec![None; graph.value_count()],
            uses: graph.use_counts(),
            symbols: graph.free_symbols().into_iter().map(|symbol| (symbol.clone(), symbol.into())).collect(),
            renames: false,
            first_node: self.graph.nodes.len(),
        };
        for (&input, &argument) in graph.inputs.iter().zip(arguments) {
            sweep.define(self, input, graph.ty(input), argument);
        }
        for node in graph.nodes {
            let types: SmallVec<[Type; 1]> =
                node.outputs.iter().map(|output| graph.values[output.index()].ty.clone()).collect();
            self.origin = if node.origin.name().is_some() { node.origin.clone() } else { outer_origin.clone() };
            sweep.visit(self, node, &types, rule).map_err(|error| self.origin.blame(error))?;
        }
        self.origin = outer_origin;
        let outputs = sweep.look_up(&graph.outputs);
        outputs.iter().for_each(|output| self.uses[output.index()] -= 1);
        Ok(outputs.into_vec())
    }

    /// How many operands and outputs `value` is. During a sweep this counts the nodes still to come.
    pub fn uses(&self, value: Value) -> usize {
        self.uses[value.index()]
    }

    /// Keeps a value that a rule means to use at a later node. This counts as a use.
    pub fn keep(&mut self, value: Value) {
        self.uses[value.index()] += 1;
    }

    /// False once a sweep has let go of the value, which can then no longer be used.
    pub fn is_live(&self, value: Value) -> bool {
        self.producer_id(value).is_none_or(|id| !self.released[id.index()])
    }

    /// Lets go of those of the nodes that are unused, and of what only they used, from position `first` on.
    fn release(&mut self, mut pending: Vec<usize>, first: usize) -> Vec<usize> {
        let mut released = Vec::new();
        while let Some(position) = pending.pop() {
            let node = &self.graph.nodes[position];
            let binds = |symbol| self.binders.get(symbol).copied().flatten().map(NodeId::index) == Some(position);
            let needed =
                node.outputs.iter().any(|&output| self.uses(output) > 0) || self.symbols_told_by(node).any(binds);
            if needed || position < first || self.released[position] {
                continue;
            }
            self.released[position] = true;
            released.push(position);
            for input in node.inputs.clone() {
                self.uses[input.index()] -= 1;
                pending.extend(self.producer_id(input).map(NodeId::index));
            }
            if let Op::Constant(tensor) = &mut self.graph.nodes[position].op {
                *tensor = Tensor::vector(Vec::<u8>::new());
            }
        }
        released
    }

    /// Gives the names of the nodes that a rewrite replaced to those that it made, from position `first_new` on.
    fn pass_on_origins(&mut self, mut replaced: Vec<usize>, first_new: usize, site_is_layer: bool) {
        // These carry the name of the layer that they serve, and computed no part of it.
        let computes = |node: &Node| !matches!(node.op, Op::Constant(_) | Op::Transpose(_) | Op::Reshape(_));
        replaced.retain(|&position| position < first_new && computes(&self.graph.nodes[position]));
        replaced.sort_unstable();
        let origins = replaced.iter().map(|&position| self.graph.nodes[position].origin.clone());
        if let Some(earlier) = origins.reduce(|all, next| all.then(&next)) {
            let mut merged: Origin = earlier.then(&self.origin);
            if site_is_layer {
                merged = merged.called_after(&self.origin);
            } else if let Some(layer) = replaced.iter().map(|&at| &self.graph.nodes[at]).rfind(|it| it.op.is_product())
            {
                merged = merged.called_after(&layer.origin);
            }
            self.graph.nodes[first_new..].iter_mut().for_each(|node| node.origin = merged.clone());
        }
    }
}

struct Sweep {
    /// The new value for each old one.
    values: Vec<Option<Value>>,
    /// How often each old value is used.
    uses: Vec<usize>,
    /// What each symbol of the old graph is in the new one.
    symbols: HashMap<Symbol, Dim>,
    /// Whether any symbol is something other than itself.
    renames: bool,
    first_node: usize,
}

impl Sweep {
    fn visit(&mut self, b: &mut Builder, node: Node, old_types: &[Type], rule: &mut Rule) -> Result<()> {
        let Node { mut op, inputs, outputs, .. } = node;
        let (inputs, first_new) = (self.look_up(&inputs), b.graph.nodes.len());
        let (mut types, site_is_layer) = (Cow::Borrowed(old_types), op.is_product());
        if self.renames {
            let mut rename = |dim: &mut Dim| *dim = dim.substitute(&|symbol| self.symbols.get(symbol).cloned());
            op.map_dims(&mut rename);
            types.to_mut().iter_mut().flat_map(|ty| ty.shape.iter_mut()).for_each(rename);
        }
        let results = if let Op::Bind(symbol) = &op {
            self.name(symbol, b.rebind(symbol, inputs[0])?);
            Vec::new()
        } else {
            match rule(b, Site { op: &op, inputs: &inputs, types: &types, old_outputs: &outputs })? {
                Some(results) => results,
                None => b.emit_like(op, &inputs, &types)?,
            }
        };
        ensure!(results.len() == outputs.len(), "a rewrite gives {} results for {}", results.len(), outputs.len());
        for ((&old, ty), &new) in outputs.iter().zip(old_types).zip(&results) {
            self.define(b, old, ty, new);
        }
        inputs.iter().for_each(|input| b.uses[input.index()] -= 1);
        let producers = inputs.iter().filter_map(|&input| b.producer_id(input)).map(NodeId::index);
        let replaced = b.release(producers.chain(first_new..b.graph.nodes.len()).collect(), self.first_node);
        b.pass_on_origins(replaced, first_new, site_is_layer);
        Ok(())
    }

    fn define(&mut self, b: &mut Builder, old: Value, old_type: &Type, new: Value) {
        self.values[old.index()] = Some(new);
        b.uses[new.index()] += self.uses[old.index()];
        for (axis, symbol) in old_type.whole_symbols() {
            if let (false, Some(dim)) = (self.symbols.contains_key(symbol), b.shape(new).get(axis)) {
                self.name(symbol, dim.clone());
            }
        }
    }

    fn name(&mut self, symbol: &Symbol, dim: Dim) {
        self.renames |= dim.as_symbol() != Some(symbol);
        self.symbols.insert(symbol.clone(), dim);
    }

    fn look_up(&self, old: &[Value]) -> Values {
        old.iter()
            .map(|value| self.values[value.index()].expect("a graph defines values before it uses them"))
            .collect()
    }
}
