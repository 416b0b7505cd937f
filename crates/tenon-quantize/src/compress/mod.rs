//! The modes that store weights in fewer bits, and leave activations float.

mod pack;

use std::collections::HashMap;

use tenon_ir::op::Lstm;
use tenon_ir::{Builder, DType, Element, Graph, Model, Node, Op, Quant, Result, Site, Tensor, Type, Value, error};
use tenon_passes::deduplicate;
use tenon_passes::integer::has_kernel;
use tenon_passes::target::{Support, Target};

use crate::blocks::{self, Bits};
use crate::report::{Exception, FOR_ACCURACY, KEPT_FLOAT, LayerLoss, Report};
use crate::samples::{Progress, Samples};
use crate::scheme::{NodeSet, Rounding, Scheme};
use crate::weights::Granularity;
use crate::{Mode, Options, cost};
use pack::{Packed, pack_all, packable};

/// Where a row's typical weight is this much smaller than its largest, it keeps less than four bits of eight.
const MAX_COLUMN_RATIO: f32 = 16.0;
const UNLIKE_INPUTS: &str = "its weights show that its inputs are of unlike sizes";

pub(crate) struct Compression<'a> {
    model: &'a Model,
    target: &'a dyn Target,
    options: &'a Options,
    /// The constants of the outermost graph, which every build needs again.
    packed: HashMap<Value, Packed>,
    /// Those of them that are stored in blocks. One with 4 bits that is raised has 8.
    in_blocks: HashMap<Value, blocks::Packed>,
    /// The layers that are left in float on suspicion, for want of data to try them on.
    suspects: NodeSet,
}

impl<'a> Compression<'a> {
    pub(crate) fn new(
        model: &'a Model,
        target: &'a dyn Target,
        options: &'a Options,
        samples: Option<&dyn Samples>,
        progress: Progress,
    ) -> Result<Self> {
        let in_blocks = blocks::pack_model(model, target, options.mode, samples, progress)?;
        if !keeps_packed(target, options.mode)? {
            let error = error!("{} computes in float only from float32 weights", target.name());
            return Err(error.with_help("use --quantize int8 or int16x8"));
        }
        let (graph, is_blind) = (&model.graph, samples.is_none() && options.min_sqnr != Some(0.0));
        let is_suspect =
            |&at: &usize| is_blind && options.mode != Mode::Float16 && reads_raw_features(graph, &graph.nodes()[at]);
        let suspects = (0..graph.nodes().len()).filter(is_suspect).collect();
        Ok(Self { model, target, options, packed: pack_all(graph, options.mode), in_blocks, suspects })
    }

    /// The nodes that have weights in fewer bits, with their positions.
    fn layers(&self) -> impl Iterator<Item = (usize, &'a Node)> {
        let nodes = self.model.graph.nodes().iter().enumerate();
        nodes.filter(|(_, node)| self.noise(node).is_some() || !node.op.graphs().is_empty())
    }

    /// The noise of the node's worst packed operand, if it has any.
    fn noise(&self, node: &Node) -> Option<f64> {
        self.blocks_of(node).map(|blocks| blocks.noise).or_else(|| self.noise_without_blocks(node))
    }

    fn blocks_of(&self, node: &Node) -> Option<&blocks::Packed> {
        self.in_blocks.get(&blocks::matrix_of(&self.model.graph, node)?)
    }

    fn has_four_bits(&self, node: &Node) -> bool {
        self.blocks_of(node).is_some_and(|blocks| blocks.bits() == Bits::Four)
    }

    fn noise_without_blocks(&self, node: &Node) -> Option<f64> {
        let operands = packable(node, self.options.mode).iter();
        operands.filter_map(|operand| Some(self.packed.get(operand)?.noise)).reduce(f64::max)
    }

    /// `raised` is `None` for a nested graph.
    fn rewrite(&self, graph: &Graph, packed: &HashMap<Value, Packed>, raised: Option<&NodeSet>) -> Result<Graph> {
        let rewritten = tenon_eval::builder().rewrite(graph.clone(), &mut |b, site| {
            let Some(id) = site.old_outputs.first().and_then(|&result| graph.producer_id(result)) else {
                return Ok(None);
            };
            let node = &graph.nodes()[id.index()];
            match raised.map(|raised| raised.contains(&id.index())) {
                _ if self.options.keeps_float(&node.origin) => Ok(None),
                Some(_) if self.suspects.contains(&id.index()) => Ok(None),
                Some(true) if !self.has_four_bits(node) => Ok(None),
                Some(false) => self.at_fewest_bits(b, site, node).map(Some),
                Some(true) | None => self.with_packed(b, site, node, packed).map(Some),
            }
        });
        // Weights that several nodes read are stored and widened once.
        deduplicate(rewritten?)
    }

