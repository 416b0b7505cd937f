//! Reads as much of a model as can be read.

use tenon_import::Session;
use tenon_ir::{DEFAULT_SIGNATURE, Error, Module, Result};
use tenon_passes::entries::keeping_weights_shared;
use tenon_passes::target::Unconstrained;
use tenon_passes::{Goal, Pipeline, Step};

use crate::{Cancellation, Format, Source, cut, entries};

pub(super) struct Reading {
    /// The source, with the signatures that were read.
    pub(super) source: Source,
    pub(super) session: Session,
    pub(super) outcome: Outcome,
}

pub(super) enum Outcome {
    Whole {
        imported: Module,
        optimized: Module,
    },
    /// A node is refused, whatever the target. `part` is the optimised model up to there, if there is any.
    Refused {
        error: Error,
        part: Option<Module>,
    },
}

/// Fails if the fault is not in a node: in the file as a whole, or in the options.
pub(super) fn read(source: &Source, cancellation: &Cancellation) -> Result<Reading> {
    let mut left_out = None;
    if let Some(all) = with_every_signature(source) {
        let mut session = all.session();
        match load(&all, &mut session, cancellation) {
            Ok([imported, optimized]) => {
                return Ok(Reading { source: all, session, outcome: Outcome::Whole { imported, optimized } });
            }
            Err(error) => left_out = Some(error),
        }
    }
    let mut session = source.session();
    let outcome = match load(source, &mut session, cancellation) {
        Ok([imported, optimized]) => {
            if let Some(error) = left_out {
                session.warn(format!("only one of the signatures is shown: {}", error.cause()));
            }
            Outcome::Whole { imported, optimized }
        }
        Err(error) if error.node().is_none() && session.unsupported().is_empty() => return Err(error),
        Err(error) => Outcome::Refused { part: part_before(&error, source, &session, cancellation), error },
    };
    Ok(Reading { source: source.clone(), session, outcome })
}

/// The model as it is imported, and after the optimisations that suit every target.
fn load(source: &Source, session: &mut Session, cancellation: &Cancellation) -> Result<[Module; 2]> {
    let imported = source.load_entries(session)?;
    let (deployed, observer) = (source.resolved_format()?.is_deployed(), &mut |_: Step| cancellation.check());
    let mut pipeline = Pipeline { target: &Unconstrained, goal: Goal::Size, deployed, observer };
    let optimized = keeping_weights_shared(imported.clone(), |entry| pipeline.optimize(entry))?;
    Ok([imported, optimized])
}

/// If the file has several signatures and the user chose no part of it: all of them, with the default one first.
fn with_every_signature(source: &Source) -> Option<Source> {
    let is_cut = !source.input_names.is_empty() || !source.output_names.is_empty();
    let is_chosen =
        is_cut || !source.entries.is_empty() || source.all_signatures || !source.named_signatures().is_empty();
    let format = source.resolved_format().ok().filter(|_| !is_chosen)?;
    let mut all = source.clone();
    all.signatures = entries::offered(format, &mut source.session()).ok()?.into_iter().map(|it| it.key).collect();
    if format == Format::TensorFlow {
        all.signatures.sort_by_key(|key| key != DEFAULT_SIGNATURE);
    }
    Some(all).filter(|all| all.signatures.len() > 1)
}

fn part_before(error: &Error, source: &Source, failed: &Session, cancellation: &Cancellation) -> Option<Module> {
    let optimized =
        |part: &Source, session: &mut Session| load(part, session, cancellation).map(|[_, optimized]| optimized);
    cut::part_before(failed.culprit(error)?, source, &Source::session, &optimized).map(|(_, part)| part)
}
