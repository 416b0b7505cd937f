//! The entry points of a source, and the variables that they share.

use tenon_ir::{Result, error};

use crate::Session;

/// An entry point that a source offers.
pub struct Signature {
    pub key: String,
    /// Every name that the user may give one of its inputs by.
    pub input_names: Vec<String>,
}

impl Session {
    /// Whether a variable that this signature only reads is state, given the other signatures that write it.
    pub fn is_shared_state(&self, variable: &str, writers: &[&str]) -> Result<bool> {
        let is_shared = self.options.companions.iter().any(|key| writers.contains(&key.as_str()));
        match writers.first() {
            Some(writer) if !is_shared && !self.options.freeze_variables => {
                Err(error!("the variable {variable:?} is written by the signature {writer:?}, which would be left out")
                    .with_help("compile both with --all-signatures, or keep its stored value with --freeze-variables"))
            }
            _ => Ok(is_shared),
        }
    }
}
