//! The writers, behind one interface.

use std::path::Path;

use tenon_import::Session;
use tenon_ir::target::Target;
use tenon_ir::{Model, Result, bail};
use tenon_lite::Flavour;

use crate::output::Staged;
use crate::{CompileOptions, Format, Optimize, Profile};

pub(crate) enum Backend {
    Lite(Flavour, tenon_lite::Profile),
    C { small: bool },
}

impl Backend {
    pub(crate) const FORMATS: &[Format] = &[Format::TfLite, Format::Circle, Format::C];

    pub(crate) fn new(format: Format, options: &CompileOptions) -> Result<Self> {
        let profile = match options.profile {
            Profile::Cpu => tenon_lite::Profile::Cpu,
            Profile::Gpu => tenon_lite::Profile::Gpu,
            Profile::Micro => tenon_lite::Profile::Micro,
        };
        match format {
            Format::TfLite => Ok(Self::Lite(Flavour::TfLite, profile)),
            Format::Circle => Ok(Self::Lite(Flavour::Circle, profile)),
            Format::C => Ok(Self::C { small: options.optimize == Some(Optimize::Size) }),
            _ => bail!("{format} cannot be written"),
        }
    }

    pub(crate) fn target(&self) -> Box<dyn Target> {
        match *self {
            Self::Lite(flavour, profile) => Box::new(tenon_lite::target(flavour, profile)),
            Self::C { .. } => Box::new(tenon_c::target()),
        }
    }

    /// Whether a lowered model could be written.
    pub(crate) fn accepts(&self, model: &Model) -> Result<()> {
        match *self {
            Self::Lite(flavour, _) => tenon_lite::write(model, flavour, &mut std::io::sink()),
            Self::C { .. } => tenon_c::check(model),
        }
    }

    /// The model as a reader finds it in the file that [`Backend::write`] gave first, if tenon reads that format.
    pub(crate) fn read_back(&self, file: &mut Staged) -> Result<Option<Model>> {
        let draft = file.draft()?.filter(|_| matches!(self, Self::Lite(..)));
        draft.map(|path| tenon_lite::import(&mut Session::new(path, Default::default()))).transpose()
    }

    /// Writes a lowered model. Its files appear when they are committed.
    pub(crate) fn write(&self, model: &Model, output: &Path) -> Result<Vec<Staged>> {
        match *self {
            Self::Lite(flavour, _) => {
                let mut file = Staged::create(output)?;
                tenon_lite::write(model, flavour, &mut file)?;
                Ok(vec![file])
            }
            Self::C { small } => {
                let header = output.with_extension("h");
                let [prefix, header_name] =
                    [output.file_stem(), header.file_name()].map(|name| name.unwrap_or_default().display().to_string());
                let generated = tenon_c::generate(model, &tenon_c::Options { prefix, header_name, small })?;
                let files = [(output, generated.source), (&header, generated.header)];
                files.into_iter().map(|(path, text)| Staged::holding(path, text.as_bytes())).collect()
            }
        }
    }
}
