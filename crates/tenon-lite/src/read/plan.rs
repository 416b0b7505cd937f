//! Which operators of a subgraph are needed for some of its tensors.

use std::collections::HashSet;

use tenon_import::Session;
use tenon_ir::{Result, ensure};

use super::ops;
use crate::schema::{Builtin, Model, Operator, SubGraph};

pub(super) struct ImportOrder<'a> {
    file: &'a Model,
    pub subgraph: i32,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    /// In the order of execution.
    pub steps: Vec<Step<'a>>,
}

/// An operator, with where it stands.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub subgraph: i32,
    pub graph: &'a SubGraph,
    position: usize,
    pub operator: &'a Operator,
    pub builtin: Option<Builtin>,
}

impl<'a> Step<'a> {
    pub(super) fn all(file: &'a Model, subgraph: i32) -> Result<impl DoubleEndedIterator<Item = Self>> {
        let graph = file.subgraph(subgraph)?;
        let step =
            move |(position, operator)| Self { subgraph, graph, position, operator, builtin: file.builtin(operator) };
        Ok(graph.operators.iter().enumerate().map(step))
    }

    /// These steps, and those of every subgraph that they run.
    pub(super) fn with_nested(file: &'a Model, mut steps: Vec<Self>) -> Result<Vec<Self>> {
        let (mut visited, mut next) = (HashSet::new(), 0);
        while let Some(step) = steps.get(next) {
            for callee in step.operator.callees().into_iter().filter(|&callee| visited.insert(callee)) {
                steps.extend(Self::all(file, callee)?);
            }
            next += 1;
        }
        Ok(steps)
    }

    /// Operators have no names, so viewers show that of the first result.
    pub(super) fn name(&self) -> String {
        let result = self.operator.outputs.first().and_then(|&index| self.graph.tensor(index).ok());
        match result.filter(|tensor| !tensor.name.is_empty()) {
            Some(tensor) => tensor.name.clone(),
            None => format!("{} #{}", self.builtin.map_or("operator", Builtin::name), self.position),
        }
    }

    /// Whether it may read or change a resource variable.
    fn may_have_state(&self) -> bool {
        matches!(self.builtin, Some(Builtin::READ_VARIABLE | Builtin::ASSIGN_VARIABLE | Builtin::CALL_ONCE))
            || !self.operator.callees().is_empty()
    }
}

impl<'a> ImportOrder<'a> {
    pub(super) fn whole(file: &'a Model, subgraph: i32) -> Result<Self> {
        let graph = file.subgraph(subgraph)?;
        Self::new(file, subgraph, &graph.inputs, &graph.outputs)
    }

    pub(super) fn new(file: &'a Model, subgraph: i32, inputs: &[i32], outputs: &[i32]) -> Result<Self> {
        let graph = file.subgraph(subgraph)?;
        let needed = |keeps_state: bool| -> Result<Vec<Step>> {
            let mut wanted: HashSet<i32> = outputs.iter().copied().collect();
            let mut steps = Vec::new();
            for step in Step::all(file, subgraph)?.rev() {
                let is_wanted = |tensor: &i32| wanted.contains(tensor) && !inputs.contains(tensor);
                if step.operator.outputs.iter().any(is_wanted) || (keeps_state && step.may_have_state()) {
                    wanted.extend(step.operator.given_inputs());
                    steps.push(step);
                }
            }
            steps.reverse();
            Ok(steps)
        };
        // A part of a model that reads no variable has no use for what writes them.
        let pure = needed(false)?;
        let is_part = inputs != graph.inputs || outputs != graph.outputs;
        let steps = if is_part && !pure.iter().any(Step::may_have_state) { pure } else { needed(true)? };
        ensure!(
            inputs.iter().chain(outputs).all(|&index| graph.tensor(index).is_ok()),
            "an input or output is missing"
        );
        Ok(Self { file, subgraph, inputs: inputs.to_vec(), outputs: outputs.to_vec(), steps })
    }

    pub(super) fn refuse_unsupported(&self, session: &mut Session) -> Result<()> {
        for step in Step::with_nested(self.file, self.steps.clone())? {
            if step.builtin.and_then(ops::handler).is_some() {
                continue;
            }
            let number = self.file.code(step.operator)?.number();
            let op = step.builtin.map_or_else(|| format!("builtin operator {number}"), |builtin| builtin.name().into());
            session.note_unsupported(&op, &step.name());
        }
        session.refuse_unsupported()
    }
}
