//! Matches the user's arrays to a model's ports.

use tenon_import::unknown_name;
use tenon_ir::{DType, Model, Port, Result, Tensor, Type, ensure, error};

use crate::Array;

/// A tensor for each input of the model, in its order and of its type.
pub(crate) fn inputs(model: &Model, arrays: &[(String, Array)]) -> Result<Vec<Tensor>> {
    let arrays = by_port("input", &model.inputs, arrays)?;
    let convert = |((name, value), array): ((&str, _), Option<&Array>)| {
        let ty = model.graph.ty(value);
        let missing = || {
            error!("no array is given for the input {name:?}").with_help(format!(
                "add one of {} with the shape {}",
                ty.dtype.numpy_name(),
                ty.shape
            ))
        };
        converted(&array.ok_or_else(missing)?.0, ty).map_err(|error| error.context(format_args!("the input {name:?}")))
    };
    model.named_inputs().zip(arrays).map(convert).collect()
}

/// The arrays of each call. Arrays that all hold several samples where the model takes one make a call for each.
pub(crate) fn calls(model: &Model, arrays: &[(String, Array)]) -> Result<Vec<Vec<(String, Array)>>> {
    let samples = |((_, value), array): ((&str, _), Option<&Array>)| {
        let (shape, stack) = (model.graph.shape(value), &array?.0);
        let takes_one = shape.len() > 1 && shape[0] == 1 && stack.shape().len() == shape.len();
        (takes_one && !stack.is_empty()).then(|| stack.shape()[0])
    };
    let counts: Vec<_> = model.named_inputs().zip(by_port("input", &model.inputs, arrays)?).map(samples).collect();
    let Some(&Some(count)) = counts.first().filter(|&first| counts.iter().all(|count| count == first)) else {
        return Ok(vec![arrays.to_vec()]);
    };
    let sample = |Array(stack): &Array, call: usize| {
        let (size, shape) = (stack.bytes().len() / count, [&[1], &stack.shape()[1..]].concat());
        Tensor::from_bytes(stack.element().clone(), shape, stack.bytes().slice(call * size..(call + 1) * size))
    };
    let call = |call| arrays.iter().map(|(name, stack)| Ok((name.clone(), Array(sample(stack, call)?)))).collect();
    (0..count).map(call).collect()
}

/// The array for each port. Names decide, but for a model's only port and for NumPy's own `arr_0`, `arr_1`, ….
pub(crate) fn by_port<'a, T>(kind: &str, ports: &[Port], arrays: &'a [(String, T)]) -> Result<Vec<Option<&'a T>>> {
    let mut found = vec![None; ports.len()];
    for (name, array) in arrays {
        let named = ports.iter().position(|port| port.name == *name);
        let aliased = || ports.iter().position(|port| port.alias.as_ref() == Some(name));
        let numbered = || name.strip_prefix("arr_")?.parse().ok().filter(|&position| position < ports.len());
        let only = (ports.len() == 1 && arrays.len() == 1).then_some(0);
        let position = named.or_else(aliased).or_else(numbered).or(only);
        let position = position.ok_or_else(|| unknown_name(kind, name, ports.iter().map(|port| &port.name)))?;
        ensure!(found[position].replace(array).is_none(), "the {kind} {:?} is given twice", ports[position].name);
    }
    Ok(found)
}

/// Converts between floats, and between integers that fit. Anything else could hide a missing preprocessing step.
pub(crate) fn converted(tensor: &Tensor, ty: &Type) -> Result<Tensor> {
    let (from, to) = (tensor.dtype(), ty.dtype);
    if from == to {
        return Ok(tensor.clone());
    }
    if from.is_float() && to.is_float() {
        return Ok(Tensor::from_f64s(to, tensor.shape(), tensor.to_f32s().into_iter().map(f64::from)));
    }
    let mismatch = |from: DType| error!("the array is {}, and the model takes {}", from.numpy_name(), to.numpy_name());
    let (Some(range), true) = (to.range(), from.is_integer()) else {
        return Err(mismatch(from).with_help(match ty.quant.as_ref().and_then(|quant| quant.uniform()) {
            Some((scale, zero_point)) => format!("quantize it: round(array / {scale}) + {zero_point}"),
            None => format!("convert it with array.astype(\"{}\")", to.numpy_name()),
        }));
    };
    let values = tensor.to_i64s();
    if let Some(value) = values.iter().find(|value| !range.contains(value)) {
        return Err(mismatch(from).with_help(format!("keep its values in range: it holds {value}")));
    }
    Ok(Tensor::from_i64s(to, tensor.shape(), values))
}
