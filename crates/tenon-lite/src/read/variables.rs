//! Variable tensors and resource variables, which become the model's states.

use std::collections::{BTreeMap, HashMap};

use tenon_eval::Interpreter;
use tenon_import::Session;
use tenon_ir::{Model, Origin, Result, State, Tensor, Value, ensure, error};

use super::importer::Importer;
use super::plan::{ImportOrder, Step};
use super::tensors;
use crate::schema::{Builtin, Options, VarHandleOptions};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Variable(usize);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Tensor { subgraph: i32, index: i32 },
    Resource { container: String, name: String },
}

#[derive(Default)]
pub(super) struct Variables {
    known: HashMap<Key, Variable>,
    names: Vec<String>,
    /// What each variable that has a value holds at this point of the model.
    pub values: BTreeMap<Variable, Value>,
}

impl Variables {
    pub(super) fn of_tensor(&mut self, subgraph: i32, index: i32, name: &str) -> Variable {
        // Entries share states by name, and a variable tensor belongs to one subgraph.
        let name = if subgraph == 0 { name.to_owned() } else { format!("{name}@{subgraph}") };
        self.find(Key::Tensor { subgraph, index }, &name)
    }

    pub(super) fn of_resource(&mut self, options: &VarHandleOptions) -> Variable {
        let VarHandleOptions { container, shared_name } = options.clone();
        self.find(Key::Resource { container, name: shared_name }, &options.shared_name)
    }

    fn find(&mut self, key: Key, name: &str) -> Variable {
        *self.known.entry(key).or_insert_with(|| {
            // Writers tell states apart by name.
            let is_usable = !name.is_empty() && !self.names.iter().any(|other| other == name);
            self.names.push(if is_usable { name.into() } else { format!("{name}#{}", self.names.len()) });
            Variable(self.names.len() - 1)
        })
    }

    pub(super) fn read(&self, variable: Variable) -> Result<Value> {
        let unset = || error!("the variable {:?} is read before it has a value", self.names[variable.0]);
        self.values.get(&variable).copied().ok_or_else(unset)
    }

    /// The variables that have a value, and that the steps or the subgraphs that they run may change.
    pub(super) fn changed_by(&mut self, steps: &[Step]) -> Vec<Variable> {
        let mut handles = HashMap::new();
        let mut changed = Vec::new();
        for step in steps {
            let (subgraph, operator) = (step.subgraph, step.operator);
            if let (Options::VarHandle(options), Some(&handle)) = (&operator.options, operator.outputs.first()) {
                handles.insert((subgraph, handle), self.of_resource(options));
            }
            if step.builtin == Some(Builtin::ASSIGN_VARIABLE) {
                match operator.inputs.first().and_then(|&handle| handles.get(&(subgraph, handle))) {
                    Some(&variable) => changed.push(variable),
                    // A handle that is passed in can be any.
                    None => changed.extend(self.values.keys()),
                }
            }
            changed
                .extend(operator.given_inputs().filter_map(|index| self.known.get(&Key::Tensor { subgraph, index })));
        }
        self.values.keys().copied().filter(|variable| changed.contains(variable)).collect()
    }
}

impl Importer<'_> {
    /// Gives each variable its first value: an input if it is state, and a constant if not.
    pub(super) fn declare_states(
        &mut self,
        plan: &ImportOrder,
        session: &Session,
    ) -> Result<(Vec<Variable>, Vec<State>)> {
        let steps = Step::with_nested(self.file, plan.steps.clone())?;
        let mut initial = self.run_initializers(&steps)?;
        for step in &steps {
            for index in step.operator.given_inputs() {
                let tensor = step.graph.tensor(index)?;
                if tensor.is_variable {
                    let value = tensors::initial(self.file, tensor).map_err(|error| error.at(&tensor.name))?;
                    initial.insert(self.variables.of_tensor(step.subgraph, index, &tensor.name), value);
                }
            }
        }
        self.variables.values = initial.iter().map(|(&it, tensor)| (it, self.b.constant(tensor.clone()))).collect();

        let mut changed = self.variables.changed_by(&steps);
        changed.extend(self.shared_states(plan.subgraph, &steps, &changed, session)?);
        let mut states = Vec::new();
        for variable in &changed {
            let state = State { name: self.variables.names[variable.0].clone(), initial: initial[variable].clone() };
            self.b.set_origin(Origin::new(&state.name));
            self.variables.values.insert(*variable, self.b.input(state.initial.ty())?);
            states.push(state);
        }
        Ok((changed, states))
    }

    /// The variables that `steps` only read, and that another entry writes.
    fn shared_states(
        &mut self,
        subgraph: i32,
        steps: &[Step],
        changed: &[Variable],
        session: &Session,
    ) -> Result<Vec<Variable>> {
        let mut writers = BTreeMap::<Variable, Vec<&str>>::new();
        for other in self.file.signatures.iter().filter(|other| other.subgraph as i32 != subgraph) {
            let steps = Step::with_nested(self.file, ImportOrder::whole(self.file, other.subgraph as i32)?.steps)?;
            for variable in self.variables.changed_by(&steps) {
                writers.entry(variable).or_default().push(&other.key);
            }
        }
        let mut shared = Vec::new();
        for step in steps {
            let Options::VarHandle(options) = &step.operator.options else { continue };
            let variable = self.variables.of_resource(options);
            let Some(writers) = writers.remove(&variable).filter(|_| !changed.contains(&variable)) else { continue };
            if session.is_shared_state(&self.variables.names[variable.0], &writers)? {
                shared.push(variable);
            }
        }
        Ok(shared)
    }

    /// What the subgraphs of `CALL_ONCE` leave in the variables.
    fn run_initializers(&mut self, steps: &[Step]) -> Result<BTreeMap<Variable, Tensor>> {
        let mut once = Importer::new(self.file);
        for step in steps {
            if let Options::CallOnce(options) = &step.operator.options {
                once.call(options.subgraph, &[])?;
            }
        }
        let (variables, values): (Vec<Variable>, Vec<Value>) =
            std::mem::take(&mut once.variables.values).into_iter().unzip();
        let model = Model::new(once.b.finish(&values)?, [""; 0], vec![""; values.len()]);
        self.variables = once.variables;
        Ok(variables.into_iter().zip(Interpreter::new(&model).run(&[])?).collect())
    }

    /// What a state holds at the end of a call.
    pub(super) fn final_value(&mut self, variable: Variable, state: &State) -> Result<Value> {
        let (value, ty) = (self.variables.read(variable)?, state.initial.ty());
        let last = self.b.ty(value);
        let fits = last.element() == ty.element() && last.shape.may_equal(&ty.shape);
        ensure!(fits, "the variable {:?} starts as {ty}, and is later given {last}", state.name);
        self.b.reshape(value, ty.shape)
    }
}
