//! `config.json`, with the defaults that transformers gives each family.

mod keys;
mod rotary;

use serde::Deserialize;
use tenon_ir::op::Unary;
use tenon_ir::{Op, Result, bail, ensure, error};

use crate::folder::Folder;
use keys::Keys;

const DEFAULT_CONTEXT: usize = 1024;
const MAX_LAYERS: usize = 1024;
const MAX_HEAD_SIZE: usize = 1024;

/// Keys for training, for generating or for other tools.
const HARMLESS_KEYS: &str = "attention_dropout begin_suppress_tokens cache_implementation chunk_size_feed_forward \
    diversity_penalty do_sample dtype early_stopping encoder_no_repeat_ngram_size finetuning_task \
    gradient_checkpointing id2label initializer_range is_decoder is_llama_config label2id length_penalty max_length \
    min_length name_or_path no_repeat_ngram_size num_beam_groups num_beams num_return_sequences output_attentions \
    output_hidden_states output_past pretraining_tp problem_type repetition_penalty return_dict suppress_tokens \
    task_specific_params temperature tokenizer_class top_k top_p torch_dtype transformers.js_config typical_p \
    unsloth_fixed use_bfloat16 use_cache";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Llama,
    Qwen2,
    Qwen3,
    Gemma3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum LayerKind {
    #[serde(rename = "full_attention")]
    Full,
    /// It sees only the last [`Config::window`] tokens.
    #[serde(rename = "sliding_attention")]
    Sliding,
}

/// One token's id, or several.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Tokens {
    One(i64),
    Several(Vec<i64>),
}

