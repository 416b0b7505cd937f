//! The refusal that every stage reports.

use std::fmt;

/// The result of any stage.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model cannot be compiled: the cause, the user's node, and what to try.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Parts {
    cause: String,
    node: Option<String>,
    help: Option<String>,
    is_past_limit: bool,
    suggests_cut: bool,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Parts { cause: cause.into(), node: None, help: None, is_past_limit: false, suggests_cut: false }))
    }

    /// Names the source node, unless an inner stage already has.
    pub fn at(mut self, node: impl Into<String>) -> Self {
        self.0.node.get_or_insert_with(|| node.into());
        self
    }

    /// Says what to try, unless an inner stage already has.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help.get_or_insert_with(|| help.into());
        self
    }

    /// Puts what was being done in front of the cause.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.cause = format!("{context}: {}", self.0.cause);
        self
    }

    /// Marks the refusal of something that is well formed, and larger than a limit.
    pub fn past_limit(mut self) -> Self {
        self.0.is_past_limit = true;
        self
    }

    /// Marks a refusal for which the part of the model before the node may serve. See [`Error::with_cut`].
    pub fn suggesting_cut(mut self) -> Self {
        self.0.suggests_cut = true;
        self
    }

    /// Adds to the help that the model compiles up to this tensor.
    pub fn with_cut(mut self, tensor: &str) -> Self {
        let first = self.0.help.map_or_else(String::new, |help| help + ", or ");
        self.0.help = Some(format!("{first}end the model before that with --output-name={tensor}"));
        self
    }

    pub fn suggests_cut(&self) -> bool {
        self.0.suggests_cut
    }

    pub fn is_past_limit(&self) -> bool {
        self.0.is_past_limit
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(node) = self.node() {
            write!(f, "node {node:?}: ")?;
        }
        f.write_str(self.cause())?;
        self.help().map_or(Ok(()), |help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}

/// An [`Error`] with a formatted cause.
#[macro_export]
macro_rules! error {
    ($($cause:tt)+) => { $crate::Error::new(format!($($cause)+)) };
}

/// Returns an [`Error`] with a formatted cause.
#[macro_export]
macro_rules! bail {
    ($($cause:tt)+) => { return Err($crate::error!($($cause)+)) };
}

/// Returns an [`Error`] with a formatted cause unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($cause:tt)+) => {
        match $condition {
            true => {}
            false => $crate::bail!($($cause)+),
        }
    };
}

/// As [`ensure!`], for a condition that is a limit on size.
#[macro_export]
macro_rules! limit {
    ($condition:expr, $($cause:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::error!($($cause)+).past_limit()),
        }
    };
}
