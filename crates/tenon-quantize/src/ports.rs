//! The types of a model's inputs and outputs.

use tenon_ir::{Builder, DType, Element, Error, Graph, Model, Op, Quant, Result, Value, error};
use tenon_passes::integer::{in_dtype, requantize};

/// The type that each input and each output is to have. One that is `None`, or missing, keeps its own.
#[derive(Debug, Clone, Default)]
pub struct PortTypes {
    pub inputs: Vec<Option<DType>>,
    pub outputs: Vec<Option<DType>>,
    /// The inputs, by position, that are known to take an image's values from 0 to 255.
    pub pixels: Vec<usize>,
}

impl PortTypes {
    pub(crate) fn input(&self, position: usize) -> Option<DType> {
        self.inputs.get(position).copied().flatten()
    }

    pub(crate) fn output(&self, position: usize) -> Option<DType> {
        self.outputs.get(position).copied().flatten()
    }

    /// Makes each float port that has no type yet the integers that the model computes on there, if it does.
    pub fn or_integers(&self, model: &Model) -> Self {
        let graph = &model.graph;
        let is_float = |value: &Value| graph.dtype(*value).is_float();
        let input = |(position, (_, input)): (usize, (&str, Value))| {
            let quantized = || only_quantized_to(graph, Some(input).filter(is_float)?);
            self.input(position).or_else(|| quantized().map(|element| element.dtype))
        };
        let output = |(position, (_, output)): (usize, (&str, Value))| {
            let decoded = graph.decoded_from(output).filter(|&stored| graph.ty(stored).is_quantized());
            self.output(position).or(decoded.map(|stored| graph.dtype(stored)))
        };
        Self {
            inputs: model.named_inputs().enumerate().map(input).collect(),
            outputs: model.named_outputs().enumerate().map(output).collect(),
            pixels: self.pixels.clone(),
        }
    }
}

/// Gives ports the types that were asked for.
///
/// An integer port takes the scale that the model quantizes it to. Without one, a `u8` input is taken as it is.
pub fn retype_ports(model: Model, types: &PortTypes) -> Result<Model> {
    if types.inputs.iter().chain(&types.outputs).all(Option::is_none) {
        return Ok(model);
    }
    let graph = &model.graph;
    let mut b = tenon_eval::builder();
    let mut arguments = Vec::new();
    for (position, &input) in graph.inputs().iter().enumerate() {
        arguments.push(match types.input(position).filter(|&dtype| dtype != graph.dtype(input)) {
            Some(dtype) => retyped_input(&mut b, graph, input, dtype)?
                .ok_or_else(|| no_scale("input", &model.inputs[position].name, dtype))?,
            None => b.input(graph.ty(input).clone())?,
        });
    }
    let mut results = b.inline_with(graph.clone(), &arguments, &mut |b, site| match site.op {
        Op::Quantize(element) if b.ty(site.inputs[0]).is_quantized() => {
            Ok(Some(vec![requantize(b, site.inputs[0], element)?]))
        }
        _ => Ok(None),
    })?;
    for (position, result) in results.iter_mut().enumerate() {
        if let Some(dtype) = types.output(position).filter(|&dtype| dtype != b.dtype(*result)) {
            *result = retyped_output(&mut b, *result, dtype)?
                .ok_or_else(|| no_scale("output", &model.outputs[position].name, dtype))?;
        }
    }
    Ok(Model { graph: b.finish(&results)?, ..model })
}

fn no_scale(role: &str, name: &str, dtype: DType) -> Error {
    let error = error!("the {role} {name:?} has no scale that lets it be {}", dtype.numpy_name());
    error.with_help("add --quantize int8 or int16x8, and --calibration, to give a float model its scales")
}

/// Adds an input of `dtype`, and gives what takes the old one's place.
fn retyped_input(b: &mut Builder, graph: &Graph, input: Value, dtype: DType) -> Result<Option<Value>> {
    let ty = graph.ty(input);
    let inner = if ty.is_quantized() { Some(ty.element()) } else { only_quantized_to(graph, input) };
    if let Some((inner, element)) = inner.as_ref().and_then(|inner| Some((inner, in_dtype(inner, dtype)?))) {
        let new = b.input(ty.with_element(element))?;
        return requantize(b, new, inner).map(Some);
    }
    let new = match dtype {
        DType::F32 => b.input(ty.with_element(dtype))?,
        DType::U8 if inner.is_none() => {
            let pixels = b.input(ty.with_element(Element::quantized(dtype, Quant::per_tensor(1.0, 0))))?;
            b.emit(Op::Dequantize, &[pixels])?
        }
        _ => return Ok(None),
    };
    if ty.is_quantized() { requantize(b, new, &ty.element()) } else { b.cast(new, ty.dtype) }.map(Some)
}

/// The one element that every use of a float value quantizes it to, perhaps after moving it about.
fn only_quantized_to(graph: &Graph, value: Value) -> Option<Element> {
    let consumers = graph.consumers();
    let (mut pending, mut found) = (vec![value], None::<Element>);
    while let Some(value) = pending.pop() {
        if graph.outputs().contains(&value) {
            return None;
        }
        for node in consumers[value.index()].iter().map(|id| &graph.nodes()[id.index()]) {
            match &node.op {
                Op::Quantize(element) if element.quant.as_ref()?.axis.is_none() => {
                    let first = found.get_or_insert_with(|| element.clone());
                    in_dtype(element, first.dtype).filter(|same| same == first)?;
                }
                op if op.is_movement() => pending.extend(&node.outputs),
                _ => return None,
            }
        }
    }
    found
}

fn retyped_output(b: &mut Builder, result: Value, dtype: DType) -> Result<Option<Value>> {
    if dtype == DType::F32 {
        let widen = if b.ty(result).is_quantized() { Op::Dequantize } else { Op::Cast(dtype) };
        return b.emit(widen, &[result]).map(Some);
    }
    let stored = b.decoded_from(result).unwrap_or(result);
    in_dtype(&b.ty(stored).element(), dtype).map(|element| requantize(b, stored, &element)).transpose()
}
