//! Builds the integer graph. Each value is made in its producer's form, and converted where a reader needs another.

use std::collections::HashMap;

use tenon_ir::{Affine, Builder, DType, Element, Model, Node, Op, Result, Site, Value};
use tenon_passes::integer::{Scaling, requantize, scaling};

use super::bias::ByLayer;
use super::plan::{Precision, PrecisionPlan};
use super::scales::{PIXELS, Scales, signed, state_dtype};
use super::{Integers, layer, lstm};

pub(super) fn emit(source: &Integers, plan: &PrecisionPlan, scales: &Scales, errors: &ByLayer) -> Result<Model> {
    let (graph, ports) = (source.flow.graph, &source.options.ports);
    let mut model = source.model.clone();
    let mut emitter = Emitter { source, plan, scales, errors, forms: HashMap::new() };
    let mut b = tenon_eval::builder();

    let mut arguments = Vec::new();
    for (position, (_, input)) in source.model.named_inputs().enumerate() {
        let argument = b.input(graph.ty(input).clone())?;
        // All readers of a port that will be an integer see it rounded, so that its `Quantize` can be cut off.
        arguments.push(match signed(ports.input(position)).filter(|_| graph.dtype(input) == DType::F32) {
            Some(DType::I8) if source.ranges.pixels.contains(&input) => requantize(&mut b, argument, &PIXELS.into())?,
            Some(dtype) => requantize(&mut b, argument, &scales.of(input, dtype).into())?,
            None => argument,
        });
    }
    let mut state_affines = Vec::new();
    for ((_, before, after), state) in source.model.state_values().zip(&mut model.states) {
        let affine = state_dtype(source.model, plan, after).map(|dtype| scales.of(before, dtype));
        if let Some(affine) = affine {
            state.initial = tenon_eval::quantize(&state.initial, &affine.into())?;
        }
        arguments
            .push(b.input(graph.ty(before).with_element(affine.map_or(graph.ty(before).element(), Element::from)))?);
        state_affines.push(affine);
    }

    let mut results = b.inline_with(graph.clone(), &arguments, &mut |b, site| emitter.node(b, site))?;
    for (position, (result, &output)) in results.iter_mut().zip(graph.outputs()).enumerate() {
        if graph.dtype(output) != DType::F32 {
            continue;
        }
        if let Some(state) = position.checked_sub(model.outputs.len()) {
            *result = emitter.form(&mut b, *result, state_affines[state])?;
            continue;
        }
        if let Some(dtype) = signed(ports.output(position)).filter(|&dtype| dtype != b.dtype(*result)) {
            *result = emitter.form(&mut b, *result, Some(scales.of_operand(graph, output, dtype)))?;
        }
        *result = emitter.form(&mut b, *result, None)?;
    }
    model.graph = b.finish(&results)?;
    Ok(model)
}

struct Emitter<'a> {
    source: &'a Integers<'a>,
    plan: &'a PrecisionPlan,
    scales: &'a Scales,
    /// What the biases are to make up for.
    errors: &'a ByLayer,
    /// The conversions of each new value so far. `None` is float.
    forms: HashMap<Value, Vec<(Option<Affine>, Value)>>,
}

