//! Tokens. The lexer reads bytes, since comments and strings need not be UTF-8.

use crate::{Error, Position, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token<'t> {
    Identifier(&'t str),
    /// Without its sign, and not yet known to be well formed.
    Number(&'t str),
    String(Vec<u8>),
    Symbol(u8),
    End,
}

impl Token<'_> {
    pub(crate) fn describe(&self) -> String {
        match self {
            Token::Identifier(word) | Token::Number(word) => format!("`{word:.40}`"),
            Token::String(_) => "a string".to_owned(),
            Token::Symbol(symbol) => format!("`{}`", char::from(*symbol)),
            Token::End => "the end of the file".to_owned(),
        }
    }
}

pub(crate) struct Lexer<'t> {
    rest: &'t [u8],
    position: Position,
}

impl<'t> Lexer<'t> {
    pub(crate) fn new(text: &'t [u8]) -> Result<Self> {
        let position = Position { line: 1, column: 1 };
        if text.starts_with(b"\xFF\xFE") || text.starts_with(b"\xFE\xFF") {
            return Err(Error::at(position, "the text is UTF-16; save it as UTF-8"));
        }
        Ok(Self { rest: text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text), position })
    }

    pub(crate) fn next_token(&mut self) -> Result<(Token<'t>, Position)> {
        self.skip_blanks_and_comments();
        let start = self.position;
        let token = match *self.rest {
            [] => Token::End,
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                Token::Identifier(self.word(|_, byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Token::Number(self.word(|before, byte| {
                byte.is_ascii_alphanumeric() || byte == b'.' || matches!((before, byte), (b'e' | b'E', b'+' | b'-'))
            })),
            [quote @ (b'"' | b'\''), ..] => Token::String(self.string(quote)?),
            [symbol, ..] if symbol.is_ascii_punctuation() => {
                self.advance();
                Token::Symbol(symbol)
            }
            [byte, ..] => {
                let character = self.rest.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
                let found = character.map_or(format!("byte {byte:#04x}"), |c| format!("character {c:?}"));
                return Err(Error::at(start, format!("unexpected {found}")));
            }
        };
        Ok((token, start))
    }

    fn advance(&mut self) -> Option<u8> {
        let (&byte, rest) = self.rest.split_first()?;
        self.rest = rest;
        let Position { line, column } = &mut self.position;
        match byte {
            b'\r' if rest.starts_with(b"\n") => {}
            b'\n' | b'\r' => (*line, *column) = (line.saturating_add(1), 1),
            0x80..=0xBF => {} // Continues a UTF-8 character.
            _ => *column = column.saturating_add(1),
        }
        Some(byte)
    }

    fn advance_while(&mut self, accept: impl Fn(u8) -> bool) {
        while self.rest.first().is_some_and(|&byte| accept(byte)) {
            self.advance();
        }
    }

    fn skip_blanks_and_comments(&mut self) {
        loop {
            self.advance_while(|byte| byte.is_ascii_whitespace() || byte == 0x0B);
            if !self.rest.starts_with(b"#") {
                return;
            }
            self.advance_while(|byte| byte != b'\n' && byte != b'\r');
        }
    }

    /// The longest run of ASCII bytes that `continues` accepts, given the byte before each.
    fn word(&mut self, continues: impl Fn(u8, u8) -> bool) -> &'t str {
        let text = self.rest;
        let length = 1 + text.windows(2).take_while(|pair| continues(pair[0], pair[1])).count();
        for _ in 0..length {
            self.advance();
        }
        str::from_utf8(&text[..length]).unwrap_or_default()
    }

    fn string(&mut self, quote: u8) -> Result<Vec<u8>> {
        let start = self.position;
        self.advance();
        let mut bytes = Vec::new();
        loop {
            let here = self.position;
            match self.advance() {
                None | Some(b'\n' | b'\r') => return Err(Error::at(start, "this string is not closed on its line")),
                Some(byte) if byte == quote => return Ok(bytes),
                Some(b'\\') => self.escape(&mut bytes).ok_or_else(|| Error::at(here, "malformed escape sequence"))?,
                Some(byte) => bytes.push(byte),
            }
        }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self, bytes: &mut Vec<u8>) -> Option<()> {
        if let [b'0'..=b'7', ..] = self.rest {
            bytes.push(u8::try_from(self.digits(8, 1, 3)?).ok()?);
            return Some(());
        }
        let byte = match self.advance()? {
            b'a' => 0x07,
            b'b' => 0x08,
            b'f' => 0x0C,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0B,
            b'x' | b'X' => u8::try_from(self.digits(16, 1, 2)?).ok()?,
            itself @ (b'?' | b'\\' | b'\'' | b'"') => itself,
            letter @ (b'u' | b'U') => {
                let count = if letter == b'u' { 4 } else { 8 };
                let character = char::from_u32(self.digits(16, count, count)?)?;
                bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
                return Some(());
            }
            _ => return None,
        };
        bytes.push(byte);
        Some(())
    }

    fn digits(&mut self, radix: u32, fewest: usize, most: usize) -> Option<u32> {
        let (mut number, mut count) = (0, 0);
        while count < most
            && let Some(digit) = self.rest.first().and_then(|&byte| char::from(byte).to_digit(radix))
        {
            (number, count) = (number * radix + digit, count + 1);
            self.advance();
        }
        (count >= fewest).then_some(number)
    }
}
