//! From the IR to a file.
//!
//! Each graph first becomes a [`plan::SubgraphDraft`] of the format's operators over numbered tensors. What nothing uses is
//! dropped, and [`assemble`] turns the plans into the format's tables.

mod assemble;
mod control;
mod dims;
mod elementwise;
mod layers;
mod lstm;
mod main_graph;
mod movement;
mod overwrite;
mod plan;
mod search;
mod translate;
mod unsigned;
mod version;
mod weights;

use std::io::Write;

use tenon_ir::{Model, Result, error};

use crate::Flavour;

/// Writes a model that was lowered for [`crate::target`].
pub fn write(model: &Model, flavour: Flavour, out: &mut dyn Write) -> Result<()> {
    let mut plans = main_graph::plans(model, flavour)?;
    for plan in &mut plans {
        plan.drop_unused_steps();
        match flavour {
            Flavour::TfLite => overwrite::protect_shared_memory(plan),
            Flavour::Circle => unsigned::quantize_through_unsigned(plan),
        }
    }
    let tables = assemble::assemble(model, plans);
    let written = tables.write(flavour, out).and_then(|()| out.write_all(&model.appended));
    written.map_err(|cause| error!("the model cannot be written: {cause}"))
}

#[cfg(test)]
mod tests;
