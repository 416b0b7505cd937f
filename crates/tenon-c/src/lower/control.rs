//! Branches, loops and checks.

use tenon_ir::{Graph, Node, Result, ensure};

use super::Scope;
use crate::layer::Layer;
use crate::program::{Argument, Step};
use crate::view::View;

impl Scope<'_> {
    pub(super) fn if_else(&mut self, node: &Node, then: &Graph, otherwise: &Graph) -> Result<()> {
        let operands = self.views_of(&node.inputs);
        let results: Vec<View> = node.outputs.iter().map(|&value| self.result(value, |_| true)).collect();
        let condition = Argument { view: operands[0].clone(), is_written: false };
        for (opening, branch) in [(Step::If(condition), then), (Step::Else, otherwise)] {
            self.program.steps.push(opening);
            let outputs = self
                .nested(branch, &operands[1..])?
                .run(operands[1..].to_vec(), results.iter().cloned().map(Some).collect())?;
            outputs.iter().zip(&results).for_each(|(output, result)| self.copy(output, result));
        }
        self.program.steps.push(Step::EndIf);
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
        self.program.steps.push(Step::Loop);
        let mut verdict = self.nested(condition, &variables)?.run(variables.clone(), vec![None])?;
        self.program.steps.push(Step::BreakUnless(Argument { view: verdict.remove(0), is_written: false }));
        let mut scope = self.nested(body, &variables)?;
        let homes = scope.updated_in_place(0, 0, &variables);
        let outputs = scope.run(variables.clone(), homes)?;
        self.assign(&outputs, &variables);
        self.program.steps.push(Step::EndLoop);
        node.outputs.iter().zip(variables).for_each(|(&value, view)| self.define(value, view));
        Ok(())
    }

    pub(super) fn require(&mut self, node: &Node) {
        let mut layer = Layer::new("require", &[]);
        layer.read("holds", &self.view(node.inputs[0]));
        layer.fail_if("!*holds", "TN_FAILED_CHECK");
        self.call(layer);
        self.define(node.outputs[0], self.view(node.inputs[1]));
    }

    fn nested<'s>(&'s mut self, graph: &'s Graph, arguments: &[View]) -> Result<Scope<'s>> {
        for (&input, argument) in graph.inputs().iter().zip(arguments) {
            let shape = graph.shape(input);
            ensure!(
                shape.sizes() == Some(argument.shape()),
                "C needs fixed sizes, and a loop changes the shape {shape}"
            );
        }
        Ok(Scope::new(self.program, self.shared, graph))
    }
}
