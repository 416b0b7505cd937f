//! Running whole models.

use std::borrow::Cow;
use std::collections::HashMap;

use tenon_ir::{DType, Dim, Graph, Model, Node, Op, Result, Symbol, Tensor, Type, Value, bail, ensure, error, infer};

use crate::ops::evaluate;
use crate::values::truth;

/// Bytes of computed tensors that may be alive at once. The model's constants do not count.
pub const DEFAULT_MEMORY_LIMIT: u64 = 4 << 30;

/// Iterations of all loops in one call, past which a model is taken to run for ever.
const MAX_ITERATIONS: u64 = 1 << 22;

/// Sees each value of a model's outermost graph as it is made, and may put another of the same type in its place.
pub type Observer<'a> = &'a mut dyn FnMut(Value, &mut Tensor) -> Result<()>;

type Symbols = HashMap<Symbol, i64>;

/// Runs a model, and keeps its state from one call to the next.
#[derive(Clone)]
pub struct Interpreter<'a> {
    model: &'a Model,
    states: Vec<Tensor>,
    memory_limit: u64,
    /// How many random tensors were made, so that no two are alike.
    draws: u64,
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a Model) -> Self {
        let states = model.states.iter().map(|state| state.initial.clone()).collect();
        Self { model, states, memory_limit: DEFAULT_MEMORY_LIMIT, draws: 0 }
    }

    pub fn with_memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Makes the model's random ops draw other numbers. Equal seeds give equal ones.
    pub fn with_seed(self, seed: u16) -> Self {
        Self { draws: u64::from(seed) << 16, ..self }
    }

    /// One call, with a tensor for each of the model's inputs. A quantized input takes plain integers as its quantized
    /// values.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.observe(inputs, &mut |_, _| Ok(()))
    }

    /// As [`Interpreter::run`], with every value shown to `observer`.
    pub fn observe(&mut self, inputs: &[Tensor], observer: Observer) -> Result<Vec<Tensor>> {
        let mut arguments = admit(self.model, inputs)?;
        arguments.extend(self.states.iter().cloned());
        let mut call = Call { interpreter: self, bytes_alive: 0, iterations: 0 };
        let graph = &call.interpreter.model.graph;
        let mut outputs = call.graph(graph, arguments, &Symbols::new(), observer)?;
        self.states = outputs.split_off(self.model.outputs.len());
        Ok(outputs)
    }
}

/// Checks the user's tensors against the model's inputs, and gives them the inputs' scales.
fn admit(model: &Model, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let wanted = model.inputs.len();
    ensure!(inputs.len() == wanted, "the model has {wanted} inputs, and was given {}", inputs.len());
    let mut symbols = Symbols::new();
    let admit = |((name, value), tensor): ((&str, Value), &Tensor)| {
        let (ty, given) = (model.graph.ty(value), tensor.ty());
        let dtypes = (ty.dtype.numpy_name(), given.dtype.numpy_name());
        ensure!(ty.dtype == given.dtype, "the input {name:?} must be {}, and is {}", dtypes.0, dtypes.1);
        let fits = ty.shape.may_equal(&given.shape);
        ensure!(fits, "the input {name:?} must have the shape {}, and has {}", ty.shape, given.shape);
        for (axis, symbol) in ty.whole_symbols() {
            let size = tensor.shape()[axis] as i64;
            let earlier = *symbols.entry(symbol.clone()).or_insert(size);
            let dim = &ty.shape[axis];
            ensure!(
                size == earlier,
                "the dim {dim} is {size} in the input {name:?}, and {earlier} in an earlier place"
            );
        }
        tensor.retyped(ty.element())
    };
    model.named_inputs().zip(inputs).map(admit).collect()
}

/// What one call of a model has used so far.
struct Call<'a, 'model> {
    interpreter: &'a mut Interpreter<'model>,
    bytes_alive: u64,
    iterations: u64,
}

