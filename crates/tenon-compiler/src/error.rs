//! The public face of a refusal.

use std::fmt;

use crate::Verification;

/// The result of any job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job was refused. It displays as the node, the cause and what to try. The wording may change.
#[derive(Debug, Clone)]
pub struct Error {
    refusal: tenon_ir::Error,
    mismatch: Option<Box<Verification>>,
}

impl Error {
    pub(crate) fn from_mismatch(verification: Verification) -> Self {
        let refusal = tenon_ir::error!("the outputs differ, so nothing was written");
        let refusal = verification.culprit.iter().fold(refusal, |refusal, culprit| refusal.at(&culprit.node));
        Self { refusal, mismatch: Some(Box::new(verification)) }
    }

    /// What was found, if the job is a compilation that failed its verification.
    pub fn mismatch(&self) -> Option<&Verification> {
        self.mismatch.as_deref()
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        self.refusal.cause()
    }

    /// The source model's name for the node at fault, if one is.
    pub fn node(&self) -> Option<&str> {
        self.refusal.node()
    }

    /// What to try.
    pub fn help(&self) -> Option<&str> {
        self.refusal.help()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.refusal.fmt(f)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<tenon_ir::Error> for Error {
    fn from(refusal: tenon_ir::Error) -> Self {
        Self { refusal, mismatch: None }
    }
}
