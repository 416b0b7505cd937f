//! The grammar: text to a [`Message`].

use crate::lexer::{Lexer, Token};
use crate::{Error, Field, Message, Position, Result, Value};

/// How deep messages may nest. Protobuf's own readers stop at the same depth.
pub const MAX_NESTING: usize = 100;

pub fn parse(text: &[u8]) -> Result<Message> {
    let mut lexer = Lexer::new(text)?;
    let (token, position) = lexer.next_token()?;
    let mut parser = Parser { lexer, token, position, depth: 0 };
    parser.fields_until(&Token::End)
}

struct Parser<'t> {
    lexer: Lexer<'t>,
    token: Token<'t>,
    position: Position,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn advance(&mut self) -> Result<Token<'t>> {
        let (token, position) = self.lexer.next_token()?;
        self.position = position;
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn accept(&mut self, symbol: u8) -> Result<bool> {
        let found = self.token == Token::Symbol(symbol);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expected(&self, what: &str) -> Error {
        Error::at(self.position, format!("expected {what}, found {}", self.token.describe()))
    }

    /// Leaves `end` unread.
    fn fields_until(&mut self, end: &Token) -> Result<Message> {
        let mut message = Message::default();
        while self.token != *end && self.token != Token::End {
            self.field(&mut message.fields)?;
            let _separated = self.accept(b',')? || self.accept(b';')?;
        }
        Ok(message)
    }

    fn field(&mut self, fields: &mut Vec<Field>) -> Result<()> {
        let position = Some(self.position);
        let name = self.field_name()?;
        let has_colon = self.accept(b':')?;
        if !has_colon && !matches!(self.token, Token::Symbol(b'{' | b'<' | b'[')) {
            return Err(self.expected(&format!("`:` or `{{` after `{name:.40}`")));
        }
        if !self.accept(b'[')? {
            fields.push(Field { name, value: self.value()?, position });
            return Ok(());
        }
        while !self.accept(b']')? {
            fields.push(Field { name: name.clone(), value: self.value()?, position });
            if !self.accept(b',')? && self.token != Token::Symbol(b']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        Ok(())
    }

    /// A plain name, or that of an extension or an `Any`, which keeps its brackets.
    fn field_name(&mut self) -> Result<String> {
        // A list repeats its name for each element, so a long one would multiply the size of the file.
        const LONGEST: usize = 256;
        let start = self.position;
        let mut name = String::new();
        let bracketed = self.token == Token::Symbol(b'[');
        loop {
            match self.token {
                Token::Identifier(word) => name.push_str(word),
                Token::Symbol(symbol @ (b'[' | b'.' | b'/' | b']')) if bracketed => name.push(char::from(symbol)),
                _ => return Err(self.expected("a field name")),
            }
            if name.len() > LONGEST {
                return Err(Error::at(start, format!("a field name is longer than {LONGEST} characters")));
            }
            if self.advance()? == Token::Symbol(b']') || !bracketed {
                return Ok(name);
            }
        }
    }

    fn value(&mut self) -> Result<Value> {
        match self.token {
            Token::Symbol(b'{') => self.message(b'}'),
            Token::Symbol(b'<') => self.message(b'>'),
            Token::String(_) => self.adjacent_strings(),
            _ => self.scalar(),
        }
    }

    fn message(&mut self, close: u8) -> Result<Value> {
        let start = self.position;
        if self.depth == MAX_NESTING {
            return Err(Error::at(start, format!("messages nest more than {MAX_NESTING} deep")));
        }
        self.advance()?;
        self.depth += 1;
        let message = self.fields_until(&Token::Symbol(close))?;
        self.depth -= 1;
        if !self.accept(close)? {
            return Err(Error::at(start, format!("the file ends before this message's `{}`", char::from(close))));
        }
        Ok(Value::Message(message))
    }

    fn adjacent_strings(&mut self) -> Result<Value> {
        let mut bytes = Vec::new();
        while let Token::String(part) = &mut self.token {
            bytes.append(part);
            self.advance()?;
        }
        Ok(Value::String(bytes.into()))
    }

    fn scalar(&mut self) -> Result<Value> {
        let negative = self.accept(b'-')?;
        let value = match self.token {
            Token::Identifier(word) if !negative => Some(Value::Identifier(word.to_owned())),
            Token::Identifier(word) => word.parse().ok().map(|special: f64| Value::Float(-special)),
            Token::Number(digits) => number(digits, negative),
            _ => return Err(self.expected("a value")),
        };
        let value = value.ok_or_else(|| self.expected("a number"))?;
        self.advance()?;
        Ok(value)
    }
}

fn number(text: &str, negative: bool) -> Option<Value> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'0'..=b'9', ..] => (&text[1..], 8),
        _ => (text, 10),
    };
    match u64::from_str_radix(digits, radix) {
        // Writers print the float -0.0 as `-0`, which an integer cannot hold.
        Ok(0) if negative => Some(Value::Float(-0.0)),
        Ok(magnitude) => Some(Value::Integer(if negative { -i128::from(magnitude) } else { magnitude.into() })),
        Err(_) if radix == 10 => {
            let magnitude: f64 = text.strip_suffix(['f', 'F']).unwrap_or(text).parse().ok()?;
            Some(Value::Float(if negative { -magnitude } else { magnitude }))
        }
        Err(_) => None,
    }
}
