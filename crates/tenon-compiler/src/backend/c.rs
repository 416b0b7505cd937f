//! Writes C: the source, its header, and what else is asked for.

use std::path::Path;

use tenon_ir::{Model, Module, Result, Value};
use tenon_passes::Goal;
use tenon_passes::target::Target;

use super::{Memory, Writer, Written, prefix};
use crate::output::Staged;
use crate::verify::Program;
use crate::{CompileOptions, QuantizeMode};

pub(crate) struct CWriter<'a> {
    pub(crate) options: &'a CompileOptions,
    pub(crate) chat: Option<ChatCode<'a>>,
}

/// What a language model's C needs beside its entries. Both programs follow the start that the back end writes.
#[derive(Clone, Copy)]
pub(crate) struct ChatCode<'a> {
    pub(crate) context: usize,
    pub(crate) main: &'a str,
    /// For verifying.
    pub(crate) driver: &'a str,
}

impl Writer for CWriter<'_> {
    fn target(&self, _: bool) -> Box<dyn Target> {
        Box::new(tenon_c::target())
    }

    fn check(&self, model: &Model) -> Result<()> {
        tenon_c::check(model)
    }

    fn write(&self, module: &Module, output: &Path) -> Result<Written> {
        let [header, weights] = ["h", "weights"].map(|extension| output.with_extension(extension));
        let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let options = tenon_c::Options {
            prefix: prefix(self.options, output),
            header_name: name_of(&header),
            small: self.options.goal() == Goal::Size,
            ram_budget: self.options.ram_budget.map(|bytes| bytes.try_into().unwrap_or(usize::MAX)),
            inputs_in_arena: self.options.inputs_in_arena,
            external_weights: self.options.external_weights,
            chat: self.chat.map(|chat| tenon_c::Chat { context: chat.context, weights_name: name_of(&weights) }),
        };
        let code = tenon_c::generate(module, &options)?;
        let mut files = vec![Staged::holding(output, code.source.as_bytes())?];
        files.push(Staged::companion(&header, code.header.as_bytes())?);
        if let Some([opening, pieces @ ..]) = code.weights.as_deref() {
            let mut file = Staged::companion(&weights, opening)?;
            pieces.iter().try_for_each(|piece| file.append(piece))?;
            files.push(file);
        }
        if self.options.emit_main {
            let mut name = output.file_stem().unwrap_or_default().to_owned();
            name.push("_main.c");
            let main = [code.main.as_str(), self.chat.map_or("", |chat| chat.main)].concat();
            files.push(Staged::companion(&output.with_file_name(name), main.as_bytes())?);
        }
        let most = |bytes: fn(&Model) -> usize| module.entries.iter().map(bytes).max().unwrap_or(0);
        let memory = Memory {
            arena_bytes: code.arena_bytes,
            state_bytes: code.state_bytes,
            input_bytes: if options.inputs_in_arena { 0 } else { most(|model| bytes(model, model.named_inputs())) },
            output_bytes: most(|model| bytes(model, model.named_outputs())),
            stack_bytes: Some(code.stack_bytes),
            flash_bytes: code.weight_bytes,
        };
        let driver = || [code.main.as_str(), self.chat.map_or("", |chat| chat.driver)].concat();
        let mut written = Written { files, memory: Some(memory), ..Written::default() };
        if self.options.verify.is_some() {
            written.program = Program::build(&code, &driver(), &options.header_name)?;
            let warning = "no C compiler was found, so only the optimised graph is verified, and not its code; set CC";
            written.warnings.extend(written.program.is_none().then(|| warning.into()));
        }
        if self.options.quantize.as_ref().is_some_and(|asked| asked.mode == QuantizeMode::Float16) {
            let warning =
                "C stores float16 weights in 32 bits, so they take no less room; dynamic-range takes a quarter";
            written.warnings.push(warning.into());
        }
        Ok(Written { bands: code.bands, ..written })
    }
}

fn bytes<'a>(model: &Model, ports: impl Iterator<Item = (&'a str, Value)>) -> usize {
    ports.filter_map(|(_, value)| model.graph.ty(value).bytes()).sum()
}
