//! Entries that keep the cache as state, for C and for the interpreter.

use tenon_ir::{Builder, DType, Dim, Model, Result, State, Tensor, Type, Value};

use super::{Call, Phase, write_rows};
use crate::config::LayerKind;
use crate::decoder::Decoder;

/// The tokens that a `prefill` takes. With so many, arithmetic takes longer than reading the weights.
const CHUNK: usize = 32;

pub(super) fn entry(decoder: &Decoder, phase: Phase) -> Result<Model> {
    batched_entry(decoder, phase, 1, decoder.context() + CHUNK - 1)
}

pub(crate) fn batched_entry(decoder: &Decoder, phase: Phase, batch: usize, capacity: usize) -> Result<Model> {
    let (mut b, count) = (tenon_eval::builder(), phase.count(CHUNK));
    let tokens = b.input(Type::new(DType::I32, [batch, count].as_slice()))?;
    let position = b.input(Type::new(DType::I32, [1]))?;
    let call = AtPosition { decoder, start: b.as_sizes(position)?.remove(0) };
    let steps = b.iota(DType::I32, count)?;
    let positions = b.add(steps, position)?;
    let results = decoder.with_cache(&mut b, phase, [tokens, positions], capacity, &call)?;

    let empty = Tensor::zeros(DType::F32, decoder.cache_shape(batch, capacity))?;
    let mut model = Model::new(b.finish(&results)?, ["tokens", "position"], phase.output());
    model.states = decoder.cache_names().map(|name| State { name, initial: empty.clone() }).collect();
    Ok(model)
}

struct AtPosition<'a> {
    decoder: &'a Decoder,
    start: Dim,
}

impl Call for AtPosition<'_> {
    fn write(&self, b: &mut Builder, cache: Value, new: Value) -> Result<Value> {
        write_rows(b, cache, new, &self.start)
    }

    fn attend(&self, b: &mut Builder, kind: LayerKind, queries: Value, [keys, values]: [Value; 2]) -> Result<Value> {
        b.emit(self.decoder.attention_op(b, kind, self.start.clone(), keys)?, &[queries, keys, values])
    }
}
