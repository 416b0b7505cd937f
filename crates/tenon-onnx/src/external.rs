//! Tensor data in files beside the model. Nothing outside the model's folder is ever read.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use tenon_import::Session;
use tenon_ir::{Bytes, Result, error};

use crate::proto::EntryProto;

/// Smaller tensors share their file's mapping, since a process can have only so many.
const OWN_MAPPING_BYTES: usize = 1 << 20;

/// The files mapped so far, by the location that the model gives.
#[derive(Default)]
pub(crate) struct ExternalFiles(HashMap<String, (PathBuf, Bytes)>);

impl ExternalFiles {
    /// The bytes that a tensor's `external_data` points to. `needed` is their number if it does not say.
    pub(crate) fn read(&mut self, session: &mut Session, entries: &[EntryProto], needed: usize) -> Result<Bytes> {
        let entry = |key| entries.iter().rfind(|entry| entry.key == key).map(|it| String::from_utf8_lossy(&it.value));
        let number = |key, default| match entry(key) {
            Some(text) => text.parse::<usize>().map_err(|_| error!("its external data has the {key} {text:?}")),
            None => Ok(default),
        };
        let location = entry("location").ok_or_else(|| error!("its external data has no location"))?;
        let (offset, length) = (number("offset", 0)?, number("length", needed)?);
        if !self.0.contains_key(&*location) {
            let path = confined(session.path(), &location)?;
            let file = session.read(&path)?;
            self.0.insert(location.to_string(), (path, file));
        }
        let (path, file) = &self.0[&*location];
        let end = offset.checked_add(length).filter(|&end| end <= file.len()).ok_or_else(|| {
            error!("it takes {length} bytes at offset {offset} of {location:?}, which has only {}", file.len())
                .with_help("the file is cut short or belongs to another model: download or export both again")
        })?;
        if length < OWN_MAPPING_BYTES { Ok(file.slice(offset..end)) } else { session.read_part(path, offset..end) }
    }
}

/// The path of `location`, once it is found to lie in the model's folder with all links followed.
///
/// If the model is itself a link, its data may also lie right beside the file that it leads to. The Hugging Face cache
/// keeps both in one folder of blobs.
fn confined(model: &Path, location: &str) -> Result<PathBuf> {
    let outside = || {
        error!("its external data at {location:?} lies outside the model's folder")
            .with_help("save the model again with its data in a plain file beside it")
    };
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let folder = model.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let path = folder.join(location);
    let resolved = |path: &Path| {
        path.canonicalize().map_err(|cause| {
            error!("cannot read its external data at {location:?}: {cause}")
                .with_help("put that file beside the model, under that name")
        })
    };
    let data = resolved(&path)?;
    let lies_beside_the_model = model.canonicalize().is_ok_and(|model| model.parent() == data.parent());
    if lies_beside_the_model || data.starts_with(resolved(folder)?) { Ok(path) } else { Err(outside()) }
}
