//! A program that takes text and streams text: the tables of one tokenizer, and then the files in `c/`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{Display, Write};

use tenon_ir::{Result, ensure, error};

use super::chat::Turn;
use super::tokenizer::{Cut, Tokenizer};
use super::vocabulary::{Vocabulary, character_for};
use super::{Text, TokenizerFile, unicode};

impl Text {
    /// The C that follows a model's own definitions in its main program. `words` is the number of its logits.
    pub fn program(&self, words: usize) -> Result<String> {
        let is_json = matches!(self.required_tokenizer("--emit-main")?, TokenizerFile::HuggingFace(_));
        ensure!(is_json, "--emit-main needs tokenizer.json, and the folder has only tokenizer.model");
        let help = "leave out --emit-main, and give the model tokens from the tokenizers library";
        let tokenizer = Tokenizer::of(&self.description, &self.vocabulary)
            .map_err(|error| error.context("--emit-main cannot reproduce tokenizer.json").with_help(help))?;
        let turn = self.chat_template.as_ref().map(|template| Turn::of(template, &self.settings)).transpose();
        let turn = turn.map_err(|error| error.with_help(help))?;

        let mut c = Definitions(include_str!("../../c/text.h").replace("#pragma once\n", ""));
        c.settings(&tokenizer, &self.vocabulary);
        c.tokens(&tokenizer, &self.vocabulary, words)?;
        c.unicode(tokenizer.composes);
        c.constant("HAS_TEMPLATE", u8::from(turn.is_some()));
        let turn = turn.unwrap_or_default();
        c.constant("TEMPLATE_TRIMS", u8::from(turn.trims));
        c.list("unsigned char", "before_message", turn.before.bytes());
        c.list("unsigned char", "after_message", turn.after.bytes());
        c.list("int32_t", "stop_tokens", &self.stop_tokens);
        let code =
            [include_str!("../../c/normalize.h"), include_str!("../../c/words.h"), include_str!("../../c/tokenizer.h")];
        for file in code.into_iter().chain([include_str!("../../c/chat.c")]) {
            let own = file.lines().filter(|line| *line != "#pragma once" && !line.starts_with("#include \""));
            c.0.extend(["\n"].into_iter().chain(own.flat_map(|line| [line, "\n"])));
        }
        Ok(c.0)
    }
}

/// C text. Whatever comes from the model is written as numbers.
struct Definitions(String);

impl Definitions {
    fn settings(&mut self, tokenizer: &Tokenizer, vocabulary: &Vocabulary) {
        for (name, is_set) in [
            ("COMPOSES", tokenizer.composes),
            ("IS_BYTE_LEVEL", vocabulary.is_byte_level),
            ("TAKES_WHOLE_WORDS", tokenizer.takes_whole_words),
            ("FUSES_UNKNOWN", tokenizer.fuses_unknown),
            ("STRIPS_FIRST_SPACE", tokenizer.strips_first_space),
        ] {
            self.constant(name, u8::from(is_set));
        }
        self.constant("UNKNOWN_TOKEN", tokenizer.unknown.unwrap_or(-1));
        self.constant("SPACE_PREFIX", format_args!("Prefix{:?}", tokenizer.prefix));
        self.list("int", "cuts", tokenizer.cuts.iter().map(|cut: &Cut| format!("Cut{cut:?}")));
        self.list("int32_t", "opening_tokens", &tokenizer.frame[0]);
        self.list("int32_t", "closing_tokens", &tokenizer.frame[1]);
    }

    fn tokens(&mut self, tokenizer: &Tokenizer, vocabulary: &Vocabulary, words: usize) -> Result<()> {
        let byte_of: HashMap<char, u8> = (0..=u8::MAX).map(|byte| (character_for(byte), byte)).collect();
        let as_bytes = |token: &str| match vocabulary.is_byte_level {
            true => token.chars().map(|character| byte_of.get(&character).copied()).collect(),
            false => Some(token.as_bytes().to_vec()),
        };
        let mut spellings: Vec<Option<Vec<u8>>> = Vec::new();
        let mut by_spelling = BTreeMap::new();
        let mut place = |id: i32, bytes: Vec<u8>| {
            spellings.resize(spellings.len().max(words).max(id as usize + 1), None);
            spellings[id as usize].replace(bytes)
        };
        for (token, &id) in &vocabulary.merged {
            by_spelling.extend(as_bytes(token).map(|bytes| (bytes, id)));
            let earlier = place(id, as_bytes(token).unwrap_or_else(|| token.as_bytes().to_vec()));
            ensure!(earlier.is_none(), "tokenizer.json gives two tokens the id {id}");
        }
        vocabulary.added.iter().for_each(|(token, &id)| drop(place(id, token.as_bytes().to_vec())));
        by_spelling.values().next().ok_or_else(|| error!("tokenizer.json has no vocabulary"))?;

        let lengths = spellings.iter().map(|bytes| bytes.as_ref().map_or(0, Vec::len));
        let ends = lengths.scan(0, |end, length| Some(*end + length).inspect(|sum| *end = *sum));
        self.list("unsigned char", "spellings", spellings.iter().flatten().flatten());
        self.list("int32_t", "spelling_starts", [0].into_iter().chain(ends));
        self.list("int32_t", "by_spelling", by_spelling.values());
        let fallback =
            |byte| vocabulary.merged.get(&format!("<0x{byte:02X}>")).filter(|_| tokenizer.falls_back_to_bytes);
        self.list("int32_t", "byte_tokens", (0..256).map(|byte| fallback(byte).copied().unwrap_or(-1)));
        let added =
            tokenizer.added.iter().map(|token| [token.id, token.is_special.into(), token.is_matched_last.into()]);
        self.table("added_tokens", added.collect());
        // Of a pair that is listed twice, the later rank counts.
        let merges: BTreeMap<_, _> = tokenizer
            .merges
            .iter()
            .zip(0..)
            .map(|(&[left, right, result], rank)| ([left, right], [rank, result]))
            .collect();
        self.table(
            "merges",
            merges.into_iter().map(|([left, right], [rank, result])| [left, right, rank, result]).collect(),
        );
        Ok(())
    }

    fn unicode(&mut self, composes: bool) {
        self.table("classes", unicode::classes());
        self.table("combining_classes", if composes { unicode::combining_classes() } else { Vec::new() });
        self.table("decompositions", if composes { unicode::decompositions() } else { Vec::new() });
        self.table("compositions", if composes { unicode::compositions() } else { Vec::new() });
    }

    fn constant(&mut self, name: &str, value: impl Display) {
        _ = writeln!(self.0, "static const int {name} = {value};");
    }

    /// An array with one more element at its end, since C has no empty ones.
    fn list(&mut self, ty: &str, name: &str, values: impl IntoIterator<Item = impl Display>) {
        _ = write!(self.0, "static const {ty} {name}[] = {{");
        for (position, value) in values.into_iter().enumerate() {
            _ = write!(self.0, "{}{value},", if position % 24 == 0 { "\n" } else { "" });
        }
        self.0.push_str("0};\n");
    }

    fn table<const N: usize>(&mut self, name: &str, rows: Vec<[i32; N]>) {
        self.list("int32_t", &format!("{name}_cells"), rows.as_flattened());
        _ = writeln!(self.0, "static const table {name} = {{{name}_cells, {}, {N}}};", rows.len());
    }
}
