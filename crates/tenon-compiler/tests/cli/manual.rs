//! The manual says what the program does.

use std::fs;

use crate::sandbox::{Sandbox, repository};

#[test]
fn the_page_of_operators_is_current() {
    let (path, printed) = (repository().join("docs/ops.md"), Sandbox::new().tenon("ops --markdown").exits(0).stdout);
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &printed).unwrap();
    }
    let page = fs::read_to_string(path).unwrap();
    assert!(page.lines().eq(printed.lines()), "docs/ops.md is stale: run `BLESS=1 cargo test --test cli`");
}

/// A block can run if it starts from the repository's examples. The others show a reader's own files.
#[test]
fn its_commands_on_the_examples_work() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut commands = 0;
    for page in pages.chain([repository().join("README.md")]).filter(|page| page.extension() == Some("md".as_ref())) {
        let (sandbox, text) =
            (Sandbox::new(), fs::read_to_string(&page).unwrap().replace("\r\n", "\n").replace("\\\n", ""));
        let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        for line in blocks.filter(|block| block.contains(" examples/shapes")).flat_map(str::lines) {
            let line = line.split(" #").next().unwrap_or_default().replace("examples/", "");
            if let Some(arguments) = line.strip_prefix("tenon ").or(line.strip_prefix("cargo run --release -- ")) {
                sandbox.tenon(arguments).exits(0);
                commands += 1;
            }
        }
    }
    assert!(commands > 5);
}
