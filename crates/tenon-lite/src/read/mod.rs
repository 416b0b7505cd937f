//! From a file to the IR.

use tenon_import::Session;
use tenon_ir::{Model, Result, bail};

/// Reads the session's model, of either flavour.
pub fn import(session: &mut Session) -> Result<Model> {
    bail!("{}: this version does not read TFLite or Circle", session.path().display())
}
