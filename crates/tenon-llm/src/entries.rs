//! The entries `prefill` and `decode`, which share the weights and a cache.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Dim, Model, Module, Op, Result, State, Tensor, Type, Value, limit};
use tenon_ops::{Shorthands, product, softmax};

use crate::config::LayerKind;
use crate::decoder::Decoder;

/// The tokens that a native `prefill` takes. With so many, arithmetic takes longer than reading the weights.
const NATIVE_CHUNK: usize = 32;
/// The same on LiteRT, where each call also pays for the whole cache.
const LITERT_CHUNK: usize = 128;
/// What hides a key. It is finite, since a row of padding hides all.
const HIDDEN: f32 = -1e30;
/// The most that generated C can address on every 64-bit system, with room to spare.
const MAX_CACHE_BYTES: usize = 1 << 36;

/// How the entries are called. A chunk that is short is padded, and its padding is overwritten before it is seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    /// They take `tokens` and the `position` of the first. The cache is state, with room for the padding at its end.
    Native,
    /// LiteRT-LM's: they take `tokens`, their `input_pos` and a `mask`, and each cache is an input and an output.
    LiteRt,
}

impl Decoder {
    pub fn entries(&self, interface: Interface) -> Result<Module> {
        let config = &self.config;
        let cached =
            [2 * size_of::<f32>() * config.layers.len(), config.cached_heads, config.head_size, config.context];
        let bytes = cached.into_iter().fold(1, usize::saturating_mul);
        limit!(bytes <= MAX_CACHE_BYTES, "a context of {} needs {} GiB of cache", config.context, bytes >> 30);
        let entry = |name: &str, chunk: usize| {
            let mut model = match interface {
                Interface::Native => self.native(1, chunk, config.context + NATIVE_CHUNK - 1, name == "decode"),
                Interface::LiteRt => self.for_litert(chunk.min(config.context), name == "decode"),
            }?;
            model.signature = Some(name.into());
            Ok(model)
        };
        let chunk = if interface == Interface::Native { NATIVE_CHUNK } else { LITERT_CHUNK };
        Ok(Module { entries: vec![entry("prefill", chunk)?, entry("decode", 1)?] })
    }

    pub(crate) fn native(&self, batch: usize, count: usize, capacity: usize, has_logits: bool) -> Result<Model> {
        let mut b = tenon_eval::builder();
        let tokens = b.input(Type::new(DType::I32, [batch, count].as_slice()))?;
        let position = b.input(Type::new(DType::I32, [1]))?;
        let empty = Tensor::zeros(DType::F32, self.cache_shape(batch, capacity))?;
        let mut caches = self.cache_inputs(&mut b, [empty.shape(); 2])?;

        let start = b.as_sizes(position)?.remove(0);
        let steps = b.iota(DType::I32, count)?;
        let positions = b.add(steps, position)?;
        let x = self.all_layers(&mut b, tokens, positions, &mut caches, &|b, kind, queries, caches, new| {
            for (cache, new) in caches.iter_mut().zip(new) {
                *cache = write_along(b, *cache, new, 2, &start)?;
            }
            b.emit(self.attention_op(b, kind, start.clone(), caches[0])?, &[queries, caches[0], caches[1]])
        })?;

        let logits = has_logits.then(|| self.logits(&mut b, x)).transpose()?;
        let results: Vec<Value> = logits.into_iter().chain(caches.into_iter().flatten()).collect();
        let mut model = Model::new(b.finish(&results)?, ["tokens", "position"], logits.map(|_| "logits"));
        model.states = self.cache_names().map(|name| State { name, initial: empty.clone() }).collect();
        Ok(model)
    }

    fn for_litert(&self, count: usize, has_logits: bool) -> Result<Model> {
        let (mut b, capacity) = (tenon_eval::builder(), self.config.context);
        let tokens = b.input(Type::new(DType::I32, [1, count].as_slice()))?;
        let positions = b.input(Type::new(DType::I32, [count]))?;
        let mask = b.input(Type::new(DType::F32, [1, 1, count, capacity].as_slice()))?;
        let [_, heads, _, size] = self.cache_shape(1, capacity);
        let mut caches = self.cache_inputs(&mut b, [&[1, heads, capacity, size], &[1, heads, size, capacity]])?;

        let full = b.max(mask, HIDDEN)?;
        let masks = [full, within_window(&mut b, full, positions, self.config.window)?];
        let chunk = Chunk::new(&mut b, positions, capacity)?;
        let x =
            self.all_layers(&mut b, tokens, positions, &mut caches, &|b, kind, queries, caches, [keys, values]| {
                let by_column = b.move_axis(values, 2, 3)?;
                *caches = [chunk.write(b, caches[0], keys, 2)?, chunk.write(b, caches[1], by_column, 3)?];
                self.masked_attention(b, queries, *caches, masks[kind as usize])
            })?;

        let logits = has_logits.then(|| self.logits(&mut b, x)).transpose()?;
        let results: Vec<Value> = logits.into_iter().chain(caches.into_iter().flatten()).collect();
        let inputs = ["tokens", "input_pos", "mask"].map(String::from).into_iter().chain(self.cache_names());
        let outputs = logits.map(|_| "logits".to_owned()).into_iter().chain(self.cache_names());
        Ok(Model::new(b.finish(&results)?, inputs, outputs))
    }

