//! The values of a SavedModel's variables: an index, and shards of raw data.

pub(crate) mod slices;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use tenon_import::Session;
use tenon_ir::{Error, Result, Tensor, ensure, error};

use crate::proto::{BundleEntry, BundleHeader, DataType};
use crate::tensor;

pub(crate) struct Checkpoint {
    entries: HashMap<Vec<u8>, BundleEntry>,
    shards: Vec<(PathBuf, Bytes)>,
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    error!("{} is cut short or damaged: {cause}", path.display()).with_help("download or export the model again")
}

impl Checkpoint {
    /// The checkpoint of the SavedModel in `folder`, or `None` if it has none.
    pub(crate) fn open(session: &mut Session, folder: &Path) -> Result<Option<Self>> {
        let folder = folder.join("variables");
        let path = folder.join("variables.index");
        if !path.exists() {
            return Ok(None);
        }
        let (header, entries) = index(&session.read(&path)?).map_err(|error| damaged(&path, error.cause()))?;
        if header.big_endian {
            let error = error!("{} was written on a big-endian machine", path.display());
            return Err(error.with_help("save the model on a little-endian one"));
        }
        let count = header.num_shards;
        let paths = (0..count).map(|shard| folder.join(format!("variables.data-{shard:05}-of-{count:05}")));
        let shards = paths.map(|path| session.read(&path).map(|data| (path, data))).collect::<Result<_>>()?;
        Ok(Some(Self { entries, shards }))
    }

    /// The tensor stored under `key`, whole or in parts.
    pub(crate) fn tensor(&self, key: &[u8]) -> Result<Tensor> {
        let name = String::from_utf8_lossy(key);
        let entry = |key: &[u8]| self.entries.get(key).ok_or_else(|| error!("the checkpoint does not hold {name:?}"));
        let whole = entry(key)?;
        if whole.slices.is_empty() {
            return self.read(&name, whole);
        }
        // A part that is listed again would take memory that the files do not.
        let keys: HashSet<Vec<u8>> = whole.slices.iter().map(|slice| slices::key(key, slice)).collect();
        ensure!(keys.len() == whole.slices.len(), "the checkpoint lists a part of {name:?} twice");
        let parts = whole.slices.iter().map(|slice| Ok((slice, self.read(&name, entry(&slices::key(key, slice))?)?)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        slices::assemble(whole.shape.sizes()?, &parts)
            .map_err(|error| error.context(format_args!("the variable {name:?}")))
    }

    /// One entry's tensor, once its checksum is found to be right.
    fn read(&self, name: &str, entry: &BundleEntry) -> Result<Tensor> {
        let data_type = DataType::new(entry.dtype);
        data_type.computed()?;
        let shard = self.shards.get(entry.shard_id as usize);
        let (path, shard) = shard.ok_or_else(|| error!("{name:?} is in a shard that the checkpoint does not have"))?;
        let data = shard.get(entry.offset as usize..entry.offset.saturating_add(entry.size) as usize);
        let data = data.ok_or_else(|| damaged(path, format_args!("{name:?} lies past its end")))?;
        if table::checksum(data) != entry.crc32c {
            return Err(damaged(path, format_args!("the checksum of {name:?} is wrong")));
        }
        tensor::from_bytes(data_type, entry.shape.sizes()?, shard.slice_ref(data))
    }
}

/// The header, which has the empty key, and the entries.
fn index(file: &[u8]) -> Result<(BundleHeader, HashMap<Vec<u8>, BundleEntry>)> {
    let malformed = |cause| error!("{cause}");
    let mut records = table::records(file)?.into_iter();
    let (key, header) = records.next().ok_or_else(|| error!("it is empty"))?;
    ensure!(key.is_empty(), "it has no header");
    let entries = records.map(|(key, value)| Ok((key, BundleEntry::decode(value.as_slice()).map_err(malformed)?)));
    Ok((BundleHeader::decode(header.as_slice()).map_err(malformed)?, entries.collect::<Result<_>>()?))
}