impl Call<'_, '_> {
    fn graph(
        &mut self,
        graph: &Graph,
        inputs: Vec<Tensor>,
        outer: &Symbols,
        observer: Observer,
    ) -> Result<Vec<Tensor>> {
        let bytes_outside = self.bytes_alive;
        let mut symbols = outer.clone();
        let mut uses = graph.use_counts();
        let mut tensors: Vec<Option<Tensor>> = vec![None; graph.value_count()];
        let weight = |value: Value, tensor: &Tensor| match graph.producer(value).map(|node| &node.op) {
            None | Some(Op::Constant(_)) => 0,
            Some(_) => tensor.bytes().len() as u64,
        };
        let mut define = |value: Value, mut tensor: Tensor, symbols: &mut Symbols| {
            let told = graph.ty(value).whole_symbols();
            symbols.extend(told.map(|(axis, symbol)| (symbol.clone(), tensor.shape()[axis] as i64)));
            observer(value, &mut tensor).map(|()| tensor)
        };

        for (&value, tensor) in graph.inputs().iter().zip(inputs) {
            tensors[value.index()] = Some(define(value, tensor, &mut symbols)?);
        }
        for node in graph.nodes() {
            let operands = fetch(&tensors, &node.inputs)?;
            let results = self.node(graph, node, &operands, &mut symbols).map_err(|error| node.origin.blame(error))?;
            for (&value, tensor) in node.outputs.iter().zip(results) {
                let tensor = define(value, tensor, &mut symbols)?;
                self.bytes_alive += weight(value, &tensor);
                tensors[value.index()] = Some(tensor);
            }
            node.inputs.iter().for_each(|value| uses[value.index()] -= 1);
            for &value in node.inputs.iter().chain(&node.outputs).filter(|value| uses[value.index()] == 0) {
                self.bytes_alive -= tensors[value.index()].take().map_or(0, |tensor| weight(value, &tensor));
            }
        }
        self.bytes_alive = bytes_outside;
        Ok(fetch(&tensors, graph.outputs())?.into_iter().cloned().collect())
    }

    fn nested(&mut self, graph: &Graph, inputs: Vec<Tensor>, outer: &Symbols) -> Result<Vec<Tensor>> {
        for (&value, tensor) in graph.inputs().iter().zip(&inputs) {
            let (wanted, given) = (graph.shape(value), tensor.ty().shape);
            ensure!(wanted.may_equal(&given), "a nested graph takes the shape {wanted}, and was given {given}");
        }
        self.graph(graph, inputs, outer, &mut |_, _| Ok(()))
    }

    fn node(&mut self, graph: &Graph, node: &Node, operands: &[&Tensor], symbols: &mut Symbols) -> Result<Vec<Tensor>> {
        let owned = |tensors: &[&Tensor]| tensors.iter().copied().cloned().collect::<Vec<_>>();
        match &node.op {
            Op::Constant(tensor) => Ok(vec![tensor.clone()]),
            Op::Bind(symbol) => {
                let [value] = operands[0].to_i64s()[..] else {
                    bail!("a size must be one number, and is {}", operands[0].ty())
                };
                ensure!(value >= 0 || matches!(symbol, Symbol::Integer(_)), "a size is {value}");
                symbols.insert(symbol.clone(), value);
                Ok(Vec::new())
            }
            Op::If { then, otherwise } => {
                self.nested(if truth(operands[0])? { then } else { otherwise }, owned(&operands[1..]), symbols)
            }
            Op::Opaque(custom) if let Some(definition) = &custom.definition => {
                self.nested(definition, owned(operands), symbols)
            }
            Op::While { condition, body } => {
                let mut carried = owned(operands);
                while truth(&self.nested(condition, carried.clone(), symbols)?[0])? {
                    self.iterations += 1;
                    ensure!(
                        self.iterations <= MAX_ITERATIONS,
                        "the model's loops did not end within {MAX_ITERATIONS} iterations"
                    );
                    carried = self.nested(body, carried, symbols)?;
                }
                Ok(carried)
            }
            op => {
                let op = self.concrete(op, symbols)?;
                let results = result_types(graph, node, &op, operands)?;
                self.reserve(&op, operands, &results)?;
                let results = evaluate(&op, operands, &results)?;
                for (&value, tensor) in node.outputs.iter().zip(&results) {
                    let (assumed, actual) = (graph.shape(value), tensor.ty().shape);
                    ensure!(assumed.may_equal(&actual), "the result must have the shape {assumed}, and has {actual}");
                }
                Ok(results)
            }
        }
    }

