//! From nodes to steps.

mod control;
mod copy;
mod dims;
mod formula;
mod fusion;
mod homes;
mod index;
mod levels;
mod linear;
mod lstm;
mod movement;
mod pointwise;
mod reduce;
mod rows;
mod scalar;
mod search;
mod spatial;
mod window;

use std::collections::HashMap;

use fusion::Group;
use tenon_ir::requantize::Affine;
use tenon_ir::{DType, Dim, Graph, Model, Op, Origin, Result, Scalar, Symbol, Tensor, Value, bail, error};

use crate::layer::Layer;
use crate::program::{Program, Storage};
use crate::view::View;

pub(crate) fn lower(model: &Model, small: bool) -> Result<Program> {
    let mut program = Program::new(if small { 8 } else { 64 });
    let mut shared = Shared { small, symbols: HashMap::new(), initial_states: Vec::new() };
    let mut scope = Scope::new(&mut program, &mut shared, &model.graph);
    let ports = model.named_inputs().chain(model.named_outputs()).enumerate();
    let port =
        |(port, (_, value))| scope.program.allocate(Storage::Port(port), model.graph.dtype(value), &scope.shape(value));
    let mut inputs: Vec<View> = ports.map(port).collect();
    let outputs = inputs.split_off(model.inputs.len());
    let states: Vec<View> = model.states.iter().map(|state| scope.state(state.initial.clone())).collect();

    let homes = outputs.iter().cloned().map(Some).chain(scope.updated_in_place(inputs.len(), outputs.len(), &states));
    let homes = homes.collect();
    let results = scope.run([inputs, states.clone()].concat(), homes)?;
    outputs.iter().zip(&results).for_each(|(output, result)| scope.copy(result, output));
    scope.assign(&results[outputs.len()..], &states);

    let steps = std::mem::take(&mut scope.program.steps);
    std::mem::take(&mut scope.shared.initial_states).iter().for_each(|[initial, state]| scope.copy(initial, state));
    program.reset = std::mem::replace(&mut program.steps, steps);
    Ok(program)
}

/// What nested graphs share with those around them.
struct Shared {
    small: bool,
    /// The integer that each symbol was bound to.
    symbols: HashMap<Symbol, View>,
    /// Pairs of a constant and the state that starts as it.
    initial_states: Vec<[View; 2]>,
}

/// The lowering of one graph.
struct Scope<'a> {
    program: &'a mut Program,
    shared: &'a mut Shared,
    graph: &'a Graph,
    /// Where each value is, once it is computed.
    views: Vec<Option<View>>,
    /// Where a value would best be written, so that a later node need not copy it.
    homes: Vec<Option<View>>,
    uses: Vec<usize>,
    origin: Origin,
}

impl<'a> Scope<'a> {
    fn new(program: &'a mut Program, shared: &'a mut Shared, graph: &'a Graph) -> Self {
        let none = vec![None; graph.value_count()];
        Self {
            program,
            shared,
            graph,
            views: none.clone(),
            homes: none,
            uses: graph.use_counts(),
            origin: Origin::default(),
        }
    }

    /// Lowers the graph and gives its outputs, which may or may not have come to lie in their `homes`.
    fn run(&mut self, inputs: Vec<View>, homes: Vec<Option<View>>) -> Result<Vec<View>> {
        let graph = self.graph;
        graph.inputs().iter().zip(inputs).for_each(|(&value, view)| self.define(value, view));
        self.find_homes(homes);
        let origin = |groups: &[Group]| {
            groups.iter().flat_map(Group::nodes).fold(Origin::default(), |origin, node| origin.then(&node.origin))
        };
        let groups = fusion::groups(graph);
        let mut rest = &groups[..];
        while let Some(group) = rest.first() {
            if let Some((block, later)) = rest.split_first_chunk().filter(|(block, _)| self.is_block(block)) {
                self.origin = origin(block);
                if self.inverted_residual(block).map_err(|error| self.origin.blame(error))? {
                    rest = later;
                    continue;
                }
            }
            self.origin = origin(&rest[..1]);
            self.group(group).map_err(|error| self.origin.blame(error))?;
            rest = &rest[1..];
        }
        self.origin = Origin::default();
        Ok(self.views_of(graph.outputs()))
    }

