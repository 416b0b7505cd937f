//! Calls the entries of a compiled model in the interpreter, as a runtime would.

use std::collections::HashMap;

use tenon_eval::Interpreter;
use tenon_ir::{Model, Module, Port, Result, Tensor, bail, ensure, error};
use tenon_quantize::Progress;

/// Feeds `prompt` to a compiled model's `prefill`, and then `decoded` to its `decode`. Gives the logits of the latter.
///
/// The entries may have either [`Interface`](crate::Interface).
pub fn logits_of_entries(module: &Module, prompt: &[i32], decoded: &[i32], progress: Progress) -> Result<Tensor> {
    let entry = |name: &str| {
        let found = module.entries.iter().find(|entry| entry.name().starts_with(name));
        found.map(with_states_as_ports).ok_or_else(|| error!("the compiled model has no signature {name:?}"))
    };
    let (prefill, decode) = (entry("prefill")?, entry("decode")?);
    let mut carried = Carried::new();
    let chunk = shape_of(&prefill, "tokens")?.iter().product::<usize>().max(1);
    for (number, tokens) in prompt.chunks(chunk).enumerate() {
        call(&prefill, tokens, number * chunk, &mut carried)?;
    }
    let mut all = Vec::new();
    for (done, &token) in decoded.iter().enumerate() {
        call(&decode, &[token], prompt.len() + done, &mut carried)?;
        all.extend(carried.remove("logits").ok_or_else(|| error!("\"decode\" has no output \"logits\""))?.to_f32s());
        progress("decoding", done + 1, decoded.len())?;
    }
    Tensor::try_new([decoded.len(), all.len() / decoded.len().max(1)], all)
}

/// How many tokens a compiled model's mask has room for. Without one, it is as many as its source's context.
pub fn context_of(module: &Module) -> Result<usize> {
    let masks = module.entries.iter().filter_map(|entry| shape_of(&with_states_as_ports(entry), "mask").ok()?.pop());
    let context = masks.min().unwrap_or(usize::MAX);
    ensure!(context > 0, "the compiled model's mask is empty");
    Ok(context)
}

/// The latest outputs, by name.
type Carried = HashMap<String, Tensor>;

/// The entry with its ports under the names in its signature.
fn with_states_as_ports(entry: &Model) -> Model {
    let names = |ports: &[Port]| -> Vec<String> {
        let own = ports.iter().map(|port| port.alias.clone().unwrap_or_else(|| port.name.clone()));
        own.chain(entry.states.iter().map(|state| state.name.clone())).collect()
    };
    Model::new(entry.graph.clone(), names(&entry.inputs), names(&entry.outputs))
}

fn shape_of(entry: &Model, input: &str) -> Result<Vec<usize>> {
    let value = entry.named_inputs().find(|(name, _)| *name == input).map(|(_, value)| value);
    let shape = value.and_then(|value| entry.graph.shape(value).sizes());
    shape.ok_or_else(|| error!("the compiled model has no input {input:?} of a fixed shape"))
}

/// Pads a short chunk as LiteRT-LM does: with token 0 at position 0, which sees nothing.
fn call(entry: &Model, tokens: &[i32], start: usize, carried: &mut Carried) -> Result<()> {
    let input = |(name, value): (&str, _)| {
        let shape = shape_of(entry, name)?;
        let count = shape.iter().product();
        let padded = |values: &dyn Fn(usize) -> i32| {
            (0..count).map(|at| if at < tokens.len() { values(at) } else { 0 }).collect()
        };
        match name {
            "tokens" => Tensor::try_new::<i32>(shape.clone(), padded(&|at| tokens[at])),
            "input_pos" | "position" => Tensor::try_new::<i32>(shape.clone(), padded(&|at| (start + at) as i32)),
            "mask" => {
                let capacity = shape.last().copied().unwrap_or(1);
                let is_seen = |at: usize| at / capacity < tokens.len() && at % capacity <= start + at / capacity;
                Tensor::try_new(shape.clone(), (0..count).map(|at| if is_seen(at) { 0.0 } else { -1e5f32 }).collect())
            }
            _ if name.starts_with("kv_cache_") => {
                carried.remove(name).map_or_else(|| Tensor::zeros(entry.graph.dtype(value), shape.clone()), Ok)
            }
            _ => bail!("the compiled model has the input {name:?}, which a language model does not take"),
        }
    };
    let inputs: Vec<Tensor> = entry.named_inputs().map(input).collect::<Result<_>>()?;
    let outputs = Interpreter::new(entry).with_memory_limit(u64::MAX).run(&inputs)?;
    carried.extend(entry.outputs.iter().map(|port| port.name.clone()).zip(outputs));
    Ok(())
}
