//! The writers, behind one interface.

use std::path::Path;

use tenon_import::Session;
use tenon_ir::target::Target;
use tenon_ir::{Model, Result, bail};
use tenon_lite::Flavour;

use crate::output::Staged;
use crate::{CompileOptions, Format, Profile};

pub(crate) enum Backend {
    Lite(Flavour, tenon_lite::Profile),
}

impl Backend {
    pub(crate) const FORMATS: &[Format] = &[Format::TfLite, Format::Circle];

    pub(crate) fn new(format: Format, options: &CompileOptions) -> Result<Self> {
        let profile = match options.profile {
            Profile::Cpu => tenon_lite::Profile::Cpu,
            Profile::Gpu => tenon_lite::Profile::Gpu,
            Profile::Micro => tenon_lite::Profile::Micro,
        };
        match format {
            Format::TfLite => Ok(Self::Lite(Flavour::TfLite, profile)),
            Format::Circle => Ok(Self::Lite(Flavour::Circle, profile)),
            _ => bail!("{format} cannot be written"),
        }
    }

    pub(crate) fn target(&self) -> Box<dyn Target> {
        match *self {
            Self::Lite(flavour, profile) => Box::new(tenon_lite::target(flavour, profile)),
        }
    }

    /// Whether a lowered model could be written.
    pub(crate) fn accepts(&self, model: &Model) -> Result<()> {
        match *self {
            Self::Lite(flavour, _) => tenon_lite::write(model, flavour, &mut std::io::sink()),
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
        }
    }
}
