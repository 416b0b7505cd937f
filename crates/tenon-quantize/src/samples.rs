//! The calibration data, as the quantizer sees it.

use rayon::prelude::*;
use tenon_eval::Interpreter;
use tenon_ir::{Model, Result, Tensor, ensure, error};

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

    fn read(&self) -> Box<dyn Iterator<Item = Result<Sample>> + '_>;
}

impl Samples for Vec<Sample> {
    fn count(&self) -> usize {
        self.len()
    }

    fn read(&self) -> Box<dyn Iterator<Item = Result<Sample>> + '_> {
        Box::new(self.iter().cloned().map(Ok))
    }
}

/// Is told the name of a long step, how much of it is done, and how much there is.
pub type Progress<'a> = &'a dyn Fn(&str, usize, usize);

/// Calls `run` on each sample with its position, and hands the results to `collect` in order, a few at a time.
///
/// The calls share all cores, unless the model keeps state: then each sample sees what the one before it left.
pub(crate) fn run_all<T: Send>(
    model: &Model,
    samples: impl Iterator<Item = Result<Sample>>,
    run: impl Fn(&mut Interpreter, usize, &[Tensor]) -> Result<T> + Sync,
    mut collect: impl FnMut(Vec<T>),
) -> Result<()> {
    let run = |interpreter: &mut Interpreter, (position, sample): &(usize, Sample)| {
        let result = check_finite(model, sample).and_then(|()| run(interpreter, *position, &sample.inputs));
        result.map_err(|error| error.context(format_args!("calibrating on {}", sample.name)))
    };
    let mut samples = samples.enumerate().map(|(position, sample)| Ok((position, sample?))).peekable();
    ensure!(samples.peek().is_some(), "the calibration data holds no samples");
    let mut stateful = Interpreter::new(model);
    while samples.peek().is_some() {
        let batch = samples.by_ref().take(2 * rayon::current_num_threads()).collect::<Result<Vec<_>>>()?;
        let results: Vec<Result<T>> = match model.states.is_empty() {
            true => batch.par_iter().map(|sample| run(&mut Interpreter::new(model), sample)).collect(),
            false => batch.iter().map(|sample| run(&mut stateful, sample)).collect(),
        };
        collect(results.into_iter().collect::<Result<_>>()?);
    }
    Ok(())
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