impl Tokens {
    pub(crate) fn ids(self) -> Vec<i64> {
        match self {
            Self::One(id) => vec![id],
            Self::Several(ids) => ids,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub family: Family,
    pub vocabulary: usize,
    pub width: usize,
    pub mlp_width: usize,
    pub heads: usize,
    pub cached_heads: usize,
    pub head_size: usize,
    pub layers: Vec<LayerKind>,
    pub context: usize,
    pub window: usize,
    /// For each [`LayerKind`], the rotary embedding's.
    pub frequencies: [Vec<f32>; 2],
    pub attention_scale: f32,
    pub epsilon: f32,
    pub activation: Op,
    pub logit_cap: Option<f32>,
    pub is_tied: bool,
    pub has_attention_bias: bool,
    pub has_mlp_bias: bool,
    pub end_tokens: Option<Tokens>,
}

impl Config {
    pub(crate) fn read(folder: &mut Folder, context: Option<usize>) -> Result<Self> {
        let keys = folder.json("config.json")?;
        Self::of(keys, context).map_err(|error| error.context(folder.path("config.json").display()))
    }

    fn of(mut keys: Keys, context: Option<usize>) -> Result<Self> {
        use Family::*;
        let family = family(&mut keys)?;
        let width = keys.size("hidden_size", None)?;
        let heads = keys.size("num_attention_heads", None)?;
        let (default_cached_heads, default_head_size, default_positions) = match family {
            Llama => (heads, width / heads, 2048),
            Qwen2 => (32, width / heads, 32768),
            Qwen3 => (32, 128, 32768),
            Gemma3 => (4, 256, 131_072),
        };
        let default_cached_heads = if keys.has("num_key_value_heads") { heads } else { default_cached_heads };
        let cached_heads = keys.size("num_key_value_heads", Some(default_cached_heads))?;
        ensure!(heads.is_multiple_of(cached_heads), "{heads} heads cannot share {cached_heads} heads of keys equally");
        let head_size = keys.size("head_dim", Some(default_head_size))?;
        let has_pairs = head_size.is_multiple_of(2) && head_size <= MAX_HEAD_SIZE;
        ensure!(has_pairs, "a head has {head_size} elements, and must have an even number up to {MAX_HEAD_SIZE}");

        let positions = keys.size("max_position_embeddings", Some(default_positions))?;
        let context = context.unwrap_or(DEFAULT_CONTEXT.min(positions));
        ensure!(
            (1..=positions).contains(&context),
            "--context is {context}, and must be from 1 to the model's \"max_position_embeddings\", {positions}"
        );
        let (layers, window) = layers(&mut keys, family)?;
        let scaled_as =
            if family == Gemma3 { keys.positive("query_pre_attn_scalar", Some(256.0))? } else { head_size as f32 };
        let logit_cap = if family == Gemma3 { keys.take("final_logit_softcapping")? } else { None };
        ensure!(logit_cap.is_none_or(f32::is_normal), "the key \"final_logit_softcapping\" must not be 0");
        let config = Self {
            family,
            vocabulary: keys.size("vocab_size", None)?,
            width,
            mlp_width: keys.size("intermediate_size", None)?,
            heads,
            cached_heads,
            head_size,
            layers,
            context,
            window,
            frequencies: frequencies(&mut keys, family, head_size)?,
            attention_scale: scaled_as.sqrt().recip(),
            epsilon: keys.positive("rms_norm_eps", Some(1e-6))?,
            activation: activation(&mut keys, family)?,
            logit_cap,
            is_tied: keys.take("tie_word_embeddings")?.unwrap_or(family == Gemma3),
            has_attention_bias: family != Qwen2 && keys.flag("attention_bias")?,
            has_mlp_bias: family == Llama && keys.flag("mlp_bias")?,
            end_tokens: keys.take("eos_token_id")?,
        };
        ensure!(keys.take("is_causal")? != Some(false), "the key \"is_causal\" is false, which is not supported");
        keys.allow("partial_rotary_factor", 1.0);
        let is_note = |key: &str| key.starts_with('_') || key.ends_with("_token_id") || key.ends_with("_version");
        keys.finish(|key| is_note(key) || HARMLESS_KEYS.split(' ').any(|harmless| harmless == key))?;
        Ok(config)
    }
}

fn family(keys: &mut Keys) -> Result<Family> {
    let family = match keys.take::<String>("model_type")?.unwrap_or_default().as_str() {
        "llama" => Family::Llama,
        "qwen2" => Family::Qwen2,
        "qwen3" => Family::Qwen3,
        "gemma3_text" => Family::Gemma3,
        other => {
            let error = error!("the \"model_type\" is {other:?}, and tenon reads llama, qwen2, qwen3 and gemma3_text");
            return Err(error.with_help(match other {
                "gemma3" => "save its text model alone, as a Gemma3ForCausalLM",
                _ => "export the model to ONNX, and compile that",
            }));
        }
    };
    let classes: Vec<String> = keys.take("architectures")?.unwrap_or_default();
    match classes.iter().find(|class| !class.ends_with("ForCausalLM")) {
        Some(class) => bail!("\"architectures\" names {class:?}, which does not generate text"),
        None => Ok(family),
    }
}

/// The layers, and the window of those that slide.
fn layers(keys: &mut Keys, family: Family) -> Result<(Vec<LayerKind>, usize)> {
    let count = keys.size("num_hidden_layers", None)?;
    ensure!(count <= MAX_LAYERS, "the model has {count} layers, and the limit is {MAX_LAYERS}");
    let is_sliding: Vec<bool> = match family {
        Family::Llama => return Ok((vec![LayerKind::Full; count], usize::MAX)),
        Family::Qwen2 | Family::Qwen3 => {
            let first = keys.take("max_window_layers")?.unwrap_or(28);
            (0..count).map(|layer| layer >= first).collect()
        }
        Family::Gemma3 => {
            let period = keys.size("sliding_window_pattern", Some(6))?;
            (1..=count).map(|number| !number.is_multiple_of(period)).collect()
        }
    };
    let has_window = family == Family::Gemma3 || keys.flag("use_sliding_window")?;
    let window = if keys.has("sliding_window") { keys.take("sliding_window")? } else { Some(4096) };
    let window: Option<usize> = window.filter(|&window| has_window && window > 0);
    let kind = |slides| {
        if slides && (window.is_some() || family == Family::Gemma3) { LayerKind::Sliding } else { LayerKind::Full }
    };
    let layers = keys.take("layer_types")?.unwrap_or_else(|| is_sliding.into_iter().map(kind).collect::<Vec<_>>());
    ensure!(layers.len() == count, "\"layer_types\" lists {} layers, and the model has {count}", layers.len());
    ensure!(
        window.is_some() || !layers.contains(&LayerKind::Sliding),
        "layers slide, and there is no \"sliding_window\""
    );
    Ok((layers, window.unwrap_or(usize::MAX)))
}

/// transformers 5 writes `rope_parameters`, and earlier releases the keys beside it.
fn frequencies(keys: &mut Keys, family: Family, head_size: usize) -> Result<[Vec<f32>; 2]> {
    let scaling: Option<Keys> = keys.take("rope_scaling")?;
    let parameters: Option<Keys> = keys.take("rope_parameters")?;
    ensure!(scaling.is_none() || parameters.is_none(), "both \"rope_scaling\" and \"rope_parameters\" are given");
    let name = if scaling.is_some() { "rope_scaling" } else { "rope_parameters" };
    let read = |own: Option<Keys>, base| {
        rotary::frequencies(own.unwrap_or_default(), base, head_size)
            .map_err(|error| error.context(format!("in {name:?}")))
    };
    if family != Family::Gemma3 {
        let all = read(scaling.or(parameters), keys.positive("rope_theta", Some(1e4))?)?;
        return Ok([all.clone(), all]);
    }
    let mut by_kind = parameters.unwrap_or_default();
    let full = read(by_kind.take("full_attention")?.or(scaling), keys.positive("rope_theta", Some(1e6))?)?;
    let sliding = read(by_kind.take("sliding_attention")?, keys.positive("rope_local_base_freq", Some(1e4))?)?;
    by_kind.finish(|_| false).map(|()| [full, sliding])
}

fn activation(keys: &mut Keys, family: Family) -> Result<Op> {
    let (key, default) = match family {
        Family::Gemma3 => ("hidden_activation", "gelu_pytorch_tanh"),
        _ => ("hidden_act", "silu"),
    };
    Ok(match keys.take::<String>(key)?.as_deref().unwrap_or(default) {
        "silu" | "swish" => Op::Unary(Unary::Silu),
        "gelu" => Op::Unary(Unary::Gelu),
        "gelu_pytorch_tanh" | "gelu_new" => Op::Unary(Unary::GeluTanh),
        "relu" => Op::RELU,
        other => bail!("the key {key:?} is {other:?}, which is not supported"),
    })
}
