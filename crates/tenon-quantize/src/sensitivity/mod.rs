//! How much an error inside a model matters at its outputs.
//!
//! Project the outputs on random signs, and let `g` be that projection's gradient at some value. A small error `e` in
//! the value then adds noise of the power `E[(g·e)²]` to the outputs (Hutchinson's estimator). One backward pass gives
//! `g` for every value, so the cost is that of a few runs of the model however many layers it has.
//!
//! The outputs are scaled to a power of 1, so each figure is a share of the signal. An operand of an op that has no
//! derivative here, such as a loop or a search, is treated as one more output.

mod derivatives;

use std::collections::HashMap;

use tenon_eval::Interpreter;
use tenon_ir::op::{Distribution, Reduce};
use tenon_ir::{Builder, DType, Model, Op, Port, Result, Tensor, Value};

use crate::cost::affordable_runs;
use crate::measure::{OutputKind, Reference};
use crate::samples::{Progress, Samples, Subset, run_all};

/// A model followed by its backward pass, to which questions can be added.
pub(crate) struct Backward<'a> {
    model: &'a Model,
    pub b: Builder,
    /// For each of the model's values, by its index.
    forward: Vec<Value>,
    /// By the value in the new graph.
    gradients: HashMap<Value, Value>,
    /// The tensors of random signs.
    signs: Vec<Value>,
}

impl<'a> Backward<'a> {
    pub(crate) fn new(model: &'a Model, reference: &Reference) -> Result<Self> {
        let (graph, mut b) = (&model.graph, tenon_eval::builder().folding_weights());
        let arguments = b.inputs_like(graph)?;
        let mut copies: HashMap<Value, Value> = graph.inputs().iter().copied().zip(arguments.clone()).collect();
        b.inline_with(graph.clone(), &arguments, &mut |b, site| {
            let results = b.emit_like(site.op.clone(), site.inputs, site.types)?;
            results.iter().for_each(|&result| b.keep(result));
            copies.extend(site.old_outputs.iter().copied().zip(results.iter().copied()));
            Ok(Some(results))
        })?;
        let (nodes, forward) = (b.nodes().to_vec(), graph.values().map(|value| copies[&value]).collect());
        let mut varies = vec![false; b.value_count()];
        arguments.iter().for_each(|argument| varies[argument.index()] = true);
        for node in &nodes {
            let is_computed = !node.op.is_deterministic() || node.inputs.iter().any(|x| varies[x.index()]);
            node.outputs.iter().for_each(|result| varies[result.index()] = is_computed);
        }
        let is_active: Vec<bool> = b.values().map(|x| varies[x.index()] && b.dtype(x) == DType::F32).collect();

        let mut pass = Self { model, b, forward, gradients: HashMap::new(), signs: Vec::new() };
        for (position, &output) in graph.outputs().iter().enumerate() {
            let output = pass.forward(output);
            match reference.kinds.get(position) {
                _ if !is_active[output.index()] => {}
                Some(OutputKind::Reals { parts, .. }) => {
                    let normalizer = pass.b.constant(parts.normalizer(pass.b.rank(output)));
                    pass.project(output, normalizer)?;
                }
                _ => pass.treat_as_output(output)?,
            }
        }
        for node in nodes.iter().rev() {
            let gradients: Vec<_> = node.outputs.iter().map(|result| pass.gradients.get(result).copied()).collect();
            let is_unread = gradients.iter().all(Option::is_none) && node.outputs.iter().all(|y| is_active[y.index()]);
            for (position, &operand) in node.inputs.iter().enumerate() {
                if !is_active[operand.index()] || is_unread {
                    continue;
                }
                // A derivative that cannot be built, as with sizes that depend on values, is one that is not there.
                match derivatives::pull_back(&mut pass.b, node, position, &gradients) {
                    Ok(Some(gradient)) if pass.b.ty(gradient) == pass.b.ty(operand) => pass.add(operand, gradient)?,
                    _ => pass.treat_as_output(operand)?,
                }
            }
        }
        Ok(pass)
    }

