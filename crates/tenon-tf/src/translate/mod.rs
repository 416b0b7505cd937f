//! Runs a TensorFlow graph on symbolic values, which builds the IR.
//!
//! A node that cannot be translated does not stop the run: its results are [`Item::Failed`], and the model is refused
//! only if such an item reaches an output.

mod branch;
mod carry;
mod failure;
mod item;
mod loops;
mod node;
mod scope;
mod variables;

use failure::{Failures, Fault};
pub(crate) use item::{Item, List};
pub(crate) use node::{Node, unsupported};
use scope::{Outcome, Scope};
use tenon_import::{CustomOp, Session};
use tenon_ir::limits::{MAX_NESTING, MAX_NODES};
use tenon_ir::{Builder, Error, Origin, Result, Value, ensure, error};
use variables::Variables;

use crate::graph::{Body, Endpoint, Vertex};
use crate::interface::Place;
use crate::ops::{self, Translation};
use crate::proto::DataType;
use crate::source::Source;

pub(crate) struct Translator<'a> {
    pub b: Builder,
    pub source: &'a Source,
    pub variables: Variables,
    /// Bytes of constants that were written out from fewer values.
    pub filled_bytes: usize,
    custom_ops: &'a [CustomOp],
    failures: Failures,
    /// The tensors that the model's inputs stand in for.
    feeds: Vec<(Place<'a>, Value)>,
    /// The tensors that are asked for, with what each run of their function made of them.
    fetches: Vec<(Place<'a>, Vec<Item>)>,
    /// The functions that are being inlined, outermost first.
    calls: Vec<&'a str>,
    /// The conditions of the TensorFlow 1 branches that are being built.
    assumed: Vec<(Value, bool)>,
    /// How many branches and loops are open.
    nesting: usize,
    /// Nodes translated so far. Nested loops and branches are each translated several times, which multiplies.
    steps: usize,
    pub warnings: Vec<String>,
}

impl AsMut<Builder> for Translator<'_> {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl<'a> Translator<'a> {
    /// A translator whose variables have the values that loading the model gives them.
    pub(crate) fn new(source: &'a Source, custom_ops: &'a [CustomOp]) -> Result<Self> {
        let mut translator = Self {
            b: tenon_eval::builder(),
            source,
            variables: Variables::default(),
            filled_bytes: 0,
            custom_ops,
            failures: Failures::default(),
            feeds: Vec::new(),
            fetches: Vec::new(),
            calls: Vec::new(),
            assumed: Vec::new(),
            nesting: 0,
            steps: 0,
            warnings: Vec::new(),
        };
        let main = &source.program.main;
        for name in &source.setup {
            let endpoint =
                main.endpoint(name).ok_or_else(|| error!("the model is loaded by {name:?}, and lacks it"))?;
            translator.run(&mut Scope::new(main), &[endpoint.node])?;
        }
        translator.warnings.clear();
        Ok(translator)
    }

    /// Puts `value` in the place of a tensor.
    pub(crate) fn feed(&mut self, place: Place<'a>, value: Value) {
        self.feeds.push((place, value));
    }

    /// Runs the main graph as far as `places`. Those inside functions are met on the way to `roots`.
    pub(crate) fn fetch(&mut self, places: &[Place<'a>], roots: &[Endpoint]) -> Result<Vec<Item>> {
        self.fetches = places.iter().map(|&place| (place, Vec::new())).collect();
        let main = &self.source.program.main;
        let roots = if places.iter().all(|place| place.is_in(main)) { &[] } else { roots };
        self.run_body(Scope::new(main), roots, &[])?;
        let fetched = std::mem::take(&mut self.fetches);
        let only = |(place, items): (Place, Vec<Item>)| match items.as_slice() {
            [item] => Ok(self.dereference(item.clone())),
            _ => Err(error!("the function that holds {:?} is called {} times", place.name(), items.len())
                .with_help("name a tensor that is computed once, outside any branch or loop")),
        };
        fetched.into_iter().map(only).collect()
    }

    /// The tensors that `items` are, or the refusal for everything that keeps them from it.
    pub(crate) fn tensors(&mut self, items: &[Item], session: &mut Session) -> Result<Vec<Value>> {
        if let Some(Item::Failed(failure)) = self.inherited(items) {
            return Err(self.failures.refusal(failure, session));
        }
        self.warnings.drain(..).for_each(|warning| session.warn(warning));
        items.iter().map(|item| item.tensor().map_err(|error| error.context("an output"))).collect()
    }

    /// Inlines a function.
    pub(crate) fn call(&mut self, name: &str, arguments: &[Item]) -> Result<Vec<Item>> {
        let function = self.source.program.function(name)?;
        ensure!(!self.calls.contains(&&*function.name), "the function {name:?} calls itself");
        tenon_ir::limit!(self.calls.len() < MAX_NESTING, "calls are nested deeper than the limit of {MAX_NESTING}");
        ensure!(
            function.inlined_size <= MAX_NODES,
            "the function {name:?} has more than the limit of {MAX_NODES} nodes"
        );
        let (expected, given) = (function.parameter_count, arguments.len());
        ensure!(expected == given, "the function {name:?} takes {expected} arguments, and is given {given}");
        let mut scope = Scope::new(&function.body);
        arguments.iter().enumerate().for_each(|(node, argument)| scope.set(node, vec![argument.clone()]));
        self.calls.push(&function.name);
        let origin = self.b.origin().clone();
        let results = self.run_body(scope, &function.results, &function.effects);
        self.b.set_origin(origin);
        self.calls.pop();
        results
    }

    /// An item that stands for the error, which is blamed on the current node.
    pub(crate) fn fail(&mut self, error: Error) -> Item {
        Item::Failed(self.failures.add(Fault::Invalid(self.b.origin().blame(error)), Vec::new()))
    }

    /// The failure of whatever needs all of `items`, if any of them has failed.
    pub(crate) fn inherited(&mut self, items: &[Item]) -> Option<Item> {
        let failures: Vec<_> = items.iter().filter_map(Item::failure).collect();
        (!failures.is_empty()).then(|| Item::Failed(self.failures.add(Fault::Inherited, failures)))
    }

    fn run_body(&mut self, mut scope: Scope<'a>, results: &[Endpoint], effects: &[usize]) -> Result<Vec<Item>> {
        let body: &Body = scope.body;
        for (place, value) in self.feeds.iter().filter(|(place, _)| place.is_in(body)) {
            scope.give(place.endpoint, Item::Tensor(*value));
        }
        let is_fetched = |place: &Place| place.is_in(body) && self.nesting == 0;
        let fetched: Vec<usize> = (0..self.fetches.len()).filter(|&at| is_fetched(&self.fetches[at].0)).collect();
        let wanted: Vec<Endpoint> = fetched.iter().map(|&at| self.fetches[at].0.endpoint).collect();
        let targets: Vec<usize> = scope.producers(results).chain(scope.producers(&wanted)).collect();
        self.run(&mut scope, &[&targets, effects].concat())?;
        for (at, item) in fetched.into_iter().zip(scope.items(&wanted)?) {
            self.fetches[at].1.push(item);
        }
        scope.items(results)
    }

    /// Translates `targets` and what they depend on, as far as that has not happened yet.
    fn run(&mut self, scope: &mut Scope<'a>, targets: &[usize]) -> Result<()> {
        let order = scope.schedule(targets, |node| !scope.outcomes.contains_key(&node))?;
        self.run_in_order(scope, &order)
    }

    fn run_in_order(&mut self, scope: &mut Scope<'a>, order: &[usize]) -> Result<()> {
        for &node in order {
            if scope.outcomes.contains_key(&node) {
                continue;
            }
            let vertex = &scope.body[node];
            self.steps += 1;
            self.b.set_origin(Origin::new(&vertex.def.name));
            let outcome = self.outcome(scope, node);
            tenon_ir::limit!(self.steps <= MAX_NODES, "the model is above the limit of {MAX_NODES} translated nodes");
            let outcome = outcome.unwrap_or_else(|error| Outcome::Skipped(self.fail(error.at(&vertex.def.name))));
            if matches!(outcome, Outcome::Skipped(Item::Failed(_))) && !ops::only_reads(vertex.op()) {
                self.spoil_variables(scope, node, &outcome);
            }
            scope.outcomes.insert(node, outcome);
        }
        Ok(())
    }

    fn outcome(&mut self, scope: &mut Scope<'a>, node: usize) -> Result<Outcome> {
        let vertex = &scope.body[node];
        if let Some(item) = scope.reason_to_skip(node) {
            return Ok(Outcome::Skipped(item));
        }
        if let Some(frame) = scope.body.frame_left_by(node) {
            return self.frame(scope, frame, node);
        }
        if vertex.op() == "Merge" {
            return self.merge(scope, vertex);
        }
        let types = ["T", "DstT"].iter().filter_map(|name| vertex.def.data_type(name));
        for warning in types.filter_map(DataType::warning) {
            if !self.warnings.iter().any(|given| given.starts_with(warning)) {
                self.warnings.push(format!("{warning}, as at node {:?}", vertex.def.name));
            }
        }
        self.apply(scope, vertex)
    }

    fn apply(&mut self, scope: &Scope<'a>, vertex: &'a Vertex) -> Result<Outcome> {
        let mut items = scope.items(&vertex.inputs)?;
        if self.source.program.functions.contains_key(vertex.op()) {
            return self.call(vertex.op(), &items).map(Outcome::Results);
        }
        let custom = self.custom_ops.iter().find(|custom| custom.node == vertex.def.name);
        if custom.is_some() || ops::only_reads(vertex.op()) {
            items = items.into_iter().map(|item| self.dereference(item)).collect();
        }
        if let Some(custom) = custom {
            return Ok(match self.inherited(&items) {
                Some(failed) => Outcome::Skipped(failed),
                None => Outcome::Results(vec![Item::Tensor(ops::custom(&mut self.b, custom, &vertex.def, &items)?)]),
            });
        }
        let Some(operator) = ops::find(vertex.op()) else {
            return Ok(Outcome::Skipped(self.unsupported(vertex, &items)));
        };
        if let Some(failed) = self.inherited(operator.needed(&items)) {
            return Ok(Outcome::Skipped(failed));
        }
        let mut node = Node::new(scope, vertex, items);
        let results = match operator.translation {
            _ if ops::complex::extends(operator, &node) => ops::complex::translate(&mut self.b, operator, &mut node)?,
            Translation::One(translate) => vec![Item::Tensor(translate(&mut self.b, &node)?)],
            Translation::Many(translate) => translate(&mut self.b, &node)?.into_iter().map(Item::Tensor).collect(),
            Translation::Items(translate) | Translation::Routing { translate, .. } => translate(self, &node)?,
        };
        node.check_attributes()?;
        Ok(Outcome::Results(results))
    }

    fn unsupported(&mut self, vertex: &Vertex, operands: &[Item]) -> Item {
        if vertex.op() == "XlaCallModule" {
            return self.fail(
                error!("it holds the model as StableHLO, which JAX writes and tenon does not read").with_help(
                    "convert the SavedModel with tf.lite.TFLiteConverter and compile that .tflite, \
                 or export a Keras model with KERAS_BACKEND=tensorflow",
                ),
            );
        }
        if vertex.op().starts_with("StatelessRandom") {
            let error = error!("it draws random numbers, as Keras's augmentation layers do even in an exported model");
            return self.fail(
                error.with_help("compile the .keras file itself, or export the model called with training=False"),
            );
        }
        let fault = Fault::Unsupported { op: vertex.def.op.clone(), node: vertex.def.name.clone() };
        Item::Failed(self.failures.add(fault, operands.iter().filter_map(Item::failure).collect()))
    }

    /// Runs `build` inside one more branch or loop.
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.nesting += 1;
        let built = build(self);
        self.nesting -= 1;
        built
    }
}
