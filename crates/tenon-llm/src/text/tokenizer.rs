//! What `tokenizer.json` asks for, as far as `c/tokenizer.h` does exactly that.

use serde_json::{Value, json};
use tenon_ir::{Error, Result, bail, ensure, error};

use super::vocabulary::{SPACE_MARK, Vocabulary};
use super::{items, stages};

const GPT2_WORDS: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
const LLAMA3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

/// A way to cut text into words. The names are those in C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    EachDigit,
    DigitRuns,
    Gpt2Words,
    Llama3Words,
    Qwen2Words,
    BeforeSpaceMarks,
}

/// Which stretches between added tokens get a space mark in front.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Prefix {
    #[default]
    Never,
    Always,
    WhereMissing,
    WhereMissingAtStart,
}

pub(super) struct AddedToken {
    pub id: i32,
    /// It is not printed.
    pub is_special: bool,
    /// It is looked for only between the others.
    pub is_matched_last: bool,
}

#[derive(Default)]
pub(super) struct Tokenizer {
    pub composes: bool,
    pub marks_spaces: bool,
    pub prefix: Prefix,
    pub cuts: Vec<Cut>,
    pub added: Vec<AddedToken>,
    /// The left token, the right one and their result, with the most urgent first.
    pub merges: Vec<[i32; 3]>,
    /// Whether a word that is a token is taken as it is.
    pub takes_whole_words: bool,
    pub falls_back_to_bytes: bool,
    pub unknown: Option<i32>,
    pub fuses_unknown: bool,
    /// What goes before a text, and what after it.
    pub frame: [Vec<i32>; 2],
    /// Whether decoding drops a space at the start.
    pub strips_first_space: bool,
}

impl Tokenizer {
    pub(super) fn of(description: &Value, vocabulary: &Vocabulary) -> Result<Self> {
        let mut tokenizer = Self { frame: frame(&description["post_processor"])?, ..Self::default() };
        let normalizers = stages(&description["normalizer"], "normalizers");
        normalizers.iter().try_for_each(|stage| tokenizer.add_normalizer(stage))?;
        let splitters = stages(&description["pre_tokenizer"], "pretokenizers");
        for (position, stage) in splitters.iter().enumerate() {
            tokenizer.add_splitter(stage, position == 0, position + 1 == splitters.len())?;
        }
        ensure!(tokenizer.marks_spaces != vocabulary.is_byte_level, "it must either work on bytes or mark spaces");
        for stage in stages(&description["decoder"], "decoders") {
            tokenizer.add_decoder(stage)?;
        }
        for token in items(&description["added_tokens"]) {
            tokenizer.add_token(token, vocabulary, !normalizers.is_empty())?;
        }
        tokenizer.read_model(&description["model"], vocabulary)?;
        Ok(tokenizer)
    }

    fn add_normalizer(&mut self, stage: &Value) -> Result<()> {
        match stage["type"].as_str() {
            Some("NFC") => self.composes = true,
            Some("Prepend") if stage["prepend"] == SPACE_MARK && self.prefix == Prefix::Never => {
                self.prefix = Prefix::Always
            }
            Some("Replace") if replaces(stage, " ", SPACE_MARK) => self.marks_spaces = true,
            _ => return Err(unsupported("normalizer", stage)),
        }
        Ok(())
    }

    fn add_splitter(&mut self, stage: &Value, is_first: bool, is_last: bool) -> Result<()> {
        let is_split = stage["type"] == "Split" && stage["invert"] != true;
        let pattern = stage["pattern"]["Regex"].as_str().filter(|_| is_split && stage["behavior"] == "Isolated");
        self.cuts.extend(match (stage["type"].as_str(), pattern) {
            (Some("Digits"), _) => {
                Some(if stage["individual_digits"] == true { Cut::EachDigit } else { Cut::DigitRuns })
            }
            (Some("ByteLevel"), _) if is_last && stage["add_prefix_space"] == false => {
                (stage["use_regex"] != false).then_some(Cut::Gpt2Words)
            }
            (Some("Metaspace"), _)
                if is_first && stage["replacement"] == SPACE_MARK && self.prefix == Prefix::Never =>
            {
                self.marks_spaces = true;
                self.prefix = match stage["prepend_scheme"].as_str() {
                    _ if !prepends(stage) => Prefix::Never,
                    Some("first") => Prefix::WhereMissingAtStart,
                    _ => Prefix::WhereMissing,
                };
                (stage["split"] != false).then_some(Cut::BeforeSpaceMarks)
            }
            (_, Some(GPT2_WORDS)) => Some(Cut::Gpt2Words),
            (_, Some(LLAMA3_WORDS)) => Some(Cut::Llama3Words),
            (_, Some(pattern)) if pattern == LLAMA3_WORDS.replace("{1,3}", "") => Some(Cut::Qwen2Words),
            // No space is left to cut at.
            _ if is_split && self.marks_spaces && stage["pattern"] == json!({"String": " "}) => None,
            _ => return Err(unsupported("pre-tokenizer", stage)),
        });
        Ok(())
    }

