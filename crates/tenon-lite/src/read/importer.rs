//! Walks the operators of subgraphs.

use std::collections::HashMap;

use tenon_ir::limits::{MAX_NESTING, MAX_NODES};
use tenon_ir::{Builder, Op, Origin, Result, Value, bail, ensure, error};

use super::node::Node;
use super::ops::{self, Handler};
use super::plan::{ImportOrder, Step};
use super::tensors;
use super::variables::{Variable, Variables};
use crate::schema::{self, NO_TENSOR, Options, SecondOptions, TensorType};

/// What a tensor of the file stands for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Slot {
    Value(Value),
    /// The real and the imaginary part. The IR has no complex numbers.
    Complex([Value; 2]),
    /// The handle of a resource variable.
    Handle(Variable),
    /// A variable tensor, with the value that it has now.
    Mutable(Variable, Value),
}

impl Slot {
    pub(super) fn value(&self) -> Result<Value> {
        match *self {
            Self::Value(value) | Self::Mutable(_, value) => Ok(value),
            Self::Complex(_) => bail!("complex numbers can only be reshaped, or split into parts and magnitudes"),
            Self::Handle(_) => bail!("the handle of a variable is used as a tensor"),
        }
    }
}

pub(super) struct Importer<'a> {
    pub b: Builder,
    pub file: &'a schema::Model,
    pub variables: Variables,
    depth: usize,
    /// Subgraphs are read anew wherever they are called, which a small file can make take very long.
    steps_taken: usize,
}

impl AsMut<Builder> for Importer<'_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl<'a> Importer<'a> {
    pub(super) fn new(file: &'a schema::Model) -> Self {
        Self { b: tenon_eval::builder(), file, variables: Variables::default(), depth: 0, steps_taken: 0 }
    }

    /// Builds a whole subgraph in place.
    pub(super) fn call(&mut self, subgraph: i32, arguments: &[Slot]) -> Result<Vec<Slot>> {
        ensure!(self.depth < MAX_NESTING, "subgraphs call each other deeper than the limit of {MAX_NESTING}");
        let origin = self.b.origin().clone();
        self.depth += 1;
        let results = self.follow(&ImportOrder::whole(self.file, subgraph)?, arguments);
        self.depth -= 1;
        self.b.set_origin(origin);
        results
    }

    pub(super) fn follow(&mut self, plan: &ImportOrder, arguments: &[Slot]) -> Result<Vec<Slot>> {
        let (subgraph, wanted) = (plan.subgraph, plan.inputs.len());
        ensure!(arguments.len() == wanted, "subgraph {subgraph} takes {wanted} tensors, not {}", arguments.len());
        self.steps_taken += 1 + self.file.subgraph(subgraph)?.operators.len();
        ensure!(self.steps_taken <= MAX_NODES, "the model has more than the limit of {MAX_NODES} operators");

        let mut slots: HashMap<i32, Slot> = plan.inputs.iter().copied().zip(arguments.iter().copied()).collect();
        for step in &plan.steps {
            let origin = Origin::new(&step.name());
            self.b.set_origin(origin.clone());
            let results = self.step(step, &mut slots).map_err(|error| origin.blame(error))?;
            let results = step.operator.outputs.iter().copied().zip(results);
            slots.extend(results.filter(|(index, _)| !plan.inputs.contains(index)));
        }
        plan.outputs.iter().map(|&index| self.slot(subgraph, index, &mut slots)).collect()
    }

    fn slot(&mut self, subgraph: i32, index: i32, slots: &mut HashMap<i32, Slot>) -> Result<Slot> {
        if let Some(&slot) = slots.get(&index) {
            return Ok(slot);
        }
        let tensor = self.file.subgraph(subgraph)?.tensor(index)?;
        if tensor.is_variable {
            let variable = self.variables.of_tensor(subgraph, index, &tensor.name);
            return Ok(Slot::Mutable(variable, self.variables.read(variable)?));
        }
        let constant = tensors::constant(&mut self.b, self.file, self.file.subgraph(subgraph)?, tensor);
        let Some(value) = constant.map_err(|error| error.context(format_args!("the tensor {:?}", tensor.name)))? else {
            let error = error!("the tensor {:?} is no input, has no data, and is not computed before", tensor.name);
            return Err(error.with_help("if it is meant as an input, name it with --input-name"));
        };
        slots.insert(index, Slot::Value(value));
        Ok(Slot::Value(value))
    }

    fn step(&mut self, step: &Step, slots: &mut HashMap<i32, Slot>) -> Result<Vec<Slot>> {
        let operator = step.operator;
        let Some((builtin, handler)) = step.builtin.and_then(|builtin| Some((builtin, ops::handler(builtin)?))) else {
            bail!("{} is not supported", step.builtin.map_or("its operator", schema::Builtin::name));
        };
        let is_known = operator.options != Options::Unknown && operator.second_options != SecondOptions::Unknown;
        ensure!(is_known, "{} has options that this version of tenon does not know", builtin.name());

        let mut operand =
            |&index: &i32| (index != NO_TENSOR).then(|| self.slot(step.subgraph, index, slots)).transpose();
        let node = Node {
            operator,
            graph: step.graph,
            operands: operator.inputs.iter().map(&mut operand).collect::<Result<_>>()?,
            results: operator.outputs.iter().map(|&index| step.graph.tensor(index)).collect::<Result<_>>()?,
        };
        let results = match handler {
            Handler::One(build) => build(&mut self.b, &node).map(|value| vec![Slot::Value(value)]),
            Handler::Many(build) => build(&mut self.b, &node).map(|it| it.into_iter().map(Slot::Value).collect()),
            Handler::Reshaping(build) => ops::on_each_part(&mut self.b, &node, build).map(|slot| vec![slot]),
            Handler::General(build) => build(self, &node),
        };
        let results = results.map_err(|error| error.context(builtin.name()))?;
        let (given, declared) = (results.len(), node.results.len());
        ensure!(given == declared, "{} gives {given} results, and the file declares {declared}", builtin.name());
        results.into_iter().zip(node.results).map(|(result, tensor)| self.as_declared(result, tensor)).collect()
    }

    /// Operators that move quantized values do not look at scales, so a result may be declared with another than its
    /// operand.
    fn as_declared(&mut self, result: Slot, tensor: &schema::Tensor) -> Result<Slot> {
        let Slot::Value(value) = result else { return Ok(result) };
        ensure!(tensor.dtype != TensorType::Int4, "results of 4 bits are not supported");
        let (element, dtype) = (tensors::element(tensor)?, self.b.dtype(value));
        ensure!(element.dtype == dtype, "a result of {dtype} is declared as {}, which is not supported", element.dtype);
        self.b.emit(Op::Retype(element), &[value]).map(Slot::Value)
    }
}
