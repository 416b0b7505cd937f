//! A reader of [protobuf's text format](https://protobuf.dev/reference/protobuf/textformat-spec/).
//!
//! [`parse`] gives a tree that needs no schema. [`from_text`] fills a struct whose fields [`text_fields!`] lists,
//! so that one declaration of a message serves both its binary and its text form.

mod error;
mod lexer;
mod parser;
mod tree;
mod typed;

pub use error::{Error, Position, Result};
pub use parser::{MAX_NESTING, parse};
pub use tree::{Field, Message, Value};
pub use typed::{EnumFromText, FromText, from_text};
