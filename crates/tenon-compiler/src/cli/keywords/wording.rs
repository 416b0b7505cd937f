//! Words a message for a Python caller: `--dim batch=1` becomes `dims={"batch": 1}`.

use clap::{Arg, Command};

use super::{Kind, commands, flags};

/// The message with a keyword in place of each flag. What stands in double quotes is a model's own, and stays.
pub fn reworded(message: &str) -> String {
    let commands = commands().map(|(_, command)| command);
    let mut text = String::new();
    let mut rest = message;
    while let Some(start) = rest.find(['"', '-']) {
        text += &rest[..start];
        rest = &rest[start..];
        let (replacement, length) = match keyword_at(rest, &commands) {
            Some(keyword) if !text.ends_with(char::is_alphanumeric) => keyword,
            _ => (rest[..quoted_length(rest)].to_owned(), quoted_length(rest)),
        };
        text += &replacement;
        rest = &rest[length..];
    }
    text + rest
}

/// The first paragraph of clap's message, without the placeholders of values.
pub(super) fn of_usage(error: &clap::Error) -> String {
    let message = error.to_string();
    let paragraph = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let words = paragraph.split_whitespace().map(|word| word.strip_prefix('<').map_or(word, after_placeholder));
    reworded(
        &words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").replace(" ':", "':").replace(" ' ", "' "),
    )
}

fn after_placeholder(word: &str) -> &str {
    word.split_once('>').map_or(word, |(_, rest)| rest)
}

/// The length of the quoted string that `text` starts with, or 1 if it starts with none.
fn quoted_length(text: &str) -> usize {
    let mut is_escaped = false;
    let closes = |&(_, c): &(usize, char)| {
        let closes = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    };
    text.char_indices().skip(1).find(closes).filter(|_| text.starts_with('"')).map_or(1, |(end, _)| end + 1)
}

/// The keyword for the flag that `text` starts with, and the length of that flag with its value.
fn keyword_at(text: &str, commands: &[Command]) -> Option<(String, usize)> {
    let long = text.strip_prefix("--")?.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()?;
    let length = "--".len() + long.len();
    if long == "no-optimize" {
        return Some(("optimize=\"off\"".into(), length));
    }
    let flag = commands.iter().flat_map(flags).find(|flag| flag.get_long() == Some(long))?;
    let keyword = flag.get_id();
    Some(match (Kind::of(flag), value_after(flag, &text[length..])) {
        (Kind::Flag | Kind::FlagOrDict, _) => (format!("{keyword}=True"), length),
        (_, None) => (keyword.to_string(), length),
        (kind, Some(value)) => (format!("{keyword}={}", literal(kind, value)), length + 1 + value.len()),
    })
}

/// The next word, if it is the flag's value and not the rest of the sentence.
fn value_after<'a>(flag: &Arg, text: &'a str) -> Option<&'a str> {
    let word =
        text.strip_prefix(['=', ' '])?.split(char::is_whitespace).next()?.trim_end_matches([',', '.', ';', ':', ')']);
    let is_listed = flag.get_possible_values().iter().any(|value| value.matches(word, false));
    let is_value =
        text.starts_with('=') || is_listed || word.contains(|c: char| c.is_ascii_digit() || "=-".contains(c));
    (is_value && !word.is_empty() && !word.starts_with("--")).then_some(word)
}

fn literal(kind: Kind, value: &str) -> String {
    match (kind, value.rsplit_once('=')) {
        (Kind::Dict | Kind::OneOrDict, Some((key, value))) => format!("{{{key:?}: {}}}", scalar_or_tuple(value)),
        (Kind::List, _) => format!("[{value:?}]"),
        _ => scalar_or_tuple(value),
    }
}

fn scalar_or_tuple(value: &str) -> String {
    let parts: Vec<&str> = value.split(['x', ',']).map(|part| if part == "?" { "None" } else { part }).collect();
    match parts.iter().all(|&part| part == "None" || part.parse::<f64>().is_ok()) {
        true if parts.len() > 1 => format!("({})", parts.join(", ")),
        true => value.to_owned(),
        false => format!("{value:?}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_become_keywords() {
        for (message, wanted) in [
            ("fix it with --input-shape or --dim", "fix it with input_shapes or dims"),
            ("as in --input-shape x=1x3, or --dim n=2.", r#"as in input_shapes={"x": (1, 3)}, or dims={"n": 2}."#),
            ("add --output-name=/neck/Relu", r#"add output_names=["/neck/Relu"]"#),
            ("--emit-header needs --profile micro", r#"emit_header=True needs profile="micro""#),
            (r#"the input "a\" --dim" is é--dim, -1 --nothing"#, r#"the input "a\" --dim" is é--dim, -1 --nothing"#),
        ] {
            assert_eq!(super::reworded(message), wanted);
        }
    }
}
