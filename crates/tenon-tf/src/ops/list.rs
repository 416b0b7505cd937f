//! TensorList and TensorArray. A list is one tensor whose first axis counts the elements, which must be alike.

use tenon_ir::op::{Combine, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value, ensure};
use tenon_ops::Shorthands;

use super::{Operator, index, items, many, one};
use crate::translate::{Item, List, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    items("EmptyTensorList", |t, node| reserve(&mut t.b, node, Dim::ZERO)),
    items("TensorListReserve", |t, node| t.b.as_size(node.input(1)?).and_then(|len| reserve(&mut t.b, node, len))),
    items("TensorListFromTensor", |_, node| list(node, node.input(0)?)),
    one("TensorListStack", |b, node| elements(b, node, 0, 1)),
    one("TensorListGetItem", |b, node| elements(b, node, 0, 2).and_then(|all| pick(b, all, node.input(1)?))),
    one("TensorListGather", |b, node| elements(b, node, 0, 2).and_then(|all| pick(b, all, node.input(1)?))),
    one("TensorListLength", |b, node| length(b, node.list(0)?)),
    one("TensorListElementShape", element_shape),
    items("TensorListSetItem", set_item),
    items("TensorListPushBack", push_back),
    items("TensorListPopBack", pop_back).giving(&["output_handle", "tensor"]),
    items("TensorListResize", resize),
    items("TensorListScatterIntoExistingList", scatter_into_list),
    items("TensorListScatter TensorListScatterV2", scatter_into_new_list),
    many("TensorListConcat TensorListConcatV2", |b, node| elements(b, node, 0, 1).and_then(|all| concat(b, all)))
        .giving(&["tensor", "lengths"]),
    items("TensorArrayV3", array).giving(&["handle", "flow"]),
    one("TensorArrayReadV3 TensorArrayGatherV3", read_array),
    one("TensorArraySizeV3", |b, node| length(b, node.list(1)?)),
    many("TensorArrayConcatV3", concat_array).giving(&["value", "lengths"]),
    items("TensorArrayWriteV3", write_array),
    items("TensorArrayScatterV3", scatter_into_array),
    items("TensorArrayCloseV3", |_, _| Ok(Vec::new())),
];

/// What a list op says of its list, which the operands show as well.
const DESCRIPTIONS: &[&str] = &["element_dtype", "shape_type", "num_elements", "element_shape", "dtype"];

fn list(node: &Node, elements: Value) -> Result<Vec<Item>> {
    node.without_effect(DESCRIPTIONS);
    Ok(vec![Item::List(List::Stacked(elements))])
}

/// The shape in an operand, unless it has a -1 for something unknown.
fn declared_shape(b: &Builder, operand: Option<&Item>) -> Option<Shape> {
    let value = operand?.tensor().ok()?;
    let dims = b.known_dims(value).filter(|dims| dims.iter().all(|dim| dim.is_at_least(0)))?;
    (b.rank(value) == 1).then(|| dims.into())
}

fn reserve(b: &mut Builder, node: &Node, len: Dim) -> Result<Vec<Item>> {
    let dtype = node.data_type("element_dtype")?.computed()?;
    node.without_effect(DESCRIPTIONS);
    Ok(vec![Item::List(List::Blank { dtype, len, element: declared_shape(b, node.items.first()) })])
}

/// The elements of the list operand at `position`, whose shape the operand at `described_at` may give.
fn elements(b: &mut Builder, node: &Node, position: usize, described_at: usize) -> Result<Value> {
    node.without_effect(DESCRIPTIONS);
    let element = declared_shape(b, node.items.get(described_at));
    node.list(position)?.stacked(b, element.as_ref().map(|shape| shape.as_slice()))
}

fn pick(b: &mut Builder, elements: Value, positions: Value) -> Result<Value> {
    if is_every_position(b, positions, &b.dim(elements, 0)?) { Ok(elements) } else { b.gather(elements, positions, 0) }
}

/// Whether `positions` is `0, 1, .. len - 1`, which is how a TensorArray is stacked and unstacked.
fn is_every_position(b: &Builder, positions: Value, len: &Dim) -> bool {
    let counts_up = match b.producer(positions).map(|node| &node.op) {
        Some(Op::Iota { .. }) => true,
        Some(Op::Constant(tensor)) => tensor.to_i64s().into_iter().eq(0..tensor.len() as i64),
        _ => false,
    };
    counts_up && b.shape(positions).as_slice() == std::slice::from_ref(len)
}

fn length(b: &mut Builder, list: &List) -> Result<Value> {
    b.dim_scalar(DType::I32, list.len(b)?)
}

fn element_shape(b: &mut Builder, node: &Node) -> Result<Value> {
    let dtype = node.dtype("shape_type", DType::I32)?;
    match node.list(0)? {
        List::Stacked(elements) => b.dims(dtype, &b.shape(*elements).iter().skip(1).cloned().collect::<Vec<_>>()),
        List::Blank { element: Some(shape), .. } => b.dims(dtype, shape),
        List::Blank { element: None, .. } => Ok(b.operand(dtype, -1)),
    }
}

/// The elements of `list`, to which `element` is about to be written.
fn receiving(b: &mut Builder, list: &List, element: &[Dim]) -> Result<Value> {
    let elements = list.stacked(b, Some(element))?;
    let held = Shape::from(b.shape(elements).get(1..).unwrap_or_default());
    ensure!(
        held.may_equal(element),
        "a list holds tensors of shape {held} and {}, and all must be alike",
        Shape::from(element)
    );
    Ok(elements)
}

