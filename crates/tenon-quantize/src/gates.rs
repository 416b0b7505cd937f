//! Activations of the form `x * gate(x)`: SiLU and hard swish.
//!
//! Unlike a ReLU, they do not commute with scaling a channel. But only the gate needs the true `x`, so a tensor that
//! carries `x / s` gives `(x / s) * gate(s * (x / s))`, and the next layer can absorb `s`.

use std::collections::HashMap;

use tenon_ir::op::{Binary, Unary, WindowAxis};
use tenon_ir::{Builder, DType, Graph, Node, Op, Result, Tensor, Value};

/// From here on, a sigmoid is within half an 8-bit step of its limit.
pub(crate) const SIGMOID_REACH: f32 = 6.3;
/// A hard swish's gate opens between minus and plus this.
const HARD_REACH: f32 = 3.0;
const HARD_GATE: Op = Op::Clamp { min: 0.0, max: 1.0 };

/// `activation(x * scales) / scales`
pub(crate) struct Gated {
    pub x: Value,
    /// `Silu` or `HardSwish`.
    pub activation: Unary,
    /// One for each channel of the last axis, and all positive.
    pub scales: Vec<f32>,
    /// The values between `x` and the product.
    pub inner: Vec<Value>,
}

/// How a scale for each channel is applied on integers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum GateForm {
    /// As a 1x1 depthwise convolution, which takes any scales, and the shift and the clamp in the same pass.
    Depthwise,
    /// As a product. Its constant is rounded, so the scales should be whole multiples of 1/255 of the largest.
    Product,
}

impl Gated {
    /// Each one in the graph, with its result.
    pub(crate) fn all(graph: &Graph) -> impl Iterator<Item = (Self, Value)> {
        let uses = graph.use_counts();
        graph.nodes().iter().filter_map(move |node| Some((Self::ending_in(graph, &uses, node)?, node.outputs[0])))
    }

    /// The activation that ends in this node. `uses` has the graph's use counts.
    pub(crate) fn ending_in(graph: &Graph, uses: &[usize], node: &Node) -> Option<Self> {
        let result = *node.outputs.first().filter(|&&result| graph.dtype(result) == DType::F32)?;
        let channels = graph.shape(result).last()?.size().filter(|&channels| channels > 0)?;
        match (&node.op, node.inputs.as_slice()) {
            (&Op::Unary(activation @ (Unary::Silu | Unary::HardSwish)), &[x]) => {
                Some(Self { x, activation, scales: vec![1.0; channels], inner: Vec::new() })
            }
            (Op::Binary(Binary::Mul), &[a, b]) => [(a, b), (b, a)].into_iter().find_map(|(x, gate)| {
                let gated = Self::with_gate(graph, x, gate, channels)?;
                gated.inner.iter().all(|inner| uses[inner.index()] == 1).then_some(gated)
            }),
            _ => None,
        }
    }

    fn with_gate(graph: &Graph, x: Value, gate: Value, channels: usize) -> Option<Self> {
        let node = graph.producer(gate).filter(|_| graph.shape(gate) == graph.shape(x))?;
        let (activation, wanted_shift, steepness) = match &node.op {
            Op::Unary(Unary::Sigmoid) => (Unary::Silu, 0.0, 1.0),
            op if *op == HARD_GATE => (Unary::HardSwish, 0.5, 2.0 * HARD_REACH),
            _ => return None,
        };
        let each = |value: Value| {
            let tensor = graph.as_constant(value).filter(|tensor| tensor.dtype() == DType::F32)?;
            [1, channels].contains(&tensor.len()).then(|| tensor.iter().cycle().take(channels).collect::<Vec<f32>>())
        };
        let by_channel =
            |value: Value| each(value).filter(|_| graph.shape(value).iter().rev().skip(1).all(|dim| *dim == 1));
        let (mut inner, mut at) = (vec![gate], node.inputs[0]);
        let (mut slopes, mut shifts) = (vec![1.0; channels], vec![0.0; channels]);
        if let Some(add) = graph.producer(at).filter(|node| at != x && node.op == Op::Binary(Binary::Add)) {
            inner.push(at);
            (shifts, at) = (by_channel(add.inputs[1])?, add.inputs[0]);
        }
        if at != x {
            let scale = graph.producer(at).filter(|node| node.inputs.first() == Some(&x))?;
            slopes = match &scale.op {
                Op::Binary(Binary::Mul) => by_channel(scale.inputs[1])?,
                op if *op == depthwise(graph.rank(x), channels) && inner.len() == 1 => {
                    shifts = each(*scale.inputs.get(2)?)?;
                    each(scale.inputs[1])?
                }
                _ => return None,
            };
            inner.push(at);
        }
        let fits =
            shifts.iter().all(|&shift| shift == wanted_shift) && slopes.iter().all(|&s| s.is_normal() && s > 0.0);
        fits.then(|| Self { x, activation, scales: slopes.iter().map(|slope| slope * steepness).collect(), inner })
    }

