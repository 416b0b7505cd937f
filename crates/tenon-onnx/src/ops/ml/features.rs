//! What prepares the features for a model.

use tenon_ir::op::Extreme;

use super::{floats, stored, vector};
use crate::ops::prelude::*;

pub(super) fn scale(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = b.cast(node.input(0)?, DType::F32)?;
    let offset = vector(b, node.get("offset")?.unwrap_or(&[0.0]));
    let scale = vector(b, node.get("scale")?.unwrap_or(&[1.0]));
    b.expr((x - offset) * scale)
}

/// A row whose norm is 0 stays as it is. The norm `MAX` is the largest element, and not the largest magnitude.
pub(super) fn normalize(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = b.cast(node.input(0)?, DType::F32)?;
    let last = [tenon_ir::resolve_axis(-1, b.rank(x))?];
    let norm = match node.choice("norm", &[("MAX", None), ("L1", Some(1)), ("L2", Some(2))])? {
        None => b.reduce(Reduce::Max, x, &last, true)?,
        Some(1) => b.abs(x).and_then(|magnitudes| b.reduce(Reduce::Sum, magnitudes, &last, true))?,
        Some(_) => {
            let squares = b.square(x)?;
            b.reduce(Reduce::Sum, squares, &last, true).and_then(|sum| b.sqrt(sum))?
        }
    };
    let divisor = b.choose((norm, Compare::Equal, 0.0), 1.0, norm)?;
    b.div(x, divisor)
}

pub(super) fn binarize(b: &mut Builder, node: &Node) -> Result<Value> {
    let threshold = node.float("threshold", 0.0)?;
    b.in_floats(node.input(0)?, |b, x| b.choose((x, Compare::Greater, threshold), 1.0, 0.0))
}

pub(super) fn impute(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (float, integer) = (node.float("replaced_value_float", 0.0)?, node.int("replaced_value_int64", 0)?);
    if b.dtype(x).is_float() {
        let imputed = vector(b, node.required("imputed_value_floats")?);
        let is_missing = matches(b, x, &Tensor::scalar(float))?;
        return b.select(is_missing, imputed, x);
    }
    let imputed: &[i64] = node.required("imputed_value_int64s")?;
    let imputed = b.constant(Tensor::from_i64s(b.dtype(x), [imputed.len()], imputed.iter().copied()));
    b.choose((x, Compare::Equal, integer), imputed, x)
}

/// Compares for equality, where a NaN is equal to a NaN.
fn matches(b: &mut Builder, x: Value, keys: &Tensor) -> Result<Value> {
    let has_nan = keys.to_f32s().iter().any(|key| key.is_nan());
    let keys = b.constant(keys.clone());
    let equal = b.compare(Compare::Equal, x, keys)?;
    if !has_nan {
        return Ok(equal);
    }
    let is_nan = b.compare(Compare::NotEqual, x, x)?;
    let key_is_nan = b.compare(Compare::NotEqual, keys, keys)?;
    let both = b.and(is_nan, key_is_nan)?;
    b.or(equal, both)
}

/// Picks along the last axis. A vector counts as one sample.
pub(super) fn extract(b: &mut Builder, node: &Node) -> Result<Value> {
    let rows = b.expand_rank(node.input(0)?, 2)?;
    let positions = b.flatten(node.input(1)?)?;
    b.gather(rows, positions, b.rank(rows) - 1)
}

/// Joins the inputs, each cut or padded to its declared width.
pub(super) fn vectorize(b: &mut Builder, node: &Node) -> Result<Value> {
    let (inputs, widths) = (node.all_inputs()?, node.required::<Vec<usize>>("inputdimensions")?);
    ensure!(inputs.len() == widths.len(), "it has {} inputs, and {} inputdimensions", inputs.len(), widths.len());
    let mut parts = Vec::new();
    for (x, width) in inputs.into_iter().zip(widths) {
        let rows = b.cast(x, DType::F32).and_then(|x| b.expand_rank(x, 2))?;
        let rows = b.merge_axes(rows, 1..b.rank(rows))?;
        let padded = b.pad_axis(rows, 1, [Dim::ZERO, (Dim::from(width) - b.dim(rows, 1)?).max(0)])?;
        parts.push(b.slice_axis(padded, 1, 0, width)?);
    }
    b.concat(&parts, 1)
}

pub(super) fn one_hot(b: &mut Builder, node: &Node) -> Result<Value> {
    refuse_strings(node, &["cats_strings"])?;
    let x = b.cast(node.input(0)?, DType::I64)?;
    let column = b.unsqueeze(x, &[b.rank(x)])?;
    let hot = matches(b, column, &Tensor::vector(node.required::<&[i64]>("cats_int64s")?.to_vec()))?;
    let encoded = b.cast(hot, DType::F32)?;
    if node.flag("zeros", true)? {
        return Ok(encoded);
    }
    let is_known = b.reduce(Reduce::Any, hot, &[b.rank(x)], false)?;
    let all_are_known = b.reduce(Reduce::All, is_known, &Vec::from_iter(0..b.rank(x)), false)?;
    b.emit(Op::Require { message: "a feature is in none of the categories".into() }, &[all_are_known, encoded])
}

/// Compares each element with every key. Of equal keys the last counts.
pub(super) fn encode_labels<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    refuse_strings(node, &["keys_strings", "values_strings", "classes_strings"])?;
    node.irrelevant(&["default_string"]);
    let mut list = |what: &str| match stored(importer, node, &format!("{what}_tensor"))? {
        Some(tensor) => Ok(tensor),
        None => match node.get::<&[i64]>(&format!("{what}_int64s"))? {
            Some(integers) => Ok(Tensor::vector(integers.to_vec())),
            None => floats(node, &format!("{what}_floats")).map(|numbers| Tensor::vector(numbers.to_vec())),
        },
    };
    let (keys, values) = (list("keys")?, list("values")?);
    ensure!(keys.shape() == [values.len()], "its keys and its values are not two lists of one length");
    let (float, integer) = (node.float("default_float", -0.0)?, node.int("default_int64", -1)?);
    let default = stored(importer, node, "default_tensor")?.unwrap_or_else(|| match values.dtype().is_float() {
        true => Tensor::vector(vec![float]),
        false => Tensor::from_i64s(values.dtype(), [1], [integer]),
    });

    let (b, x) = (&mut importer.b, node.input(0)?);
    let last = b.rank(x);
    let column = b.unsqueeze(x, &[last])?;
    let found = matches(b, column, &keys).and_then(|found| b.cast(found, DType::F32))?;
    // Counted from 1, so that the default, at 0, wins where no key matches.
    let numbers = b.iota(DType::F32, keys.len())?;
    let ranked = b.expr(found * (numbers + 1.0)).and_then(|ranked| b.pad_axis(ranked, last, [Dim::ONE, Dim::ZERO]))?;
    let position = b.emit(Op::ArgReduce { kind: Extreme::Max, axis: last, dtype: DType::I32 }, &[ranked])?;
    let position = b.squeeze(position, &[last])?;
    let table = [default, values].map(|part| b.constant(part));
    let table = b.concat(&table, 0)?;
    Ok(vec![Entry::Tensor(b.gather(table, position, 0)?)])
}

fn refuse_strings(node: &Node, names: &[&str]) -> Result<()> {
    for name in names {
        if node.get::<Vec<&str>>(name)?.is_some_and(|strings| !strings.is_empty()) {
            let error = error!("it takes or gives strings, which are not supported");
            return Err(error.with_help("give the categories numbers before you train and export the model"));
        }
    }
    Ok(())
}
