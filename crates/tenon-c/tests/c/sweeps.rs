//! Runs the programs in `sweeps/`, which try a kernel on thousands of sizes in one build.

use tempfile::TempDir;

use crate::build::{Build, succeed};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

fn sweep(name: &str) {
    for build in Build::chosen() {
        let folder = TempDir::new().unwrap();
        // Without constant sizes, optimising takes far longer than running.
        let source = format!("-O0 -I{CRATE}/kernels {CRATE}/tests/c/sweeps/{name}.c");
        succeed(folder.path(), &format!("{} {} {source} -lm -o model", build.compiler, build.strict()));
        build.execute(folder.path(), "none").unwrap_or_else(|message| panic!("{build:?}: {message}"));
    }
}

#[test]
fn products() {
    sweep("products");
}

#[test]
fn depthwise() {
    sweep("depthwise");
}
