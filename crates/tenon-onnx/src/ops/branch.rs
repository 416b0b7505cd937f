//! If.

use super::prelude::*;
use crate::node::{entries, tensors};
use crate::proto::GraphProto;

pub(super) const OPERATORS: Table = &[("If", General(branch))];

fn branch<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let condition = importer.b.scalar(node.input(0)?)?;
    let graphs: [&GraphProto; 2] = [node.required("else_branch")?, node.required("then_branch")?];
    if let Some(taken) = importer.b.as_bool(condition) {
        return importer.subgraph(graphs[usize::from(taken)], Vec::new());
    }
    let mut ranks: [Option<Vec<usize>>; 2] = [None, None];
    let built = Builder::if_else(importer, condition, |importer, taken| {
        let results = tensors(&importer.subgraph(graphs[usize::from(taken)], Vec::new())?)?;
        ranks[usize::from(taken)] = Some(results.iter().map(|&result| importer.b.rank(result)).collect());
        Ok(results)
    });
    match ranks {
        [Some(otherwise), Some(then)] if then != otherwise && then.len() == otherwise.len() => {
            // PyTorch writes this for `squeeze(axis)`, which models call where the axis is meant to be 1.
            let taken = then < otherwise;
            assume(importer, node, condition, taken, graphs[usize::from(taken)])
        }
        _ => built.map(entries),
    }
}

/// Builds one branch alone, with results that fail at run time where the other is called for.
fn assume<'m>(
    importer: &mut Importer<'m>,
    node: &Node<'m>,
    condition: Value,
    taken: bool,
    graph: &'m GraphProto,
) -> Result<Vec<Entry>> {
    let results = tensors(&importer.subgraph(graph, Vec::new())?)?;
    let b = &mut importer.b;
    let name = b.origin().name().unwrap_or_default().to_owned();
    node.warn(format!(
        "node {name:?}: the branches of If differ in rank, so its condition is taken to be {taken}; \
         the model fails on inputs for which it is not"
    ));
    let holds = if taken { condition } else { b.not(condition)? };
    let require = Op::Require { message: format!("the condition of node {name:?} must be {taken}").into() };
    results.into_iter().map(|result| b.emit(require.clone(), &[holds, result]).map(Entry::Tensor)).collect()
}
