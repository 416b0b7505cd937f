//! Ops that hold graphs.

use std::collections::BTreeSet;

use super::single_element;
use crate::{DType, Dim, Graph, Result, Shape, Symbol, Type, bail, ensure};

fn is_boolean(dtype: DType) -> bool {
    dtype == DType::Bool
}

fn check_match(what: &str, given: &[&Type], expected: &[&Type]) -> Result<()> {
    ensure!(given.len() == expected.len(), "{what}: {} values against {}", given.len(), expected.len());
    for (position, (given, expected)) in given.iter().zip(expected).enumerate() {
        let alike = given.element() == expected.element() && given.rank() == expected.rank();
        ensure!(alike, "{what}: value {position} is {given} against {expected}");
    }
    Ok(())
}

fn check_arguments(arguments: &[&Type], graph: &Graph) -> Result<()> {
    let parameters = graph.types(graph.inputs());
    check_match("the arguments do not fit the graph", arguments, &parameters)?;
    // A graph binds its inputs' symbols anew, so such a dim takes any size, even one more than it had.
    let mut dims = arguments.iter().zip(parameters).flat_map(|(argument, it)| argument.shape.iter().zip(&it.shape));
    let fit = dims.all(|(argument, parameter)| parameter.as_symbol().is_some() || argument.may_equal(parameter));
    ensure!(fit, "the arguments' shapes do not fit the graph");
    Ok(())
}

/// The dims on which both agree and that `keep` accepts, and fresh symbols for the others.
fn common(a: &Type, b: &Type, keep: impl Fn(usize, &Dim) -> bool) -> Type {
    let dims = a.shape.iter().zip(&b.shape).enumerate();
    a.with_shape(
        dims.map(|(axis, (a, b))| if a == b && keep(axis, a) { a.clone() } else { Dim::fresh() }).collect::<Shape>(),
    )
}

pub(super) fn if_else(operands: &[&Type], then: &Graph, otherwise: &Graph) -> Result<Vec<Type>> {
    let Some((condition, arguments)) = operands.split_first() else { bail!("the condition is missing") };
    single_element(condition, is_boolean)?;
    check_arguments(arguments, then)?;
    check_arguments(arguments, otherwise)?;
    let (first, second) = (then.types(then.outputs()), otherwise.types(otherwise.outputs()));
    check_match("the branches give different types or ranks", &first, &second)?;

    let mut outer: BTreeSet<Symbol> = arguments.iter().flat_map(|ty| &ty.shape).flat_map(Dim::symbols).collect();
    outer.extend(then.free_symbols());
    let is_visible = |_, dim: &Dim| dim.symbols().iter().all(|symbol| outer.contains(symbol));
    Ok(first.iter().zip(second).map(|(a, b)| common(a, b, is_visible)).collect())
}

pub(super) fn while_loop(operands: &[&Type], condition: &Graph, body: &Graph) -> Result<Vec<Type>> {
    check_arguments(operands, condition)?;
    check_arguments(operands, body)?;
    let [verdict] = condition.outputs() else { bail!("the condition must give one value") };
    single_element(condition.ty(*verdict), is_boolean)?;
    let (before, after) = (body.types(body.inputs()), body.types(body.outputs()));
    check_match("the body changes a type or a rank", &after, &before)?;
    check_arguments(&after, body)?;

    let result = |(initial, (before, after)): (&&Type, (&Type, &Type))| {
        let unchanged = |axis: usize| before.shape[axis] == after.shape[axis];
        common(initial, initial, |axis, dim| unchanged(axis) || (dim.known().is_some() && *dim == after.shape[axis]))
    };
    Ok(operands.iter().zip(before.into_iter().zip(after)).map(result).collect())
}
