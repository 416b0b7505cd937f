//! The public face of a refusal.

use std::fmt;

/// The result of any job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job was refused. It displays as the node, the cause and what to try. The wording may change.
#[derive(Debug, Clone)]
pub struct Error(pub(crate) tenon_ir::Error);

impl Error {
    /// What is wrong.
    pub fn cause(&self) -> &str {
        self.0.cause()
    }

    /// The source model's name for the node at fault, if one is.
    pub fn node(&self) -> Option<&str> {
        self.0.node()
    }

    /// What to try.
    pub fn help(&self) -> Option<&str> {
        self.0.help()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<tenon_ir::Error> for Error {
    fn from(error: tenon_ir::Error) -> Self {
        Self(error)
    }
}