    /// Attention over the whole of the keys `[1, cached heads, capacity, size]` and of the transposed values.
    fn masked_attention(
        &self,
        b: &mut Builder,
        queries: Value,
        [keys, values]: [Value; 2],
        mask: Value,
    ) -> Result<Value> {
        let [_, count, heads, _] = b.dims_of(queries, "the queries")?;
        let groups = [self.config.cached_heads.into(), heads.floor_div(self.config.cached_heads) * &count];
        let scaled = b.mul(queries, self.config.attention_scale)?;
        let by_head = b.move_axis(scaled, 2, 1)?;
        let grouped = b.replace_axes(by_head, 1..3, &groups)?;
        let scores = times_cache(b, grouped, keys)?;
        let scores = b.replace_axes(scores, 1..3, &[heads.clone(), count.clone()])?;
        let masked = b.add(scores, mask)?;
        let weights = softmax(b, masked, 3)?;
        let weights = b.replace_axes(weights, 1..3, &groups)?;
        let mixed = times_cache(b, weights, values)?;
        let by_head = b.replace_axes(mixed, 1..3, &[heads, count])?;
        b.move_axis(by_head, 1, 2)
    }

    /// `attend` also gets the layer's kind and its caches, which it updates.
    fn all_layers(
        &self,
        b: &mut Builder,
        tokens: Value,
        positions: Value,
        caches: &mut [[Value; 2]],
        attend: &CachedAttention,
    ) -> Result<Value> {
        let capacity = b.known_size(caches[0][0], 2)?;
        let [full, sliding] =
            [LayerKind::Full, LayerKind::Sliding].map(|kind| self.angles(b, kind, positions, capacity));
        let angles = [full?, sliding?];
        let mut x = self.embed(b, tokens)?;
        for (layer, caches) in self.layers.iter().zip(caches) {
            let attend = &mut |b: &mut Builder, queries, new| attend(b, layer.kind, queries, caches, new);
            x = self.layer(b, layer, x, angles[layer.kind as usize], attend)?;
        }
        Ok(x)
    }

    fn cache_shape(&self, batch: usize, capacity: usize) -> [usize; 4] {
        [batch, self.config.cached_heads, capacity, self.config.head_size]
    }

    fn cache_inputs(&self, b: &mut Builder, shapes: [&[usize]; 2]) -> Result<Vec<[Value; 2]>> {
        let [keys, values] = shapes.map(|shape| Type::new(DType::F32, shape));
        self.layers.iter().map(|_| Ok([b.input(keys.clone())?, b.input(values.clone())?])).collect()
    }

    fn cache_names(&self) -> impl Iterator<Item = String> {
        (0..self.layers.len()).flat_map(|layer| ["k", "v"].map(|role| format!("kv_cache_{role}_{layer}")))
    }
}

type CachedAttention<'a> = dyn Fn(&mut Builder, LayerKind, Value, &mut [Value; 2], [Value; 2]) -> Result<Value> + 'a;

fn write_along(b: &mut Builder, cache: Value, new: Value, axis: usize, start: &Dim) -> Result<Value> {
    let mut starts = vec![Dim::ZERO; 4];
    starts[axis] = start.clone();
    b.emit(Op::UpdateSlice { starts }, &[cache, new])
}

/// `x` times the transposed cache. XNNPACK copies a right operand into panels on each call, which for a few rows takes
/// longer than the product, so then the cache goes on the left.
fn times_cache(b: &mut Builder, x: Value, cache: Value) -> Result<Value> {
    const FEW_ROWS: usize = 8;
    if b.known_size(x, 2)? > FEW_ROWS {
        return product(b, [x, cache], [false, true]);
    }
    let turned = product(b, [cache, x], [false, true])?;
    b.move_axis(turned, 2, 3)
}

/// The mask, with the keys that are too old hidden too.
fn within_window(b: &mut Builder, mask: Value, positions: Value, window: usize) -> Result<Value> {
    let capacity = b.known_size(mask, 3)?;
    if window >= capacity {
        return Ok(mask);
    }
    let (queries, keys) = (b.unsqueeze(positions, &[1])?, b.iota(DType::I32, capacity)?);
    let ages = b.sub(queries, keys)?;
    let is_recent = b.compare(Compare::Less, ages, window as i64)?;
    b.select(is_recent, mask, HIDDEN)
}

/// Where a chunk of tokens goes in a cache that has no room to spare.
///
/// LiteRT would move a chunk whose padding passes the end back over earlier tokens. So such a chunk is moved back here,
/// and starts with the rows that it covers.
struct Chunk {
    start: Dim,
    /// For a chunk of several tokens: the rows that it covers, and for each its row among those and the new ones.
    moved: Option<[Value; 2]>,
}

impl Chunk {
    fn new(b: &mut Builder, positions: Value, capacity: usize) -> Result<Self> {
        let count = b.known_size(positions, 0)?;
        let first = b.slice_axis(positions, 0, 0, 1)?;
        if count == 1 {
            return Ok(Self { start: b.as_sizes(first)?.remove(0), moved: None });
        }
        let start = b.min(first, (capacity - count) as i64)?;
        let steps = b.iota(DType::I32, count)?;
        let covered = b.add(steps, start)?;
        let among_new = b.sub(covered, first)?;
        let is_old = b.compare(Compare::Less, among_new, 0)?;
        let among_all = b.add(among_new, count as i64)?;
        Ok(Self { start: b.as_sizes(start)?.remove(0), moved: Some([covered, b.select(is_old, steps, among_all)?]) })
    }

    fn write(&self, b: &mut Builder, cache: Value, mut rows: Value, axis: usize) -> Result<Value> {
        if let Some([covered, sources]) = self.moved {
            let old = b.gather(cache, covered, axis)?;
            let all = b.concat(&[old, rows], axis)?;
            rows = b.gather(all, sources, axis)?;
        }
        write_along(b, cache, rows, axis, &self.start)
    }
}
