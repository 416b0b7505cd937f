//! From the IR to a file.
//!
//! Each graph first becomes a [`plan::SubgraphDraft`] of the format's operators over numbered tensors. What nothing uses is
//! dropped, and [`assemble`] turns the plans into the format's tables.

mod assemble;
mod control;
mod dims;
mod elementwise;
mod entries;
mod layers;
mod lstm;
mod movement;
mod overwrite;
mod plan;
mod search;
mod translate;
mod unsigned;
mod version;
mod weights;

use std::io::Write;

use tenon_ir::{Module, Result, error};

use crate::Flavour;

/// Writes a model that was lowered for [`crate::target`].
pub fn write(module: &Module, flavour: Flavour, out: &mut dyn Write) -> Result<()> {
    let mut plans = entries::plans(module, flavour)?;
    for plan in &mut plans {
        plan.drop_unused_steps();
        match flavour {
            Flavour::TfLite => overwrite::protect_shared_memory(plan),
            Flavour::Circle => unsigned::quantize_through_unsigned(plan),
        }
    }
    let tables = assemble::assemble(module, plans);
    let written = tables.write(flavour, out).and_then(|()| out.write_all(&module.first().appended));
    written.map_err(|cause| error!("the model cannot be written: {cause}"))
}

#[cfg(test)]
mod tests;
