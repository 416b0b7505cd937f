//! The calibration data, as the quantizer sees it.

use rayon::prelude::*;
use tenon_eval::Interpreter;
use tenon_ir::{Error, Model, Result, Tensor};

use crate::cost::affordable_runs;

/// A tensor for each of a model's inputs.
#[derive(Debug, Clone)]
pub struct Sample {
    /// Where it comes from, for messages.
    pub name: String,
    pub inputs: Vec<Tensor>,
}

impl Sample {
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.context(format_args!("calibrating on {}", self.name))
    }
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

/// The inputs that a model is quantized and judged on.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    /// The user's typical inputs.
    Calibration(&'a dyn Samples),
    /// Random numbers. They cannot set a scale or give a figure, but they do show a ruined model.
    Drawn(&'a dyn Samples),
}

/// Some of a set of samples.
pub(crate) struct Subset<'a> {
    all: &'a dyn Samples,
    /// Sorted.
    positions: Vec<usize>,
}

impl<'a> Subset<'a> {
    /// At most `count` samples. Data is often sorted by class, so they come from all over it, unless each sample must
    /// follow the one before.
    pub(crate) fn spread(all: &'a dyn Samples, count: usize, model: &Model) -> Self {
        let count = count.min(all.count());
        let extent = if model.states.is_empty() { all.count() } else { count };
        Self { all, positions: (0..count).map(|taken| taken * extent / count).collect() }
    }

    /// The samples to set ranges with, and those to measure on. Only plenty of data is divided between the two.
    pub(crate) fn divide(all: &'a dyn Samples, model: &Model) -> [Self; 2] {
        const PLENTY: usize = 50;
        const HELD_OUT_SHARE: usize = 5;
        let measured = affordable_runs(&model.graph, 16, 256);
        if all.count() < PLENTY {
            return [all.count(), measured].map(|count| Self::spread(all, count, model));
        }
        let mut held_out = Self::spread(all, measured.min(all.count() / HELD_OUT_SHARE), model);
        if !model.states.is_empty() {
            // A state goes furthest in a long run, so the first samples are run for the ranges too.
            return [Self::spread(all, all.count(), model), held_out];
        }
        // A step that divides the data's own period, as of classes taken in turn, would hold out whole classes.
        let step = all.count() / held_out.count();
        held_out.positions.iter_mut().enumerate().for_each(|(taken, position)| *position += taken % step);
        let others = (0..all.count()).filter(|&position| !held_out.contains(position));
        [Self { all, positions: others.collect() }, held_out]
    }

    fn contains(&self, position: usize) -> bool {
        self.positions.binary_search(&position).is_ok()
    }
}

impl Samples for Subset<'_> {
    fn count(&self) -> usize {
        self.positions.len()
    }

    fn read(&self, wanted: &dyn Fn(usize) -> bool, take: &mut dyn FnMut(Sample) -> Result<()>) -> Result<()> {
        self.all.read(&|position| self.positions.binary_search(&position).is_ok_and(wanted), take)
    }
}

/// Is told the name of a long step, how much of it is done, and how much there is. An error stops the work.
pub type Progress<'a> = &'a dyn Fn(&str, usize, usize) -> Result<()>;

/// Calls `run` on the samples with their positions, and hands the results to `collect`, a few at a time.
///
/// The calls share all cores, unless the model keeps state: then each sample sees what the one before it left.
pub(crate) fn run_all<T: Send>(
    model: &Model,
    samples: &dyn Samples,
    run: impl Fn(&mut Interpreter, usize, &[Tensor]) -> Result<T> + Sync,
    mut collect: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let run = |interpreter: &mut Interpreter, (position, sample): (usize, Sample)| {
        run(interpreter, position, &sample.inputs).map_err(|error| sample.blame(error))
    };
    // Random ops draw other numbers for each sample, and the same ones for every model that runs on it.
    let seeded = |position: usize| Interpreter::new(model).with_seed(position as u16);
    let mut stateful = seeded(0);
    let mut run_batch = |batch: Vec<(usize, Sample)>| {
        let results: Vec<Result<T>> = match model.states.is_empty() {
            true => batch.into_par_iter().map(|sample| run(&mut seeded(sample.0), sample)).collect(),
            false => batch.into_iter().map(|sample| run(&mut stateful, sample)).collect(),
        };
        collect(results.into_iter().collect::<Result<_>>()?)
    };
    let (mut batch, mut positions) = (Vec::new(), 0..);
    samples.read(&|_| true, &mut |sample| {
        batch.extend(positions.next().zip(Some(sample)));
        if batch.len() < 2 * rayon::current_num_threads() { Ok(()) } else { run_batch(std::mem::take(&mut batch)) }
    })?;
    run_batch(batch)
}

/// What `run` gives for each of the samples, for results that are small enough to be kept.
pub(crate) fn results_of<T: Send>(
    model: &Model,
    samples: &dyn Samples,
    run: impl Fn(&mut Interpreter, usize, &[Tensor]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    run_all(model, samples, run, |batch| {
        results.extend(batch);
        Ok(())
    })?;
    Ok(results)
}
