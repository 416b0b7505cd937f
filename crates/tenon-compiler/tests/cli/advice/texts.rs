//! Finds the help texts in the sources.
//!
//! A help text is a string in the argument of `with_help`, or in the value of something named `help` or `HELP`.

use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use walkdir::WalkDir;

use crate::sandbox::repository;

/// A string literal, which may be a format.
#[derive(Debug)]
pub(super) struct Text(String);

impl Text {
    /// Whether `help` has every word of it, in order and with anything for each `{}`.
    pub(super) fn is_in(&self, help: &str) -> bool {
        let mut fixed_parts = self.0.split(['{', '}']).step_by(2);
        fixed_parts.try_fold(help, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    }
}

pub(super) fn naming_a_flag() -> Vec<Text> {
    let mut texts = Vec::new();
    for folder in fs::read_dir(repository().join("crates")).unwrap() {
        for file in WalkDir::new(folder.unwrap().path().join("src")).into_iter().map(Result::unwrap) {
            if file.path().extension().is_some_and(|extension| extension == "rs") {
                let source = fs::read_to_string(file.path()).unwrap();
                collect(source.parse().unwrap(), false, file.path(), &mut texts);
            }
        }
    }
    texts.retain(|Text(text)| text.split(' ').any(|word| word.starts_with("--")));
    texts
}

fn names_help(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(name) if name == "help" || name == "HELP")
}

fn collect(tokens: TokenStream, is_inside_help: bool, file: &Path, texts: &mut Vec<Text>) {
    let (mut is_help, mut previous) = (is_inside_help, String::new());
    for token in tokens {
        match &token {
            TokenTree::Group(argument) if previous == "with_help" => {
                let count = texts.len();
                collect(argument.stream(), true, file, texts);
                let is_traced = texts.len() > count || argument.stream().into_iter().any(|token| names_help(&token));
                assert!(is_traced, "in {}, give {argument} as a literal, or name it help", file.display());
            }
            TokenTree::Group(group) => collect(group.stream(), is_help, file, texts),
            TokenTree::Literal(literal) if is_help => {
                let literal = literal.to_string().replace("\\\"", "\"");
                let lines = literal.split("\\\n").map(str::trim_start);
                texts
                    .extend(String::from_iter(lines).strip_prefix('"').map(|text| Text(text[..text.len() - 1].into())));
            }
            TokenTree::Punct(end) if matches!(end.as_char(), ';' | ',') => is_help = is_inside_help,
            _ => is_help |= names_help(&token) && previous != "." && previous != "fn",
        }
        previous = if let TokenTree::Group(_) = token { String::new() } else { token.to_string() };
    }
}
