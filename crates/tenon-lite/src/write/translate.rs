//! Turns the nodes of one graph into the steps of a plan.

use tenon_ir::op::Combine;
use tenon_ir::{Graph, Node, Op, Result, Type, Value, bail};

use super::dims::Dims;
use super::plan::{Id, Storage, SubgraphDraft};
use super::ranges::{Range, Ranges};
use crate::Lite;
use crate::schema::{Builtin, Options, SoftmaxOptions};

pub(super) struct Translator<'a> {
    pub graph: &'a Graph,
    pub target: Lite,
    pub plan: SubgraphDraft,
    /// The plans of the whole file, by their positions in it.
    pub plans: &'a mut Vec<SubgraphDraft>,
    pub dims: Dims,
    pub ranges: Ranges<'a>,
    /// How often each value is used.
    pub uses: Vec<usize>,
    tensors: Vec<Option<Id>>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(graph: &'a Graph, inputs: &[Range], target: Lite, plans: &'a mut Vec<SubgraphDraft>) -> Self {
        let (uses, tensors) = (graph.use_counts(), vec![None; graph.value_count()]);
        Self {
            graph,
            target,
            plan: SubgraphDraft::default(),
            plans,
            dims: Dims::default(),
            ranges: Ranges::new(graph, inputs),
            uses,
            tensors,
        }
    }

    pub(super) fn tensor(&self, value: Value) -> Id {
        self.tensors[value.index()].expect("a graph defines values before it uses them")
    }

    pub(super) fn tensors(&self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.tensor(value)).collect()
    }

    pub(super) fn define(&mut self, value: Value, tensor: Id) {
        self.tensors[value.index()] = Some(tensor);
        self.dims.learn_from(tensor, self.graph.ty(value));
    }

    /// Makes `value` the plan's next input.
    pub(super) fn add_input(&mut self, value: Value) -> Id {
        let tensor = self.plan.slot(self.graph.ty(value).clone(), Storage::Arena);
        self.plan.inputs.push(tensor);
        self.define(value, tensor);
        tensor
    }

    pub(super) fn translate_nodes(&mut self) -> Result<()> {
        for node in self.graph.nodes() {
            self.plan.origin = node.origin.clone();
            let results = self.node(node).map_err(|error| node.origin.blame(error))?;
            for (&value, tensor) in node.outputs.iter().zip(results) {
                self.define(value, tensor);
                if let Op::Constant(_) = node.op {
                    self.plan.slots[tensor.0].name = node.origin.name().unwrap_or_default().into();
                }
            }
        }
        Ok(())
    }

    /// The type of a node's first result.
    pub(super) fn result(&self, node: &Node) -> &'a Type {
        self.graph.ty(node.outputs[0])
    }

    /// One operator that takes the node's operands and then `parameters`.
    pub(super) fn direct(
        &mut self,
        node: &Node,
        builtin: Builtin,
        options: impl Into<Options>,
        parameters: &[Id],
    ) -> Id {
        let inputs = [&self.tensors(&node.inputs), parameters].concat();
        self.plan.apply(builtin, options, &inputs, self.result(node))
    }

    /// As [`Translator::direct`], with all of the node's results.
    pub(super) fn direct_all(
        &mut self,
        node: &Node,
        builtin: Builtin,
        options: impl Into<Options>,
        inputs: &[Id],
    ) -> Vec<Id> {
        let (inputs, results) = (inputs.iter().copied().map(Some).collect(), self.graph.types(&node.outputs));
        self.plan.apply_all(builtin, options, inputs, &results).outputs.clone()
    }

    fn node(&mut self, node: &Node) -> Result<Vec<Id>> {
        if let Op::Gather { .. } | Op::GatherNd | Op::ScatterNd(Combine::Add) = node.op {
            self.check_indices(node)?;
        }
        let result = match &node.op {
            Op::Constant(tensor) => self.plan.constant(tensor),
            Op::Dims { shape, values, .. } => self.dims_as_tensor(values, shape, self.result(node))?,
            Op::Bind(symbol) => return self.bind(symbol, node.inputs[0]).map(|()| Vec::new()),
            Op::Iota { len, .. } => self.iota(node, len)?,
            Op::Random { distribution, shape, seed } => self.random(node, *distribution, shape, *seed)?,

            Op::Unary(kind) => self.unary(node, *kind)?,
            Op::Binary(kind) => self.binary(node, *kind)?,
            Op::Compare(kind) => self.compare(node, *kind),
            Op::Select => self.direct(node, Builtin::SELECT_V2, Options::None, &[]),
            Op::Clamp { min, max } => self.clamp(node, *min, *max)?,
            Op::LeakyRelu { alpha } => self.leaky_relu(node, *alpha),
            Op::Cast(dtype) => self.cast(self.tensor(node.inputs[0]), *dtype),

            Op::Reshape(shape) => self.reshape(self.tensor(node.inputs[0]), &self.result(node).with_shape(shape))?,
            Op::Transpose(perm) => self.transpose(self.tensor(node.inputs[0]), perm, self.result(node)),
            Op::Broadcast(shape) => self.with_dims(node, Builtin::BROADCAST_TO, shape)?,
            Op::Tile(counts) => self.with_dims(node, Builtin::TILE, counts)?,
            Op::UpdateSlice { starts } => self.update_slice(node, starts)?,
            Op::Slice(spans) => self.slice(node, spans)?,
            Op::Concat { axis } => self.concat(node, *axis),
            Op::Split { axis, sizes } => return self.split(node, *axis, sizes),
            Op::Pad { mode, widths } => self.pad(node, *mode, widths)?,
            Op::SpaceToDepth { block } => self.space_to_depth(node, *block),
            Op::DepthToSpace { block } => self.depth_to_space(node, *block),

            Op::Gather { axis, batch_dims } => self.gather(node, *axis, *batch_dims),
            Op::GatherNd => self.direct(node, Builtin::GATHER_ND, Options::None, &[]),
            Op::Lookup => self.lookup(node)?,
            Op::ScatterNd(combine) => self.scatter(node, *combine)?,
            Op::Reduce { kind, axes } => self.reduce(node, *kind, axes),
            Op::ArgReduce { kind, axis, dtype } => self.arg_reduce(node, *kind, *axis, *dtype)?,
            Op::CumSum { axis, exclusive, reverse } => self.cumsum(node, *axis, *exclusive, *reverse),
            Op::TopK { k } => return self.top_k(node, k),
            Op::NonZero => self.direct(node, Builtin::WHERE, Options::None, &[]),
            Op::NonMaxSuppression { max } => return self.non_max_suppression(node, max),

            Op::Conv { window, .. } => self.conv(node, window)?,
            Op::ConvTranspose { window, .. } => self.conv_transpose(node, window)?,
            Op::Pool { kind, window } => self.pool(node, *kind, window)?,
            Op::FullyConnected { asymmetric } => self.fully_connected(node, *asymmetric)?,
            Op::MatMul { transpose_a, transpose_b } => self.matmul(node, *transpose_a, *transpose_b),
            Op::Softmax { beta, .. } => self.direct(node, Builtin::SOFTMAX, SoftmaxOptions { beta: *beta }, &[]),
            Op::LogSoftmax { .. } => self.direct(node, Builtin::LOG_SOFTMAX, Options::None, &[]),
            Op::Normalize { kind, epsilon, .. } => self.normalize(node, *kind, *epsilon)?,

            Op::Resize { interpolation, coordinates, size } => self.resize(node, *interpolation, *coordinates, size)?,
            Op::Lstm(lstm) => return self.lstm(node, lstm),

            Op::Quantize(_) => self.direct(node, Builtin::QUANTIZE, Options::None, &[]),
            Op::Dequantize => self.dequantize(node),
            Op::Retype(_) => self.direct(node, Builtin::BITCAST, Options::None, &[]),
            Op::Densify(layout) => self.densify(node, layout)?,

            Op::If { then, otherwise } => return self.if_else(node, then, otherwise),
            Op::While { condition, body } => return self.while_loop(node, condition, body),
            Op::Opaque(custom) => return Ok(self.custom(node, custom)),
            _ => bail!("{} has no operator", node.op.name()),
        };
        Ok(vec![result])
    }
}