    /// The copy of one of the model's values.
    pub(crate) fn forward(&self, value: Value) -> Value {
        self.forward[value.index()]
    }

    /// The gradient at one of the model's values, unless the outputs do not depend on it.
    pub(crate) fn gradient(&self, value: Value) -> Option<Value> {
        self.gradients.get(&self.forward(value)).copied()
    }

    /// Sums over all axes but the last.
    pub(crate) fn channel_sums(&mut self, x: Value) -> Result<Value> {
        let axes: Vec<usize> = (0..self.b.rank(x).saturating_sub(1)).collect();
        if axes.is_empty() { Ok(x) } else { self.b.reduce(Reduce::Sum, x, &axes, false) }
    }

    /// The mean of each question's elements over a few of the samples. What is not finite counts as 0.
    pub(crate) fn answer(
        self,
        questions: &[Value],
        samples: &dyn Samples,
        progress: Progress,
    ) -> Result<Vec<Vec<f64>>> {
        let samples = Subset::spread(samples, affordable_runs(&self.model.graph, 12, 32), self.model);
        let states = self.model.state_values().map(|(_, _, after)| self.forward(after));
        let outputs: Vec<Value> = questions.iter().chain(&self.signs).copied().chain(states).collect();
        let ports = vec![Port::from(""); questions.len() + self.signs.len()];
        let model = Model { graph: self.b.finish(&outputs)?, outputs: ports, ..self.model.clone() };
        let mut is_signs = vec![false; model.graph.value_count()];
        model.named_outputs().skip(questions.len()).for_each(|(_, signs)| is_signs[signs.index()] = true);

        let run = |interpreter: &mut Interpreter, sample: usize, inputs: &[Tensor]| {
            let mut random = fastrand::Rng::with_seed(sample as u64);
            let answers = interpreter.observe(inputs, &mut |value, tensor| {
                if is_signs[value.index()] {
                    let signs = (0..tensor.len()).map(|_| if random.bool() { 1f32 } else { -1.0 });
                    *tensor = Tensor::new(tensor.shape(), signs.collect());
                }
                Ok(())
            });
            // The backward pass holds all activations at once. A model too large for that does without its guidance.
            Ok(answers.unwrap_or_default())
        };
        let (mut means, mut done) = (vec![Vec::new(); questions.len()], 0);
        run_all(&model, &samples, run, |batch| {
            for (mean, answer) in batch.iter().flat_map(|answers| answers.iter().enumerate().take(questions.len())) {
                let mean: &mut Vec<f64> = &mut means[mean];
                mean.resize(mean.len().max(answer.len()), 0.0);
                for (mean, x) in mean.iter_mut().zip(answer.iter::<f32>()).filter(|(_, x)| x.is_finite()) {
                    *mean += f64::from(x) / samples.count() as f64;
                }
            }
            done += batch.len();
            progress("tracing errors to the outputs", done, samples.count())
        })?;
        Ok(means)
    }

    fn add(&mut self, value: Value, gradient: Value) -> Result<()> {
        let total = self.gradients.get(&value).map_or(Ok(gradient), |&earlier| self.b.add(earlier, gradient))?;
        self.gradients.insert(value, total);
        Ok(())
    }

    fn project(&mut self, value: Value, normalizer: Value) -> Result<()> {
        let shape = self.b.shape(value).clone();
        let signs = self.b.emit(Op::Random { distribution: Distribution::Uniform, shape, seed: 0 }, &[])?;
        self.signs.push(signs);
        let gradient = self.b.mul(signs, normalizer)?;
        self.add(value, gradient)
    }

    fn treat_as_output(&mut self, value: Value) -> Result<()> {
        let axes: Vec<usize> = (0..self.b.rank(value)).collect();
        let squares = self.b.mul(value, value)?;
        let power = self.b.reduce(Reduce::Sum, squares, &axes, true)?;
        let power = self.b.add(power, 1e-20)?;
        let normalizer = self.b.rsqrt(power)?;
        self.project(value, normalizer)
    }
}
