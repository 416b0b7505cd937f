//! `Dequantize`, a float op and `Quantize` become one integer op with the same scales.

use tenon_ir::op::Binary;
use tenon_ir::{Affine, Builder, DType, Element, Graph, Node, Op, Result, Value};

use super::batch_norm;
use super::convert::{activation, dequantized_from, in_dtype, requantize};
use super::layer::{as_fully_connected, integer_operands, weight_element, with_bias};
use super::sink::{merge_retypes, sink_decoding};
use super::spec::{Scaling, has_kernel, is_slow, scaling};
use crate::rules::builder;
use crate::target::Target;

/// How many ops may lie between an op and the `Quantize` that gives it its scale.
const MAX_DISTANCE: usize = 16;

/// Makes integer ops of a graph that simulates them in float. What the target has no integer kernel for stays float.
///
/// An integer op rounds in another way than the simulation, so a result may move by one step.
pub fn fuse_qdq(graph: Graph, target: &dyn Target) -> Result<Graph> {
    if !graph.values().any(|value| graph.ty(value).is_quantized()) {
        return Ok(graph);
    }
    let fuser = Fuser { target, bytes: byte_types(&graph) };
    builder().rewrite(graph, &mut |b, site| {
        let result = match (site.op, site.inputs) {
            (Op::Quantize(element), &[x]) => fuser.quantize(b, x, element)?,
            (Op::Dequantize, &[x]) => fuser.dequantize(b, x)?,
            (Op::Retype(element), &[x]) => merge_retypes(b, x, element)?,
            (&Op::MatMul { transpose_a: false, transpose_b }, &[x, y]) => as_fully_connected(b, [x, y], transpose_b)?,
            (&Op::Binary(kind @ (Binary::Add | Binary::Mul)), &[x, y]) => match into_layer(b, kind, [x, y])? {
                None => into_layer(b, kind, [y, x])?,
                layer => layer,
            },
            _ => return sink_decoding(b, target, site, fuser.bytes[0]),
        };
        Ok(result.map(|result| vec![result]))
    })
}

/// A sum or a product of a layer's result and a constant, as the layer alone.
fn into_layer(b: &mut Builder, kind: Binary, operands: [Value; 2]) -> Result<Option<Value>> {
    let biased = if kind == Binary::Add { with_bias(b, operands)? } else { None };
    biased.map_or_else(|| batch_norm::into_layer(b, kind, operands), |layer| Ok(Some(layer)))
}

/// The 8-bit types in the order to try them: signed is faster, but has no kernels for weights with a zero point.
fn byte_types(graph: &Graph) -> [DType; 2] {
    let needs_unsigned = |node: &Node| {
        let mut weights = node.inputs[1];
        while let Some(node) = graph.producer(weights).filter(|_| !graph.ty(weights).is_quantized()) {
            let Some(&source) = node.inputs.first() else { break };
            weights = source;
        }
        let element = graph.ty(weights).element();
        element.quant.as_ref().is_some_and(|quant| quant.axis.is_none())
            && weight_element(&element, DType::I8).is_none()
    };
    let mut layers = graph.nodes().iter().filter(|node| scaling(&node.op, DType::I8) == Some(Scaling::Weighted));
    if layers.any(needs_unsigned) { [DType::U8, DType::I8] } else { [DType::I8, DType::U8] }
}

struct Fuser<'a> {
    target: &'a dyn Target,
    bytes: [DType; 2],
}

