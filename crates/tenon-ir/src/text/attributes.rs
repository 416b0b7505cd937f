//! The values that attributes have.

use std::sync::Arc;

use bytes::Bytes;

use super::{Cursor, Printer, Text};
use crate::op::*;
use crate::{DType, Dim, Result, error};

pub(super) fn print_field(name: &str, value: &impl Text, out: &mut Printer) {
    out.put(format_args!("{name}="));
    value.print(out);
}

pub(super) fn parse_field<T: Text>(name: &str, text: &mut Cursor) -> Result<T> {
    text.expect(name)?;
    text.expect("=")?;
    T::parse(text)
}

macro_rules! literals {
    ($($literal:ty),+) => {$(
        impl Text for $literal {
            fn print(&self, out: &mut Printer) {
                out.put(format_args!("{self:?}"));
            }

            fn parse(text: &mut Cursor) -> Result<Self> {
                text.literal()
            }
        }
    )+};
}
literals!(bool, u8, i32, i64, u64, usize, f32);

macro_rules! words {
    ($($keyword:ty),+) => {$(
        impl Text for $keyword {
            fn print(&self, out: &mut Printer) {
                out.put(self);
            }

            fn parse(text: &mut Cursor) -> Result<Self> {
                let word = text.word()?;
                Self::from_name(word).ok_or_else(|| error!("{word:?} is no {}", stringify!($keyword)))
            }
        }
    )+};
}
words!(DType, Reduce, Extreme, Combine, PadMode, Pool, Norm, Interpolation, Coordinates, Distribution);

macro_rules! records {
    ($($record:ident { $first:ident $(, $field:ident)* })+) => {$(
        impl Text for $record {
            fn print(&self, out: &mut Printer) {
                print_field(stringify!($first), &self.$first, out);
                $(out.put(' '); print_field(stringify!($field), &self.$field, out);)*
            }

            fn parse(text: &mut Cursor) -> Result<Self> {
                Ok(Self { $first: parse_field(stringify!($first), text)? $(, $field: parse_field(stringify!($field), text)?)* })
            }
        }
    )+};
}
records! {
    Lstm { cell_clip, asymmetric }
    Opaque { name, options, results, definition }
    Sparsity { shape, traversal_order, block_map, levels }
}

/// Types that are spelled as another one is.
macro_rules! spelled_as {
    ($($ty:ty as $other:ty = $convert:expr;)+) => {$(
        impl Text for $ty {
            fn print(&self, out: &mut Printer) {
                <$other>::print(&$convert(self), out);
            }

            fn parse(text: &mut Cursor) -> Result<Self> {
                <$other>::parse(text).map(Into::into)
            }
        }
    )+};
}
spelled_as! {
    Bytes as Vec<u8> = <[u8]>::to_vec;
    Arc<str> as String = str::to_owned;
    crate::Shape as Vec<Dim> = <[Dim]>::to_vec;
    Arc<Opaque> as Opaque = Opaque::clone;
    Arc<Sparsity> as Sparsity = Sparsity::clone;
}

impl<T: Text> Text for Option<T> {
    fn print(&self, out: &mut Printer) {
        match self {
            Some(present) => present.print(out),
            None => out.put("none"),
        }
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        (!text.eat("none")).then(|| T::parse(text)).transpose()
    }
}

impl Text for String {
    fn print(&self, out: &mut Printer) {
        out.put(format_args!("{self:?}"));
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        text.string()
    }
}

impl<T: Text> Text for Vec<T> {
    fn print(&self, out: &mut Printer) {
        out.list(self, T::print);
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        text.list(T::parse)
    }
}

impl<T: Text, const N: usize> Text for [T; N] {
    fn print(&self, out: &mut Printer) {
        out.list(self, T::print);
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        text.list(T::parse)?.try_into().map_err(|_| error!("expected a list of {N}"))
    }
}

/// Prints ` word value` unless the value is the default.
fn print_option<T: Text + PartialEq>(word: &str, value: &T, default: T, out: &mut Printer) {
    if *value != default {
        out.put(format_args!(" {word} "));
        value.print(out);
    }
}

fn parse_option<T: Text>(word: &str, default: T, text: &mut Cursor) -> Result<T> {
    if text.eat(word) { T::parse(text) } else { Ok(default) }
}

impl Text for Span {
    fn print(&self, out: &mut Printer) {
        self.len.print(out);
        print_option("from", &self.start, Dim::ZERO, out);
        print_option("step", &self.step, 1, out);
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        let len = Dim::parse(text)?;
        Ok(Self { len, start: parse_option("from", Dim::ZERO, text)?, step: parse_option("step", 1, text)? })
    }
}

impl Text for WindowAxis {
    fn print(&self, out: &mut Printer) {
        self.size.print(out);
        print_option("stride", &self.stride, 1, out);
        print_option("dilation", &self.dilation, 1, out);
        print_option("pad", &[self.before.clone(), self.after.clone()], [Dim::ZERO; 2], out);
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        let axis = Self::new(text.literal()?, parse_option("stride", 1, text)?, parse_option("dilation", 1, text)?);
        parse_option("pad", [Dim::ZERO; 2], text).map(|[before, after]| axis.padded(before, after))
    }
}

impl Text for SparseLevel {
    fn print(&self, out: &mut Printer) {
        match self {
            Self::Dense(size) => size.print(out),
            Self::Compressed { segments, indices } => [segments.clone(), indices.clone()].print(out),
        }
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        if !text.peek().starts_with('[') {
            return text.literal().map(Self::Dense);
        }
        Text::parse(text).map(|[segments, indices]: [_; 2]| Self::Compressed { segments, indices })
    }
}
