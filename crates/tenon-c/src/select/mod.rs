//! From nodes to tasks: which kernel each node gets, and which memory it reads and writes.

mod cheaper;
mod coalesce;
mod control;
mod copy;
mod destinations;
mod dims;
mod epilogue;
mod fusion;
mod index;
mod language;
mod lstm;
mod movement;
mod pointwise;
mod product;
mod reduce;
mod rows;
mod scalar;
mod search;
mod spatial;

use std::collections::{HashMap, HashSet};

use fusion::Group;
use tenon_ir::op::WindowAxis;
use tenon_ir::{
    Affine, Contents, Dim, Graph, Model, Module, Op, Origin, Result, State, Symbol, Tensor, Value, bail, error,
};

use crate::Options;
use crate::memory::{BufferId, Memory, Storage};
use crate::task::{Slide, Step, Task, Window};
use crate::view::View;

/// Each entry of a model as steps, in the order of its nodes.
pub(crate) struct Selection {
    pub(crate) memory: Memory,
    pub(crate) entries: Vec<Vec<Step>>,
    /// The steps that give the state its first values.
    pub(crate) reset: Vec<Step>,
}

pub(crate) fn select(module: &Module, options: &Options) -> Result<Selection> {
    let mut memory = Memory::new(if options.small { 8 } else { 64 });
    let mut shared =
        Shared { small: options.small, dense_weights: language::dense_weights(module), ..Shared::default() };
    let mut entries = Vec::new();
    for model in &module.entries {
        Selector::new(&mut memory, &mut shared, &model.graph).entry(model, options.inputs_in_arena)?;
        let mut steps = std::mem::take(&mut shared.steps);
        coalesce::coalesce(&mut memory, &mut steps);
        entries.push(steps);
    }
    Ok(Selection { memory, entries, reset: shared.reset })
}

/// What all graphs of a model share.
#[derive(Default)]
struct Shared {
    small: bool,
    /// Of the entry that is being selected.
    steps: Vec<Step>,
    /// The integer that each symbol was bound to.
    symbols: HashMap<Symbol, View>,
    states: HashMap<String, View>,
    dense_weights: HashSet<(Vec<usize>, Contents)>,
    reset: Vec<Step>,
    /// The side of the Winograd tiles that each constant was first transformed for, if any.
    winograd_tiles: HashMap<BufferId, Option<usize>>,
}

/// Selects the tasks of one graph.
struct Selector<'a> {
    memory: &'a mut Memory,
    shared: &'a mut Shared,
    graph: &'a Graph,
    /// Where each value is, once it is computed.
    views: Vec<Option<View>>,
    /// Where a value would best be written, so that a later node need not copy it.
    destinations: Vec<Option<View>>,
    uses: Vec<usize>,
    origin: Origin,
}

impl<'a> Selector<'a> {
    fn new(memory: &'a mut Memory, shared: &'a mut Shared, graph: &'a Graph) -> Self {
        let none = vec![None; graph.value_count()];
        let uses = graph.use_counts();
        Self { memory, shared, graph, views: none.clone(), destinations: none, uses, origin: Origin::default() }
    }

    fn entry(&mut self, model: &Model, inputs_in_arena: bool) -> Result<()> {
        let ports = model.named_inputs().chain(model.named_outputs()).enumerate();
        let port =
            |(port, (_, value))| self.memory.allocate(Storage::Port(port), self.graph.dtype(value), &self.shape(value));
        let mut inputs: Vec<View> = ports.map(port).collect();
        let outputs = inputs.split_off(model.inputs.len());
        if inputs_in_arena {
            let receive = |input: &mut View| {
                let port = std::mem::replace(input, self.memory.temporary(input.dtype, &input.shape()));
                Task::copy(&port, input)
            };
            let copies = inputs.iter_mut().map(receive).collect();
            self.shared.steps.push(Step::Receive(copies));
        }
        let mut states = Vec::new();
        for State { name, initial } in &model.states {
            let view = self.shared.states.get(name).cloned().unwrap_or_else(|| self.state(initial.clone()));
            self.shared.states.insert(name.clone(), view.clone());
            states.push(view);
        }
        let results = self.run([inputs, states.clone()].concat(), outputs.iter().cloned().map(Some).collect())?;
        outputs.iter().zip(&results).for_each(|(output, result)| self.copy(result, output));
        self.assign(&results[outputs.len()..], &states);
        Ok(())
    }

