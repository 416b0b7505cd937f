//! Branches, loops and custom operators.

use std::sync::Arc;

use tenon_ir::op::Opaque;
use tenon_ir::{Graph, Node, Result, Symbol, Tensor};

use super::dims::dim_type;
use super::plan::{Id, Storage, SubgraphDraft};
use super::ranges::Range;
use super::translate::Translator;
use crate::schema::{self, Builtin, Options};

/// The body of a loop also hands on the symbols that it was given, and need not copy what it leaves unchanged.
#[derive(PartialEq, Clone, Copy)]
enum Role {
    LoopBody,
    Other,
}

impl Translator<'_> {
    pub(super) fn if_else(&mut self, node: &Node, then: &Graph, otherwise: &Graph) -> Result<Vec<Id>> {
        let (symbols, inputs) = self.arguments(node)?;
        let options = schema::IfOptions {
            then_subgraph: self.nested(then, &[], &symbols, Role::Other)?,
            else_subgraph: self.nested(otherwise, &[], &symbols, Role::Other)?,
        };
        Ok(self.direct_all(node, Builtin::IF, options, &inputs))
    }

    pub(super) fn while_loop(&mut self, node: &Node, condition: &Graph, body: &Graph) -> Result<Vec<Id>> {
        let (symbols, inputs) = self.arguments(node)?;
        let options = schema::WhileOptions {
            condition_subgraph: self.nested(condition, &[], &symbols, Role::Other)?,
            body_subgraph: self.nested(
                body,
                &self.ranges.in_loop(&node.inputs, condition, body),
                &symbols,
                Role::LoopBody,
            )?,
        };
        let (dim, mut results) = (dim_type(), self.graph.types(&node.outputs));
        results.resize(inputs.len(), &dim);
        let inputs = inputs.into_iter().map(Some).collect();
        Ok(self.plan.apply_all(Builtin::WHILE, options, inputs, &results).outputs.clone())
    }

    /// The symbols that the node's graphs need from here, and its operands followed by their values.
    fn arguments(&mut self, node: &Node) -> Result<(Vec<Symbol>, Vec<Id>)> {
        let mut symbols = node.op.needed_symbols();
        symbols.sort();
        symbols.dedup();
        let mut arguments = self.tensors(&node.inputs);
        for symbol in &symbols {
            arguments.push(self.dim(&symbol.clone().into())?);
        }
        Ok((symbols, arguments))
    }

    /// Plans a graph, and gives its position in the file.
    fn nested(&mut self, graph: &Graph, inputs: &[Range], symbols: &[Symbol], role: Role) -> Result<i32> {
        let position = self.plans.len();
        self.plans.push(SubgraphDraft::default());
        let mut inner = Translator::new(graph, inputs, self.target, self.plans);
        graph.inputs().iter().for_each(|&input| _ = inner.add_input(input));
        let own_symbols: Vec<&Symbol> = graph
            .types(graph.inputs())
            .into_iter()
            .flat_map(|ty| ty.whole_symbols())
            .map(|(_, symbol)| symbol)
            .collect();
        for symbol in symbols {
            let value = inner.plan.slot(dim_type(), Storage::Arena);
            inner.plan.inputs.push(value);
            if !own_symbols.contains(&symbol) {
                inner.dims.set(symbol, value);
            }
        }
        inner.translate_nodes()?;

        let mut outputs = inner.tensors(graph.outputs());
        if role == Role::LoopBody {
            outputs.extend(&inner.plan.inputs[graph.inputs().len()..]);
        }
        let is_early = computed_early(&inner.plan);
        for (at, output) in outputs.into_iter().enumerate() {
            let ty = inner.plan.ty(output).clone();
            if role == Role::LoopBody && output == inner.plan.inputs[at] {
                inner.plan.outputs.push(output);
            } else if let Storage::Constant(data) = &inner.plan.slots[output.0].storage {
                let own = inner.plan.slot(ty, Storage::Constant(data.clone()));
                inner.plan.outputs.push(own);
            } else if is_early[output.0] {
                // LiteRT frees such an output twice. A select is a copy that it never computes early.
                let always = inner.plan.constant(&Tensor::from_bools([], [true]));
                let late = inner.plan.apply(Builtin::SELECT_V2, Options::None, &[always, output, output], &ty);
                inner.plan.outputs.push(late);
            } else {
                inner.plan.add_output(output);
            }
        }
        self.plans[position] = inner.plan;
        Ok(position as i32)
    }

    pub(super) fn custom(&mut self, node: &Node, custom: &Arc<Opaque>) -> Vec<Id> {
        let inputs = self.tensors(&node.inputs).into_iter().map(Some).collect();
        let step = self.plan.apply_all(Builtin::CUSTOM, Options::None, inputs, &self.graph.types(&node.outputs));
        step.custom = Some(custom.clone());
        step.outputs.clone()
    }
}

/// For each tensor, whether it follows from constants and shapes alone, so that LiteRT may compute it while it prepares.
fn computed_early(plan: &SubgraphDraft) -> Vec<bool> {
    let mut is_early: Vec<bool> = plan.slots.iter().map(|slot| matches!(slot.storage, Storage::Constant(_))).collect();
    for step in &plan.steps {
        let follows = step.builtin == Builtin::SHAPE || step.inputs.iter().flatten().all(|input| is_early[input.0]);
        step.outputs.iter().for_each(|output| is_early[output.0] = follows);
    }
    is_early
}
