//! LiteRT-LM's container, `.litertlm`: a header, and sections that hold the settings, the tokenizer and the model.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use prost::Message;
use tenon_ir::{Module, Result, error};

use crate::schema::declare::{tables, unions};
use crate::schema::{Encoded, decode};
use crate::{Flavour, Profile};

const MAGIC: &[u8] = b"LITERTLM";
const VERSION: [u32; 4] = [1, 5, 0, 0];
const HEADER_START: usize = 32;
/// Sections start on pages, so that they can be mapped. The header has the first to itself.
const PAGE: usize = 16384;

const TFLITE: u8 = 3;
const SENTENCE_PIECE: u8 = 4;
const SETTINGS: u8 = 5;
const HUGGING_FACE: u8 = 6;
const DECODER: (&str, &str) = ("model_type", "tf_lite_prefill_decode");

tables! {
    Header { 0 system: Option<System>, 1 contents: Option<Contents> }
    System { 0 pairs: Vec<Pair> }
    Contents { 0 sections: Vec<Section> }
    Section { 0 pairs: Vec<Pair>, 1 begin: u64, 2 end: u64, 3 kind: u8 }
    Pair { 0 key: String, 1 value: PairValue }
    Text { 0 text: String }
}

unions! {
    PairValue { 9 Text(Text) }
}

#[derive(Message)]
struct Settings {
    #[prost(message, optional, tag = "1")]
    start_token: Option<Token>,
    #[prost(message, repeated, tag = "2")]
    stop_tokens: Vec<Token>,
    #[prost(int32, tag = "5")]
    max_tokens: i32,
    #[prost(message, optional, tag = "6")]
    kind: Option<ModelKind>,
    #[prost(string, optional, tag = "7")]
    chat_template: Option<String>,
}

#[derive(Message)]
struct Token {
    #[prost(message, optional, tag = "1")]
    ids: Option<TokenIds>,
}

#[derive(Message)]
struct TokenIds {
    #[prost(int32, repeated, tag = "1")]
    ids: Vec<i32>,
}

#[derive(Message)]
struct ModelKind {
    #[prost(message, optional, tag = "1")]
    generic: Option<()>,
}

/// A tokenizer in the format of its own library.
#[derive(Clone, Copy)]
pub enum Tokenizer<'a> {
    HuggingFace(&'a [u8]),
    SentencePiece(&'a [u8]),
}

/// What goes into a container beside the entries.
pub struct Container<'a> {
    pub tokenizer: Tokenizer<'a>,
    /// The tokens in front of a prompt.
    pub opening: &'a [i32],
    pub stop_tokens: &'a [i32],
    /// In Jinja.
    pub chat_template: Option<String>,
    pub context: usize,
}

impl Container<'_> {
    /// `module` is lowered for TFLite.
    pub fn write(&self, module: &Module, out: &mut dyn Write) -> Result<()> {
        let mut model = Vec::new();
        crate::write(module, crate::target(Flavour::TfLite, Profile::Cpu), &mut model)?;
        self.write_around(model, out).map_err(|cause| error!("the model cannot be written: {cause}"))
    }

    fn write_around(&self, model: Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
        let parts = [(SETTINGS, self.settings().encode_to_vec()), self.tokenizer.section()?, (TFLITE, model)];
        let mut end = PAGE;
        let mut place = |&(kind, ref data): &(u8, Vec<u8>)| {
            let begin = end.next_multiple_of(PAGE);
            end = begin + data.len();
            let pairs = (kind == TFLITE).then(|| pair(DECODER)).into_iter().collect();
            Section { pairs, begin: begin as u64, end: end as u64, kind }
        };
        let sections: Vec<Section> = parts.iter().map(&mut place).collect();
        let system = System { pairs: vec![pair(("author", "tenon"))] };
        let header = Header { system: Some(system), contents: Some(Contents { sections: sections.clone() }) };
        let header = Encoded::new(&header, &[0; 4]).to_bytes();

        let mut written = HEADER_START + header.len();
        out.write_all(
            &[MAGIC, VERSION.map(u32::to_le_bytes).as_flattened(), &(written as u64).to_le_bytes(), &header].concat(),
        )?;
        for (section, (_, data)) in sections.iter().zip(&parts) {
            out.write_all(&[0; PAGE][..section.begin as usize - written])?;
            out.write_all(data)?;
            written = section.end as usize;
        }
        Ok(())
    }

    fn settings(&self) -> Settings {
        let token = |ids: &[i32]| Token { ids: Some(TokenIds { ids: ids.to_vec() }) };
        Settings {
            start_token: (!self.opening.is_empty()).then(|| token(self.opening)),
            stop_tokens: self.stop_tokens.chunks(1).map(token).collect(),
            max_tokens: self.context as i32,
            kind: Some(ModelKind { generic: Some(()) }),
            chat_template: self
                .chat_template
                .as_deref()
                .map(|own| [include_str!("container_preamble.jinja"), own].concat()),
        }
    }
}

impl Tokenizer<'_> {
    fn section(self) -> io::Result<(u8, Vec<u8>)> {
        match self {
            Self::SentencePiece(model) => Ok((SENTENCE_PIECE, model.to_vec())),
            Self::HuggingFace(json) => {
                let mut packed = ZlibEncoder::new((json.len() as u64).to_le_bytes().to_vec(), Compression::default());
                packed.write_all(json)?;
                Ok((HUGGING_FACE, packed.finish()?))
            }
        }
    }
}

fn pair((key, text): (&str, &str)) -> Pair {
    Pair { key: key.into(), value: Text { text: text.into() }.into() }
}

/// The TFLite file of the decoder in a container. Any other file is given back as it is.
pub(crate) fn unwrap(file: Bytes) -> Result<Bytes> {
    if !file.starts_with(MAGIC) || file.len() < HEADER_START {
        return Ok(file);
    }
    let header: Header = decode(&file.slice(HEADER_START..)).map_err(|error| error.context("the .litertlm header"))?;
    let is_decoder = |section: &Section| section.pairs.iter().all(|own| own.key != DECODER.0 || *own == pair(DECODER));
    let mut sections = header.contents.unwrap_or_default().sections.into_iter();
    let section = sections.find(|section| section.kind == TFLITE && is_decoder(section));
    let model = section.and_then(|section| file.get(section.begin.try_into().ok()?..section.end.try_into().ok()?));
    model
        .map(|model| file.slice_ref(model))
        .ok_or_else(|| error!("the .litertlm file holds no decoder, or is cut short"))
}
