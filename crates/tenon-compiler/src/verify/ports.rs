//! Joins the inputs and outputs of two models, which a converter may have renamed, reordered, transposed or retyped.

use tenon_ir::{Dim, Model, Op, Port, Result, Shape, Tensor, Type, ensure, error, permutation};

pub(super) struct Joined<'a> {
    pub(super) source: &'a Model,
    pub(super) compiled: &'a Model,
    /// For each of the source's inputs, the compiled model's position for it and the order of its axes there.
    inputs: Vec<(usize, Vec<usize>)>,
    /// For each of the source's outputs, the compiled model's position for it.
    outputs: Vec<usize>,
}

impl<'a> Joined<'a> {
    pub(super) fn new(source: &'a Model, compiled: &'a Model, warnings: &mut Vec<String>) -> Result<Self> {
        let (given, wanted) = (compiled.inputs.len(), source.inputs.len());
        ensure!(given == wanted, "the source has {wanted} inputs, and the compiled model has {given}");
        let mut inputs = Vec::new();
        for ((name, value), position) in source.named_inputs().zip(pair("input", &source.inputs, &compiled.inputs)?) {
            let (own, theirs) = (source.graph.shape(value), compiled.graph.shape(compiled.graph.inputs()[position]));
            let order = orders(own.len()).find(|order| theirs.may_equal(&permutation::apply(own, order)));
            let order = order.ok_or_else(|| {
                error!("the input {name:?} has the shape {own} in the source, and {theirs} in the compiled model")
                    .with_help("give the flags that the model was compiled with")
            })?;
            if !permutation::is_identity(&order) {
                warnings.push(format!("the compiled model takes {name:?} with its axes in the order {order:?}"));
            }
            inputs.push((position, order));
        }
        Ok(Self { source, compiled, inputs, outputs: pair("output", &source.outputs, &compiled.outputs)? })
    }

    /// The types to draw inputs in: the source's, with the dims that only the compiled model fixes filled in. Floats
    /// that the compiled model takes as integers are drawn as those, so that both models get the same numbers.
    pub(super) fn drawn_types(&self) -> Vec<Type> {
        let mut sizes = Vec::new();
        for (&value, (position, order)) in self.source.graph.inputs().iter().zip(&self.inputs) {
            let own = permutation::apply(self.source.graph.shape(value), order);
            let pairs = own.into_iter().zip(&self.compiled_input(*position).shape);
            sizes.extend(pairs.filter_map(|(own, theirs)| Some((own.as_symbol()?.clone(), theirs.known()?))));
        }
        let size = |symbol: &_| sizes.iter().find(|(known, _)| known == symbol).map(|&(_, size)| Dim::Known(size));
        let drawn = |(&value, (position, _)): (_, &(usize, _))| {
            let (own, theirs) = (self.source.graph.ty(value), self.compiled_input(*position));
            let is_quantized = own.dtype.is_float() && theirs.dtype.is_integer() && theirs.quantized_axis().is_none();
            let shape: Shape = own.shape.iter().map(|dim| dim.substitute(&size)).collect();
            if is_quantized { theirs.with_shape(shape) } else { own.with_shape(shape) }
        };
        self.source.graph.inputs().iter().zip(&self.inputs).map(drawn).collect()
    }

    /// The source's inputs as the compiled model takes them.
    pub(super) fn compiled_inputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut placed = Vec::new();
        for ((tensor, &value), (position, order)) in inputs.iter().zip(self.source.graph.inputs()).zip(&self.inputs) {
            let tensor = transposed(&tensor.retyped(self.source.graph.ty(value).element())?, order)?;
            placed.push((position, converted(&tensor, self.compiled_input(*position))?));
        }
        placed.sort_by_key(|&(position, _)| position);
        Ok(placed.into_iter().map(|(_, tensor)| tensor).collect())
    }

    /// The compiled model's outputs in the order and the layouts of the source's, `like`.
    pub(super) fn as_source_outputs(&self, outputs: &[Tensor], like: &[Tensor]) -> Result<Vec<Tensor>> {
        let restore = |(&position, like): (&usize, &Tensor)| {
            let output = &outputs[position];
            let fits = |order: &Vec<usize>| permutation::apply(like.shape(), order) == output.shape();
            // Where dims are equal the shape cannot tell, and an output is taken to be laid out as the inputs are.
            let of_inputs = self.inputs.iter().map(|(_, order)| order.clone());
            let of_inputs = of_inputs.filter(|order| order.len() == like.shape().len());
            let order = of_inputs.chain(orders(like.shape().len())).find(fits);
            order.map_or_else(|| Ok(output.clone()), |order| transposed(output, &permutation::inverse(&order)))
        };
        self.outputs.iter().zip(like).map(restore).collect()
    }

    fn compiled_input(&self, position: usize) -> &Type {
        self.compiled.graph.ty(self.compiled.graph.inputs()[position])
    }
}

/// The position among `theirs` of each of `own`: by name, then by name without punctuation, then by position.
fn pair(kind: &str, own: &[Port], theirs: &[Port]) -> Result<Vec<usize>> {
    let by = |key: fn(&str) -> String| {
        let has =
            |other: &Port, name| std::iter::once(&other.name).chain(&other.alias).any(|own| key(own) == key(name));
        let found: Vec<usize> =
            own.iter().map(|port| theirs.iter().position(|other| has(other, &port.name))).collect::<Option<_>>()?;
        let is_shared = |(at, position): (usize, &usize)| found[..at].contains(position);
        (!found.iter().enumerate().any(is_shared)).then_some(found)
    };
    let by_position = (own.len() == theirs.len()).then(|| (0..own.len()).collect());
    let found = by(str::to_owned).or_else(|| by(|name| name.replace(|c: char| !c.is_alphanumeric(), "")));
    found.or(by_position).ok_or_else(|| {
        let names = |ports: &[Port]| ports.iter().map(|port| port.name.clone()).collect::<Vec<_>>();
        error!("the source has the {kind}s {:?}, and the compiled model has {:?}", names(own), names(theirs))
            .with_help("give the flags that the model was compiled with")
    })
}

/// The orders of axes that converters use: as it is, channels last, and channels first.
fn orders(rank: usize) -> impl Iterator<Item = Vec<usize>> {
    let moved = (rank >= 3).then(|| [permutation::moving(rank, 1, rank - 1), permutation::moving(rank, rank - 1, 1)]);
    std::iter::once((0..rank).collect()).chain(moved.into_iter().flatten())
}

pub(super) fn transposed(tensor: &Tensor, order: &[usize]) -> Result<Tensor> {
    if permutation::is_identity(order) { Ok(tensor.clone()) } else { apply(&Op::Transpose(order.to_vec()), tensor) }
}

/// The same numbers, stored as `ty` stores them.
pub(super) fn converted(tensor: &Tensor, ty: &Type) -> Result<Tensor> {
    match (tensor.quant(), ty.is_quantized()) {
        _ if *tensor.element() == ty.element() => Ok(tensor.clone()),
        (_, true) => tenon_eval::quantize(&tenon_eval::dequantize(tensor)?, &ty.element()),
        (Some(_), false) if ty.dtype == tensor.dtype() => tensor.retyped(ty.dtype),
        (Some(_), false) => apply(&Op::Cast(ty.dtype), &tenon_eval::dequantize(tensor)?),
        (None, false) => apply(&Op::Cast(ty.dtype), tensor),
    }
}

fn apply(op: &Op, tensor: &Tensor) -> Result<Tensor> {
    Ok(tenon_eval::evaluate(op, &[tensor], &tenon_ir::infer(op, &[&tensor.ty()])?)?.remove(0))
}