    /// The op with the values of its symbols, or with a seed of its own.
    fn concrete<'op>(&mut self, op: &'op Op, symbols: &Symbols) -> Result<Cow<'op, Op>> {
        let mut op = Cow::Borrowed(op);
        if op.dims().iter().any(|dim| dim.known().is_none()) {
            for dim in op.to_mut().dims_mut() {
                let value = dim.evaluate(&|symbol| symbols.get(symbol).copied());
                *dim = Dim::Known(value.ok_or_else(|| error!("the size {dim} has no value for these inputs"))?);
            }
        }
        if let Op::Random { distribution, ref shape, seed } = *op {
            self.interpreter.draws += 1;
            op = Cow::Owned(Op::Random {
                distribution,
                shape: shape.clone(),
                seed: seed ^ (self.interpreter.draws << 32),
            });
        }
        Ok(op)
    }

    fn reserve(&self, op: &Op, operands: &[&Tensor], results: &[Type]) -> Result<()> {
        let made = results.iter().filter_map(|ty| Some((ty.dtype, ty.shape.elements().size()? as u64)));
        // Kernels compute on copies, of up to 8 bytes an element, of whatever is not `f32` or decoded row by row.
        let copied = operands.iter().filter(|operand| operand.element().blocks().is_none() && *op != Op::Lookup);
        let touched = copied.map(|operand| (operand.dtype(), operand.len() as u64)).chain(made.clone());
        let copies = touched.filter(|(dtype, _)| *dtype != DType::F32 && !op.is_movement()).map(|(_, len)| 8 * len);
        let needed = self.bytes_alive + made.map(|(dtype, len)| dtype.size() as u64 * len).chain(copies).sum::<u64>();
        let limit = self.interpreter.memory_limit;
        if needed > limit {
            let error = error!(
                "running it needs {} MiB of tensors, and the limit is {} MiB",
                needed.div_ceil(1 << 20),
                limit >> 20
            );
            return Err(error.with_help("use smaller inputs, or raise the limit with --memory-limit"));
        }
        // An allocation that fails inside a kernel ends the process, so the room is tried first, with as much to spare.
        let room = usize::try_from(2 * (needed - self.bytes_alive)).unwrap_or(usize::MAX);
        if room >= 1 << 20 && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(room).is_err() {
            let error = error!("running it needs {} MiB more, which the system does not give", room >> 20);
            return Err(error.with_help("use smaller inputs, or a machine with more memory"));
        }
        Ok(())
    }
}

fn fetch<'a>(tensors: &'a [Option<Tensor>], values: &[Value]) -> Result<Vec<&'a Tensor>> {
    let fetch =
        |value: &Value| tensors[value.index()].as_ref().ok_or_else(|| error!("a value is read before it is made"));
    values.iter().map(fetch).collect()
}

/// Where sizes were symbolic, inferring again from the real ones also checks what could not be checked before.
fn result_types(graph: &Graph, node: &Node, op: &Op, operands: &[&Tensor]) -> Result<Vec<Type>> {
    let declared = graph.types(&node.outputs).into_iter();
    let is_static = node.inputs.iter().chain(&node.outputs).all(|&value| graph.shape(value).is_static());
    if is_static && node.op.dims().iter().all(|dim| dim.known().is_some()) {
        return Ok(declared.cloned().collect());
    }
    let operands: Vec<Type> = operands.iter().map(|operand| operand.ty()).collect();
    let inferred = infer(op, &operands.iter().collect::<Vec<_>>())?;
    Ok(inferred.into_iter().zip(declared).map(|(inferred, declared)| declared.with_shape(inferred.shape)).collect())
}
