//! How fast each pair of a head's elements turns with the position.

use std::f32::consts::TAU;

use tenon_ir::{Result, error};

use super::keys::Keys;

/// The angle for each step of position. It is computed in `f32`, as transformers does, since late positions magnify it.
pub(super) fn frequencies(mut keys: Keys, default_base: f32, head_size: usize) -> Result<Vec<f32>> {
    let base = keys.positive("rope_theta", Some(default_base))?;
    let plain = (0..head_size / 2).map(|pair| base.powf((2 * pair) as f32 / head_size as f32).recip());
    let (kind, old_kind): (Option<String>, Option<String>) = (keys.take("rope_type")?, keys.take("type")?);
    let frequencies = match kind.or(old_kind).as_deref() {
        None | Some("default") => plain.collect(),
        Some("linear") => {
            let factor = keys.positive("factor", None)?;
            plain.map(|frequency| frequency / factor).collect()
        }
        // Slow pairs are stretched, fast ones are kept, and those between are blended.
        Some("llama3") => {
            let factor = keys.positive("factor", None)?;
            let low = keys.positive("low_freq_factor", None)?;
            let high = keys.positive("high_freq_factor", None)?;
            let trained_context = keys.positive("original_max_position_embeddings", None)?;
            let blend = |frequency: f32| {
                let turns = trained_context * frequency / TAU;
                let kept = if turns >= high { 1.0 } else { ((turns - low) / (high - low)).clamp(0.0, 1.0) };
                (1.0 - kept) * frequency / factor + kept * frequency
            };
            plain.map(blend).collect()
        }
        Some(other) => {
            let error = error!("the \"rope_type\" {other:?} is not supported");
            return Err(error.with_help("tenon has the types default, linear and llama3"));
        }
    };
    keys.allow("partial_rotary_factor", 1.0);
    keys.finish(|_| false).map(|()| frequencies)
}
