//! Channel shuffles, as in ShuffleNet.
//!
//! A convolution takes its channels in any order. So each channel is traced back through shuffles, slices and
//! concatenations to the op that computed it, and the convolution reads them from there, in runs.

use tenon_ir::{Builder, Op, Tensor, Value};

use super::shuffle::Shuffle;
use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![rounding(read_unshuffled)];

/// Each ShuffleNet unit is three steps and halves what is left of the units before it.
const MAX_STEPS: usize = 32;

/// More slices than this cost more than the shuffles that they save.
const MAX_RUNS: usize = 16;

/// A channel of a value.
type Channel = (Value, usize);

fn read_unshuffled(b: &mut Builder, at: At) -> Match {
    let mut layer = Weighted::new(b, at.op, at.inputs)?;
    require(layer.groups() == 1 && layer.own_weights(b).is_ok())?;
    // A depthwise convolution in between keeps the order that it is given.
    let is_depthwise =
        |inner: &Weighted| inner.groups() == inner.outputs && b.shape(inner.weights).last().is_some_and(|n| *n == 1);
    let depthwise = Weighted::behind(b, layer.x).ok().filter(|inner| inner.groups() > 1 && is_depthwise(inner));
    let x = depthwise.as_ref().map_or(layer.x, |inner| inner.x);

    let mut tracer = Tracer { b, origins: Vec::new(), shuffled: false };
    tracer.trace(x, (0..channel_count(b, x)?).map(|channel| (channel, channel)).collect(), MAX_STEPS)?;
    let Tracer { mut origins, shuffled, .. } = tracer;
    origins.sort_unstable();
    let runs: Vec<_> = origins.chunk_by(|((a, first), _), ((b, second), _)| a == b && first + 1 == *second).collect();
    require(shuffled && runs.len() <= MAX_RUNS)?;

    let last = b.rank(x) - 1;
    let parts = runs.iter().map(|run| Ok(b.slice_axis(run[0].0.0, last, run[0].0.1, run.len())?));
    let parts: Vec<Value> = parts.collect::<Match<_>>()?;
    let order = b.constant(Tensor::vector(origins.iter().map(|&(_, position)| position as i32).collect()));
    layer.x = b.concat(&parts, last)?;
    if let Some(inner) = depthwise {
        inner.own_weights(b)?;
        let (weights, bias) = (b.gather(inner.weights, order, 0)?, inner.bias.map(|bias| b.gather(bias, order, 0)));
        layer.x = Weighted { x: layer.x, weights, bias: bias.transpose()?, ..inner }.emit(b)?;
    }
    layer.weights = b.gather(layer.weights, order, b.rank(layer.weights) - 1)?;
    layer.emit(b)
}

fn channel_count(b: &Builder, value: Value) -> Match<usize> {
    b.shape(value).last().and_then(|size| size.size()).ok_or(Miss)
}

struct Tracer<'a> {
    b: &'a Builder,
    /// Where each channel was computed, with its position in what the convolution reads.
    origins: Vec<(Channel, usize)>,
    shuffled: bool,
}

impl Tracer<'_> {
    /// Follows some channels of `value`, each with its position.
    fn trace(&mut self, value: Value, wanted: Vec<(usize, usize)>, steps: usize) -> Match<()> {
        let (b, last) = (self.b, self.b.rank(value) - 1);
        let moved =
            |to: &dyn Fn(usize) -> usize| wanted.iter().map(|&(channel, position)| (to(channel), position)).collect();
        let node = b.producer(value).filter(|_| steps > 0 && !wanted.is_empty());
        match node.map(|node| (&node.op, node.inputs.as_slice(), node.outputs.as_slice())) {
            Some((&Op::Concat { axis }, parts, _)) if axis == last => {
                let mut start = 0;
                for &part in parts {
                    let inside = start..start + channel_count(b, part)?;
                    let own = wanted.iter().filter(|(channel, _)| inside.contains(channel));
                    self.trace(part, own.map(|&(channel, position)| (channel - start, position)).collect(), steps - 1)?;
                    start = inside.end;
                }
                Ok(())
            }
            Some((Op::Slice(spans), &[x], _))
                if spans.iter().all(|span| span.step == 1) && b.shape(x)[..last] == b.shape(value)[..last] =>
            {
                let start = spans[last].start.size().ok_or(Miss)?;
                self.trace(x, moved(&|channel| start + channel), steps - 1)
            }
            Some((&Op::Split { axis, .. }, &[x], parts)) if axis == last => {
                let earlier = parts.iter().take_while(|&&part| part != value).map(|&part| channel_count(b, part));
                let start = earlier.sum::<Match<usize>>()?;
                self.trace(x, moved(&|channel| start + channel), steps - 1)
            }
            Some(_) if let Ok((source, groups, size)) = channel_shuffle(b, value) => {
                self.shuffled = true;
                self.trace(source, moved(&|channel| channel % groups * size + channel / groups), steps - 1)
            }
            _ => {
                self.origins.extend(wanted.iter().map(|&(channel, position)| ((value, channel), position)));
                Ok(())
            }
        }
    }
}

/// The source, and the number and size of its groups of channels, if `value` takes one from each group in turn.
fn channel_shuffle(b: &Builder, value: Value) -> Match<(Value, usize, usize)> {
    let shuffle = Shuffle::of(b, value);
    let ([0, 2, 1] | [1, 0], [.., groups, size]) = (&shuffle.perm[..], &shuffle.factors[..]) else { return Err(Miss) };
    let (groups, size) = groups.size().zip(size.size()).ok_or(Miss)?;
    require(b.shape(shuffle.source) == b.shape(value) && groups * size == channel_count(b, value)?)?;
    Ok((shuffle.source, groups, size))
}
