//! The source nodes that a node came from.

use std::sync::Arc;

use crate::Error;

/// Fusing a long chain must not make the list grow with it.
const MAX_NAMES: usize = 16;

/// The user's names for the nodes that an IR node stands for, in the order of execution.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin {
    names: Arc<[Arc<str>]>,
    /// The one that the node is called after.
    principal: Option<Principal>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Principal {
    name: Arc<str>,
    number: Option<u32>,
}

impl Origin {
    pub fn new(name: &str) -> Self {
        let name: Arc<str> = name.into();
        Self { names: Arc::new([name.clone()]), principal: Some(Principal { name, number: None }) }
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }

    /// The name to use in a message and in a file. A layer keeps its own, whatever is folded into it.
    pub fn name(&self) -> Option<&str> {
        Some(&self.principal.as_ref()?.name)
    }

    /// Which node this one was, or was made for, when its graph was [numbered](crate::Graph::numbered).
    pub fn number(&self) -> Option<u32> {
        self.principal.as_ref()?.number
    }

    pub(crate) fn set_number(&mut self, number: u32) {
        self.principal.iter_mut().for_each(|principal| principal.number = Some(number));
    }

    /// Both lists of names. If that is too many, the first and the last ones.
    pub fn then(&self, later: &Origin) -> Self {
        let added = later.names.iter().filter(|name| !self.names.contains(name));
        let mut names: Vec<_> = self.names.iter().chain(added).cloned().collect();
        if names.len() > MAX_NAMES {
            names.drain(MAX_NAMES / 2..names.len() - MAX_NAMES / 2);
        }
        Self { names: names.into(), principal: self.principal.clone().or_else(|| later.principal.clone()) }
    }

    /// The same names, called after `other`.
    pub(crate) fn called_after(self, other: &Origin) -> Self {
        Self { principal: other.principal.clone().or(self.principal), ..self }
    }

    /// Names this node in an error.
    pub fn blame(&self, error: Error) -> Error {
        match self.name() {
            Some(name) => error.at(name),
            None => error,
        }
    }
}
