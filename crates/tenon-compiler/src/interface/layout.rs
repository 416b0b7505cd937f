//! Moves the channels of inputs and outputs last. The layout pass then cancels the transposes.

use tenon_import::unknown_name;
use tenon_ir::{Model, Result, Value, ensure, permutation};

/// The order of axes that an input or an output has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// The order that the source model has.
    #[default]
    Source,
    /// The source's second axis comes last, so that NCHW becomes NHWC.
    ChannelsLast,
}

/// `of_images` is the layout for ports of rank 4 that are not among the `named`.
pub(super) fn apply(model: Model, of_images: Layout, named: &[(String, Layout)]) -> Result<Model> {
    let ports = || model.named_inputs().chain(model.named_outputs());
    if let Some((name, _)) = named.iter().find(|(name, _)| ports().all(|(port, _)| port != name)) {
        return Err(unknown_name("input or output", name, ports().map(|(port, _)| port)));
    }
    let moves = |(name, value): (&str, Value)| {
        let ty = model.graph.ty(value);
        let unnamed = if ty.rank() == 4 { of_images } else { Layout::Source };
        let layout = named.iter().rfind(|(port, _)| port == name).map_or(unnamed, |&(_, layout)| layout);
        let moves = layout == Layout::ChannelsLast;
        ensure!(!moves || ty.rank() >= 3, "{name:?} has the shape {}, with no channels to move last", ty.shape);
        ensure!(!moves || ty.quantized_axis().is_none(), "{name:?} has scales along an axis, which cannot move");
        Ok(moves)
    };
    let inputs: Vec<bool> = model.named_inputs().map(moves).collect::<Result<_>>()?;
    let outputs: Vec<bool> = model.named_outputs().map(moves).collect::<Result<_>>()?;
    if !inputs.contains(&true) && !outputs.contains(&true) {
        return Ok(model);
    }
    model.map_graph(|graph| {
        let mut b = tenon_eval::builder();
        let mut arguments = Vec::new();
        for (position, ty) in graph.types(graph.inputs()).into_iter().enumerate() {
            arguments.push(if inputs.get(position) == Some(&true) {
                let shape = permutation::apply(&ty.shape, &permutation::moving(ty.rank(), 1, ty.rank() - 1));
                let input = b.input(ty.with_shape(shape))?;
                b.channels_first(input)?
            } else {
                b.input(ty.clone())?
            });
        }
        let mut results = b.inline(graph, &arguments)?;
        for (result, _) in results.iter_mut().zip(outputs).filter(|&(_, moves)| moves) {
            *result = b.channels_last(*result)?;
        }
        b.finish(&results)
    })
}
