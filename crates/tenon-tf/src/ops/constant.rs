//! Ops that make a tensor out of nothing, or out of a few numbers.

use tenon_ir::{Builder, Result, Shape, Tensor, Type, Value, ensure, error};
use tenon_ops::Shorthands;

use super::complex::Complex;
use super::{Operator, items, one, operands};
use crate::proto::{DataType, TensorProto};
use crate::tensor;
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    items("Const HostConst", constant),
    one("Placeholder PlaceholderV2", placeholder),
    one("PlaceholderWithDefault", default),
    one("Fill", fill),
    one("Empty", empty),
    one("ZerosLike", |b, node| filled_like(b, node, 0)),
    one("OnesLike", |b, node| filled_like(b, node, 1)),
    one("Range", |b, node| tenon_ops::range(b, node.operands()?)),
    one("LinSpace", lin_space),
];

/// How many bytes a model's constants may take beyond those in its file. Further ones are filled at run time.
const MAX_FILLED_BYTES: usize = 256 << 20;

fn constant(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["dtype"]);
    let stored: &TensorProto = node.required("value", |attribute| attribute.tensor.as_deref())?;
    Ok(vec![match DataType::new(stored.dtype) {
        DataType::STRING => Item::Strings(stored.string_val.as_slice().into()),
        data_type if data_type.is_complex() => {
            let [real, imaginary] = stored.complex_parts()?;
            let parts = [numbers(t, &real)?, numbers(t, &imaginary)?];
            Item::Complex(Complex::new(&mut t.b, parts)?)
        }
        _ => Item::Tensor(numbers(t, stored)?),
    }])
}

fn numbers(t: &mut Translator, stored: &TensorProto) -> Result<Value> {
    let shape = stored.tensor_shape.as_ref().map_or(Ok(Vec::new()), |shape| shape.sizes())?;
    match stored.tensor_content.is_empty() {
        true => listed(t, stored.listed()?, shape),
        false => {
            Ok(t.b.constant(tensor::from_bytes(DataType::new(stored.dtype), shape, stored.tensor_content.clone())?))
        }
    }
}

/// Where fewer values are listed than the shape holds, the last one repeats. No values mean zeros.
fn listed(t: &mut Translator, values: Tensor, shape: Vec<usize>) -> Result<Value> {
    let ty = Type::new(values.dtype(), shape.as_slice());
    ty.check()?;
    let count: usize = shape.iter().product();
    ensure!(values.len() <= count, "a constant {ty} lists {} values", values.len());
    if values.len() == count {
        return Ok(t.b.constant(values.reshaped(shape)?));
    }
    let values = if values.is_empty() { Tensor::zeros(ty.dtype, [1])? } else { values };
    let (given, missing, size) = (values.len(), count - values.len(), ty.dtype.size());
    t.filled_bytes = t.filled_bytes.saturating_add(missing * size);
    if t.filled_bytes <= MAX_FILLED_BYTES {
        let data = [&values.bytes()[..], &values.bytes()[(given - 1) * size..].repeat(missing)].concat();
        return Ok(t.b.constant(Tensor::from_bytes(ty.dtype, shape, data.into())?));
    }
    let b = &mut t.b;
    let values = b.constant(values);
    let (first, last) = (b.slice_axis(values, 0, 0, given - 1)?, b.slice_axis(values, 0, given - 1, 1)?);
    let repeated = b.broadcast(last, [missing + 1])?;
    let all = b.concat(&[first, repeated], 0)?;
    b.reshape(all, shape)
}

/// One that is an input never gets here.
fn placeholder(_: &mut Builder, node: &Node) -> Result<Value> {
    node.data_type("dtype")?.exact()?;
    Err(error!("the outputs need this placeholder, and it is not among the inputs")
        .with_help("name every input with --input-name"))
}

fn default(_: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["dtype", "shape"]);
    node.input(0)
}

fn fill(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["index_type"]);
    let [shape, value] = node.operands()?;
    let (shape, value) = (operands::shape(b, shape)?, b.reshape(value, Shape::SCALAR)?);
    b.broadcast(value, shape)
}

fn empty(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["init"]);
    let shape = operands::shape(b, node.input(0)?)?;
    b.full(node.data_type("dtype")?.computed()?, shape, 0)
}

fn filled_like(b: &mut Builder, node: &Node, number: i64) -> Result<Value> {
    let [x] = node.operands()?;
    b.full(b.dtype(x), b.shape(x).clone(), number)
}

fn lin_space(b: &mut Builder, node: &Node) -> Result<Value> {
    let [start, stop, count] = node.operands()?;
    let (count, span) = (b.as_size(count)?, b.sub(stop, start)?);
    let gaps = b.dim_scalar(b.dtype(start), (&count - 1).max(1))?;
    let step = b.div(span, gaps)?;
    tenon_ops::progression(b, start, step, count)
}
