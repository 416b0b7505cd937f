//! What a decoder computes, as builder calls. The residual stream is `[batch, tokens, width]`.

use tenon_ir::op::Norm;
use tenon_ir::{Builder, Dim, Op, Origin, Result, Tensor, Value};
use tenon_ops::{Activation, Shorthands};

use crate::config::{Family, LayerKind};
use crate::decoder::{Branch, Decoder, Layer};

/// Attends with the queries `[batch, tokens, heads, size]`, given the new keys and values
/// `[batch, cached heads, tokens, size]`. How the earlier ones are kept is the caller's affair.
pub(crate) type Attend<'a> = &'a mut dyn FnMut(&mut Builder, Value, [Value; 2]) -> Result<Value>;

/// The rotary embedding's angles at some positions, as `[tokens, 1, size]`.
#[derive(Clone, Copy)]
pub(crate) struct Angles {
    cosines: Value,
    /// Negated in the first half.
    sines: Value,
}

impl Decoder {
    pub(crate) fn embed(&self, b: &mut Builder, tokens: Value) -> Result<Value> {
        let x = self.embedding.look_up(b, tokens)?;
        if self.config.family == Family::Gemma3 { b.mul(x, (self.config.width as f32).sqrt()) } else { Ok(x) }
    }

    /// The angles come from a table, so a position that is not below `capacity` is an error at run time.
    pub(crate) fn angles(&self, b: &mut Builder, kind: LayerKind, positions: Value, capacity: usize) -> Result<Angles> {
        b.set_origin(Origin::new("model.rotary_emb"));
        let frequencies = &self.config.frequencies[kind as usize];
        let mut rows = |function: fn(f32) -> f32| {
            let row = |position| frequencies.iter().map(move |frequency| function(position as f32 * frequency));
            let table = Tensor::try_new([capacity, 1, frequencies.len()], (0..capacity).flat_map(row).collect())?;
            let table = b.constant(table);
            b.gather(table, positions, 0)
        };
        let (cosines, sines) = (rows(f32::cos)?, rows(f32::sin)?);
        let negated = b.neg(sines)?;
        Ok(Angles { cosines: b.concat(&[cosines, cosines], 2)?, sines: b.concat(&[negated, sines], 2)? })
    }

    pub(crate) fn layer(
        &self,
        b: &mut Builder,
        layer: &Layer,
        x: Value,
        angles: Angles,
        attend: Attend,
    ) -> Result<Value> {
        b.set_origin(Origin::new(&format!("{}.self_attn", layer.name)));
        let x =
            self.branch(b, &layer.attention, x, |b, projected| self.attention(b, layer, projected, angles, attend))?;
        b.set_origin(Origin::new(&format!("{}.mlp", layer.name)));
        self.branch(b, &layer.mlp, x, |b, projected| {
            let size = self.config.mlp_width;
            let (gate, gated) = (b.slice_axis(projected, 2, 0, size)?, b.slice_axis(projected, 2, size, size)?);
            let gate = b.emit(self.config.activation.clone(), &[gate])?;
            b.mul(gate, gated)
        })
    }

    pub(crate) fn logits(&self, b: &mut Builder, x: Value) -> Result<Value> {
        b.set_origin(Origin::new("model.norm"));
        let x = self.normalize(b, x, &self.final_norm)?;
        let logits = self.head().multiply(b, x)?;
        self.config.logit_cap.map_or(Ok(logits), |cap| Activation::ScaledTanh(cap, cap.recip()).apply(b, logits))
    }

    fn branch(
        &self,
        b: &mut Builder,
        branch: &Branch,
        x: Value,
        inner: impl FnOnce(&mut Builder, Value) -> Result<Value>,
    ) -> Result<Value> {
        let normalized = self.normalize(b, x, &branch.input_norm)?;
        let projected = branch.input.multiply(b, normalized)?;
        let mixed = inner(b, projected)?;
        let mut change = branch.output.multiply(b, mixed)?;
        if let Some(gains) = &branch.output_norm {
            change = self.normalize(b, change, gains)?;
        }
        b.add(x, change)
    }

    /// Queries and keys lie side by side, and are normalized and turned together.
    fn attention(
        &self,
        b: &mut Builder,
        layer: &Layer,
        projected: Value,
        angles: Angles,
        attend: Attend,
    ) -> Result<Value> {
        let (heads, cached_heads, size) = (self.config.heads, self.config.cached_heads, self.config.head_size);
        let by_head = b.replace_axes(projected, 2..3, &[heads + 2 * cached_heads, size].map(Dim::from))?;
        let mut pairs = b.slice_axis(by_head, 2, 0, heads + cached_heads)?;
        if let Some(gains) = &layer.head_norm {
            pairs = self.normalize(b, pairs, gains)?;
        }
        let halves = [b.slice_axis(pairs, 3, size / 2, size / 2)?, b.slice_axis(pairs, 3, 0, size / 2)?];
        let partners = b.concat(&halves, 3)?;
        let turned = b.expr(pairs * angles.cosines + partners * angles.sines)?;

        let queries = b.slice_axis(turned, 2, 0, heads)?;
        let keys = b.slice_axis(turned, 2, heads, cached_heads)?;
        let values = b.slice_axis(by_head, 2, heads + cached_heads, cached_heads)?;
        let new = [b.move_axis(keys, 2, 1)?, b.move_axis(values, 2, 1)?];
        let mixed = attend(b, queries, new)?;
        b.merge_axes(mixed, 2..4)
    }

    pub(crate) fn normalize(&self, b: &mut Builder, x: Value, gains: &Tensor) -> Result<Value> {
        let norm = Op::Normalize { kind: Norm::Rms, axes: vec![b.rank(x) - 1], epsilon: self.config.epsilon };
        let (normalized, gains) = (b.emit(norm, &[x])?, b.constant(gains.clone()));
        b.mul(normalized, gains)
    }

    /// Attention that reads the first `start` rows of the caches, and the new ones after them.
    pub(crate) fn attention_op(&self, b: &Builder, kind: LayerKind, start: Dim, keys: Value) -> Result<Op> {
        let capacity = b.dim(keys, 2)?.size().unwrap_or(self.context());
        let window = if kind == LayerKind::Sliding { self.config.window.min(capacity) } else { capacity };
        Ok(Op::Attention { start, window, scale: self.config.attention_scale })
    }
}
