//! File tests. Each `tests/files/PASS/*.ir` holds cases for one pass:
//!
//! ```text
//! ; case what it shows
//! ; lacks softmax gelu        optional: ops that the target decomposes
//! ; rank 4                    optional: the highest rank that the target takes
//! ; computes i8 as i32        optional: a type that the target has no arithmetic for
//! ; in half                  optional: the target computes in `f16`
//! (a graph)
//! ; becomes                   or `; stays`, for a near miss
//! (a graph)
//! ```
//!
//! The interpreter must also give the same results before and after. `TENON_BLESS=1` rewrites what follows `; becomes`.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_ir::{Builder, Graph};
use tenon_passes::rules::{Rewriter, Rule};
use tenon_passes::{Goal, Pass};

use crate::{TestTarget, difference};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The text of a graph, with its values numbered in order.
fn normal(graph: Graph) -> String {
    Builder::new(|_, _, _| Err(tenon_ir::error!("not folded")))
        .rewrite(graph, &mut |_, _| Ok(None))
        .unwrap()
        .to_string()
}

/// The case as it should read.
fn run_case(pass: &Pass, case: &str, rules: &[Rule], rewriter: &mut Rewriter) -> Result<String, String> {
    let (given, expected) = case.split_once("; becomes\n").map_or((case, None), |(given, rest)| (given, Some(rest)));
    let before: Graph = given.parse().map_err(|error| format!("{error}"))?;
    let target = TestTarget::from_comments(given, rules);
    let after = pass.apply(before.clone(), &target, Goal::Speed, rewriter).map_err(|error| format!("{error}"))?;
    after.verify().map_err(|error| format!("{error} in\n{after}"))?;
    if let Some(difference) = difference(&before, &after, 1) {
        return Err(format!("{difference} in\n{after}"));
    }
    let (before, after) = (normal(before), normal(after));
    match expected {
        Some(_) if after == before => Err("nothing changed".into()),
        Some(_) => Ok(format!("{given}; becomes\n{after}")),
        None if after == before && case.contains("; stays") => Ok(case.trim_end().to_owned() + "\n"),
        None => Err(format!("it should stay, and became\n{after}")),
    }
}

/// Holds each case of each file in the folder against the way that `run` says it should read.
pub fn check_cases(folder: &Path, mut run: impl FnMut(&str) -> Result<String, String>) -> Vec<String> {
    let bless = std::env::var_os("TENON_BLESS").is_some();
    let mut failures = Vec::new();
    for path in entries(folder) {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let mut cases: Vec<_> =
            text.split("; case ").skip(1).map(|case| format!("; case {}\n", case.trim_end())).collect();
        assert!(!cases.is_empty(), "{} has no case", path.display());
        for case in &mut cases {
            match run(case) {
                Ok(right) if bless || right == *case => *case = right,
                Ok(found) | Err(found) => {
                    failures.push(format!("{}: {}\n{found}", path.display(), case.lines().next().unwrap()))
                }
            }
        }
        if bless {
            fs::write(&path, cases.join("\n")).unwrap();
        }
    }
    failures
}

/// Runs the cases of a crate, with the `rules` that it adds to the select pass. Gives the rules that no case fires.
pub fn check_files(crate_root: &str, rules: &[Rule]) -> Vec<&'static str> {
    let mut rewriter = Rewriter::default();
    let mut failures = Vec::new();
    for folder in entries(&Path::new(crate_root).join("tests/files")) {
        let pass = Pass::ALL.iter().find(|pass| folder.ends_with(pass.name)).expect("a folder is named after a pass");
        failures.extend(check_cases(&folder, |case| run_case(pass, case, rules, &mut rewriter)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    rewriter.firings().filter(|&(_, count)| count == 0).map(|(name, _)| name).collect()
}
