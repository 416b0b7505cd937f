//! A text form of graphs, for file tests and for debugging. It is not stable.
//!
//! ```text
//! %x = input f32[batch,8,8,3]
//! %w = constant f32[4,3,3,3] ...
//! %y = conv %x %w window=[3 stride 2 pad [1,1],3] groups=1 : f32[batch,4,6,4]
//! %z = slice %y [batch,2 from 1,6,2 from 3 step -2]
//! return %z
//! ```
//!
//! The types after `:` may be left out. `...` stands for elements that are too many to print, and reads back as
//! arbitrary ones. A `;` starts a comment.

mod attributes;
mod cursor;
mod graph;
mod ops;
mod types;

use std::collections::HashMap;
use std::fmt::{self, Display, Write};
use std::str::FromStr;

use crate::{Error, Graph, Op, Result, Symbol};
use cursor::Cursor;

/// Something that the text form spells.
trait Text: Sized {
    fn print(&self, out: &mut Printer);
    fn parse(text: &mut Cursor) -> Result<Self>;
}

#[derive(Default)]
struct Printer {
    text: String,
    depth: usize,
    /// Fresh symbols are numbered as they appear, so that the text does not depend on what else has run.
    symbols: HashMap<Symbol, u64>,
}

impl Printer {
    fn put(&mut self, text: impl Display) {
        write!(self.text, "{text}").expect("writing to a string succeeds");
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(T, &mut Self)) {
        self.put('[');
        for (position, item) in items.into_iter().enumerate() {
            self.put(if position > 0 { "," } else { "" });
            print(item, self);
        }
        self.put(']');
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut out = Printer::default();
        graph::print(self, &mut out);
        f.write_str(&out.text)
    }
}

impl Op {
    /// The op's attributes, as the text form spells them.
    pub fn attributes(&self) -> String {
        let mut out = Printer::default();
        ops::print_attributes(self, &mut out);
        out.text.trim().to_owned()
    }
}

impl FromStr for Graph {
    type Err = Error;

    /// Reads and verifies a graph. Nothing is folded.
    fn from_str(text: &str) -> Result<Self> {
        let mut cursor = Cursor::new(text);
        let parsed = graph::parse(&mut cursor).and_then(|graph| cursor.end().map(|()| graph));
        let graph = parsed.map_err(|error| error.context(cursor.position()))?;
        graph.verify().map(|()| graph)
    }
}
