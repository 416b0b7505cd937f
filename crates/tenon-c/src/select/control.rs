//! Branches, loops and checks.

use tenon_ir::{Graph, Node, Result, ensure};

use super::Selector;
use crate::task::{Kernel, Operand, Step, Task};
use crate::view::View;

impl Selector<'_> {
    pub(super) fn if_else(&mut self, node: &Node, then: &Graph, otherwise: &Graph) -> Result<()> {
        let operands = self.views_of(&node.inputs);
        let results: Vec<View> = node.outputs.iter().map(|&value| self.result(value, |_| true)).collect();
        let condition = Operand::read("condition", &operands[0]);
        for (opening, branch) in [(Step::If(condition), then), (Step::Else, otherwise)] {
            self.shared.steps.push(opening);
            let outputs = self
                .nested(branch, &operands[1..])?
                .run(operands[1..].to_vec(), results.iter().cloned().map(Some).collect())?;
            outputs.iter().zip(&results).for_each(|(output, result)| self.copy(output, result));
        }
        self.shared.steps.push(Step::EndIf);
        Ok(())
    }

    pub(super) fn while_loop(&mut self, node: &Node, condition: &Graph, body: &Graph) -> Result<()> {
        // What the body hands on unchanged stays where it is, so that weights remain constants.
        let mut variables = self.views_of(&node.inputs);
        for (variable, (before, after)) in variables.iter_mut().zip(body.inputs().iter().zip(body.outputs())) {
            if before != after {
                *variable = self.copied(variable);
            }
        }
        self.shared.steps.push(Step::Loop);
        let verdict = self.nested(condition, &variables)?.run(variables.clone(), Vec::new())?;
        self.shared.steps.push(Step::BreakUnless(Operand::read("condition", &verdict[0])));
        let outputs = self.nested(body, &variables)?.run(variables.clone(), Vec::new())?;
        self.assign(&outputs, &variables);
        self.shared.steps.push(Step::EndLoop);
        node.outputs.iter().zip(variables).for_each(|(&value, view)| self.define(value, view));
        Ok(())
    }

    pub(super) fn require(&mut self, node: &Node) {
        self.push(Task::new(Kernel::Require, [Operand::read("holds", &self.view(node.inputs[0]))]));
        self.define(node.outputs[0], self.view(node.inputs[1]));
    }

    fn nested<'s>(&'s mut self, graph: &'s Graph, arguments: &[View]) -> Result<Selector<'s>> {
        for (&input, argument) in graph.inputs().iter().zip(arguments) {
            let shape = graph.shape(input);
            ensure!(
                shape.sizes() == Some(argument.shape()),
                "C needs fixed sizes, and a loop changes the shape {shape}"
            );
        }
        Ok(Selector::new(self.memory, self.shared, graph))
    }
}
