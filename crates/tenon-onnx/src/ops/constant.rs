//! Operators that make a tensor out of attributes, shapes or chance.

use std::hash::{DefaultHasher, Hash, Hasher};

use tenon_ir::op::Distribution;

use super::prelude::*;
use crate::proto::SparseTensorProto;

pub(super) const OPERATORS: Table = &[
    ("Bernoulli", One(bernoulli)),
    ("Constant", General(constant)),
    ("ConstantOfShape", General(constant_of_shape)),
    ("EyeLike", One(eye_like)),
    ("OneHot", One(one_hot)),
    ("RandomNormal", One(|b, node| random_normal(b, node, node.required::<&[i64]>("shape")?.into()))),
    ("RandomNormalLike", One(|b, node| random_normal(b, node, b.shape(node.input(0)?).clone()))),
    ("RandomUniform", One(|b, node| random_uniform(b, node, node.required::<&[i64]>("shape")?.into()))),
    ("RandomUniformLike", One(|b, node| random_uniform(b, node, b.shape(node.input(0)?).clone()))),
    ("Range", One(range)),
];

fn constant<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    if let Some(dense) = node.get("value")? {
        return Ok(vec![importer.constant(dense, None)?]);
    }
    if let Some(sparse @ SparseTensorProto { values: Some(values), .. }) =
        node.get::<&SparseTensorProto>("sparse_value")?
    {
        return Ok(vec![importer.constant(values, Some(sparse))?]);
    }
    let spellings = [
        node.get::<f32>("value_float")?.map(Tensor::scalar),
        node.get::<i64>("value_int")?.map(Tensor::scalar),
        node.get::<&[f32]>("value_floats")?.map(|values| Tensor::vector(values.to_vec())),
        node.get::<&[i64]>("value_ints")?.map(|values| Tensor::vector(values.to_vec())),
    ];
    let tensor = spellings.into_iter().flatten().next().ok_or_else(|| unsupported("a constant without numbers"))?;
    Ok(vec![Entry::Tensor(importer.b.constant(tensor))])
}

fn constant_of_shape<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let fill = node.get("value")?.map(|value| importer.constant(value, None)?.tensor()).transpose()?;
    let b = &mut importer.b;
    let fill = fill.unwrap_or_else(|| b.operand(DType::F32, 0.0));
    let (fill, shape) = (b.scalar(fill)?, b.as_sizes(node.input(0)?)?);
    Ok(vec![Entry::Tensor(b.broadcast(fill, shape)?)])
}

fn range(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(&["stash_type"]);
    tenon_ops::range(b, node.inputs()?)
}

fn eye_like(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let numbers = b.dims_of(x, "the input").and_then(|size| tenon_ops::diagonal_numbers(b, size))?;
    let on_diagonal = b.compare(Compare::Equal, numbers, node.int("k", 0)?.clamp(i32::MIN.into(), i32::MAX.into()))?;
    b.cast(on_diagonal, node.dtype("dtype")?.unwrap_or(b.dtype(x)))
}

/// An index outside the classes gives a row that is all off.
fn one_hot(b: &mut Builder, node: &Node) -> Result<Value> {
    let [indices, depth, values] = node.inputs()?;
    let rank = b.rank(indices) + 1;
    let (axis, depth) = (node.axis(-1, rank)?, b.cast(depth, DType::I64)?);
    let depth = b.as_size(depth)?;
    let dtype = if b.dtype(indices) == DType::I32 { DType::I32 } else { DType::I64 };
    let indices = b.cast(indices, dtype)?;
    // Opset 9 rules negative indices out. ONNX Runtime and `onnx.reference` wrap them there too.
    let indices = b.wrap_indices(indices, &depth)?;
    let values = [b.pick(values, 0, 1)?, b.pick(values, 0, 0)?];
    tenon_ops::one_hot(b, indices, depth, axis, values)
}

/// Nodes without a seed must not share their numbers, so each is seeded by its name.
fn random(b: &mut Builder, node: &Node, distribution: Distribution, shape: Shape) -> Result<Value> {
    let mut hasher = DefaultHasher::new();
    b.origin().name().hash(&mut hasher);
    let seed = node.get::<f32>("seed")?.map_or(hasher.finish(), |seed| seed.to_bits().into());
    b.emit(Op::Random { distribution, shape, seed }, &[])
}

fn random_floats(b: &mut Builder, node: &Node, distribution: Distribution, shape: Shape) -> Result<Value> {
    ensure!(node.dtype("dtype")?.is_none_or(DType::is_float), "random numbers must be floats");
    random(b, node, distribution, shape)
}

fn random_normal(b: &mut Builder, node: &Node, shape: Shape) -> Result<Value> {
    let standard = random_floats(b, node, Distribution::Normal, shape)?;
    b.mul_add(standard, node.float("scale", 1.0)?, node.float("mean", 0.0)?)
}

fn random_uniform(b: &mut Builder, node: &Node, shape: Shape) -> Result<Value> {
    let (unit, low) = (random_floats(b, node, Distribution::Uniform, shape)?, node.float("low", 0.0)?);
    b.mul_add(unit, node.float("high", 1.0)? - low, low)
}

fn bernoulli(b: &mut Builder, node: &Node) -> Result<Value> {
    let probability = node.input(0)?;
    let draw = random(b, node, Distribution::Uniform, b.shape(probability).clone())?;
    let success = b.compare(Compare::Less, draw, probability)?;
    b.cast(success, node.dtype("dtype")?.unwrap_or(DType::F32))
}
