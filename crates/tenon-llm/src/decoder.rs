//! The weights of a decoder-only transformer, by their roles.

use tenon_ir::{Result, Tensor, error};

use crate::checkpoint::Checkpoint;
use crate::config::{Config, Family, LayerKind};
use crate::linear::Linear;

/// A decoder. Cloning shares its weights.
#[derive(Debug, Clone)]
pub struct Decoder {
    pub(crate) config: Config,
    pub(crate) embedding: Linear,
    pub(crate) layers: Vec<Layer>,
    pub(crate) final_norm: Tensor,
    /// `None` if the embedding serves for it.
    pub(crate) own_head: Option<Linear>,
}

#[derive(Debug, Clone)]
pub(crate) struct Layer {
    pub name: String,
    pub kind: LayerKind,
    pub attention: Branch,
    /// `[heads + cached heads, head size]`: the gains of a norm of each query and each key.
    pub head_norm: Option<Tensor>,
    pub mlp: Branch,
}

/// What reads the residual stream, and what writes to it.
#[derive(Debug, Clone)]
pub(crate) struct Branch {
    pub input_norm: Tensor,
    /// Queries, keys and values, or the gate and what it gates.
    pub input: Linear,
    pub output: Linear,
    pub output_norm: Option<Tensor>,
}

impl Decoder {
    pub(crate) fn read(checkpoint: Checkpoint, config: Config) -> Result<Self> {
        let mut reader = Reader { checkpoint, config: &config };
        let embedding = reader.linear("model.", &[("embed_tokens", config.vocabulary)], config.width, false)?;
        let has_head = !config.is_tied || reader.checkpoint.has("lm_head.weight");
        let head = has_head.then(|| reader.linear("", &[("lm_head", config.vocabulary)], config.width, false));
        let mut own_head = head.transpose()?;
        if let Some(copy) = own_head.take_if(|_| config.is_tied)
            && copy.widened()? != embedding.widened()?
        {
            let error = error!("\"tie_word_embeddings\" is true, and \"lm_head.weight\" differs from the embedding");
            return Err(error.with_help("set it to false in config.json to use that tensor"));
        }
        let layers = config.layers.iter().enumerate().map(|(number, &kind)| reader.layer(number, kind));
        let layers = layers.collect::<Result<_>>()?;
        let final_norm = Tensor::vector(reader.gains("model.norm", config.width)?);
        reader.checkpoint.finish()?;
        Ok(Self { config, embedding, layers, final_norm, own_head })
    }

    /// How many tokens the cache holds.
    pub fn context(&self) -> usize {
        self.config.context
    }

    pub fn vocabulary(&self) -> usize {
        self.config.vocabulary
    }

    pub(crate) fn head(&self) -> &Linear {
        self.own_head.as_ref().unwrap_or(&self.embedding)
    }

    pub(crate) fn linears(&self) -> Vec<&Linear> {
        let branches = self.layers.iter().flat_map(|layer| [&layer.attention, &layer.mlp]);
        let inner = branches.flat_map(|branch| [&branch.input, &branch.output]);
        inner.chain([&self.embedding]).chain(&self.own_head).collect()
    }

    /// In the order of [`Decoder::linears`].
    pub(crate) fn linears_mut(&mut self) -> Vec<&mut Linear> {
        let branches = self.layers.iter_mut().flat_map(|layer| [&mut layer.attention, &mut layer.mlp]);
        let inner = branches.flat_map(|branch| [&mut branch.input, &mut branch.output]);
        inner.chain([&mut self.embedding]).chain(&mut self.own_head).collect()
    }
}

struct Reader<'a> {
    checkpoint: Checkpoint,
    config: &'a Config,
}

impl Reader<'_> {
    fn layer(&mut self, number: usize, kind: LayerKind) -> Result<Layer> {
        let &Config { family, width, mlp_width, heads, cached_heads, head_size, .. } = self.config;
        let name = format!("model.layers.{number}");
        let mut norm = |role: &str| self.gains(&format!("{name}.{role}_layernorm"), width).map(Tensor::vector);
        let attention_norm = norm("input")?;
        let (after_attention, mlp_norm, after_mlp) = match family {
            Family::Gemma3 => {
                (Some(norm("post_attention")?), norm("pre_feedforward")?, Some(norm("post_feedforward")?))
            }
            _ => (None, norm("post_attention")?, None),
        };

        let (prefix, has_bias) = (format!("{name}.self_attn."), self.config.has_attention_bias);
        let (all, cached) = (heads * head_size, cached_heads * head_size);
        let projections = [("q_proj", all), ("k_proj", cached), ("v_proj", cached)];
        let attention = Branch {
            input_norm: attention_norm,
            input: self.linear(&prefix, &projections, width, has_bias || family == Family::Qwen2)?,
            output: self.linear(&prefix, &[("o_proj", width)], all, has_bias)?,
            output_norm: after_attention,
        };
        let mut head_norm = None;
        if matches!(family, Family::Qwen3 | Family::Gemma3) {
            let mut gains = self.gains(&format!("{prefix}q_norm"), head_size)?.repeat(heads);
            gains.extend(self.gains(&format!("{prefix}k_norm"), head_size)?.repeat(cached_heads));
            head_norm = Some(Tensor::new([heads + cached_heads, head_size], gains));
        }

        let (prefix, has_bias) = (format!("{name}.mlp."), self.config.has_mlp_bias);
        let mlp = Branch {
            input_norm: mlp_norm,
            input: self.linear(&prefix, &[("gate_proj", mlp_width), ("up_proj", mlp_width)], width, has_bias)?,
            output: self.linear(&prefix, &[("down_proj", width)], mlp_width, has_bias)?,
            output_norm: after_mlp,
        };
        Ok(Layer { name, kind, attention, head_norm, mlp })
    }

    fn linear(&mut self, prefix: &str, layers: &[(&str, usize)], width: usize, has_bias: bool) -> Result<Linear> {
        let layers: Vec<_> = layers.iter().map(|&(name, outputs)| (format!("{prefix}{name}"), outputs)).collect();
        Linear::read(&mut self.checkpoint, &layers, width, has_bias)
    }

    /// Gemma stores each gain less one.
    fn gains(&mut self, norm: &str, size: usize) -> Result<Vec<f32>> {
        let offset = f32::from(self.config.family == Family::Gemma3);
        let stored = self.checkpoint.take(&format!("{norm}.weight"), &[size])?;
        Ok(stored.widened()?.into_iter().map(|gain| gain + offset).collect())
    }
}
