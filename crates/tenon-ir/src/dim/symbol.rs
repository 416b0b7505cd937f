//! Integers that are known only when the model runs.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// An integer that is known only when the model runs.
///
/// A symbol gets its value from the first graph input or node result that has it as a whole dim, or from an
/// [`Op::Bind`](crate::Op::Bind). It is visible from there on, in nested graphs too. The inputs of a nested graph
/// bind their symbols anew on each entry.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    /// A size that the source model names, such as `batch`.
    Named(Arc<str>),
    /// A size without a name. Like a named one, it is never negative.
    Size(u64),
    /// Any 64-bit integer, such as the start of a slice.
    Integer(u64),
}

fn unused_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Symbol {
    pub fn fresh_size() -> Self {
        Self::Size(unused_number())
    }

    pub fn fresh_integer() -> Self {
        Self::Integer(unused_number())
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_word = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match self {
            Self::Named(name) if is_word(name) => f.write_str(name),
            Self::Named(name) => write!(f, "{name:?}"),
            // The number means nothing to a user.
            Self::Size(_) | Self::Integer(_) => f.write_str("?"),
        }
    }
}