    /// A node of the outermost graph that is not raised.
    fn at_fewest_bits(&self, b: &mut Builder, site: Site, node: &Node) -> Result<Vec<Value>> {
        Ok(vec![match (self.blocks_of(node), site.op) {
            (Some(table), Op::Gather { .. }) => table.look_up(b, site.inputs[1])?,
            (Some(weights), _) => weights.multiply(b, site.inputs[0], site.inputs.get(2).copied())?,
            (None, _) => return self.with_packed(b, site, node, &self.packed),
        }])
    }

    /// The node with those of its constants that are among the `packed`.
    fn with_packed(
        &self,
        b: &mut Builder,
        site: Site,
        node: &Node,
        packed: &HashMap<Value, Packed>,
    ) -> Result<Vec<Value>> {
        let (mut op, mut operands) = (site.op.clone(), site.inputs.to_vec());
        if let (Op::Lstm(lstm), Mode::DynamicRange | Mode::Int4) = (site.op, self.options.mode) {
            if let (Some(w), Some(r)) = (packed.get(&node.inputs[3]), packed.get(&node.inputs[4])) {
                let hybrid = Op::Lstm(Lstm { asymmetric: true, ..lstm.clone() });
                (operands[3], operands[4]) = (b.constant(w.tensor.clone()), b.constant(r.tensor.clone()));
                if has_kernel(self.target, b, &hybrid, &operands, None) {
                    return b.emit_all(hybrid, &operands);
                }
            }
            return b.emit_like(op, site.inputs, site.types);
        }
        for nested in op.graphs_mut() {
            *nested = self.rewrite(nested, &pack_all(nested, self.options.mode), None)?;
        }
        for (operand, old) in operands.iter_mut().zip(&node.inputs) {
            let Some(Packed { tensor, .. }) =
                packed.get(old).filter(|_| packable(node, self.options.mode).contains(old))
            else {
                continue;
            };
            if let Some(result) = self.on_quantized(b, site, tensor)? {
                return Ok(vec![result]);
            }
            let stored = b.constant(tensor.clone());
            *operand = b.emit(Op::Dequantize, &[stored])?;
        }
        b.emit_like(op, &operands, site.types)
    }

    /// The node computed from `i8` weights directly, if the target can.
    fn on_quantized(&self, b: &mut Builder, site: Site, weights: &Tensor) -> Result<Option<Value>> {
        let Some(quant) = weights.quant() else { return Ok(None) };
        let op = match site.op {
            Op::Gather { .. } => return gather_rows(b, site, weights, &quant.scales).map(Some),
            Op::FullyConnected { .. } => Op::FullyConnected { asymmetric: true },
            // Quantizing the input of a depthwise layer costs more than its few products save.
            Op::Conv { groups: 1, .. } => site.op.clone(),
            _ => return Ok(None),
        };
        let mut operands = site.inputs.to_vec();
        operands[1] = b.constant(weights.clone());
        has_kernel(self.target, b, &op, &operands, None).then(|| b.emit(op, &operands)).transpose()
    }
}

