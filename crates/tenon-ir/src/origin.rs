//! The source nodes that a node came from.

use std::sync::Arc;

use crate::Error;

/// Fusing a long chain must not make the list grow with it.
const MAX_NAMES: usize = 16;

/// The user's names for the nodes that an IR node stands for, in the order of execution.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin(Arc<[Arc<str>]>);

impl Origin {
    pub fn new(name: &str) -> Self {
        Self(Arc::new([name.into()]))
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// The name to use in a message.
    pub fn name(&self) -> Option<&str> {
        self.names().next()
    }

    /// Both lists of names. If that is too many, the first and the last ones.
    pub fn then(&self, later: &Origin) -> Self {
        let added = later.0.iter().filter(|name| !self.0.contains(name));
        let mut names: Vec<_> = self.0.iter().chain(added).cloned().collect();
        if names.len() > MAX_NAMES {
            names.drain(MAX_NAMES / 2..names.len() - MAX_NAMES / 2);
        }
        Self(names.into())
    }

    /// Names this node in an error.
    pub fn blame(&self, error: Error) -> Error {
        match self.name() {
            Some(name) => error.at(name),
            None => error,
        }
    }
}
