//! A model with one or several entry points.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use bytes::Bytes;

use crate::{Model, Result, State};

/// Entries that ship as one file. Equal constants are stored once, and states of one name are one state.
///
/// An entry lists only the states that it reads or writes. One that it only reads is its own next value.
#[derive(Debug, Clone)]
pub struct Module {
    /// At least one. The first carries the metadata.
    pub entries: Vec<Model>,
}

impl From<Model> for Module {
    fn from(model: Model) -> Self {
        Self { entries: vec![model] }
    }
}

impl Module {
    pub fn first(&self) -> &Model {
        &self.entries[0]
    }

    pub fn has_several_entries(&self) -> bool {
        self.entries.len() > 1
    }

    /// Each state once, in the order of first use.
    pub fn states(&self) -> Vec<&State> {
        let mut seen = HashSet::new();
        self.entries.iter().flat_map(|entry| &entry.states).filter(|state| seen.insert(&state.name)).collect()
    }

    /// The module with a change made to each entry.
    pub fn try_map(self, change: impl FnMut(Model) -> Result<Model>) -> Result<Self> {
        Ok(Self { entries: self.entries.into_iter().map(change).collect::<Result<_>>()? })
    }
}

/// Bytes that hash by a sample, so that finding equal weights does not read them all.
#[derive(PartialEq, Eq)]
pub struct Contents(pub Bytes);

impl Hash for Contents {
    fn hash<H: Hasher>(&self, state: &mut H) {
        const SAMPLE: usize = 1024;
        self.0.len().hash(state);
        self.0[..self.0.len().min(SAMPLE)].hash(state);
        self.0[self.0.len().saturating_sub(SAMPLE)..].hash(state);
    }
}
