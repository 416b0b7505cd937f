//! Whatever inference accepts, the interpreter computes or refuses: empty tensors, absurd scales and NaNs included.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use tenon_eval::Interpreter;
use tenon_ir::op::Opcode;
use tenon_testing::{Case, Style};

const ROUNDS: u64 = 40_000;

/// The ops that were computed.
fn run(seed: u64) -> Option<Vec<Opcode>> {
    let Case { model, inputs } = Case::draw(Style::Hostile, seed)?;
    let outputs = Interpreter::new(&model).run(&inputs).ok()?;
    for (tensor, ty) in outputs.iter().zip(model.graph.types(model.graph.outputs())) {
        assert!(tensor.dtype() == ty.dtype && tensor.ty().shape.may_equal(&ty.shape), "{tensor:?} is no {ty}");
    }
    Some(model.graph.nodes().iter().map(|node| node.op.opcode()).collect())
}

#[test]
fn every_op_gives_its_inferred_types_or_an_error() {
    let mut left: BTreeSet<Opcode> = Opcode::ALL.iter().copied().collect();
    let mut panicked = Vec::new();
    for seed in 0..ROUNDS {
        match catch_unwind(|| run(seed)) {
            Ok(computed) => left.retain(|opcode| !computed.iter().flatten().any(|done| done == opcode)),
            Err(_) => panicked.push(seed),
        }
    }
    assert!(panicked.is_empty(), "these seeds panic: {panicked:?}");
    use Opcode::*;
    assert_eq!(left, [Dims, Bind, Iota, Random, Densify, If, While, Opaque].into(), "these were never computed");
}
