//! The calibration data, as the quantizer sees it.

use rayon::prelude::*;
use tenon_eval::Interpreter;
use tenon_ir::{Model, Result, Tensor, error};

/// A tensor for each of a model's inputs.
#[derive(Debug, Clone)]
pub struct Sample {
    /// Where it comes from, for messages.
    pub name: String,
    pub inputs: Vec<Tensor>,
}

/// Samples that can be read several times, in the same order, without being in memory together.
pub trait Samples {
    fn count(&self) -> usize;

    /// Hands each sample whose position is `wanted` to `take`.
    fn read(&self, wanted: &dyn Fn(usize) -> bool, take: &mut dyn FnMut(Sample) -> Result<()>) -> Result<()>;
}

impl Samples for Vec<Sample> {
    fn count(&self) -> usize {
        self.len()
    }

    fn read(&self, wanted: &dyn Fn(usize) -> bool, take: &mut dyn FnMut(Sample) -> Result<()>) -> Result<()> {
        (0..self.len()).filter(|&position| wanted(position)).try_for_each(|position| take(self[position].clone()))
    }
}

/// Is told the name of a long step, how much of it is done, and how much there is. An error stops the work.
pub type Progress<'a> = &'a dyn Fn(&str, usize, usize) -> Result<()>;

/// Calls `run` on the first `count` samples with their positions, and hands the results to `collect`, a few at a time.
///
/// The calls share all cores, unless the model keeps state: then each sample sees what the one before it left.
pub(crate) fn run_all<T: Send>(
    model: &Model,
    samples: &dyn Samples,
    count: usize,
    run: impl Fn(&mut Interpreter, usize, &[Tensor]) -> Result<T> + Sync,
    mut collect: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let run = |interpreter: &mut Interpreter, (position, sample): (usize, Sample)| {
        let result = check_finite(model, &sample).and_then(|()| run(interpreter, position, &sample.inputs));
        result.map_err(|error| error.context(format_args!("calibrating on {}", sample.name)))
    };
    let mut stateful = Interpreter::new(model);
    let mut run_batch = |batch: Vec<(usize, Sample)>| {
        let results: Vec<Result<T>> = match model.states.is_empty() {
            true => batch.into_par_iter().map(|sample| run(&mut Interpreter::new(model), sample)).collect(),
            false => batch.into_iter().map(|sample| run(&mut stateful, sample)).collect(),
        };
        collect(results.into_iter().collect::<Result<_>>()?)
    };
    let (mut batch, mut positions) = (Vec::new(), 0..);
    samples.read(&|position| position < count, &mut |sample| {
        batch.extend(positions.next().zip(Some(sample)));
        if batch.len() < 2 * rayon::current_num_threads() { Ok(()) } else { run_batch(std::mem::take(&mut batch)) }
    })?;
    run_batch(batch)
}

fn check_finite(model: &Model, sample: &Sample) -> Result<()> {
    for (port, tensor) in model.inputs.iter().zip(&sample.inputs).filter(|(_, tensor)| tensor.dtype().is_float()) {
        if let Some(number) = tensor.to_f32s().into_iter().find(|number| !number.is_finite()) {
            let error = error!("the input {:?} holds {number}", port.name);
            return Err(error.with_help("leave that sample out: no scale can cover it"));
        }
    }
    Ok(())
}
