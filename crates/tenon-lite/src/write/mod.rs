//! From the IR to a file.
//!
//! Each graph first becomes a [`plan::SubgraphDraft`] of the format's operators over numbered tensors. What nothing uses is
//! dropped, and [`assemble`] turns the plans into the format's tables.

mod assemble;
mod checks;
mod control;
mod dims;
mod elementwise;
mod entries;
mod layers;
mod lstm;
mod movement;
mod names;
mod onert;
mod overwrite;
mod plan;
mod ranges;
mod release;
mod search;
mod translate;
mod version;
mod weights;
mod workarounds;

use std::io::Write;

use bytes::Bytes;
use tenon_ir::{Model, Module, Result, error};

use crate::target::ethos;
use crate::{Flavour, Lite, Profile, Release, metadata};

/// The entry of the metadata that tells `verify` what a file is for, and its one value.
const PROFILE: (&str, &[u8]) = ("tenon_profile", b"gpu");

/// Which runtimes a file runs on.
#[derive(Debug)]
pub struct Compatibility {
    /// For LiteRT, the oldest release that runs it.
    pub release: Option<Release>,
    /// For Circle, what it needs that onert 0.1.0 lacks.
    pub onert_lacks: Vec<String>,
}

/// Writes a model that was lowered for the target.
pub fn write(module: &Module, target: Lite, out: &mut dyn Write) -> Result<Compatibility> {
    if target.profile == Profile::EthosU {
        ethos::check(module)?;
    }
    let mut plans = entries::plans(module, target)?;
    for plan in &mut plans {
        plan.drop_unused_steps();
        match target.flavour {
            Flavour::TfLite => overwrite::protect_shared_memory(plan),
            Flavour::Circle => workarounds::apply(plan),
        }
    }
    let is_for_litert = target.flavour == Flavour::TfLite && matches!(target.profile, Profile::Cpu | Profile::Gpu);
    let release = is_for_litert.then(|| release::oldest_that_runs(&plans, target)).transpose()?;
    names::make_unique(&mut plans, module.entries.len());

    let mut entries: Vec<_> = module.first().metadata.iter().filter(|(name, _)| name != PROFILE.0).cloned().collect();
    // TensorFlow's tools expect 16 bytes.
    entries
        .extend(release.map(|release| ("min_runtime_version".into(), format!("{:\0<16}", release.to_string()).into())));
    entries.extend((target.profile == Profile::Gpu).then(|| (PROFILE.0.into(), Bytes::from_static(PROFILE.1))));
    let tables = assemble::assemble(module, plans, &entries, target);
    let onert_lacks = if target.flavour == Flavour::Circle { onert::lacks(&tables) } else { Vec::new() };
    let cannot_write = |cause| error!("the model cannot be written: {cause}");
    let length = tables.write(target.flavour, out).map_err(cannot_write)?;
    out.write_all(&metadata::placed_after(&module.first().appended, length)?).map_err(cannot_write)?;
    Ok(Compatibility { release, onert_lacks })
}

/// Whether a model was read from a file that was written for the GPU.
pub fn is_for_gpu(model: &Model) -> bool {
    model.metadata.iter().any(|(name, value)| (name.as_str(), &value[..]) == PROFILE)
}

#[cfg(test)]
mod tests;
