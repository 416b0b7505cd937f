//! The entries `prefill` and `decode`, which share the weights and a cache.

mod litert;
pub(crate) mod native;
mod run;

use tenon_ir::{Builder, DType, Dim, Module, Op, Result, Type, Value, limit};
use tenon_ops::Shorthands;

use crate::config::LayerKind;
use crate::decoder::Decoder;
pub use run::{context_of, logits_of_entries};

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

/// A `decode` gives logits, and a `prefill` only fills the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Prefill,
    Decode,
}

/// Where the tokens of one call are, and how they meet the cache, which is `[batch, cached heads, capacity, size]`.
trait Call {
    /// Writes new keys or values, and gives the cache with them.
    fn write(&self, b: &mut Builder, cache: Value, new: Value) -> Result<Value>;

    fn attend(&self, b: &mut Builder, kind: LayerKind, queries: Value, caches: [Value; 2]) -> Result<Value>;
}

impl Decoder {
    pub fn entries(&self, interface: Interface) -> Result<Module> {
        let config = &self.config;
        let cached =
            [2 * size_of::<f32>() * config.layers.len(), config.cached_heads, config.head_size, config.context];
        let bytes = cached.into_iter().fold(1, usize::saturating_mul);
        limit!(bytes <= MAX_CACHE_BYTES, "a context of {} needs {} GiB of cache", config.context, bytes >> 30);
        let entry = |phase, name: &str| {
            let mut model = match interface {
                Interface::Native => native::entry(self, phase),
                Interface::LiteRt => litert::entry(self, phase),
            }?;
            model.signature = Some(name.into());
            Ok(model)
        };
        Ok(Module { entries: vec![entry(Phase::Prefill, "prefill")?, entry(Phase::Decode, "decode")?] })
    }

    /// Adds the caches as inputs. Gives the logits, if the phase has any, and then the caches after the call.
    fn with_cache(
        &self,
        b: &mut Builder,
        phase: Phase,
        [tokens, positions]: [Value; 2],
        capacity: usize,
        call: &dyn Call,
    ) -> Result<Vec<Value>> {
        let cache = Type::new(DType::F32, self.cache_shape(b.known_size(tokens, 0)?, capacity).as_slice());
        let mut caches: Vec<Value> = self.cache_names().map(|_| b.input(cache.clone())).collect::<Result<_>>()?;
        let [full, sliding] =
            [LayerKind::Full, LayerKind::Sliding].map(|kind| self.angles(b, kind, positions, capacity));
        let angles = [full?, sliding?];
        let mut x = self.embed(b, tokens)?;
        for (layer, caches) in self.layers.iter().zip(caches.as_chunks_mut().0) {
            x = self.layer(b, layer, x, angles[layer.kind as usize], &mut |b, queries, [keys, values]| {
                *caches = [call.write(b, caches[0], keys)?, call.write(b, caches[1], values)?];
                call.attend(b, layer.kind, queries, *caches)
            })?;
        }
        let logits = (phase == Phase::Decode).then(|| self.logits(b, x)).transpose()?;
        Ok(logits.into_iter().chain(caches).collect())
    }

    fn cache_shape(&self, batch: usize, capacity: usize) -> [usize; 4] {
        [batch, self.config.cached_heads, capacity, self.config.head_size]
    }

    fn cache_names(&self) -> impl Iterator<Item = String> {
        (0..self.layers.len()).flat_map(|layer| ["k", "v"].map(|role| format!("kv_cache_{role}_{layer}")))
    }
}

impl Phase {
    /// How many tokens a call takes, if a `prefill` takes a `chunk`.
    fn count(self, chunk: usize) -> usize {
        if self == Self::Prefill { chunk } else { 1 }
    }

    fn output(self) -> Option<String> {
        (self == Self::Decode).then(|| "logits".into())
    }
}

fn write_rows(b: &mut Builder, cache: Value, rows: Value, start: &Dim) -> Result<Value> {
    b.emit(Op::UpdateSlice { starts: vec![Dim::ZERO, Dim::ZERO, start.clone(), Dim::ZERO] }, &[cache, rows])
}