    fn group(&mut self, group: &Group) -> Result<()> {
        let results = &group.last().outputs;
        if !results.is_empty() && results.iter().all(|&value| self.graph.shape(value).elements() == 0) {
            results.iter().for_each(|&value| drop(self.dense_result(value)));
            return Ok(());
        }
        let Some(node) = group.head else { return self.map(group) };
        match &node.op {
            Op::Constant(tensor) => {
                let view = self.program.constant(tensor.clone());
                self.define(node.outputs[0], view);
            }
            Op::Dims { values, .. } => self.dims(node, values)?,
            Op::Bind(symbol) => drop(self.shared.symbols.insert(symbol.clone(), self.view(node.inputs[0]))),
            Op::Iota { .. } => self.iota(node),
            Op::Random { distribution, seed, .. } => self.random(node, *distribution, *seed),

            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Clamp { .. } | Op::LeakyRelu { .. } => {
                self.scalar(node)?
            }
            Op::Cast(_) | Op::Quantize(_) | Op::Dequantize => self.scalar(node)?,

            Op::Reshape(_) => self.reshape(node),
            Op::Retype(_) => self.retype(node),
            Op::Transpose(order) => self.define(node.outputs[0], self.view(node.inputs[0]).permuted(order)),
            Op::Broadcast(_) => {
                self.define(node.outputs[0], self.view(node.inputs[0]).broadcast(&self.shape(node.outputs[0])))
            }
            Op::Slice(spans) => self.slice(node, spans)?,
            Op::Concat { axis } => self.concat(node, *axis)?,
            Op::Split { axis, .. } => self.split(node, *axis),
            Op::Pad { mode, widths } => self.pad(node, *mode, widths)?,
            Op::Tile(_) => self.tile(node),
            Op::SpaceToDepth { block } => self.space_to_depth(node, *block),
            Op::DepthToSpace { block } => self.depth_to_space(node, *block),
            Op::UpdateSlice { starts } => self.update_slice(node, starts)?,

            Op::Gather { axis, batch_dims } => self.gather(node, *axis, *batch_dims),
            Op::GatherNd => self.gather_nd(node),
            Op::ScatterNd(combine) => self.scatter_nd(node, *combine),

            Op::Reduce { kind, axes } => self.reduce(group, node, *kind, axes)?,
            Op::CumSum { axis, exclusive, reverse } => self.cumsum(node, *axis, *exclusive, *reverse),
            Op::ArgReduce { kind, axis, .. } => self.arg_reduce(node, *kind, *axis),
            Op::TopK { .. } => self.top_k(node),
            Op::NonMaxSuppression { .. } => self.non_max_suppression(node),

            Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. } | Op::MatMul { .. } => {
                self.linear(group, node)?
            }
            Op::Pool { kind, window } => self.pool(group, node, *kind, window)?,
            Op::Resize { interpolation, coordinates, .. } => self.resize(group, node, *interpolation, *coordinates)?,
            Op::Softmax { axis, beta } => self.softmax(node, *axis, Some(*beta))?,
            Op::LogSoftmax { axis } => self.softmax(node, *axis, None)?,
            Op::Normalize { kind, axes, epsilon } => self.normalize(group, node, *kind, axes, *epsilon)?,
            Op::Lrn { radius, bias, alpha, beta } => self.lrn(node, *radius, [*bias, *alpha, *beta])?,
            Op::Lstm(lstm) => self.lstm(node, lstm)?,

            Op::If { then, otherwise } => self.if_else(node, then, otherwise)?,
            Op::While { condition, body } => self.while_loop(node, condition, body)?,
            Op::Require { .. } => self.require(node),
            Op::Densify(_) => bail!("a sparse tensor is not a constant, or its indices do not fit its shape"),
            Op::NonZero | Op::Opaque(_) | Op::Lookup | Op::Attention { .. } => {
                bail!("C has no kernel for {}", node.op.name())
            }
        }
        Ok(())
    }

    fn call(&mut self, layer: Layer) {
        let step = layer.into_step(self.program, &self.origin);
        self.program.steps.push(step);
    }

    fn shape(&self, value: Value) -> Vec<usize> {
        self.graph.shape(value).sizes().unwrap_or_default()
    }

    fn affine(&self, value: Value) -> Result<Affine> {
        let element = self.graph.ty(value).element();
        Affine::of(&element).ok_or_else(|| error!("expected a tensor with one scale, and got {element}"))
    }

    fn define(&mut self, value: Value, view: View) {
        self.views[value.index()] = Some(view);
    }

    fn view(&self, value: Value) -> View {
        self.views[value.index()].clone().expect("a graph defines values before it uses them")
    }

    fn views_of(&self, values: &[Value]) -> Vec<View> {
        values.iter().map(|&value| self.view(value)).collect()
    }

    /// A value in row-major order without gaps. It is copied at most once.
    fn dense(&mut self, value: Value) -> View {
        let view = self.densified(&self.view(value));
        self.define(value, view.clone());
        view
    }

    /// Makes room for a result: in its home if the kernel can write there, and else in a buffer of its own.
    fn result(&mut self, value: Value, suits: impl FnOnce(&View) -> bool) -> View {
        let home = self.homes[value.index()].clone().filter(suits);
        let view = home.unwrap_or_else(|| self.program.scratch(self.graph.dtype(value), &self.shape(value)));
        self.define(value, view.clone());
        view
    }

    fn dense_result(&mut self, value: Value) -> View {
        self.result(value, View::is_dense)
    }

    fn table<T: Scalar>(&mut self, values: Vec<T>) -> View {
        self.program.constant(Tensor::vector(values))
    }

    fn number(&mut self, dtype: DType, value: i64) -> View {
        self.program.constant(Tensor::from_i64s(dtype, [], [value]))
    }

    /// Room in the state, which a reset gives this value.
    fn state(&mut self, initial: Tensor) -> View {
        let state = self.program.state(initial.dtype(), initial.shape());
        let is_zero = initial.bytes().iter().all(|&byte| byte == 0);
        let initial = if is_zero { self.number(state.dtype, 0) } else { self.program.constant(initial) };
        self.shared.initial_states.push([initial.broadcast(&state.shape()), state.clone()]);
        state
    }
}

/// An attribute that a kernel needs as a constant.
fn fixed(dim: &Dim) -> Result<i64> {
    dim.known().ok_or_else(|| error!("C needs fixed padding, and {dim} depends on values"))
}

/// The elements before one axis, along it and after it.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}
