//! The way from a Hugging Face folder to a written language model.

mod options;
mod verify;

use std::path::Path;

use tenon_import::Session;
use tenon_ir::{Model, Module, Result};
use tenon_lite::container::{Container, Tokenizer};
use tenon_llm::{Decoder, Interface, LanguageModel, Precision, TokenizerFile};
use tenon_passes::entries::keeping_weights_shared;

use crate::backend::{Backend, CWriter, ChatCode, Writer, Written};
use crate::compile::{Job, with_pipeline};
use crate::describe::count_ops;
use crate::output::Staged;
use crate::{CompileOptions, Format, QuantizeReport, Source};
pub use verify::Divergence;
pub(crate) use verify::verify;

/// Above this KL divergence, a model has lost much of what it knew.
const MAX_KL: f64 = 0.5;

fn read(source: &Source, session: &mut Session) -> Result<LanguageModel> {
    options::check_source(source)?;
    tenon_llm::read(session, source.context)
}

/// The model as one graph from `tokens` to `logits`, to inspect or to run.
pub(crate) fn import(source: &Source, session: &mut Session) -> Result<Model> {
    let model = read(source, session)?;
    model.at_precision(Precision::Float32, &[], &|_, _, _| Ok(()))?.without_cache()
}

/// Everything up to committing the files.
pub(crate) fn compile(source: &Source, output: &Path, backend: &Backend, session: &mut Session) -> Result<Job> {
    let (format, options) = (backend.format, backend.options);
    let precision = options::precision(format, options, &*backend.writer.target(false))?;
    let model = read(source, session)?;
    // What can be refused is, before the long part.
    let program = options.emit_main.then(|| model.text.program(model.decoder.vocabulary())).transpose()?;
    let container = (format == Format::LiteRtLm).then(|| container(&model)).transpose()?;

    let progress = |step: &str, done, total| options.tell(step, done, total);
    let kept = options.quantize.as_ref().map_or(&[][..], |asked| &asked.keep_float);
    let decoder = model.at_precision(precision, kept, &progress)?;
    let quantization = report(&model, &decoder, precision, options, session)?;
    let module = decoder.entries(if format == Format::C { Interface::Native } else { Interface::LiteRt })?;
    let ops_before = count_ops(module.entries.iter().map(|entry| &entry.graph));
    let module = with_pipeline(module, source, backend, |module, pipeline| {
        let module = keeping_weights_shared(module, |entry| pipeline.optimize(entry))?;
        keeping_weights_shared(module, |entry| pipeline.lower(entry))
    })?;

    let mut written = match container {
        Some(container) => write_container(&container, &module, output)?,
        None if format == Format::C => {
            let main = program.as_deref().unwrap_or_default();
            let chat = ChatCode { context: decoder.context(), main, driver: include_str!("driver.c") };
            CWriter { options, chat: Some(chat) }.write(&module, output)?
        }
        None => backend.writer.write(&module, output)?,
    };
    let verification = match &options.verify {
        Some(asked) => {
            let compiled = backend.read_back(&mut written, &module)?;
            Some(verify::check(&model, &compiled, written.program.as_ref(), asked, &progress)?)
        }
        None => None,
    };
    Ok(Job { module, written, ops_before, quantization, verification })
}

fn report(
    model: &LanguageModel,
    decoder: &Decoder,
    precision: Precision,
    options: &CompileOptions,
    session: &mut Session,
) -> Result<Option<QuantizeReport>> {
    let Precision::Integer(bits, _) = precision else { return Ok(None) };
    let divergence =
        Divergence::from(model.divergence_of(decoder, &|step, done, total| options.tell(step, done, total))?);
    if divergence.kl > MAX_KL {
        let kl = divergence.kl;
        session.warn(format!("the KL divergence from float is {kl:.2}, so answers will be much worse; try more bits"));
    }
    Ok(Some(QuantizeReport { divergence: Some(divergence), ..decoder.report(bits).into() }))
}

fn container(model: &LanguageModel) -> Result<Container<'_>> {
    let text = &model.text;
    Ok(Container {
        tokenizer: match text.required_tokenizer("LiteRT-LM")? {
            TokenizerFile::HuggingFace(json) => Tokenizer::HuggingFace(json),
            TokenizerFile::SentencePiece(model) => Tokenizer::SentencePiece(model),
        },
        opening: text.opening(),
        stop_tokens: &text.stop_tokens,
        chat_template: text.standalone_template()?,
        context: model.decoder.context(),
    })
}

fn write_container(container: &Container, module: &Module, output: &Path) -> Result<Written> {
    let mut file = Staged::create(output)?;
    container.write(module, &mut file)?;
    Ok(Written { files: vec![file], ..Written::default() })
}
