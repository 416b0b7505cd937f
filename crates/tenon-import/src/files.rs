//! Maps files into memory, so that weights are read only when they are written out.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::MmapOptions;
use tenon_ir::{Bytes, Error, Result, ensure, error};

use crate::Session;

const LFS_POINTER: &[u8] = b"version https://git-lfs.";

impl Session {
    /// The model's own file. It is not empty.
    pub fn read_model(&mut self) -> Result<Bytes> {
        let path = self.path.clone();
        let contents = self.contents.clone().map_or_else(|| self.read(&path), Ok)?;
        ensure!(!contents.is_empty(), "{} is empty", path.display());
        Ok(contents)
    }

    /// Any file that the model needs. It is recorded among the files read.
    pub fn read(&mut self, path: &Path) -> Result<Bytes> {
        let contents = map(path, None)?;
        if contents.starts_with(LFS_POINTER) {
            let error = error!("{} is a Git LFS pointer, not the file that it stands for", path.display());
            return Err(error.with_help("fetch the file with `git lfs pull`"));
        }
        if !self.files_read.iter().any(|read| read == path) {
            self.files_read.push(path.to_owned());
        }
        Ok(contents)
    }

    /// A part of a file that has been [`Session::read`], in a mapping of its own.
    ///
    /// Its pages leave memory as soon as it is dropped, as when a pass has made a transposed copy.
    pub fn read_part(&self, path: &Path, part: Range<usize>) -> Result<Bytes> {
        map(path, Some(part))
    }

    /// Records files that the result depends on, and that are read in another way.
    pub fn note_files_read(&mut self, paths: &[PathBuf]) {
        self.files_read.extend_from_slice(paths);
    }

    /// The refusal of a model file that does not parse. `format` is such as "an ONNX model".
    pub fn malformed(&self, format: &str, cause: impl std::fmt::Display) -> Error {
        error!("{} is not {format}, or it is cut short or damaged: {cause}", self.path.display())
            .with_help("download or export it again; if it is in another format, name that with --from")
    }
}

fn map(path: &Path, part: Option<Range<usize>>) -> Result<Bytes> {
    try_map(path, part).map_err(|cause| error!("cannot read {}: {cause}", path.display()))
}

#[allow(unsafe_code)]
fn try_map(path: &Path, part: Option<Range<usize>>) -> std::io::Result<Bytes> {
    let metadata = path.metadata()?;
    // Opening a named pipe would wait for ever.
    if !metadata.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let mut options = MmapOptions::new();
    if let Some(part) = part {
        if part.end as u64 > metadata.len() {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        options.offset(part.start as u64).len(part.len());
    }
    // SAFETY: a mapping is unsound if another process changes the file meanwhile, which no program can rule out.
    // Reading it instead would double the memory that a large model takes.
    Ok(Bytes::from_owner(unsafe { options.map(&File::open(path)?) }?))
}
