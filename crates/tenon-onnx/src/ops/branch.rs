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
    let mut ranks: [Option<Result<Vec<usize>>>; 2] = [None, None];
    let built = Builder::if_else(importer, condition, |importer, taken| {
        let results = importer.subgraph(graphs[usize::from(taken)], Vec::new()).and_then(|results| tensors(&results));
        ranks[usize::from(taken)] =
            Some(results.clone().map(|all| all.iter().map(|&it| importer.b.rank(it)).collect()));
        results
    });
    let (taken, reason) = match ranks {
        // PyTorch writes this for `squeeze(axis)`, which models call where the axis is meant to be 1.
        [Some(Ok(otherwise)), Some(Ok(then))] if then != otherwise && then.len() == otherwise.len() => {
            (then < otherwise, "the branches of If differ in rank".to_owned())
        }
        [Some(Err(error)), _] if tenon_ops::is_misfit(&error) => (true, tenon_ops::misfit_reason(&error)),
        [_, Some(Err(error))] if tenon_ops::is_misfit(&error) => (false, tenon_ops::misfit_reason(&error)),
        _ => return built.map(entries),
    };
    let results = tensors(&importer.subgraph(graphs[usize::from(taken)], Vec::new())?)?;
    let assumption = tenon_ops::Assumption { condition, taken };
    node.warn(assumption.warning(&importer.b, &reason));
    results.into_iter().map(|result| assumption.guard(&mut importer.b, result).map(Entry::Tensor)).collect()
}
