//! Calls, branches, loops, and the ops that only pass their operands on.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Result, Shape, Value, bail};

use super::{Operator, routing};
use crate::proto::{DataType, FunctionName};
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    routing("Identity StopGradient Snapshot PreventGradient CheckNumerics CheckNumericsV2 EnsureShape", None, identity),
    routing("GuaranteeConst DeepCopy DebugGradientIdentity Print", None, identity),
    routing("IdentityN", None, |_, node| Ok(node.items.clone())),
    routing("NoOp Assert ControlTrigger PrintV2 DisableCopyOnRead", None, nothing),
    routing("PartitionedCall StatefulPartitionedCall", None, call),
    routing("If StatelessIf", Some(0), if_else),
    routing("Case StatelessCase", Some(0), case),
    routing("While StatelessWhile", None, while_loop),
    routing("Switch", Some(1), switch).giving(&["output_false", "output_true"]),
    routing("Enter NextIteration LoopCond", None, frame_marker),
];

/// Checks and messages are dropped, as TensorFlow's own converter drops them.
const DIAGNOSTICS: &[&str] = &["message", "shape", "first_n", "summarize", "output_stream", "end"];

/// A handle passes as it is. A TensorFlow 1 variable is read.
fn identity(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(DIAGNOSTICS);
    let item = node.item(0)?.clone();
    let passes_handle = node.def().data_type("T") == Some(DataType::RESOURCE) || node.def().op == "RefIdentity";
    Ok(vec![if passes_handle { item } else { t.dereference(item) }])
}

fn nothing(_: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(DIAGNOSTICS);
    Ok(Vec::new())
}

fn frame_marker(_: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["frame_name", "is_constant"]);
    Ok(vec![node.item(0)?.clone()])
}

fn switch(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let condition = t.dereference(node.item(1)?.clone()).tensor()?;
    Ok(t.switch(node.item(0)?, condition))
}

fn call(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Tout", "config", "config_proto", "executor_type"]);
    t.call(node.function("f")?, &node.items)
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
pub(crate) fn truth(b: &mut Builder, x: Value) -> Result<Value> {
    if b.rank(x) == 0 {
        return b.cast(x, DType::Bool);
    }
    let count = b.dim_scalar(DType::I32, b.shape(x).elements())?;
    b.compare(Compare::Greater, count, 0)
}

fn if_else(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Tout", "output_shapes"]);
    let condition = truth(&mut t.b, node.input(0)?)?;
    let (then, otherwise) = (node.function("then_branch")?, node.function("else_branch")?);
    t.choose(condition, &mut |t, side| t.call(if side { then } else { otherwise }, &node.items[1..]))
}

fn case(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Tout", "output_shapes"]);
    let branches = node.required("branches", |attribute| Some(attribute.list.as_ref()?.func.as_slice()))?;
    let index = t.b.reshape(node.input(0)?, Shape::SCALAR)?;
    let Some(last) = branches.len().checked_sub(1) else { bail!("there are no branches") };
    // An index out of range takes the last branch.
    let negative = t.b.compare(Compare::Less, index, 0)?;
    let index = t.b.select(negative, last as i64, index)?;
    choose_among(t, index, 0, branches, &node.items[1..])
}

/// Halves the branches, of which the first has the index `first`, so that many of them do not nest deeply.
fn choose_among(
    t: &mut Translator,
    index: Value,
    first: usize,
    branches: &[FunctionName],
    arguments: &[Item],
) -> Result<Vec<Item>> {
    if let [only] = branches {
        return t.call(&only.name, arguments);
    }
    let (lower, upper) = branches.split_at(branches.len() / 2);
    let middle = first + lower.len();
    let is_lower = t.b.compare(Compare::Less, index, middle as i64)?;
    t.choose(is_lower, &mut |t, side| match side {
        true => choose_among(t, index, first, lower, arguments),
        false => choose_among(t, index, middle, upper, arguments),
    })
}

fn while_loop(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["output_shapes"]);
    let (condition, body) = (node.function("cond")?, node.function("body")?);
    t.repeat(&node.items, &|t, current| t.call(condition, current), &|t, current| t.call(body, current))
}
