//! The tokens of `tokenizer.json`.

use std::collections::HashMap;

use serde_json::Value;

use super::{items, stages};

/// Larger ids are no model's.
const MAX_TOKENS: u64 = 1 << 24;
/// What stands for a space where tokens are characters.
pub(super) const SPACE_MARK: &str = "\u{2581}";

pub(super) struct Vocabulary {
    /// The tokens of the model, which merges make, as the file writes them.
    pub merged: HashMap<String, i32>,
    /// The tokens that are matched whole, before anything else.
    pub added: HashMap<String, i32>,
    /// Whether a token's characters each stand for a byte.
    pub is_byte_level: bool,
}

impl Vocabulary {
    pub(super) fn of(description: &Value) -> Self {
        let entry = |text: Option<&str>, id: &Value| {
            Some((text?.to_owned(), id.as_u64().filter(|&id| id < MAX_TOKENS)? as i32))
        };
        let merged = description["model"]["vocab"].as_object().into_iter().flatten();
        let added = items(&description["added_tokens"]).iter();
        let splitters = stages(&description["pre_tokenizer"], "pretokenizers");
        Self {
            merged: merged.filter_map(|(text, id)| entry(Some(text), id)).collect(),
            added: added.filter_map(|token| entry(token["content"].as_str(), &token["id"])).collect(),
            is_byte_level: splitters.iter().any(|stage| stage["type"] == "ByteLevel"),
        }
    }

    pub(super) fn id(&self, token: &str) -> Option<i32> {
        self.added.get(token).or_else(|| self.merged.get(token)).copied()
    }

    /// ASCII text as the longest token at each place.
    pub(super) fn spell(&self, text: &str) -> Option<Vec<i32>> {
        const MAX_TOKEN_BYTES: usize = 32;
        let written = match self.is_byte_level {
            true => text.bytes().map(character_for).collect(),
            false => text.replace(' ', SPACE_MARK),
        };
        let (mut rest, mut tokens) = (written.as_str(), Vec::new());
        while !rest.is_empty() {
            let (length, &id) =
                (1..=MAX_TOKEN_BYTES).rev().find_map(|end| Some((end, self.merged.get(rest.get(..end)?)?)))?;
            tokens.push(id);
            rest = &rest[length..];
        }
        Some(tokens)
    }
}

/// A byte that prints stands for itself, and the others take the characters from U+0100 on, in order.
pub(super) fn character_for(byte: u8) -> char {
    let prints = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    let skipped = || (0..byte).filter(|byte| !prints(byte)).count() as u32;
    if prints(&byte) { byte.into() } else { char::from_u32(0x100 + skipped()).unwrap_or_default() }
}