impl Fuser<'_> {
    /// Quantized values on their way to a float op are of the type that the integer ops have, so that no op converts
    /// between the two.
    fn dequantize(&self, b: &mut Builder, x: Value) -> Result<Option<Value>> {
        let is_fresh = b.producer(x).is_some_and(|node| matches!(node.op, Op::Quantize(_)));
        let Some(element) = in_dtype(&b.ty(x).element(), self.bytes[0]).filter(|_| is_fresh) else { return Ok(None) };
        let q_values = requantize(b, x, &element)?;
        b.emit(Op::Dequantize, &[q_values]).map(Some)
    }

    fn quantize(&self, b: &mut Builder, x: Value, element: &Element) -> Result<Option<Value>> {
        if b.as_constant(x).is_some() {
            return requantize(b, x, element).map(Some);
        }
        let dtypes = if element.dtype.size() == 1 { &self.bytes[..] } else { &[element.dtype] };
        for wanted in dtypes.iter().filter_map(|&dtype| activation(&in_dtype(element, dtype)?)) {
            if let Some(plan) = self.plan(b, x, wanted.dtype, MAX_DISTANCE)
                && let Some(q_values) = self.build(b, plan, wanted)?
            {
                return requantize(b, q_values, element).map(Some);
            }
        }
        Ok(None)
    }

    /// How the float `x` comes from quantized values, by ops that nothing else needs in float.
    fn plan(&self, b: &Builder, x: Value, dtype: DType, distance: usize) -> Option<Plan> {
        if !b.dtype(x).is_float() {
            return Some(Plan::Unchanged(x));
        }
        if let Some(source) = b.as_constant(x).map(|_| x).or_else(|| dequantized_from(b, x)) {
            let is_usable = b.as_constant(source).is_some() || activation(&b.ty(source).element()).is_some();
            return is_usable.then_some(Plan::Requantize(source));
        }
        let node = b.producer(x).filter(|node| b.uses(x) == 1 && node.outputs.len() == 1 && distance > 0)?.clone();
        match scaling(&node.op, dtype)? {
            Scaling::Selecting => {
                let operands = node.inputs.iter().map(|&operand| self.plan(b, operand, dtype, distance - 1));
                Some(Plan::Select(node.op, operands.collect::<Option<_>>()?))
            }
            scaling => Some(Plan::Compute(node, scaling)),
        }
    }

    fn build(&self, b: &mut Builder, plan: Plan, wanted: Affine) -> Result<Option<Value>> {
        let (op, operands, result) = match plan {
            Plan::Unchanged(x) => return Ok(Some(x)),
            Plan::Requantize(x) => return requantize(b, x, &wanted.into()).map(Some),
            Plan::Select(op, plans) => {
                let operands = plans.into_iter().map(|plan| self.build(b, plan, wanted));
                let Some(operands) = operands.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
                if let Op::Clamp { min, max } = op
                    && (wanted.quantize(min), wanted.quantize(max)) == wanted.bounds()
                {
                    return Ok(Some(operands[0]));
                }
                (op, operands, wanted)
            }
            Plan::Compute(node, scaling) => {
                let operands = match scaling {
                    Scaling::Weighted => integer_operands(b, &node.inputs, wanted.dtype)?,
                    _ => node.inputs.iter().map(|&x| q_values_of(b, x, wanted.dtype)).collect::<Result<_>>()?,
                };
                let Some(operands) = operands else { return Ok(None) };
                let result = match scaling {
                    Scaling::Fixed(fixed) => fixed,
                    Scaling::Averaging => Affine::of(&b.ty(operands[0]).element()).unwrap_or(wanted),
                    _ => wanted,
                };
                // Rounding to coarser steps first would lose what the source's own scale keeps.
                if result.scale > wanted.scale * 1.01 {
                    return Ok(None);
                }
                (node.op, operands, result)
            }
        };
        if !has_kernel(self.target, b, &op, &operands, Some(&result.into())) || is_slow(self.target, b, &op, &operands)
        {
            return Ok(None);
        }
        let q_values = b.emit_as(op, &operands, result.into())?;
        requantize(b, q_values, &wanted.into()).map(Some)
    }
}

/// A way to get the quantized values of a float value without computing it.
enum Plan {
    /// An index or a condition.
    Unchanged(Value),
    /// A quantized value or a constant.
    Requantize(Value),
    /// An op that commutes with quantizing, and its operands.
    Select(Op, Vec<Plan>),
    /// An op that can give any scale, or one of its own.
    Compute(Node, Scaling),
}

/// The quantized value behind a dequantized operand, as `dtype`.
fn q_values_of(b: &mut Builder, x: Value, dtype: DType) -> Result<Option<Value>> {
    let Some(q_values) = dequantized_from(b, x) else { return Ok(None) };
    let affine = in_dtype(&b.ty(q_values).element(), dtype).as_ref().and_then(activation);
    affine.map(|affine| requantize(b, q_values, &affine.into())).transpose()
}