    /// Adds the graph's steps and gives its outputs, which may or may not have come to lie in their `destinations`.
    fn run(&mut self, inputs: Vec<View>, destinations: Vec<Option<View>>) -> Result<Vec<View>> {
        let graph = self.graph;
        graph.inputs().iter().zip(inputs).for_each(|(&value, view)| self.define(value, view));
        self.find_destinations(destinations);
        for group in fusion::groups(graph) {
            self.origin = group.nodes().fold(Origin::default(), |origin, node| origin.then(&node.origin));
            self.group(&group).map_err(|error| self.origin.blame(error))?;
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
                let view = self.memory.constant(tensor.clone());
                self.define(node.outputs[0], view);
            }
            Op::Dims { values, .. } => self.dims(node, values)?,
            Op::Bind(symbol) => drop(self.shared.symbols.insert(symbol.clone(), self.view(node.inputs[0]))),
            Op::Iota { .. } => self.iota(node),
            Op::Random { distribution, seed, .. } => self.random(node, *distribution, *seed),

            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Clamp { .. } | Op::LeakyRelu { .. } => {
                self.scalar(node)?
            }
            // The products that read these decode them.
            Op::Dequantize if language::is_in_blocks(self.graph, node.inputs[0]) => {}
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

            Op::Gather { axis: 0, batch_dims: 0 } if self.lookup_in_layer(node) => {}
            Op::Gather { axis, batch_dims } => self.gather(node, *axis, *batch_dims),
            Op::GatherNd => self.gather_nd(node),
            Op::Lookup => self.lookup(node)?,
            Op::ScatterNd(combine) => self.scatter_nd(node, *combine),

            Op::Reduce { kind, axes } => self.reduce(group, node, *kind, axes)?,
            Op::CumSum { axis, exclusive, reverse } => self.cumsum(node, *axis, *exclusive, *reverse),
            Op::ArgReduce { kind, axis, .. } => self.arg_reduce(node, *kind, *axis),
            Op::TopK { .. } => self.top_k(node),
            Op::NonMaxSuppression { .. } => self.non_max_suppression(node),

            Op::FullyConnected { .. } if language::is_in_blocks(self.graph, node.inputs[1]) => {
                self.block_product(group, node)?
            }
            Op::Attention { start, window, scale } => self.attention(node, start, *window, *scale)?,
            op if op.is_product() => self.product(group, node)?,
            Op::Pool { kind, window } => self.pool(group, node, *kind, window)?,
            Op::Resize { interpolation, coordinates, .. } => self.resize(group, node, *interpolation, *coordinates)?,
            Op::Softmax { axis, beta } => self.softmax(node, *axis, *beta)?,
            Op::LogSoftmax { axis } => self.log_softmax(node, *axis)?,
            Op::Normalize { kind, axes, epsilon } => self.normalize(group, node, *kind, axes, *epsilon)?,
            Op::Lrn { radius, bias, alpha, beta } => self.lrn(node, *radius, *bias, *alpha, *beta),
            Op::Lstm(lstm) => self.lstm(node, lstm)?,

            Op::If { then, otherwise } => self.if_else(node, then, otherwise)?,
            Op::While { condition, body } => self.while_loop(node, condition, body)?,
            Op::Require { .. } => self.require(node),
            Op::Densify(_) => bail!("a sparse tensor is not a constant, or its indices do not fit its shape"),
            _ => {
                bail!("C has no kernel for {}", node.op.name())
            }
        }
        Ok(())
    }

    fn push(&mut self, task: Task) {
        self.shared.steps.push(Task { origin: self.origin.clone(), ..task }.into());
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

    /// Makes room for a result: in its destination if the kernel can write there, and else in a buffer of its own.
    fn result(&mut self, value: Value, suits: impl FnOnce(&View) -> bool) -> View {
        let destination = self.destinations[value.index()].clone().filter(suits);
        let view = destination.unwrap_or_else(|| self.memory.temporary(self.graph.dtype(value), &self.shape(value)));
        self.define(value, view.clone());
        view
    }

    fn dense_result(&mut self, value: Value) -> View {
        self.result(value, View::is_dense)
    }

    /// Room in the state, which a reset gives this value.
    fn state(&mut self, initial: Tensor) -> View {
        let state = self.memory.state(initial.dtype(), initial.shape());
        let is_zero = initial.bytes().iter().all(|&byte| byte == 0);
        let initial = if is_zero { self.memory.number(state.dtype, 0) } else { self.memory.constant(initial) };
        if state.len() > 0 {
            self.shared.reset.push(Task::copy(&initial.broadcast(&state.shape()), &state).into());
        }
        state
    }
}

/// An attribute that a kernel needs as a constant.
fn fixed(dim: &Dim) -> Result<i64> {
    dim.known().ok_or_else(|| error!("C needs fixed padding, and {dim} depends on values"))
}

/// For at most three axes.
fn window(axes: &[WindowAxis], input: &[usize], output: &[usize]) -> Result<Window> {
    let mut slides = [Slide::pointwise(1); 3];
    for (at, (slide, axis)) in (1..).zip(slides[3 - axes.len()..].iter_mut().zip(axes)) {
        let WindowAxis { size: taps, stride, dilation, .. } = *axis;
        *slide = Slide { input: input[at], output: output[at], taps, stride, dilation, before: fixed(&axis.before)? };
    }
    Ok(Window { batch: input[0], slides, channels: input[axes.len() + 1] })
}
