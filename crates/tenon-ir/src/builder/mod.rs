//! The only way to make a graph.

mod control;
mod extract;
mod finish;
mod fold;
mod identity;
mod math;
mod movement;
mod scan;
mod shape_arithmetic;
mod sweep;
mod symbols;

use std::collections::HashMap;
use std::ops::Deref;

use crate::limits::MAX_NODES;
use crate::{
    Dim, Element, Graph, NodeId, Op, Origin, Result, Symbol, Tensor, Type, Value, ensure, error, infer, limit,
};
pub use fold::Evaluate;
pub use math::Operand;
pub use sweep::{Rule, Site};

/// Appends nodes to a graph, inferring their types and folding what is already known.
///
/// It dereferences to the [`Graph`] so far, which answers questions about values. Nodes that nothing uses cost
/// nothing: [`Builder::finish`] drops them.
pub struct Builder {
    graph: Graph,
    origin: Origin,
    evaluate: Evaluate,
    folds_weights: bool,
    nesting: usize,
    /// For each value, how many nodes use it or will.
    uses: Vec<usize>,
    /// For each node, whether a sweep has let go of it.
    released: Vec<bool>,
    /// The node that gives each symbol its value, or `None` if an input or an outer graph does.
    binders: HashMap<Symbol, Option<NodeId>>,
    /// The elements of run-time tensors that have a symbol already.
    bound_elements: HashMap<(Value, usize), Symbol>,
}

impl Builder {
    /// A builder that folds shape arithmetic and small constants with `evaluate`.
    pub fn new(evaluate: Evaluate) -> Self {
        Self {
            graph: Graph::default(),
            origin: Origin::default(),
            evaluate,
            folds_weights: false,
            nesting: 0,
            uses: Vec::new(),
            released: Vec::new(),
            binders: HashMap::new(),
            bound_elements: HashMap::new(),
        }
    }

    /// Also folds large constants, wherever the result is no larger than the operands.
    pub fn folding_weights(self) -> Self {
        Self { folds_weights: true, ..self }
    }

    /// Sets the source node that the next nodes, and errors, belong to. Returns the one before.
    pub fn set_origin(&mut self, origin: Origin) -> Origin {
        std::mem::replace(&mut self.origin, origin)
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Adds an input. Each of its dims is known or is a symbol.
    pub fn input(&mut self, ty: Type) -> Result<Value> {
        ty.check().map_err(|error| self.origin.blame(error))?;
        let value = self.parameter(ty);
        self.graph.inputs.push(value);
        Ok(value)
    }

    pub fn constant(&mut self, tensor: Tensor) -> Value {
        let types = vec![tensor.ty()];
        self.push(Op::Constant(tensor), &[], types)[0]
    }

    /// Applies an op that has one result.
    pub fn emit(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        self.build(op, operands, None).and_then(only)
    }

    /// Applies an op that has any number of results.
    pub fn emit_all(&mut self, op: Op, operands: &[Value]) -> Result<Vec<Value>> {
        self.build(op, operands, None)
    }

    /// Applies an op whose result has a quantization of its own.
    pub fn emit_as(&mut self, op: Op, operands: &[Value], element: Element) -> Result<Value> {
        self.build(op, operands, Some(element)).and_then(only)
    }

    /// Applies an op in place of one whose results had the types `like`, and keeps the quantization declared there.
    pub fn emit_like(&mut self, op: Op, operands: &[Value], like: &[Type]) -> Result<Vec<Value>> {
        let requantizes = op.requantizes() && operands.iter().any(|&operand| self.ty(operand).is_quantized());
        let declared = like.first().filter(|ty| requantizes && ty.is_quantized()).map(Type::element);
        self.build(op, operands, declared)
    }

    fn build(&mut self, op: Op, operands: &[Value], declared: Option<Element>) -> Result<Vec<Value>> {
        let built = self.typed(&op, operands, declared).and_then(|types| {
            if let Some(results) = self.simplified(&op, operands, &types)? {
                return Ok(results);
            }
            match self.folded(&op, operands, &types) {
                Some(results) => Ok(results),
                None => Ok(self.push(op, operands, types)),
            }
        });
        built.map_err(|error| self.origin.blame(error))
    }

    fn typed(&self, op: &Op, operands: &[Value], declared: Option<Element>) -> Result<Vec<Type>> {
        limit!(self.graph.nodes.len() < MAX_NODES, "the graph has more than the limit of {MAX_NODES} nodes");
        ensure!(operands.iter().all(|&operand| self.is_live(operand)), "an operand of {} was dropped", op.name());
        let operands = self.types(operands);
        let mut types = infer(op, &operands)?;
        if let (Some(element), Some(first)) = (declared, types.first_mut())
            && element != first.element()
        {
            let allowed = op.requantizes() && operands.iter().any(|ty| ty.is_quantized());
            ensure!(allowed, "{} gives {first}, and cannot give {element}", op.name());
            *first = first.with_element(element);
            first.check()?;
        }
        for dim in types.iter_mut().flat_map(|ty| ty.shape.iter_mut()).filter(|dim| dim.is_unwieldy()) {
            *dim = Dim::fresh();
        }
        Ok(types)
    }

    /// A value that no node computes.
    fn parameter(&mut self, ty: Type) -> Value {
        for (_, symbol) in ty.whole_symbols() {
            self.binders.entry(symbol.clone()).or_insert(None);
        }
        self.uses.push(0);
        self.graph.define(ty, None)
    }

    fn push(&mut self, op: Op, operands: &[Value], types: Vec<Type>) -> Vec<Value> {
        let id = NodeId::at(self.graph.nodes.len());
        operands.iter().for_each(|operand| self.uses[operand.index()] += 1);
        let results = self.graph.push(op, operands, types, self.origin.clone());
        self.uses.resize(self.graph.value_count(), 0);
        self.released.push(false);
        for symbol in self.graph.symbols_told_by(&self.graph.nodes[id.index()]) {
            self.binders.entry(symbol.clone()).or_insert(Some(id));
        }
        results
    }
}

fn only(results: Vec<Value>) -> Result<Value> {
    <[Value; 1]>::try_from(results).map(|[result]| result).map_err(|all| error!("an op has {} results", all.len()))
}

impl Deref for Builder {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl AsMut<Builder> for Builder {
    fn as_mut(&mut self) -> &mut Builder {
        self
    }
}
