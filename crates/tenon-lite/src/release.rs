//! The releases of the TFLite runtime, by TensorFlow's numbers.

use std::fmt;
use std::str::FromStr;

use tenon_ir::{Error, error};

/// A minor release of TensorFlow Lite 2. LiteRT continues the line: its 1.0 is 2.17.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub(crate) u16);

impl Release {
    /// The oldest one that files are checked on.
    pub const OLDEST: Self = Self(9);
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "2.{}.0", self.0)
    }
}

/// `2.14`, `2.14.0` or `v2.14.1`.
impl FromStr for Release {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Option<Vec<u16>> =
            text.trim().trim_start_matches(['v', 'V']).split('.').map(|number| number.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[2, minor] | &[2, minor, _]) if Self(minor) >= Self::OLDEST => Ok(Self(minor)),
            _ => Err(error!("{text:?} is no version of TensorFlow Lite from 2.9 on")
                .with_help("give one such as 2.14; for LiteRT 1.0 give 2.17, and for a later LiteRT leave it out")),
        }
    }
}
