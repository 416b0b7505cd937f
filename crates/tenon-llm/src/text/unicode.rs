//! The facts about characters that a tokenizer needs, as sorted tables. Composition comes from the crate that the
//! `tokenizers` package uses, so that both know the same characters.

use unicode_general_category::get_general_category;
use unicode_normalization_alignments::UnicodeNormalization;
use unicode_normalization_alignments::char::{canonical_combining_class, compose, decompose_canonical};

/// They are composed by arithmetic, and need no taking apart.
const HANGUL_SYLLABLES: std::ops::RangeInclusive<char> = '\u{AC00}'..='\u{D7A3}';

/// The first character of each run that has one value, with that value.
fn runs(value: impl Fn(char) -> i32) -> Vec<[i32; 2]> {
    let mut runs: Vec<[i32; 2]> =
        (char::MIN..=char::MAX).map(|character| [character as i32, value(character)]).collect();
    runs.dedup_by_key(|[_, value]| *value);
    runs
}

/// Runs of 1 for letters, 2 for numbers, 3 for white space, and 0 for the rest.
pub(super) fn classes() -> Vec<[i32; 2]> {
    runs(|character| match get_general_category(character).abbreviation().as_bytes()[0] {
        b'L' => 1,
        b'N' => 2,
        _ if character.is_whitespace() => 3,
        _ => 0,
    })
}

pub(super) fn combining_classes() -> Vec<[i32; 2]> {
    runs(|character| canonical_combining_class(character).into())
}

fn decomposable() -> impl Iterator<Item = (char, Vec<char>)> {
    (char::MIN..=char::MAX).filter(|character| !HANGUL_SYLLABLES.contains(character)).filter_map(|character| {
        let mut parts = Vec::new();
        decompose_canonical(character, |part| parts.extend((part != character).then_some(part)));
        (!parts.is_empty()).then_some((character, parts))
    })
}

/// A character, and up to four that it is made of.
pub(super) fn decompositions() -> Vec<[i32; 5]> {
    let row = |(whole, parts): (char, Vec<char>)| {
        std::array::from_fn(|at| if at == 0 { whole as i32 } else { parts.get(at - 1).map_or(0, |&part| part as i32) })
    };
    decomposable().map(row).collect()
}

/// Two characters, and the one that they make.
pub(super) fn compositions() -> Vec<[i32; 3]> {
    let row = |(whole, parts): (char, Vec<char>)| {
        let (&last, others) = parts.split_last()?;
        let (first, _) = others.iter().copied().nfc().next()?;
        (compose(first, last) == Some(whole)).then_some([first as i32, last as i32, whole as i32])
    };
    let mut rows: Vec<[i32; 3]> = decomposable().filter_map(row).collect();
    rows.sort_unstable();
    rows
}
