//! The passes take time in proportion to the graph, and no stack in proportion to its depth.

use std::time::{Duration, Instant};

use tenon_ir::{DType, Model, Tensor, Type};
use tenon_passes::target::Unconstrained;
use tenon_passes::{Goal, Pipeline};

/// A chain in which every pass finds work, and which all share one input.
fn chain(nodes: usize) -> tenon_ir::Result<Model> {
    let mut b = tenon_eval::builder();
    let input = b.input(Type::new(DType::F32, [3, 3]))?;
    let mut x = input;
    while b.nodes().len() < nodes {
        let weights = b.constant(Tensor::new([3, 3], (0..9).map(|i| (i + b.nodes().len()) as f32).collect()));
        x = b.matmul(x, weights)?;
        x = b.mul(x, 0.5)?;
        x = b.transpose(x, &[1, 0])?;
        let gate = b.sigmoid(x)?;
        x = b.mul(x, gate)?;
        x = b.transpose(x, &[1, 0])?;
        x = b.add(x, input)?;
    }
    Ok(Model::new(b.finish(&[x])?, ["x"], ["y"]))
}

fn time(nodes: usize) -> Duration {
    let (model, start) = (chain(nodes).unwrap(), Instant::now());
    let mut pipeline =
        Pipeline { target: &Unconstrained, goal: Goal::Speed, deployed: false, observer: &mut |_| Ok(()) };
    let optimized = pipeline.optimize(model).unwrap();
    assert!(pipeline.lower(optimized).unwrap().graph.nodes().len() < nodes / 2);
    start.elapsed()
}

#[test]
#[ignore = "a benchmark: run it with --release on an idle machine"]
fn ten_times_the_nodes_take_at_most_fifteen_times_as_long() {
    let [short, long] = [10_000, 100_000].map(|nodes| (0..3).map(|_| time(nodes)).min().unwrap());
    println!("{short:?} and {long:?}");
    assert!(long <= 15 * short);
}

#[test]
fn a_deep_graph_needs_no_deep_stack() {
    std::thread::Builder::new().stack_size(256 << 10).spawn(|| time(5_000)).unwrap().join().unwrap();
}