impl Emitter<'_> {
    fn error(&self, layer: &Node) -> &[f64] {
        self.errors.get(&layer.outputs[0]).map_or(&[], Vec::as_slice)
    }

    fn node(&mut self, b: &mut Builder, site: Site) -> Result<Option<Vec<Value>>> {
        let graph = self.source.flow.graph;
        let Some(id) = site.old_outputs.first().and_then(|&result| graph.producer_id(result)) else { return Ok(None) };
        let node = &graph.nodes()[id.index()];
        if let Some(dtype) = self.plan.dtype(id.index()) {
            return self.integer(b, site, id.index(), node, dtype).map(Some);
        }
        if let (Precision::Hybrid, Some(weights)) =
            (self.plan.precision(id.index()), self.source.weights.get(&id.index()))
        {
            let x = self.form(b, site.inputs[0], None)?;
            return Ok(Some(vec![layer::hybrid(
                b,
                weights,
                layer::float_bias(graph, node, [&weights.drift, self.error(node)]),
                x,
            )?]));
        }
        let is_per_tensor = |element: &Element| element.quant.as_ref().is_some_and(|quant| quant.axis.is_none());
        match site.op {
            Op::Dequantize if is_per_tensor(&b.ty(site.inputs[0]).element()) => Ok(Some(site.inputs.to_vec())),
            Op::Quantize(element) if is_per_tensor(element) && graph.dtype(node.inputs[0]) == DType::F32 => {
                Ok(Some(vec![requantize(b, site.inputs[0], element)?]))
            }
            op => {
                let mut operands = self.operands(b, site, node, |_| None)?;
                if self.plan.was_raised(id.index()) && self.error(node).iter().any(|&error| error != 0.0) {
                    operands.truncate(2);
                    operands.push(b.constant(layer::float_bias(graph, node, [self.error(node)])));
                }
                b.emit_like(op.clone(), &operands, site.types).map(Some)
            }
        }
    }

    fn integer(
        &mut self,
        b: &mut Builder,
        site: Site,
        position: usize,
        node: &Node,
        dtype: DType,
    ) -> Result<Vec<Value>> {
        let (graph, scales) = (self.source.flow.graph, self.scales);
        let mut result = scales.of(node.outputs[0], dtype);
        if lstm::is_lstm(node) {
            let input = scales.of_operand(graph, node.inputs[0], dtype);
            let cell = scales.of(node.outputs[lstm::CELL], DType::I16);
            let mut operands = Vec::new();
            for (&operand, affine) in site.inputs.iter().zip([input, result, cell]) {
                operands.push(self.form(b, operand, Some(affine))?);
            }
            operands.extend(lstm::constants(graph, node, input)?.map(|tensor| b.constant(tensor)));
            return b.emit_all(node.op.clone(), &operands);
        }
        if dtype == DType::I8 && !self.source.options.integer_only && self.source.kernels.is_lookup(position) {
            let x = self.form(b, site.inputs[0], Some(scales.of(node.inputs[0], dtype)))?;
            let x = b.emit(Op::Dequantize, &[x])?;
            let y = b.emit(node.op.clone(), &[x])?;
            return b.emit_all(Op::Quantize(result.into()), &[y]);
        }
        let own_affine = |operand| Some(scales.of_operand(graph, operand, dtype));
        let operands = match scaling(&node.op, dtype) {
            Some(Scaling::Weighted) => {
                let input = scales.of_operand(graph, node.inputs[0], dtype);
                let [weights, bias] = layer::constants(self.source, position, [input, result], self.error(node))?;
                vec![self.form(b, site.inputs[0], Some(input))?, b.constant(weights), b.constant(bias)]
            }
            Some(Scaling::Selecting | Scaling::Averaging) => self.operands(b, site, node, |_| Some(result))?,
            Some(Scaling::Fixed(fixed)) => {
                result = fixed;
                self.operands(b, site, node, own_affine)?
            }
            _ => self.operands(b, site, node, own_affine)?,
        };
        if let Op::Clamp { min, max } = node.op
            && (result.quantize(min), result.quantize(max)) == result.bounds()
        {
            return Ok(operands);
        }
        let like =
            site.types.iter().map(|ty| if ty.dtype == DType::F32 { ty.with_element(result) } else { ty.clone() });
        b.emit_like(site.op.clone(), &operands, &like.collect::<Vec<_>>())
    }

    /// The node's operands, with each that was float in the form that `affine` gives for the old value.
    fn operands(
        &mut self,
        b: &mut Builder,
        site: Site,
        node: &Node,
        affine: impl Fn(Value) -> Option<Affine>,
    ) -> Result<Vec<Value>> {
        let graph = self.source.flow.graph;
        let convert =
            |(&new, &old)| if graph.dtype(old) == DType::F32 { self.form(b, new, affine(old)) } else { Ok(new) };
        site.inputs.iter().zip(&node.inputs).map(convert).collect()
    }

    /// A float or quantized value with this scale and zero point, or as float.
    fn form(&mut self, b: &mut Builder, value: Value, affine: Option<Affine>) -> Result<Value> {
        let forms = self.forms.entry(value).or_default();
        if let Some(&(_, made)) = forms.iter().find(|&&(form, made)| form == affine && b.is_live(made)) {
            return Ok(made);
        }
        let made = match affine {
            Some(affine) => requantize(b, value, &affine.into())?,
            None if b.ty(value).is_quantized() => b.emit(Op::Dequantize, &[value])?,
            None => value,
        };
        forms.push((affine, made));
        Ok(made)
    }
}
