//! Runs a decoder on whole sequences, one layer at a time, so that only that layer's weights are ever widened.

use tenon_eval::Interpreter;
use tenon_ir::{Builder, DType, Dim, Model, Op, Origin, Result, Tensor, Type, Value};
use tenon_quantize::Progress;

use crate::decoder::{Decoder, Layer};

/// Sees the input of each product with weights, under the origin of its [`Linear`](crate::linear::Linear).
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Origin, &Tensor) -> Result<()>;

impl Decoder {
    /// The logits after each of the tokens of a sequence, as `[1, tokens, vocabulary]`.
    pub fn logits_after(&self, tokens: &[i32], progress: Progress) -> Result<Tensor> {
        let tokens = Tensor::new([1, tokens.len()], tokens.to_vec());
        let x = self.residual_stream(tokens, &mut |_, _| Ok(()), ("measuring", progress))?;
        self.logits_of_stream(x)
    }

    pub(crate) fn logits_of_stream(&self, x: Tensor) -> Result<Tensor> {
        run_stage(x, &mut |_, _| Ok(()), |b, x| self.logits(b, x))
    }

    /// One graph from `tokens [1, count]` to `logits [1, count, vocabulary]`.
    pub fn without_cache(&self) -> Result<Model> {
        let mut b = tenon_eval::builder();
        let tokens = b.input(Type::new(DType::I32, [Dim::ONE, Dim::named("count")]))?;
        let mut x = self.embed(&mut b, tokens)?;
        for layer in &self.layers {
            x = self.uncached_layer(&mut b, layer, x)?;
        }
        let logits = self.logits(&mut b, x)?;
        Ok(Model::new(b.finish(&[logits])?, ["tokens"], ["logits"]))
    }

    fn uncached_layer(&self, b: &mut Builder, layer: &Layer, x: Value) -> Result<Value> {
        let count = b.dim(x, 1)?;
        let positions = b.iota(DType::I32, &count)?;
        let angles = self.angles(b, layer.kind, positions, count.size().unwrap_or(self.context()))?;
        self.layer(b, layer, x, angles, &mut |b, queries, [keys, values]| {
            b.emit(self.attention_op(b, layer.kind, Dim::ZERO, keys)?, &[queries, keys, values])
        })
    }

    /// Shows `observer` what each matrix is multiplied with, for tokens `[batch, length]`. Gives their residual stream.
    pub(crate) fn observe(&self, tokens: Tensor, observer: Observer, progress: Progress) -> Result<Tensor> {
        let x = self.residual_stream(tokens, observer, ("quantizing", progress))?;
        let normalized = run_stage(x.clone(), observer, |b, x| self.normalize(b, x, &self.final_norm))?;
        observer(&self.head().origin, &normalized).map(|()| x)
    }

    fn residual_stream(
        &self,
        tokens: Tensor,
        observer: Observer,
        (step, progress): (&str, Progress),
    ) -> Result<Tensor> {
        let mut x = run_stage(tokens.clone(), observer, |b, _| {
            let known = b.constant(tokens);
            self.embed(b, known)
        })?;
        for (done, layer) in self.layers.iter().enumerate() {
            progress(step, done, self.layers.len())?;
            x = run_stage(x, observer, |b, x| self.uncached_layer(b, layer, x))?;
        }
        progress(step, self.layers.len(), self.layers.len()).map(|()| x)
    }
}

fn run_stage(
    x: Tensor,
    observer: Observer,
    build: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Tensor> {
    let mut b = tenon_eval::builder();
    let input = b.input(x.ty())?;
    let output = build(&mut b, input)?;
    let model = Model::new(b.finish(&[output])?, ["x"], ["y"]);
    let products = || model.graph.nodes().iter().filter(|node| matches!(node.op, Op::FullyConnected { .. }));
    let mut results = Interpreter::new(&model).with_memory_limit(u64::MAX).observe(&[x], &mut |value, tensor| {
        products().filter(|node| node.inputs[0] == value).try_for_each(|node| observer(&node.origin, tensor))
    })?;
    Ok(results.remove(0))
}
