//! Gives each channel of an activation a scale of its own, on runtimes that have one for the whole tensor.
//!
//! Between layers that only ReLUs, pools, sums and the like separate, a channel can be multiplied by any positive
//! factor in the layers that make it and divided in those that read it (<https://arxiv.org/abs/1906.04721>). At the
//! price of one more op, a factor also gets through a [gated activation](crate::gates), or starts or ends in a float
//! part of the model. There a channel's mean can be taken out too.
//!
//! [`roles`] says what each op does with a factor, [`regions`] finds the channels that must share a factor,
//! [`channels`] measures them, [`balance`] chooses the factors, and [`rewrite`] applies them.

mod balance;
mod channels;
mod regions;
mod rewrite;
mod roles;

use tenon_ir::{Model, Result};
use tenon_passes::target::Target;

use crate::Options;
use crate::integer::Outline;
use crate::measure::Reference;
use crate::samples::{Progress, Samples, Subset};
use regions::Regions;

/// Fewer samples than this are too few to leave any out.
const MIN_SAMPLES: usize = 32;

/// Among the source nodes of an op that was added to scale or shift channels, and that must stay float to do any good.
pub(crate) const RESCALING: &str = "(rescaling)";

/// The same model on the samples, with the channels that rounding harms least, and activations in their integer forms.
pub(crate) fn equalize(
    model: &Model,
    target: &dyn Target,
    options: &Options,
    reference: &Reference,
    samples: &dyn Samples,
    progress: Progress,
) -> Result<Model> {
    let outline = Outline::new(model, target, options)?;
    let regions = Regions::new(model, &outline, target);
    // New inputs take some channels beyond their extremes. The ranges, which are set on all the samples, can allow for
    // that only if the factors have not seen them all.
    let some = Subset::spread(samples, samples.count().div_ceil(2).max(MIN_SAMPLES), model);
    let channels = channels::measure(model, &regions, reference, &some, progress)?;
    let changes = balance::choose(&model.graph, &regions, &channels, &outline);
    Ok(Model { graph: rewrite::apply(&model.graph, &regions, &changes, &outline)?, ..model.clone() })
}
