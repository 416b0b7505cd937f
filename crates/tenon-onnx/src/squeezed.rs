//! Squeeze without axes on dims that are open: the rank of its result depends on the input, and the IR's may not.
//!
//! Such a dim stays, and the model fails when it runs if the dim is 1. But if the rest of the file makes sense only
//! without it, as when PyTorch traced `x.squeeze()` on a batch of one, the inputs have 1 there.

use tenon_import::Session;
use tenon_ir::op::{Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Graph, Op, Result, Shape, Symbol, Value};

use crate::interface::{Part, Translation};

const FAILURE: &str = "Squeeze without axes met a dynamic dim of 1; compile the model with that dim fixed";

pub(crate) struct OpenSqueeze {
    pub node: String,
    /// The name of its result.
    pub result: String,
    /// The rank that it was given.
    pub rank: usize,
    /// The dims that it kept, and that may be 1.
    pub open: Vec<Dim>,
}

/// `x`, or a failure at run time if one of the dims is 1.
pub(crate) fn unless_one(b: &mut Builder, x: Value, dims: &[Dim]) -> Result<Value> {
    let sizes = b.dims(DType::I32, dims)?;
    let differs = b.compare(Compare::NotEqual, sizes, 1)?;
    let holds = b.reduce(Reduce::All, differs, &[0], false)?;
    b.emit(Op::Require { message: FAILURE.into() }, &[holds, x])
}

/// `x` without the check of [`unless_one`], for a reader that only takes its elements in their order.
pub(crate) fn of_any_rank(b: &Builder, x: Value) -> Value {
    let check = b.producer(x).filter(|node| matches!(&node.op, Op::Require { message } if **message == *FAILURE));
    check.map_or(x, |check| check.inputs[1])
}

/// The graph of `keeping`, or that for inputs with one dim fixed to 1 if only that agrees with the file.
pub(crate) fn settle(part: &Part, keeping: Translation, session: &mut Session) -> Result<Graph> {
    let mut chosen = keeping;
    let suspects = suspects(&chosen);
    if !suspects.is_empty() && !agrees_with_file(part, &chosen) {
        for symbol in suspects {
            let fixed = |shape: &Shape| shape.iter().map(|dim| with_one(dim, &symbol)).collect();
            let trial = part.translate(chosen.shapes.iter().map(fixed).collect(), session);
            if agrees_with_file(part, &trial) {
                let node = &chosen.open_squeezes[0].node;
                session.warn(format!("the dim {symbol} is fixed to 1, since the model needs node {node:?} to drop it"));
                chosen = trial;
                break;
            }
        }
    }
    for OpenSqueeze { node, open, .. } in &chosen.open_squeezes {
        let dims = Shape::from(open.as_slice());
        session.warn(format!(
            "node {node:?}: Squeeze without axes keeps the dynamic dims {dims}, so the model may fail where one is 1; \
             to run it so, fix that dim with --dim or --input-shape"
        ));
    }
    chosen.graph
}

fn with_one(dim: &Dim, symbol: &Symbol) -> Dim {
    dim.substitute(&|other| (other == symbol).then_some(Dim::ONE))
}

/// The dims of the inputs that a squeeze kept, in the order that they came up.
fn suspects(translation: &Translation) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for dim in translation.open_squeezes.iter().flat_map(|squeeze| &squeeze.open) {
        let is_input = translation.shapes.iter().any(|shape| shape.contains(dim));
        if let Some(symbol) = dim.as_symbol().filter(|&symbol| is_input && !symbols.contains(symbol)) {
            symbols.push(symbol.clone());
        }
    }
    symbols
}

/// Whether the ranks are those that the file declares, and no reshape needs a kept dim to be 1.
fn agrees_with_file(part: &Part, translation: &Translation) -> bool {
    let Ok(graph) = &translation.graph else { return false };
    let squeezed = translation.open_squeezes.iter().map(|squeeze| (squeeze.result.as_str(), squeeze.rank));
    let outputs = part.outputs.iter().copied().zip(graph.outputs().iter().map(|&output| graph.rank(output)));
    let needs_one = |symbol: &Symbol| {
        graph.nodes().iter().filter(|node| matches!(node.op, Op::Reshape(_))).any(|node| {
            let [before, after] = [node.inputs[0], node.outputs[0]].map(|value| graph.shape(value).elements());
            before != after && after.known().is_some() && with_one(&before, symbol) == after
        })
    };
    squeezed.chain(outputs).all(|(name, rank)| part.declared_rank(name).is_none_or(|declared| declared == rank))
        && !suspects(translation).iter().any(needs_one)
}
