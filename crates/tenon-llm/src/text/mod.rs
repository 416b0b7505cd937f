//! The files that turn text into tokens: the tokenizer, the stop tokens and the chat template.

mod chat;
mod program;
mod tokenizer;
mod unicode;
mod vocabulary;

use serde::Deserialize;
use serde_json::Value;
use tenon_ir::{Bytes, Result, error};

use crate::config::{Config, Tokens};
use crate::folder::Folder;
use vocabulary::Vocabulary;

/// A tokenizer in the format of its own library.
#[derive(Debug, Clone)]
pub enum TokenizerFile {
    HuggingFace(Bytes),
    SentencePiece(Bytes),
}

pub struct Text {
    tokenizer: Option<TokenizerFile>,
    /// The tokens that end a reply.
    pub stop_tokens: Vec<i32>,
    /// In Jinja.
    chat_template: Option<String>,
    /// `tokenizer.json`, or null.
    description: Value,
    /// `tokenizer_config.json`, or null.
    settings: Value,
    vocabulary: Vocabulary,
    opening: Vec<i32>,
}

impl Text {
    pub(crate) fn read(folder: &mut Folder, config: &Config) -> Result<Self> {
        #[derive(Default, Deserialize)]
        struct Generation {
            eos_token_id: Option<Tokens>,
        }
        let generation: Generation = folder.optional_json("generation_config.json")?;
        let description: Value = folder.optional_json("tokenizer.json")?;
        let settings: Value = folder.optional_json("tokenizer_config.json")?;
        let tokenizer = match (folder.has("tokenizer.json"), folder.has("tokenizer.model")) {
            (true, _) => Some(TokenizerFile::HuggingFace(folder.text("tokenizer.json")?)),
            (_, true) => Some(TokenizerFile::SentencePiece(folder.read("tokenizer.model")?)),
            _ => None,
        };
        let vocabulary = Vocabulary::of(&description);
        let known = |id: i64| (0..config.vocabulary as i64).contains(&id).then_some(id as i32);

        let listed = [generation.eos_token_id, config.end_tokens.clone()].into_iter().flatten().flat_map(Tokens::ids);
        let named = special_token(&settings, "eos_token").and_then(|text| vocabulary.id(text));
        let mut stop_tokens: Vec<i32> = listed.chain(named.map(i64::from)).filter_map(known).collect();
        stop_tokens.sort_unstable();
        stop_tokens.dedup();

        let opening = tokenizer::frame(&description["post_processor"]).map(|[opening, _]| opening).unwrap_or_default();
        let opening = opening.into_iter().filter_map(|id| known(id.into())).collect();
        let chat_template = chat::template(folder, &settings)?;
        Ok(Self { tokenizer, stop_tokens, chat_template, description, settings, vocabulary, opening })
    }

    /// The tokens that the tokenizer puts in front of a text.
    pub fn opening(&self) -> &[i32] {
        &self.opening
    }

    /// The chat template, with the tokens that it names written into it. The runtime adds the opening ones itself.
    pub fn standalone_template(&self) -> Result<Option<String>> {
        let Some(template) = &self.chat_template else { return Ok(None) };
        chat::check_syntax(template)?;
        let roles = chat::TOKEN_ROLES.into_iter().filter(|&role| role != "bos_token" || self.opening.is_empty());
        let definition =
            |role| Some(format!("{{% set {role} = {} %}}", Value::from(special_token(&self.settings, role)?)));
        Ok(Some(roles.filter_map(definition).chain([template.clone()]).collect()))
    }

    /// The tokenizer, for an output that cannot do without.
    pub fn required_tokenizer(&self, needed_by: &str) -> Result<&TokenizerFile> {
        let Some(file) = &self.tokenizer else {
            let error = error!("{needed_by} needs a tokenizer, and the folder has no tokenizer.json");
            return Err(error.with_help("download that file too, or save the tokenizer into the folder"));
        };
        if let TokenizerFile::HuggingFace(_) = file {
            tokenizer::check_prompts(&self.description).map_err(|error| error.context("tokenizer.json"))?;
        }
        Ok(file)
    }

    /// A passage of plain prose, cut into the longest tokens that spell it. That is close to the tokenizer's own cut,
    /// and serves to compare two forms of a model. Without a vocabulary to spell it, the tokens are random.
    pub(crate) fn passage(&self, words: usize) -> Vec<i32> {
        const RANDOM_TOKENS: usize = 128;
        let spelled = self.vocabulary.spell(include_str!("passage.txt").trim_end());
        let spelled = spelled.filter(|tokens| tokens.iter().all(|&token| (token as usize) < words));
        let mut random = fastrand::Rng::with_seed(1);
        let tokens = spelled.unwrap_or_else(|| (0..RANDOM_TOKENS).map(|_| random.usize(..words) as i32).collect());
        [&self.opening[..], &tokens].concat()
    }
}

/// The text of a token that `tokenizer_config.json` names by its role.
fn special_token<'a>(settings: &'a Value, role: &str) -> Option<&'a str> {
    settings[role].as_str().or(settings[role]["content"].as_str())
}

/// The items of a JSON list, and none of anything else.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A stage of a tokenizer, or the stages in it if it is a sequence of them under `key`.
fn stages<'a>(stage: &'a Value, key: &str) -> Vec<&'a Value> {
    match stage {
        Value::Null => Vec::new(),
        _ if stage["type"] == "Sequence" => items(&stage[key]).iter().flat_map(|inner| stages(inner, key)).collect(),
        _ => vec![stage],
    }
}
