//! File tests of selection and scheduling. Each `tasks/*.ir` holds cases:
//!
//! ```text
//! ; case what it shows
//! ; small                     optional: as with `--optimize size`
//! ; budget 4000               optional: as with `--ram-budget`
//! ; inputs in arena           optional: as with `--inputs-in-arena`
//! ; states 1                  optional: so many of the last inputs and outputs are states
//! (a graph)
//! ; becomes
//! (its tasks and the size of its arena, or its refusal)
//! ```
//!
//! `TENON_BLESS=1` rewrites what follows `; becomes`.

use std::path::Path;

use tenon_c::{Options, list_tasks};
use tenon_testing::check_cases;

use crate::build::{Build, agrees_in, model, with_states};

/// A wrong choice to update in place changes the results of the second call.
#[test]
fn the_cases_with_states_compute_what_the_interpreter_does() {
    for case in include_str!("tasks/states.ir").split("; case ").skip(1) {
        let graph = case.split_once("; states 1\n").unwrap().1.split_once("; becomes").unwrap().0;
        agrees_in(&[Build::named("plain")], &with_states(model(graph), 1));
    }
}

/// The case as it should read.
fn run_case(case: &str) -> String {
    let given = case.split_once("; becomes\n").expect("a case says what it becomes").0;
    let small = given.lines().any(|line| line == "; small");
    let ram_budget = given.lines().find_map(|line| line.strip_prefix("; budget ")).map(|bytes| bytes.parse().unwrap());
    let inputs_in_arena = given.lines().any(|line| line == "; inputs in arena");
    let states =
        given.lines().find_map(|line| line.strip_prefix("; states ")).map_or(0, |count| count.parse().unwrap());
    let options = Options { small, ram_budget, inputs_in_arena, ..Options::default() };
    let tasks = list_tasks(&with_states(model(given), states).into(), &options);
    format!("{given}; becomes\n{}", tasks.unwrap_or_else(|error| format!("{error}\n")))
}

#[test]
fn each_case_gives_the_tasks_that_it_lists() {
    let failures = check_cases(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c/tasks"), |case| Ok(run_case(case)));
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