/// The elements with zeros after them, up to at least `len`.
fn extended(b: &mut Builder, elements: Value, len: Dim) -> Result<Value> {
    let missing = (len - b.dim(elements, 0)?).max(0);
    let mut widths = vec![[Dim::ZERO, Dim::ZERO]; b.rank(elements)];
    widths[0][1] = missing;
    b.pad(elements, widths)
}

fn written(b: &mut Builder, list: &List, [position, element]: [Value; 2], grows: bool) -> Result<Value> {
    let (position, shape) = (b.as_size(position)?, b.shape(element).clone());
    let mut elements = receiving(b, list, &shape)?;
    if grows {
        elements = extended(b, elements, &position + 1)?;
    }
    let element = b.unsqueeze(element, &[0])?;
    // There is only one place for it. Keras keeps the last output of a recurrent layer so.
    if b.shape(elements) == b.shape(element) {
        return Ok(element);
    }
    let starts = [position].into_iter().chain(shape.iter().map(|_| Dim::ZERO)).collect();
    b.emit(Op::UpdateSlice { starts }, &[elements, element])
}

fn scattered(b: &mut Builder, list: &List, [positions, rows]: [Value; 2], grows: bool) -> Result<Value> {
    let (count, len) = (b.dim(rows, 0)?, list.len(b)?);
    if is_every_position(b, positions, &count) && (len == count || (grows && len.is_at_most(&count))) {
        return Ok(rows);
    }
    let shape = b.shape(rows).clone();
    let mut elements = receiving(b, list, &shape[1..])?;
    if grows {
        let last = b.reduce(Reduce::Max, positions, &[0], false)?;
        let last = b.as_size(last)?;
        elements = extended(b, elements, last + 1)?;
    }
    let positions = b.unsqueeze(positions, &[1])?;
    index::scatter(b, Combine::Replace, [elements, positions, rows])
}

fn set_item(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let grows = node.flag("resize_if_index_out_of_bounds", false)?;
    list(node, written(&mut t.b, node.list(0)?, [node.input(1)?, node.input(2)?], grows)?)
}

fn scatter_into_list(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    list(node, scattered(&mut t.b, node.list(0)?, [node.input(2)?, node.input(1)?], true)?)
}

/// A length of -1 means as long as the positions need.
fn scatter_into_new_list(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let (b, rows) = (&mut t.b, node.input(0)?);
    let len = if node.op().ends_with("V2") { b.as_dim(node.input(3)?)?.max(0) } else { Dim::ZERO };
    let blank = List::Blank { dtype: b.dtype(rows), len, element: None };
    list(node, scattered(b, &blank, [node.input(1)?, rows], true)?)
}

fn push_back(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let (b, element) = (&mut t.b, node.input(1)?);
    let parts = [receiving(b, node.list(0)?, &b.shape(element).clone())?, b.unsqueeze(element, &[0])?];
    list(node, b.concat(&parts, 0)?)
}

fn pop_back(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let b = &mut t.b;
    let all = elements(b, node, 0, 1)?;
    let left = b.dim(all, 0)? - 1;
    let (rest, last) = (b.slice_axis(all, 0, 0, &left)?, b.slice_axis(all, 0, left, 1)?);
    Ok(vec![Item::List(List::Stacked(rest)), Item::Tensor(b.squeeze(last, &[0])?)])
}

fn resize(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    let b = &mut t.b;
    let len = b.as_size(node.input(1)?)?;
    match node.list(0)?.clone() {
        List::Blank { dtype, element, .. } => Ok(vec![Item::List(List::Blank { dtype, len, element })]),
        List::Stacked(elements) => {
            let elements = extended(b, elements, len.clone())?;
            list(node, b.slice_axis(elements, 0, 0, len)?)
        }
    }
}

/// The elements joined along their first axis, and the length of each.
fn concat(b: &mut Builder, all: Value) -> Result<Vec<Value>> {
    let (count, rows) = (b.dim(all, 0)?, b.dim(all, 1)?);
    let joined = b.reshape(all, [&[&count * &rows], &b.shape(all)[2..]].concat())?;
    let rows = b.dim_scalar(DType::I64, rows)?;
    Ok(vec![joined, b.broadcast(rows, [count])?])
}

fn array(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["clear_after_read", "identical_element_shapes", "tensor_array_name"]);
    let (dtype, len) = (node.data_type("dtype")?.computed()?, t.b.as_size(node.input(0)?)?);
    let element = node.optional("element_shape", |attribute| attribute.shape.as_ref())?;
    let element = element.and_then(|shape| shape.declared()).filter(Shape::is_static);
    Ok(vec![Item::Array { grows: node.flag("dynamic_size", false)? }, Item::List(List::Blank { dtype, len, element })])
}

fn read_array(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(DESCRIPTIONS);
    let all = node.list(2)?.stacked(b, None)?;
    pick(b, all, node.input(1)?)
}

fn concat_array(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.without_effect(&["dtype", "element_shape_except0"]);
    node.list(1)?.stacked(b, None).and_then(|all| concat(b, all))
}

fn array_grows(node: &Node) -> bool {
    node.items.first() == Some(&Item::Array { grows: true })
}

fn write_array(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    list(node, written(&mut t.b, node.list(3)?, [node.input(1)?, node.input(2)?], array_grows(node))?)
}

fn scatter_into_array(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    list(node, scattered(&mut t.b, node.list(3)?, [node.input(1)?, node.input(2)?], array_grows(node))?)
}
