//! Every pass keeps the interpreter's results, on seeded random graphs.

use tenon_passes::rules::Rewriter;
use tenon_passes::{Goal, Pass};
use tenon_testing::{Case, Style, TestTarget, difference};

/// `TENON_GRAPHS` asks for more.
const GRAPHS: u64 = 400;

#[test]
fn passes_keep_results() {
    let count = std::env::var("TENON_GRAPHS").map_or(GRAPHS, |count| count.parse().unwrap());
    let target = TestTarget::from_comments("; lacks normalize\n; rank 5", &[]);
    for seed in 0..count {
        let mut graph = Case::draw(Style::Network, seed).expect("a network skips what is not valid").model.graph;
        for pass in Pass::ALL {
            let blame = |fault: &dyn std::fmt::Display| format!("seed {seed}, {}: {fault} in\n{graph}", pass.name);
            let after = pass.apply(graph.clone(), &target, Goal::Speed, &mut Rewriter::default());
            let after = after.and_then(|after| after.verify().map(|()| after));
            let after = after.unwrap_or_else(|error| panic!("{}", blame(&error)));
            if let Some(difference) = difference(&graph, &after, seed) {
                panic!("{}which became\n{after}", blame(&difference));
            }
            graph = after;
        }
    }
}
