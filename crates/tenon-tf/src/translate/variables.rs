//! The value that each variable has at the current point of the run.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use tenon_ir::error;

use super::{Item, Outcome, Scope, Translator};

#[derive(Default)]
pub(crate) struct Variables {
    pub values: BTreeMap<Rc<str>, Item>,
    /// The variables that were read. One that is also written is state.
    pub read: HashSet<Rc<str>>,
}

impl Translator<'_> {
    /// A variable's current value, or any other item as it is.
    pub(crate) fn dereference(&mut self, item: Item) -> Item {
        let Item::Variable(name) = item else { return item };
        self.variables.read.insert(name.clone());
        self.variables.values.get(&name).cloned().unwrap_or_else(|| {
            let help =
                "a GraphDef does not hold its variables' values: freeze it, or compile a whole SavedModel folder";
            self.fail(error!("the variable {name:?} has no value").with_help(help))
        })
    }

    /// A node that failed may have been meant to write to any variable that it was given.
    pub(super) fn spoil_variables(&mut self, scope: &Scope, node: usize, outcome: &Outcome) {
        let Outcome::Skipped(failed) = outcome else { return };
        let operands = match scope.body.frame_left_by(node) {
            Some(frame) => frame.enters.iter().flat_map(|&enter| scope.body[enter].inputs.clone()).collect(),
            None => scope.body[node].inputs.clone(),
        };
        for operand in operands {
            if let Ok(Item::Variable(name)) = scope.item(operand) {
                self.variables.values.insert(name, failed.clone());
            }
        }
    }
}
