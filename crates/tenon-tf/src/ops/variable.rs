//! Variables, and the restoring of their values from the checkpoint.

use std::rc::Rc;

use tenon_ir::op::Binary;
use tenon_ir::{Builder, DType, Op, Result, Value, bail, ensure, error};

use super::{Operator, items, one, routing, slice};
use crate::checkpoint::slices::requested_spans;
use crate::proto::NodeDef;
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    items("Variable VariableV2 VarHandleOp", variable),
    one("ReadVariableOp", read),
    items("Assign AssignVariableOp", assign),
    items("AssignAdd AssignAddVariableOp", |t, node| {
        update(t, node, |b, old| b.binary(Binary::Add, old, node.input(1)?))
    }),
    items("AssignSub AssignSubVariableOp", |t, node| {
        update(t, node, |b, old| b.binary(Binary::Sub, old, node.input(1)?))
    }),
    items("StridedSliceAssign ResourceStridedSliceAssign", |t, node| {
        update(t, node, |b, old| slice::assign_slice(b, node, old))
    }),
    items("IsVariableInitialized VarIsInitializedOp", is_initialized),
    routing("RestoreV2", None, restore),
];

/// What TensorFlow 2 calls a variable that shares its name with no other.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

pub(super) fn variable(_: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["dtype", "shape", "debug_name", "allowed_devices", "shared_name", "container"]);
    Ok(vec![Item::Variable(variable_name(node.def()).into())])
}

/// The name of the variable that a node declares.
pub(crate) fn variable_name(def: &NodeDef) -> String {
    let text = |name: &str| def.attr.get(name).and_then(|own| own.s.as_deref()).map(String::from_utf8_lossy);
    let shared = text("shared_name").filter(|name| !name.is_empty() && name != ANONYMOUS);
    let name = shared.as_deref().unwrap_or(&def.name);
    text("container").filter(|container| !container.is_empty()).map_or(name.into(), |within| format!("{within}:{name}"))
}

fn read(_: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["dtype"]);
    node.input(0)
}

pub(super) fn target(node: &Node) -> Result<Rc<str>> {
    let Item::Variable(name) = node.item(0)? else { bail!("its first input is not a variable") };
    Ok(name.clone())
}

fn assign(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["dtype", "validate_shape"]);
    let (name, value) = (target(node)?, t.dereference(node.item(1)?.clone()));
    t.variables.values.insert(name.clone(), value);
    Ok(vec![Item::Variable(name)])
}

fn update(
    t: &mut Translator,
    node: &Node,
    change: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Vec<Item>> {
    node.without_effect(&["dtype"]);
    let name = target(node)?;
    if let Item::Tensor(old) = t.dereference(Item::Variable(name.clone())) {
        t.variables.values.insert(name.clone(), Item::Tensor(change(&mut t.b, old)?));
    }
    Ok(vec![Item::Variable(name)])
}

fn is_initialized(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["dtype"]);
    let has_value = t.variables.values.contains_key(&target(node)?);
    Ok(vec![Item::Tensor(t.b.operand(DType::Bool, i64::from(has_value)))])
}

/// Reads from the model's own checkpoint, whatever path the first operand gives.
fn restore(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["dtypes"]);
    let (Item::Strings(keys), Item::Strings(parts)) = (node.item(1)?, node.item(2)?) else {
        bail!("the names of the tensors to restore must be constant")
    };
    let checkpoint = t.source.checkpoint.as_ref().ok_or_else(|| {
        error!("the model's variables are missing: there is no variables/variables.index")
            .with_help("copy the whole SavedModel folder")
    })?;
    ensure!(keys.len() == parts.len(), "it names {} tensors and {} parts", keys.len(), parts.len());
    let restore = |b: &mut Builder, key, part: &[u8]| {
        let tensor = checkpoint.tensor(key)?;
        let spans = (!part.is_empty()).then(|| requested_spans(part, tensor.shape())).transpose()?;
        let whole = b.constant(tensor);
        spans.map_or(Ok(whole), |spans| Ok(b.emit_folded(Op::Slice(spans), &[whole])?[0]))
    };
    let restored = keys.iter().zip(parts.iter()).map(|(key, part)| match restore(&mut t.b, key, part) {
        Ok(value) => Item::Tensor(value),
        Err(error) => t.fail(error),
    });
    Ok(restored.collect())
}
