//! Entries with the signatures that LiteRT-LM calls.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Dim, Model, Result, Type, Value};
use tenon_ops::{Shorthands, product, softmax};

use super::{Call, Phase, write_rows};
use crate::config::{Config, LayerKind};
use crate::decoder::Decoder;

/// The tokens that a `prefill` takes.
const CHUNK: usize = 128;
/// Attention reads the filled part of the cache, in whole steps of so many rows. LiteRT plans its memory anew each time
/// that a shape changes.
const FILL_STEP: usize = 64;
/// What hides a key. It is finite, since a row of padding hides all.
const HIDDEN: f32 = -1e30;

pub(super) fn entry(decoder: &Decoder, phase: Phase) -> Result<Model> {
    let (mut b, capacity) = (tenon_eval::builder(), decoder.context());
    let count = phase.count(CHUNK.min(capacity));
    let tokens = b.input(Type::new(DType::I32, [1, count].as_slice()))?;
    let positions = b.input(Type::new(DType::I32, [count]))?;
    let mask = b.input(Type::new(DType::F32, [1, 1, count, capacity].as_slice()))?;
    let call = Masked::new(&mut b, &decoder.config, positions, mask)?;
    let results = decoder.with_cache(&mut b, phase, [tokens, positions], capacity, &call)?;

    let inputs = ["tokens", "input_pos", "mask"].map(String::from).into_iter().chain(decoder.cache_names());
    Ok(Model::new(b.finish(&results)?, inputs, phase.output().into_iter().chain(decoder.cache_names())))
}

struct Masked<'a> {
    config: &'a Config,
    chunk: Chunk,
    /// The numbers of the rows that attention reads.
    filled: Value,
    /// For each [`LayerKind`], the mask of those rows.
    masks: [Value; 2],
}

impl<'a> Masked<'a> {
    fn new(b: &mut Builder, config: &'a Config, positions: Value, mask: Value) -> Result<Self> {
        let (count, capacity) = (b.known_size(positions, 0)?, config.context);
        let chunk = Chunk::new(b, positions, capacity)?;
        let steps = (&chunk.start + (count + FILL_STEP - 1)).floor_div(FILL_STEP);
        let length = if capacity > count.max(FILL_STEP) { (steps * FILL_STEP).min(capacity) } else { capacity.into() };
        let filled = b.iota(DType::I32, &length)?;
        let full = b.slice_axis(mask, 3, 0, &length)?;
        let full = b.max(full, HIDDEN)?;

        let queries = b.unsqueeze(positions, &[1])?;
        let ages = b.sub(queries, filled)?;
        let is_recent = b.compare(Compare::Less, ages, config.window.min(capacity) as i64)?;
        Ok(Self { config, chunk, filled, masks: [full, b.select(is_recent, full, HIDDEN)?] })
    }
}

impl Call for Masked<'_> {
    fn write(&self, b: &mut Builder, cache: Value, new: Value) -> Result<Value> {
        self.chunk.write(b, cache, new)
    }

    fn attend(&self, b: &mut Builder, kind: LayerKind, queries: Value, [keys, values]: [Value; 2]) -> Result<Value> {
        // LiteRT gives each slice of a computed size its own memory, and the results of gathers share theirs.
        let (keys, values) = (b.gather(keys, self.filled, 2)?, b.gather(values, self.filled, 2)?);
        let [_, count, heads, _] = b.dims_of(queries, "the queries")?;
        let groups = [self.config.cached_heads.into(), heads.floor_div(self.config.cached_heads) * &count];
        let scaled = b.mul(queries, self.config.attention_scale)?;
        let by_head = b.move_axis(scaled, 2, 1)?;
        let grouped = b.replace_axes(by_head, 1..3, &groups)?;
        let scores = product(b, [grouped, keys], [false, true])?;
        let scores = b.replace_axes(scores, 1..3, &[heads.clone(), count.clone()])?;
        let masked = b.add(scores, self.masks[kind as usize])?;
        let weights = softmax(b, masked, 3)?;
        let weights = b.replace_axes(weights, 1..3, &groups)?;
        let mixed = product(b, [weights, values], [false, false])?;
        let by_head = b.replace_axes(mixed, 1..3, &[heads, count])?;
        b.move_axis(by_head, 1, 2)
    }
}

/// Where a chunk of tokens goes in a cache that has no room to spare.
///
/// A chunk whose padding would pass the end is moved back, and starts with the rows that it then covers.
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

    fn write(&self, b: &mut Builder, cache: Value, mut rows: Value) -> Result<Value> {
        if let Some([covered, sources]) = self.moved {
            let old = b.gather(cache, covered, 2)?;
            let all = b.concat(&[old, rows], 2)?;
            rows = b.gather(all, sources, 2)?;
        }
        write_rows(b, cache, rows, &self.start)
    }
}
