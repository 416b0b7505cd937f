//! From the IR to a file.

use std::io::Write;

use tenon_ir::{Model, Result, bail};

use crate::Flavour;

/// Writes a model that was lowered for [`crate::target`].
pub fn write(_model: &Model, flavour: Flavour, _out: &mut dyn Write) -> Result<()> {
    bail!("this version does not write {flavour:?}")
}
