//! What the calibration data holds for each input, and whether scales can be taken from it.

use tenon_ir::{Model, Result, error};

use crate::samples::Samples;

/// The least and the greatest number that the calibration data has for an input.
#[derive(Debug, Clone, PartialEq)]
pub struct InputRange {
    pub name: String,
    pub low: f32,
    pub high: f32,
}

/// Refuses numbers that are not finite, and data that never varies.
pub(crate) fn survey(model: &Model, samples: &dyn Samples) -> Result<Vec<InputRange>> {
    let unseen = |port: &tenon_ir::Port| InputRange { name: port.name.clone(), low: f32::MAX, high: f32::MIN };
    let mut ranges: Vec<InputRange> = model.inputs.iter().map(unseen).collect();
    let (mut first, mut are_all_alike) = (None, samples.count() > 1);
    samples.read(&|_| true, &mut |sample| {
        are_all_alike &= *first.get_or_insert_with(|| sample.inputs.clone()) == sample.inputs;
        for (range, tensor) in ranges.iter_mut().zip(&sample.inputs) {
            for number in tensor.to_f32s() {
                if !number.is_finite() {
                    let error = error!("the input {:?} holds {number}", range.name);
                    return Err(sample.blame(error.with_help("leave that sample out: no scale can cover it")));
                }
                (range.low, range.high) = (range.low.min(number), range.high.max(number));
            }
        }
        Ok(())
    })?;
    ranges.retain(|range| range.low <= range.high);
    // One input may well be constant, as a mask or an empty cache is.
    let constant = ranges.first().filter(|_| ranges.iter().all(|range| range.low == range.high));
    let sameness = match constant {
        Some(InputRange { name, low, .. }) => format!("every number for the input {name:?} is {low}"),
        None if are_all_alike && !ranges.is_empty() => format!("its {} samples are all the same", samples.count()),
        None => return Ok(ranges),
    };
    Err(error!("the calibration data never varies: {sameness}")
        .with_help("calibrate on about 100 typical inputs of the model"))
}
