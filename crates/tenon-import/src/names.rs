//! The refusal of a name that the model does not have.

use tenon_ir::{Error, error};

const MAX_LISTED: usize = 12;

/// "The model has no `kind` named `name`", with all the names if they are few, and else the nearest.
pub fn unknown_name<S: AsRef<str>>(kind: &str, name: &str, known: impl IntoIterator<Item = S>) -> Error {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let error = error!("the model has no {kind} named {name:?}");
    let likeness = |other: &&String| strsim::normalized_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let Some(nearest) = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) else { return error };
    if likeness(&nearest) >= 0.6 || known.len() > MAX_LISTED {
        return error.with_help(format!("the nearest name is {nearest:?}"));
    }
    let quoted: Vec<String> = known.iter().map(|name| format!("{name:?}")).collect();
    error.with_help(format!("it has {}", quoted.join(", ")))
}
