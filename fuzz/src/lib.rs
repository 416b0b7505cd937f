//! What the fuzz targets share. A refusal is a fine answer: they look for panics, hangs and runaway memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tenon::{CompileOptions, Source};

static SCRATCH: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));

/// A file among the end-to-end cases.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/tenon-compiler/tests/cases").join(path)
}

/// Writes a file for this run, and gives its path.
pub fn scratch_file(name: &str, contents: &[u8]) -> PathBuf {
    let path = SCRATCH.path().join(name);
    fs::create_dir_all(path.parent().expect("it is in a folder")).expect("the folder is writable");
    fs::write(&path, contents).expect("the folder is writable");
    path
}

/// Takes a model through the passes and every writer, unless the first refuses it.
pub fn compile(source: &Source) {
    for output in ["out.tflite", "out.circle", "out.c"] {
        if tenon::compile(source, SCRATCH.path().join(output), &CompileOptions::default()).is_err() {
            break;
        }
    }
}

/// As [`compile`], for a model in memory whose `name` tells its format.
pub fn compile_bytes(name: &str, contents: &[u8]) {
    compile(&Source::bytes(name, contents.to_vec()));
}
