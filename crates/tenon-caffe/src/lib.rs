//! tenon's Caffe importer.

use tenon_import::Session;
use tenon_ir::{Model, Result, bail};

/// Reads the session's model.
pub fn import(session: &mut Session) -> Result<Model> {
    bail!("{}: this version does not read Caffe", session.path().display())
}
