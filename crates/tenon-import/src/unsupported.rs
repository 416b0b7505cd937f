//! Lists every op that cannot be compiled at once, so that the user does not meet them one by one.

use std::fmt::Write;

use tenon_ir::{Error, Result};

use crate::Session;

/// An op that tenon does not know, and the nodes that use it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unsupported {
    /// The op as the user knows it, such as `MyPlugin, domain "acme"`.
    pub op: String,
    pub nodes: Vec<String>,
}

impl Session {
    /// Notes a node whose op is not known, for [`Session::refuse_unsupported`].
    pub fn note_unsupported(&mut self, op: &str, node: &str) {
        match self.unsupported.iter_mut().find(|known| known.op == op) {
            Some(known) => known.nodes.push(node.to_owned()),
            None => self.unsupported.push(Unsupported { op: op.to_owned(), nodes: vec![node.to_owned()] }),
        }
    }

    pub fn unsupported(&self) -> &[Unsupported] {
        &self.unsupported
    }

    /// Fails if any node was noted.
    pub fn refuse_unsupported(&self) -> Result<()> {
        let mut cause = match self.unsupported.len() {
            0 => return Ok(()),
            1 => format!("1 operator in {} cannot be compiled", self.path.display()),
            count => format!("{count} operators in {} cannot be compiled", self.path.display()),
        };
        for Unsupported { op, nodes } in &self.unsupported {
            let (op, first) = (op.replace(char::is_control, "\u{fffd}"), &nodes[0]);
            let _ = match nodes.len() {
                1 => write!(cause, "\n  {op} (1 node, {first:?})"),
                count => write!(cause, "\n  {op} ({count} nodes, the first is {first:?})"),
            };
        }
        let help = "export the model without them, or start it after them with --input-name and --input-shape";
        Err(Error::new(cause).with_help(help).suggesting_cut())
    }

    /// The node that an import through this session was refused at, or the first of those that it lists.
    pub fn culprit<'a>(&'a self, refusal: &'a Error) -> Option<&'a str> {
        refusal.node().or_else(|| Some(&self.unsupported.first()?.nodes[0]))
    }
}
