//! A JSON object whose keys are taken one by one, so that those left over can be refused.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tenon_ir::{Result, ensure, error};

/// Sizes stay below this, so that no product of a few overflows.
const MAX_SIZE: usize = 1 << 24;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Keys(Map<String, Value>);

impl Keys {
    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// `None` also for a null.
    pub(super) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let value = self.0.remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|cause| error!("the key {key:?} is wrong: {cause}"))
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<bool> {
        Ok(self.take(key)?.unwrap_or(false))
    }

    pub(super) fn size(&mut self, key: &str, default: Option<usize>) -> Result<usize> {
        let size = self.take(key)?.or(default).ok_or_else(|| error!("the key {key:?} is missing"))?;
        ensure!((1..=MAX_SIZE).contains(&size), "the key {key:?} is {size}, and must be from 1 to {MAX_SIZE}");
        Ok(size)
    }

    pub(super) fn positive(&mut self, key: &str, default: Option<f32>) -> Result<f32> {
        let number = self.take(key)?.or(default).ok_or_else(|| error!("the key {key:?} is missing"))?;
        ensure!(number > 0.0 && number.is_finite(), "the key {key:?} is {number}, and must be positive");
        Ok(number)
    }

    /// Drops a key if it has the value that changes nothing.
    pub(super) fn allow(&mut self, key: &str, neutral: f64) {
        self.0.retain(|own, value| own != key || value.as_f64() != Some(neutral));
    }

    /// Refuses a key that is left, unless it is switched off or `is_harmless`.
    pub(super) fn finish(self, is_harmless: impl Fn(&str) -> bool) -> Result<()> {
        let is_off = |value: &Value| matches!(value, Value::Null | Value::Bool(false));
        let Some((key, value)) = self.0.iter().find(|(key, value)| !is_off(value) && !is_harmless(key)) else {
            return Ok(());
        };
        let value: String = value.to_string().chars().take(60).collect();
        Err(error!("the key {key:?} is {value}, which is not supported").with_help(match key.as_str() {
            "quantization_config" => "take the model's float weights, and add --quantize int4",
            _ => "if it has no bearing on the logits, take it out; otherwise export the model to ONNX",
        }))
    }
}
