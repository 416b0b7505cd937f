//! The files of a folder of data.

use std::path::{Path, PathBuf};

use image::ImageReader;
use tenon_import::Session;
use tenon_ir::{Result, ensure, error};
use walkdir::WalkDir;

use crate::format::extension;

/// A folder of images often has a label file for each.
const MAX_NAMED_STRAYS: usize = 3;

pub(crate) fn is_image_name(path: &Path) -> bool {
    matches!(extension(path).as_str(), "jpg" | "jpeg" | "png")
}

/// Those of `paths` that are files, and the images and `other` files in and under those that are folders, by name.
///
/// Anything else in a folder is skipped with a warning that it is not `what`.
pub(crate) fn list_files(
    paths: &[PathBuf],
    what: &str,
    other: fn(&Path) -> bool,
    session: &mut Session,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let (mut strays, earlier) = (Vec::new(), files.len());
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.depth() == 0 => files.push(entry.into_path()),
                Ok(entry) if entry.file_type().is_file() && (other(entry.path()) || is_image(entry.path())) => {
                    files.push(entry.into_path())
                }
                Ok(entry) => strays.push(entry.path().display().to_string()),
                Err(failure) if failure.depth() > 0 => {
                    strays.extend(failure.path().map(|path| path.display().to_string()))
                }
                Err(failure) => {
                    return Err(error!("cannot read {}: {}", path.display(), std::io::Error::from(failure)));
                }
            }
        }
        ensure!(files.len() > earlier, "the folder {} holds no file that is {what}", path.display());
        if strays.len() > MAX_NAMED_STRAYS {
            strays = vec![format!("each of {} files, such as {},", strays.len(), strays[0])];
        }
        strays.iter().for_each(|stray| session.warn(format!("{stray} is skipped: it is not {what}")));
    }
    session.note_files_read(&files);
    Ok(files)
}

fn is_image(path: &Path) -> bool {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    reader.is_ok_and(|reader| reader.into_dimensions().is_ok())
}
