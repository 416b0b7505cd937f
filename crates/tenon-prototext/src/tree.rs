//! A message without a schema.

use bytes::Bytes;

use crate::{Error, FromText, Position, Result};

/// Fields in the order written. A list `a: [1, 2]` is two fields named `a`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub value: Value,
    /// Where the name stands; absent for a field that did not come from text.
    pub position: Option<Position>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Wide enough for both `int64` and `uint64`.
    Integer(i128),
    Float(f64),
    /// An enum value, a boolean, `inf` or `nan`.
    Identifier(String),
    String(Bytes),
    Message(Message),
}

impl Message {
    pub fn fields_named<'m>(&'m self, name: &str) -> impl Iterator<Item = &'m Field> {
        self.fields.iter().filter(move |field| field.name == name)
    }

    /// A field that may stand at most once.
    pub fn single(&self, name: &str) -> Result<Option<&Field>> {
        let mut fields = self.fields_named(name);
        match (fields.next(), fields.next()) {
            (_, Some(second)) => Err(second.given_twice()),
            (first, None) => Ok(first),
        }
    }

    /// The value of a field that may stand at most once.
    pub fn optional<T: FromText>(&self, name: &str) -> Result<Option<T>> {
        self.single(name)?.map(T::from_field).transpose()
    }
}

impl Field {
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error { position: self.position, cause: cause.into() }
    }

    pub fn message(&self) -> Result<&Message> {
        match &self.value {
            Value::Message(message) => Ok(message),
            _ => Err(self.expected("a message in braces")),
        }
    }

    /// An enum's value, given by one of `names` or by its number.
    pub fn enum_number(&self, names: &[(&str, i32)]) -> Result<i32> {
        let Value::Identifier(word) = &self.value else {
            return i32::from_field(self).map_err(|_| self.expected("the name of an enum value, without quotes"));
        };
        let known = names.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        known
            .map(|&(_, number)| number)
            .ok_or_else(|| self.error(format!("`{word}` is not a value of `{}`", self.name)))
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match &self.value {
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Identifier(word) => format!("`{word}`"),
            Value::String(_) => "a string".to_owned(),
            Value::Message(_) => "a message".to_owned(),
        };
        self.error(format!("`{}` takes {what}, not {found}", self.name))
    }

    pub fn given_twice(&self) -> Error {
        self.error(format!("`{}` is given twice", self.name))
    }

    pub fn unknown(&self) -> Error {
        self.error(format!("there is no field `{}` here", self.name))
    }
}
