//! Reads the tokens of the text form.

use std::collections::HashMap;
use std::str::FromStr;

use crate::limits::MAX_NESTING;
use crate::{Error, Result, Symbol, ensure, error};

pub(super) struct Cursor<'a> {
    whole: &'a str,
    rest: &'a str,
    depth: usize,
    /// The fresh symbol for each `?number`.
    pub symbols: HashMap<&'a str, Symbol>,
    /// Seeds the elements that `...` stands for.
    pub elided: u64,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { whole: text, rest: text.trim_start_matches('\u{feff}'), depth: 0, symbols: HashMap::new(), elided: 0 }
    }

    pub(super) fn position(&self) -> String {
        let read = &self.whole[..self.whole.len() - self.rest.len()];
        let line = read.rsplit('\n').next().unwrap_or_default();
        format!("line {}, column {}", read.matches('\n').count() + 1, line.chars().count() + 1)
    }

    /// What follows, past any blanks on this line.
    pub(super) fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
        if self.rest.starts_with(';') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
        self.rest
    }

    pub(super) fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("{token:?}"))) }
    }

    pub(super) fn expected(&mut self, what: &str) -> Error {
        let found: String = self.peek().chars().take_while(|&c| c != '\n').take(20).collect();
        error!("expected {what}, found {found:?}")
    }

    pub(super) fn end(&mut self) -> Result<()> {
        self.skip_lines();
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> &'a str {
        let start = self.peek();
        self.rest = start.trim_start_matches(accepts);
        &start[..start.len() - self.rest.len()]
    }

    pub(super) fn word(&mut self) -> Result<&'a str> {
        match self.take_while(|c| c.is_ascii_alphanumeric() || c == '_') {
            "" => Err(self.expected("a word")),
            word => Ok(word),
        }
    }

    /// A number or a boolean.
    pub(super) fn literal<T: FromStr>(&mut self) -> Result<T> {
        let token = self.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        token.parse().map_err(|_| error!("{token:?} is no {}", std::any::type_name::<T>()))
    }

    /// A quoted string, with the escapes that Rust's `{:?}` writes.
    pub(super) fn string(&mut self) -> Result<String> {
        self.expect("\"")?;
        let (mut string, mut chars) = (String::new(), self.rest.chars());
        loop {
            let unescaped = match chars.next() {
                Some('"') => break,
                Some('\\') => match chars.next() {
                    Some('n') => Some('\n'),
                    Some('r') => Some('\r'),
                    Some('t') => Some('\t'),
                    Some('0') => Some('\0'),
                    Some('u') => {
                        let digits: String = chars.by_ref().skip(1).take_while(|&c| c != '}').collect();
                        u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                    }
                    other => other,
                },
                other => other,
            };
            string.push(unescaped.ok_or_else(|| error!("a string is not closed, or has a wrong escape"))?);
        }
        self.rest = chars.as_str();
        Ok(string)
    }

    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.eat("]") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_NESTING, "the text is nested deeper than the limit of {MAX_NESTING}");
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