impl Scheme for Compression<'_> {
    fn roundings(&self) -> Vec<Rounding<'_>> {
        let graph = &self.model.graph;
        let is_packed = |(position, node): &(usize, &Node)| {
            !self.suspects.contains(position) && !self.options.keeps_float(&node.origin)
        };
        let results = self.layers().filter(is_packed).flat_map(|(position, node)| {
            let floats = node.outputs.iter().enumerate().filter(|(_, result)| graph.dtype(**result) == DType::F32);
            floats.map(move |(number, &value)| {
                let simulate = move |b: &mut Builder, inputs: &[Value]| {
                    let types: Vec<Type> = graph.types(&node.outputs).into_iter().cloned().collect();
                    let site = Site { op: &node.op, inputs, types: &types, old_outputs: &node.outputs };
                    Ok(self.at_fewest_bits(b, site, node)?[number])
                };
                Rounding { value, nodes: vec![position], operands: node.inputs.to_vec(), simulate: Box::new(simulate) }
            })
        });
        results.collect()
    }

    fn added_time(&self, position: usize) -> f64 {
        cost::time(&self.model.graph, &self.model.graph.nodes()[position])
    }

    fn build(&self, raised: &NodeSet) -> Result<Model> {
        self.model.clone().map_graph(|graph| self.rewrite(&graph, &self.packed, Some(raised)))
    }

    fn report(&self, raised: &NodeSet) -> Result<Report> {
        let (mut layers, mut exceptions) = (Vec::new(), Vec::new());
        for (position, node) in self.layers() {
            let exception = if self.options.keeps_float(&node.origin) {
                Some((DType::F32, KEPT_FLOAT))
            } else if raised.contains(&position) {
                Some((if self.has_four_bits(node) { DType::I8 } else { DType::F32 }, FOR_ACCURACY))
            } else {
                self.suspects.contains(&position).then_some((DType::F32, UNLIKE_INPUTS))
            };
            if let Some((dtype, reason)) = exception {
                exceptions.push(Exception::new(node, dtype, reason));
            } else {
                let nested = node.op.graphs().into_iter().flat_map(Graph::with_nested);
                let inner = nested
                    .flat_map(|graph| pack_all(graph, self.options.mode).into_values())
                    .map(|packed| packed.noise);
                layers.extend(inner.chain(self.noise(node)).reduce(f64::max).map(|noise| LayerLoss::new(node, noise)));
            }
        }
        Ok(Report::new(layers, exceptions))
    }
}

/// Whether the target has a kernel that reads the mode's weights, so that they need not be widened before they are written.
fn keeps_packed(target: &dyn Target, mode: Mode) -> Result<bool> {
    let element = if mode == Mode::Float16 { DType::F16.into() } else { Granularity::Channel.element(vec![1.0, 2.0]) };
    let mut b = tenon_eval::builder();
    let floats = Type::new(DType::F32, [2usize, 2].as_slice());
    let (x, weights) = (b.input(floats.clone())?, b.constant(Tensor::zeros(element, [2, 2])?));
    let has =
        |op, operands: &[Value]| target.support(&b, &op, operands, std::slice::from_ref(&floats)) == Support::Kernel;
    Ok(has(Op::Dequantize, &[weights]) || (mode != Mode::Float16 && has(Op::FULLY_CONNECTED, &[x, weights])))
}

/// Whether the node is a first layer whose weights make up for the units of its inputs, which no drawn numbers show.
fn reads_raw_features(graph: &Graph, node: &Node) -> bool {
    let is_first = || {
        let mut sources = std::iter::successors(Some(node.inputs[0]), |&x| graph.producer(x)?.inputs.first().copied());
        sources
            .all(|x| graph.producer(x).is_none_or(|node| node.op.is_movement() || matches!(node.op, Op::Concat { .. })))
    };
    let is_dense = matches!(node.op, Op::FullyConnected { .. } | Op::Conv { groups: 1, .. });
    let Some(weights) = is_dense.then(|| graph.as_constant(node.inputs[1])).flatten().filter(|_| is_first()) else {
        return false;
    };
    let mut columns = vec![0f32; weights.shape()[weights.shape().len() - 1]];
    weights
        .to_f32s()
        .iter()
        .zip((0..columns.len()).cycle())
        .for_each(|(weight, at)| columns[at] = columns[at].max(weight.abs()));
    columns.sort_by(f32::total_cmp);
    columns.last().is_some_and(|&largest| largest > MAX_COLUMN_RATIO * columns[(columns.len() - 1) / 2])
}

/// Looks up rows of quantized values and their scales apart, since a gather's result can have only one scale.
fn gather_rows(b: &mut Builder, site: Site, table: &Tensor, scales: &[f32]) -> Result<Value> {
    let column: Vec<usize> = (0..table.shape().len()).map(|axis| if axis == 0 { scales.len() } else { 1 }).collect();
    let scales = b.constant(Tensor::new(column, scales.to_vec()));
    let q_values = b.constant(table.retyped(Element::quantized(DType::I8, Quant::per_tensor(1.0, 0)))?);
    let rows = b.emit(site.op.clone(), &[q_values, site.inputs[1]])?;
    let rows = b.emit(Op::Dequantize, &[rows])?;
    let scales = b.emit(site.op.clone(), &[scales, site.inputs[1]])?;
    b.mul(rows, scales)
}
