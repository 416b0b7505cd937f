//! The files of a model's folder.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tenon_import::Session;
use tenon_ir::{Bytes, Result, error};

/// Whether the folder is laid out as Hugging Face's `save_pretrained` does it.
pub fn is_model_folder(path: &Path) -> bool {
    let has = |name: &str| path.join(name).symlink_metadata().is_ok();
    (has("config.json") || has("model.safetensors")) && !has("saved_model.pb") && !has("saved_model.pbtxt")
}

pub(crate) struct Folder<'a> {
    session: &'a mut Session,
}

impl<'a> Folder<'a> {
    pub(crate) fn new(session: &'a mut Session) -> Self {
        Self { session }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.session.path().join(name)
    }

    /// A broken link is there, so that reading it fails.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    pub(crate) fn read(&mut self, name: &str) -> Result<Bytes> {
        self.session.read(&self.path(name))
    }

    /// A text file, without the mark that some editors put in front.
    pub(crate) fn text(&mut self, name: &str) -> Result<Bytes> {
        let contents = self.read(name)?;
        Ok(contents.slice_ref(contents.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&contents)))
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.text(name)?).map_err(|cause| error!("{}: {cause}", self.path(name).display()))
    }

    pub(crate) fn optional_json<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T> {
        if self.has(name) { self.json(name) } else { Ok(T::default()) }
    }
}
