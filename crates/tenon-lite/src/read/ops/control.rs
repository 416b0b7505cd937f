//! Branches, loops, calls and resource variables.

use tenon_ir::{Builder, Op, Result, Value, bail, ensure};

use crate::read::importer::{Importer, Slot};
use crate::read::node::Node;
use crate::read::plan::{ImportOrder, Step};
use crate::read::variables::Variable;
use crate::schema::{IfOptions, SecondOptions, WhileOptions};

/// The variables that the operator's subgraphs may change, which the IR passes in and out with the other values.
fn carried(importer: &mut Importer, node: &Node) -> Result<Vec<Variable>> {
    let mut steps = Vec::new();
    if !importer.variables.values.is_empty() {
        for callee in node.operator.callees() {
            steps.extend(ImportOrder::whole(importer.file, callee)?.steps);
        }
    }
    Ok(importer.variables.changed_by(&Step::with_nested(importer.file, steps)?))
}

/// The tensors among the slots, and then what the variables hold. Handles are known while compiling.
fn flatten(importer: &Importer, slots: &[Slot], variables: &[Variable]) -> Result<Vec<Value>> {
    let tensors = slots.iter().filter(|slot| !matches!(slot, Slot::Handle(_))).map(Slot::value);
    tensors.chain(variables.iter().map(|&variable| importer.variables.read(variable))).collect()
}

/// Undoes [`flatten`], for slots that have the handles of `like`.
fn unflatten(importer: &mut Importer, values: &[Value], like: &[Slot], variables: &[Variable]) -> Vec<Slot> {
    let mut values = values.iter().copied();
    let slot = |&slot: &Slot| if matches!(slot, Slot::Handle(_)) { Some(slot) } else { values.next().map(Slot::Value) };
    let slots = like.iter().filter_map(slot).collect();
    importer.variables.values.extend(variables.iter().copied().zip(values));
    slots
}

fn handles(slots: &[Slot]) -> Vec<Option<Variable>> {
    slots.iter().map(|slot| if let Slot::Handle(variable) = slot { Some(*variable) } else { None }).collect()
}

pub(super) fn if_else(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let IfOptions { then_subgraph, else_subgraph } = node.options();
    let (condition, slots, variables) = (node.input(0)?, node.slots()?, carried(importer, node)?);
    let before = importer.variables.values.clone();
    let mut results: Option<Vec<Slot>> = None;
    let values = Builder::if_else(importer, condition, |importer, taken| {
        let given = importer.call(if taken { then_subgraph } else { else_subgraph }, &slots[1..])?;
        ensure!(results.as_ref().is_none_or(|other| handles(other) == handles(&given)), "the branches' results differ");
        let values = flatten(importer, results.insert(given), &variables);
        importer.variables.values.clone_from(&before);
        values
    })?;
    Ok(unflatten(importer, &values, &results.unwrap_or_default(), &variables))
}

pub(super) fn while_loop(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let WhileOptions { condition_subgraph, body_subgraph } = node.options();
    let (slots, variables) = (node.slots()?, carried(importer, node)?);
    let (initial, before) = (flatten(importer, &slots, &variables)?, importer.variables.values.clone());
    let call = |importer: &mut Importer, subgraph, values: &[Value]| {
        importer.variables.values.clone_from(&before);
        let arguments = unflatten(importer, values, &slots, &variables);
        importer.call(subgraph, &arguments)
    };
    let condition = |importer: &mut Importer, values: &[Value]| {
        let [verdict] = call(importer, condition_subgraph, values)?[..] else {
            bail!("the condition must be one value")
        };
        ensure!(values.ends_with(&flatten(importer, &[], &variables)?), "the condition must not change a variable");
        verdict.value()
    };
    let body = |importer: &mut Importer, values: &[Value]| {
        let results = call(importer, body_subgraph, values)?;
        ensure!(handles(&results) == handles(&slots), "the body's results do not match its arguments");
        flatten(importer, &results, &variables)
    };
    let last = Builder::while_loop(importer, &initial, condition, body)?;
    importer.variables.values = before;
    Ok(unflatten(importer, &last, &slots, &variables))
}

/// A named group of operators means what its subgraph computes.
pub(super) fn composite(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let SecondOptions::Composite(options) = &node.operator.second_options else { bail!("it names no subgraph") };
    importer.call(options.subgraph, &node.slots()?)
}

pub(super) fn var_handle(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    Ok(vec![Slot::Handle(importer.variables.of_resource(&node.options()))])
}

fn handle(node: &Node) -> Result<Variable> {
    let Slot::Handle(variable) = node.slot(0)? else { bail!("the first input must come from VAR_HANDLE") };
    Ok(variable)
}

pub(super) fn read_variable(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    Ok(vec![Slot::Value(importer.variables.read(handle(node)?)?)])
}

/// A variable holds quantized values: it keeps the scale that it starts with, whatever that of a later value is.
pub(super) fn assign_variable(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let (b, variable, mut value) = (&mut importer.b, handle(node)?, node.input(1)?);
    if let Some(&earlier) = importer.variables.values.get(&variable).filter(|&&it| b.dtype(it) == b.dtype(value)) {
        value = b.emit(Op::Retype(b.ty(earlier).element()), &[value])?;
    }
    importer.variables.values.insert(variable, value);
    Ok(Vec::new())
}