    /// For each channel, the `x` below which the gate is shut.
    pub(crate) fn shut_below(&self) -> Vec<f32> {
        let reach = if self.activation == Unary::Silu { SIGMOID_REACH } else { HARD_REACH };
        self.scales.iter().map(|scale| -reach / scale).collect()
    }

    /// The factor for all channels that lets the gate do without a scale.
    pub(crate) fn natural_factor(&self) -> f32 {
        self.scales[0] / if self.activation == Unary::Silu { 1.0 } else { 2.0 * HARD_REACH }
    }

    /// Builds the activation in pieces, for an `x` whose channels have been multiplied by `factors`.
    pub(crate) fn build(&self, b: &mut Builder, x: Value, factors: &[f32], form: GateForm) -> Result<Value> {
        let (gate, shift, steepness) = match self.activation {
            Unary::Silu => (Op::Unary(Unary::Sigmoid), 0.0, 1.0),
            _ => (HARD_GATE, 0.5, 2.0 * HARD_REACH),
        };
        let slopes: Vec<f32> =
            self.scales.iter().zip(factors).map(|(scale, factor)| scale / steepness / factor).collect();
        let is_unscaled = slopes.iter().all(|slope| (slope - 1.0).abs() < 1e-6);
        let argument = if form == GateForm::Depthwise && !is_unscaled {
            scale_exactly(b, x, slopes, shift)?
        } else {
            let slopes = b.constant(Tensor::vector(slopes));
            let scaled = if is_unscaled { x } else { b.mul(x, slopes)? };
            if shift == 0.0 { scaled } else { b.add(scaled, shift)? }
        };
        let gate = b.emit(gate, &[argument])?;
        b.mul(x, gate)
    }

    /// Builds the activation between two plain scalings, which the layers on either side can absorb.
    fn build_for_floats(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let inverses = self.scales.iter().map(|scale| scale.recip()).collect();
        let [scales, inverses] = [self.scales.clone(), inverses].map(|numbers| b.constant(Tensor::vector(numbers)));
        let x = b.mul(x, scales)?;
        let y = match self.activation {
            Unary::Silu => b.sigmoid(x).and_then(|gate| b.mul(x, gate))?,
            activation => b.unary(activation, x)?,
        };
        b.mul(y, inverses)
    }
}

/// `x * scales + shift` for an image, as a depthwise convolution: each of its weights gets a scale of its own.
pub(crate) fn scale_exactly(b: &mut Builder, x: Value, scales: Vec<f32>, shift: f32) -> Result<Value> {
    let (rank, channels) = (b.rank(x), scales.len());
    let shape: Vec<usize> = (0..rank).map(|axis| if axis == 0 { channels } else { 1 }).collect();
    let constants = [Tensor::new(shape, scales), Tensor::vector(vec![shift; channels])];
    let [weights, bias] = constants.map(|tensor| b.constant(tensor));
    b.emit(depthwise(rank, channels), &[x, weights, bias])
}

fn depthwise(rank: usize, channels: usize) -> Op {
    Op::Conv { window: vec![WindowAxis::new(1, 1, 1); rank.saturating_sub(2)], groups: channels }
}

/// For each value that only a gated activation reads, by its index: for each channel, where the gate is shut.
pub(crate) fn floors(graph: &Graph) -> Vec<Option<Vec<f32>>> {
    let (uses, mut floors) = (graph.use_counts(), vec![None; graph.value_count()]);
    for (gated, _) in Gated::all(graph) {
        if uses[gated.x.index()] == 1 + usize::from(!gated.inner.is_empty()) {
            floors[gated.x.index()] = Some(gated.shut_below());
        }
    }
    floors
}

/// Gives the activations that ended up in float their faster form back.
pub(crate) fn restore_float(graph: Graph) -> Result<Graph> {
    let in_pieces = Gated::all(&graph).filter(|(gated, _)| gated.inner.len() > 1);
    let in_pieces: HashMap<Value, Gated> = in_pieces.map(|(gated, result)| (result, gated)).collect();
    if in_pieces.is_empty() {
        return Ok(graph);
    }
    let restored = tenon_eval::builder().rewrite(graph.clone(), &mut |b, site| {
        let found = site.old_outputs.first().and_then(|&result| in_pieces.get(&result).zip(graph.producer(result)));
        let Some((gated, product)) = found else { return Ok(None) };
        let x = site.inputs[usize::from(product.inputs[0] != gated.x)];
        Ok(Some(vec![gated.build_for_floats(b, x)?]))
    })?;
    tenon_passes::fold_scales(restored)
}