    fn add_decoder(&mut self, stage: &Value) -> Result<()> {
        match stage["type"].as_str() {
            Some("ByteLevel" | "ByteFallback" | "Fuse") => {}
            Some("Replace") if replaces(stage, SPACE_MARK, " ") => {}
            Some("Strip") if stage["content"] == " " && stage["start"] == 1 && stage["stop"] == 0 => {
                self.strips_first_space = true
            }
            Some("Metaspace") => self.strips_first_space = prepends(stage),
            _ => return Err(unsupported("decoder", stage)),
        }
        Ok(())
    }

    fn add_token(&mut self, token: &Value, vocabulary: &Vocabulary, has_normalizer: bool) -> Result<()> {
        let content = token["content"].as_str().unwrap_or_default();
        let is_plain = ["single_word", "lstrip", "rstrip"].iter().all(|&flag| token[flag] != true);
        let is_matched_last = token["normalized"] == true;
        match vocabulary.added.get(content) {
            Some(&id) if is_plain && !content.is_empty() && !(is_matched_last && has_normalizer) => {
                self.added.push(AddedToken { id, is_special: token["special"] == true, is_matched_last });
                Ok(())
            }
            _ => Err(unsupported("added token", token)),
        }
    }

    fn read_model(&mut self, model: &Value, vocabulary: &Vocabulary) -> Result<()> {
        ensure!(model["merges"].is_array(), "its model is {}, and only BPE is supported", model["type"]);
        for key in ["dropout", "continuing_subword_prefix", "end_of_word_suffix"] {
            ensure!(model[key].is_null() || model[key] == "" || model[key] == 0.0, "its model sets {key:?}");
        }
        let id =
            |token: &str| vocabulary.merged.get(token).copied().ok_or_else(|| error!("it lacks the token {token:?}"));
        for merge in items(&model["merges"]) {
            let pair = merge[0].as_str().zip(merge[1].as_str()).or_else(|| merge.as_str()?.split_once(' '));
            let Some((left, right)) = pair else { bail!("the merge {merge} is not a pair") };
            self.merges.push([id(left)?, id(right)?, id(&format!("{left}{right}"))?]);
        }
        self.takes_whole_words = model["ignore_merges"] == true;
        self.falls_back_to_bytes = model["byte_fallback"] == true;
        ensure!(
            !(self.falls_back_to_bytes && vocabulary.is_byte_level),
            "it works on bytes, and also falls back to them"
        );
        self.unknown = model["unk_token"].as_str().map(id).transpose()?;
        self.fuses_unknown = model["fuse_unk"] == true;
        Ok(())
    }
}

/// Refuses a tokenizer with which a prompt would not reach the model as it does in transformers.
pub(super) fn check_prompts(description: &Value) -> Result<()> {
    ensure!(description["model"].is_object(), "it has no \"model\"");
    // Training leaves these behind. transformers turns them off, and the tokenizers library obeys them.
    if let Some(key) = ["truncation", "padding"].into_iter().find(|&key| !description[key].is_null()) {
        return Err(error!("{key:?} is set, which would change the length of a prompt").with_help("set it to null"));
    }
    frame(&description["post_processor"]).map(drop)
}

/// The tokens that a post-processor puts before a text, and after it.
pub(super) fn frame(processor: &Value) -> Result<[Vec<i32>; 2]> {
    let mut frame = [Vec::new(), Vec::new()];
    for stage in stages(processor, "processors").into_iter().filter(|stage| stage["type"] != "ByteLevel") {
        if stage["type"] != "TemplateProcessing" || frame.iter().any(|side| !side.is_empty()) {
            return Err(unsupported("post-processor", stage));
        }
        let mut side = 0;
        for part in items(&stage["single"]) {
            match part["SpecialToken"]["id"].as_str() {
                Some(name) => {
                    let ids = items(&stage["special_tokens"][name]["ids"]).iter();
                    frame[side].extend(ids.filter_map(|id| i32::try_from(id.as_u64()?).ok()));
                }
                None if side == 0 => side = 1,
                None => return Err(unsupported("post-processor", stage)),
            }
        }
    }
    Ok(frame)
}

fn replaces(stage: &Value, old: &str, new: &str) -> bool {
    stage["pattern"]["String"] == old && stage["content"] == new
}

fn prepends(metaspace: &Value) -> bool {
    metaspace["prepend_scheme"] != "never" && metaspace["add_prefix_space"] != false
}

fn unsupported(role: &str, stage: &Value) -> Error {
    error!("its {role} {} is not supported", stage.to_string().chars().take(200).collect::<String>())
}
