//! The zip archive at the end of a model, which holds files such as its labels.
//!
//! A [`Model`](tenon_ir::Model) keeps the archive by itself. In a file its offsets count from the start of the file,
//! since Android's `MetadataExtractor` finds nothing otherwise.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

use bytes::Bytes;
use tenon_ir::{Error, Result, error};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// A text file that is unpacked is cut off here, far above any list of labels.
const MAX_TEXT_BYTES: u64 = 64 << 20;

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!("the files appended to the model are damaged: {cause}")
}

/// The archive that a file ends with, or nothing.
pub(crate) fn appended_archive(file: &[u8]) -> Result<Bytes> {
    // The last record is 22 bytes and a comment. Looking only there keeps the weights from being read.
    let ends_with_record = |comment: u16| {
        let record = file.len().checked_sub(22 + usize::from(comment)).map(|start| &file[start..]);
        record.is_some_and(|record| record.starts_with(b"PK\x05\x06") && record[20..22] == comment.to_le_bytes())
    };
    if (0..=u16::MAX).any(ends_with_record) { copy(file, None, 0).map_err(damaged) } else { Ok(Bytes::new()) }
}

/// The archive with one file added or replaced.
pub(super) fn with_file(archive: &[u8], name: &str, contents: &[u8]) -> Result<Bytes> {
    copy(archive, Some((name, contents)), 0).map_err(damaged)
}

/// The archive as it is written after so many other bytes.
pub(crate) fn placed_after(archive: &[u8], start: usize) -> Result<Bytes> {
    if archive.is_empty() { Ok(Bytes::new()) } else { copy(archive, None, start as u64).map_err(damaged) }
}

/// The end of a file, from `start` on.
struct Tail {
    start: u64,
    bytes: Cursor<Vec<u8>>,
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Tail {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let to = if let SeekFrom::Start(position) = to { SeekFrom::Start(position - self.start) } else { to };
        Ok(self.start + self.bytes.seek(to)?)
    }
}

fn copy(archive: &[u8], added: Option<(&str, &[u8])>, start: u64) -> ZipResult<Bytes> {
    let mut copy = ZipWriter::new(Tail { start, bytes: Cursor::default() });
    if !archive.is_empty() {
        let mut source = ZipArchive::new(Cursor::new(archive))?;
        // Entries can share their data, and would then make the copy as large as they like.
        if source.has_overlapping_files()? {
            return Err(io::Error::other("they overlap").into());
        }
        let replaced = added.and_then(|(name, _)| source.index_for_name(name));
        for index in (0..source.len()).filter(|&index| Some(index) != replaced) {
            copy.raw_copy_file(source.by_index_raw(index)?)?;
        }
    }
    if let Some((name, contents)) = added {
        // MediaPipe reads files in place, so it takes none that is compressed.
        copy.start_file(name, SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored))?;
        copy.write_all(contents)?;
    }
    Ok(copy.finish()?.bytes.into_inner().into())
}

/// The name and the size of each file.
pub(super) fn list(archive: &[u8]) -> Result<Vec<(String, u64)>> {
    if archive.is_empty() {
        return Ok(Vec::new());
    }
    let mut archive = ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
    let indices = 0..archive.len();
    let entry =
        |index| archive.by_index_raw(index).map(|file| (String::from_utf8_lossy(file.name_raw()).into(), file.size()));
    indices.map(entry).collect::<ZipResult<_>>().map_err(damaged)
}

pub(super) fn read_text(archive: &[u8], name: &str) -> Result<String> {
    let mut archive = ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
    let mut contents = Vec::new();
    archive.by_name(name).map_err(damaged)?.take(MAX_TEXT_BYTES).read_to_end(&mut contents).map_err(damaged)?;
    Ok(String::from_utf8_lossy(&contents).into())
}
