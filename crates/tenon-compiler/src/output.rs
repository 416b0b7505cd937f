//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use tenon_ir::{Error, Result, ensure, error};

/// A file that is written under another name beside its own, and takes its place on [`Staged::commit`].
///
/// Dropping it leaves nothing behind, and an earlier file untouched.
pub(crate) struct Staged {
    path: PathBuf,
    file: BufWriter<File>,
    size: u64,
    /// The temporary file and the one that it replaces. A device or a pipe is written directly.
    renaming: Option<(TempPath, PathBuf)>,
}

impl Staged {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Self::open(path).map_err(|cause| cannot_write(path, cause))
    }

    /// A staged file with these contents.
    pub(crate) fn holding(path: &Path, contents: &[u8]) -> Result<Self> {
        let mut staged = Self::create(path)?;
        staged.write_all(contents).and_then(|()| staged.flush()).map_err(|cause| cannot_write(path, cause))?;
        Ok(staged)
    }

    fn open(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            let file = BufWriter::new(File::options().write(true).open(path)?);
            return Ok(Self { path: path.to_owned(), file, size: 0, renaming: None });
        }
        // A symbolic link stays, and the file behind it is replaced.
        let replaced = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = replaced.parent().unwrap_or(&replaced);
        // Opening it here gives it the usual permissions, and not a temporary file's private ones.
        let temporary = tempfile::Builder::new().prefix(".tenon").make_in(folder, |path| File::create_new(path))?;
        let (file, temporary) = temporary.into_parts();
        if let Ok(earlier) = replaced.metadata() {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Self { path: path.to_owned(), file: BufWriter::new(file), size: 0, renaming: Some((temporary, replaced)) })
    }

    /// The bytes written so far.
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// Where what was written can be read before it is committed. `None` for a device or a pipe.
    pub(crate) fn draft(&mut self) -> Result<Option<&Path>> {
        self.file.flush().map_err(|cause| cannot_write(&self.path, cause))?;
        Ok(self.renaming.as_ref().map(|(temporary, _)| &**temporary))
    }

    pub(crate) fn commit(self) -> Result<()> {
        let Self { path, file, renaming, .. } = self;
        drop(file.into_inner().map_err(|failure| cannot_write(&path, failure.into_error()))?);
        let Some((temporary, replaced)) = renaming else { return Ok(()) };
        temporary.persist(replaced).map_err(|failure| cannot_write(&path, failure.error))
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&count| self.size += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Puts files in place once all are written in full, so that a full disk leaves all earlier ones. Gives their paths.
pub(crate) fn commit_all(mut files: Vec<Staged>, inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for file in &mut files {
        file.draft()?;
        refuse_overwriting(&file.path, inputs)?;
        ensure!(!paths.contains(&file.path), "two outputs are named {}", file.path.display());
        paths.push(file.path.clone());
    }
    files.into_iter().try_for_each(Staged::commit).map(|()| paths)
}

/// Refuses an output that is one of the files that the job reads.
pub(crate) fn refuse_overwriting(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Ok(existing) = fs::canonicalize(output) else { return Ok(()) };
    let is_input = inputs.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == existing));
    ensure!(!is_input, "the output {} is also an input, and writing it would destroy that", output.display());
    Ok(())
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    let error = error!("cannot write {}: {cause}", path.display());
    if cause.kind() == io::ErrorKind::NotFound { error.with_help("create its folder first") } else { error }
}
