//! Parses the values of options from text, for the command line and for Python.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::Source;
use crate::words::Words;

/// One of an enum's words, which the help lists. A flag that uses this also sets `ignore_case`.
pub(crate) fn word<T: Words>() -> impl TypedValueParser<Value = T> {
    word_where(|_| true)
}

/// As [`word`], for the values that a flag allows.
pub(crate) fn word_where<T: Words>(allows: fn(T) -> bool) -> impl TypedValueParser<Value = T> {
    let allowed = T::WORDS.iter().filter(|&&(_, value)| allows(value)).map(|&(word, _)| word);
    PossibleValuesParser::new(allowed).try_map(|word| T::from_word(&word))
}

/// `NAME=1x3x224x224`. Commas and brackets are taken too, as people paste shapes from Python.
pub(crate) fn named_shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let (name, shape) = text.rsplit_once('=').ok_or("it needs the input's name, as in image=1x3x224x224")?;
    let shape = shape.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']).trim_end_matches(',');
    let is_dynamic = |text: &str| ["?", "-1", "none"].iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    let dim = |text| if is_dynamic(text) { Ok(Source::DYNAMIC) } else { size(text) };
    let sizes = if shape.is_empty() { Ok(Vec::new()) } else { shape.split(['x', 'X', ',']).map(dim).collect() };
    Ok((name.to_owned(), sizes?))
}

/// `NAME=16000`, `NAME=false` or `NAME=480,640`
pub(crate) fn named_numbers(text: &str) -> Result<(String, Vec<f64>), String> {
    let (name, list) = text.rsplit_once('=').ok_or("it needs the input's name, as in rate=16000")?;
    let number = |text: &str| match (text.trim().to_lowercase().parse::<bool>(), text.trim().parse::<i64>()) {
        (Ok(truth), _) => Ok(f64::from(truth)),
        (_, Ok(integer)) if integer as f64 as i128 != integer.into() => Err(format!("{integer} has too many digits")),
        _ => text.trim().parse().map_err(|_| format!("{text:?} is not a number, true or false")),
    };
    let numbers = list.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']).split(',').map(number);
    Ok((name.to_owned(), numbers.collect::<Result<_, _>>()?))
}

/// `NAME=1`
pub(crate) fn named_size(text: &str) -> Result<(String, usize), String> {
    let (name, value) = text.rsplit_once('=').ok_or("it needs the dim's name, as in batch=1")?;
    Ok((name.to_owned(), size(value)?))
}

/// `IN=OUT`
pub(crate) fn pair(text: &str) -> Result<(String, String), String> {
    let (input, output) = text.split_once('=').ok_or("it needs two names, as in state_in=state_out")?;
    Ok((input.to_owned(), output.to_owned()))
}

/// A finite number that is not negative.
pub(crate) fn magnitude(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| format!("{text:?} is not a number from 0 up"))
}

fn size(text: &str) -> Result<usize, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is not a size, which is a whole number from 0 up"))
}
