//! Writes TFLite and Circle.

use std::path::Path;

use tenon_ir::{Bytes, Model, Module, Result, error};
use tenon_lite::{Compatibility, Flavour, Lite, micro};
use tenon_passes::target::Target;

use super::{Memory, Writer, Written, prefix};
use crate::output::Staged;
use crate::{CompileOptions, Profile, QuantizeMode, Source};

pub(super) struct LiteWriter<'a> {
    lite: Lite,
    options: &'a CompileOptions,
}

impl<'a> LiteWriter<'a> {
    pub(super) fn new(flavour: Flavour, options: &'a CompileOptions) -> Result<Self> {
        let oldest = options.runtime.as_deref().map(str::parse).transpose()?;
        let profile = match options.profile {
            Profile::Cpu => tenon_lite::Profile::Cpu,
            Profile::Gpu => tenon_lite::Profile::Gpu,
            Profile::Micro => tenon_lite::Profile::Micro,
            Profile::EthosU => tenon_lite::Profile::EthosU,
        };
        let halves = options.quantize.as_ref().is_some_and(|asked| asked.mode == QuantizeMode::Float16);
        let lite = tenon_lite::target(flavour, profile).loading_on(oldest).keeping_half_weights(halves);
        Ok(Self { lite, options })
    }

    fn write_micro(&self, module: &Module, output: &Path) -> Result<Written> {
        if module.has_several_entries() {
            return Err(
                error!("TFLite Micro calls only one entry").with_help("compile to C, which has a function for each")
            );
        }
        let mut contents = Vec::new();
        tenon_lite::write(module, self.lite, &mut contents)?;
        let contents = Bytes::from(contents);
        let mut files = vec![Staged::holding(output, &contents)?];
        if self.options.emit_header {
            let header = micro::header(&contents, &prefix(self.options, output))?;
            files.push(Staged::companion(&output.with_extension("h"), header.as_bytes())?);
        }
        let arena_bytes = micro::arena_bytes(&contents)?;
        let memory = Memory { arena_bytes, flash_bytes: contents.len(), ..Memory::default() };
        Ok(Written { files, memory: Some(memory), ..Written::default() })
    }
}

impl Writer for LiteWriter<'_> {
    fn target(&self, deployed: bool) -> Box<dyn Target> {
        Box::new(self.lite.keeping_integers(deployed))
    }

    fn check(&self, model: &Model) -> Result<()> {
        tenon_lite::write(&model.clone().into(), self.lite, &mut std::io::sink()).map(drop)
    }

    fn write(&self, module: &Module, output: &Path) -> Result<Written> {
        if self.options.profile == Profile::Gpu && !module.states().is_empty() {
            let error = error!("the GPU delegate keeps no state between calls");
            return Err(error.with_help("leave out --state, and feed the output back from the app"));
        }
        if self.options.profile == Profile::Micro {
            return self.write_micro(module, output);
        }
        let mut file = Staged::create(output)?;
        let Compatibility { release, onert_lacks } = tenon_lite::write(module, self.lite, &mut file)?;
        let lacks = || format!("the file is valid Circle, and onert 0.1.0 lacks: {}", onert_lacks.join("; "));
        Ok(Written {
            files: vec![file],
            release,
            warnings: Vec::from_iter((!onert_lacks.is_empty()).then(lacks)),
            ..Written::default()
        })
    }

    fn read_back(&self, written: &mut Written) -> Result<Option<Module>> {
        let Some(contents) = written.files[0].contents()? else { return Ok(None) };
        let mut source = Source::bytes("output.tflite", contents);
        source.all_signatures = true;
        source.load_entries(&mut source.session()).map(Some)
    }
}
