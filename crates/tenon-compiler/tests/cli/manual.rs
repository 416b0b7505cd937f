//! The manual says what the program does.

use std::fs;
use std::path::PathBuf;

use crate::sandbox::{Ran, Sandbox, TENON, repository};

#[test]
fn the_page_of_operators_is_current() {
    let (path, printed) = (repository().join("docs/ops.md"), Sandbox::new().tenon("ops --markdown").exits(0).stdout);
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &printed).unwrap();
    }
    let page = fs::read_to_string(path).unwrap();
    assert!(page.lines().eq(printed.lines()), "docs/ops.md is stale: run `BLESS=1 cargo test --test cli`");
}

/// The README and each page of the manual, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.chain(["README.md", "tools/README.md"].map(|page| repository().join(page)));
    let with_text = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap().replace("\r\n", "\n"));
    paths.filter(|path| path.extension() == Some("md".as_ref())).map(with_text).collect()
}

/// The commands of a page: the blocks that start from the repository's examples, and those on a reader's own files.
fn shell_blocks(text: &str) -> (Vec<&str>, Vec<&str>) {
    let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.partition(|block| block.contains(" examples/shapes"))
}

/// Runs a script in a folder that has `examples`. `cargo run` is the program under test, and `cargo test` is this.
#[cfg(unix)]
fn shell(script: &str) -> Ran {
    const COMMANDS: &str = r#"
        mkdir examples && mv shapes.* triangle.png examples
        tenon() { "$TENON" "$@"; }
        cargo() { case "$*" in "run --release -- "*) shift 3; tenon "$@";; "test --workspace") ;; *) false;; esac; }
    "#;
    let sandbox = Sandbox::new();
    Ran::from(sandbox.command("sh", "-e -c").arg(format!("{COMMANDS}\n{script}")).env("TENON", TENON))
}

#[test]
#[cfg(unix)]
fn its_commands_on_the_examples_work() {
    for (path, text) in pages() {
        let (on_examples, on_others) = shell_blocks(&text);
        if path.ends_with("guides.md") || path == repository().join("README.md") {
            let downloads = |block: &&str| block.contains(" install ") || block.contains("download");
            assert!(!on_examples.is_empty() && on_others.iter().all(downloads), "{path:?} cannot run {on_others:?}");
        }
        let ran = shell(&on_examples.concat());
        assert_eq!(ran.status, Some(0), "{path:?}: {}", ran.stderr);
    }
}

/// Wrong usage has the status 2, and is found before a missing file is.
#[test]
#[cfg(unix)]
fn its_other_commands_lack_only_their_files() {
    let mut commands = 0;
    for (path, text) in pages() {
        let script = shell_blocks(&text).1.concat().replace("\\\n", "");
        for line in script.lines().filter(|line| line.starts_with("tenon ")) {
            let Ran { status, stderr, .. } = shell(line);
            assert!(
                status == Some(0) || status == Some(1) && stderr.contains("cannot read"),
                "{path:?}: {line}\n{stderr}"
            );
            commands += 1;
        }
    }
    assert!(commands > 5);
}

#[test]
fn its_links_lead_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        let prose = text.split("```").step_by(2);
        let links = prose.flat_map(|it| it.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{path:?} links to {link}");
        }
    }
}
