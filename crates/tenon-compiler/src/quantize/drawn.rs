//! Random inputs, on which a model that comes without calibration data is tried.

use tenon_ir::{Model, Result, Type};
use tenon_quantize::{Sample, Samples};

use crate::VerifyOptions;
use crate::verify::seeded;

pub(super) struct Drawn<'a>(pub(super) &'a Model);

impl Samples for Drawn<'_> {
    /// More than the quantizer takes. Only those that it reads are drawn.
    fn count(&self) -> usize {
        64
    }

    fn read(&self, wanted: &dyn Fn(usize) -> bool, take: &mut dyn FnMut(Sample) -> Result<()>) -> Result<()> {
        let types: Vec<Type> = self.0.named_inputs().map(|(_, input)| self.0.graph.ty(input).clone()).collect();
        (0..self.count()).filter(|&position| wanted(position)).try_for_each(|position| {
            let inputs =
                seeded::inputs(self.0, &types, &VerifyOptions { seed: position as u64, ..Default::default() })?;
            take(Sample { name: "drawn inputs".into(), inputs })
        })
    }
}
