//! C's spelling of types, numbers, offsets and text.

use std::fmt::{Display, Write};

use tenon_ir::DType;

use crate::task::{Slide, Window};
use crate::view::{Axis, merged};

pub(crate) fn c_type(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool | DType::U8 => "uint8_t",
        DType::I8 => "int8_t",
        DType::I16 => "int16_t",
        DType::U16 | DType::F16 => "uint16_t",
        DType::I32 => "int32_t",
        DType::U32 => "uint32_t",
        DType::I64 => "int64_t",
        DType::F32 => "float",
    }
}

/// The kernels' `tn_type`.
pub(crate) fn type_tag(dtype: DType) -> String {
    format!("TN_{}", dtype.name().to_uppercase())
}

pub(crate) fn float(value: f32) -> String {
    match value {
        f32::INFINITY => "INFINITY".into(),
        f32::NEG_INFINITY => "-INFINITY".into(),
        _ if value.is_nan() => "NAN".into(),
        _ => format!("{value:?}f"),
    }
}

pub(crate) fn integer(value: impl Into<i64>) -> String {
    // C has no negative literals, and the magnitudes of these two are too large for their types.
    match value.into() {
        i64::MIN => "INT64_MIN".into(),
        value if value == i32::MIN.into() => "INT32_MIN".into(),
        value => value.to_string(),
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The initializer of a `tn_window`.
pub(crate) fn window(window: &Window) -> String {
    let axis = |Slide { input, output, taps, stride, dilation, before }| {
        format!("{{{input}, {output}, {taps}, {stride}, {dilation}, {before}}}")
    };
    format!("{{{}, {}}}", list(window.slides.map(axis)), window.channels)
}

/// `position * stride`, or nothing if that is zero.
pub(crate) fn scaled(position: &str, stride: isize) -> Option<String> {
    match stride {
        0 => None,
        1 => Some(position.into()),
        _ => Some(format!("{position} * {stride}")),
    }
}

pub(crate) fn sum(terms: impl IntoIterator<Item = String>) -> String {
    terms.into_iter().reduce(|sum, term| format!("{sum} + {term}")).unwrap_or_else(|| "0".into())
}

/// The offset of the element that the unsigned variable `number` counts, in row-major order over `axes`.
pub(crate) fn offset(axes: &[Axis], number: &str) -> String {
    let axes = merged(axes);
    let term = |(at, axis): (usize, &Axis)| {
        let inner: usize = crate::view::count(&axes[at + 1..]);
        let divided = if inner > 1 { format!("{number} / {inner}") } else { number.into() };
        let position = if at > 0 { format!("{divided} % {}", axis.len.max(1)) } else { divided };
        scaled(&format!("(tn_size)({position})"), axis.stride)
    };
    sum(axes.iter().enumerate().filter_map(term))
}

/// A model's text as a string literal, of no more bytes than every compiler takes.
pub(crate) fn string(text: &str) -> String {
    let mut literal = String::new();
    push_string(&text.as_bytes()[..text.len().min(4095)], &mut literal);
    literal
}

/// Appends bytes as a string literal.
pub(crate) fn push_string(bytes: &[u8], out: &mut String) {
    out.push('"');
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            // A question mark could start a trigraph.
            b'"' | b'\\' | b'?' => out.extend(['\\', byte.into()]),
            b' '..=b'~' => out.push(byte.into()),
            _ => {
                let digit_follows = matches!(bytes.get(at + 1), Some(b'0'..=b'7'));
                let digits = if digit_follows || byte >= 64 { 3 } else { 1 + usize::from(byte >= 8) };
                out.push('\\');
                (0..digits).rev().for_each(|digit| out.push((b'0' + (byte >> (3 * digit) & 7)).into()));
            }
        }
    }
    out.push('"');
}

/// The letters and digits of a name, with one underscore for whatever lies between them.
pub(crate) fn identifier(name: &str) -> String {
    name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// A model's text for a `/* */` comment, which it can neither end nor continue.
pub(crate) fn comment(text: &str) -> String {
    let mut safe = String::new();
    for c in text.chars().take(100) {
        match c {
            ' '..='~' if !"*?\\".contains(c) => safe.push(c),
            _ => write!(safe, "<U+{:04X}>", u32::from(c)).expect("writing to a string succeeds"),
        }
    }
    safe
}

/// Lines of C, indented by their braces.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    text: String,
    depth: usize,
}

impl Lines {
    /// The body of a function.
    pub(crate) fn body() -> Self {
        Self { text: String::new(), depth: 1 }
    }

    pub(crate) fn push(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    pub(crate) fn close(&mut self, blocks: usize) {
        (0..blocks).for_each(|_| self.push("}"));
    }

    /// The text, with the blocks that are still open closed.
    pub(crate) fn finish(mut self) -> String {
        self.close(self.depth);
        self.text
    }
}

/// Adds a formatted line.
macro_rules! code {
    ($lines:expr, $($format:tt)+) => { $lines.push(format!($($format)+)) };
}

pub(crate) use code;
