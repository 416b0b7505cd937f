//! Turns a pair of an input and an output into state that the model keeps between calls.

use tenon_import::unknown_name;
use tenon_ir::{Model, Port, Result, State, Tensor, Type, ensure, error};

pub(super) fn apply(model: Model, pairs: &[(String, String)]) -> Result<Model> {
    pairs.iter().try_fold(model, |model, (input, output)| {
        keep(model, input, output).map_err(|error| error.context(format_args!("--state {input}={output}")))
    })
}

fn keep(mut model: Model, input: &str, output: &str) -> Result<Model> {
    let (read, written) = (position("input", input, &model.inputs)?, position("output", output, &model.outputs)?);
    let graph = &model.graph;
    let (before, after) = (graph.ty(graph.inputs()[read]).clone(), graph.ty(graph.outputs()[written]));
    let initial = zeros(&before)?;
    ensure!(before == *after, "the input is {before}, and the output that would be fed back to it is {after}");
    ensure!(model.outputs.len() > 1, "the model would have no output left");
    model.inputs.remove(read);
    model.outputs.remove(written);
    model.states.push(State { name: input.to_owned(), initial });

    // States come last among a graph's inputs and outputs.
    model.map_graph(|graph| {
        let mut b = tenon_eval::builder();
        let mut types = graph.types(graph.inputs());
        types.remove(read);
        let mut arguments = types.into_iter().map(|ty| b.input(ty.clone())).collect::<Result<Vec<_>>>()?;
        arguments.insert(read, b.input(before)?);
        let mut results = b.inline(graph, &arguments)?;
        results[written..].rotate_left(1);
        b.finish(&results)
    })
}

fn position(kind: &str, name: &str, ports: &[Port]) -> Result<usize> {
    let names = ports.iter().map(|port| &port.name);
    names.clone().position(|known| known == name).ok_or_else(|| unknown_name(kind, name, names))
}

/// Real zeros, which a quantized tensor stores as its zero point.
fn zeros(ty: &Type) -> Result<Tensor> {
    let sizes = ty.shape.sizes().ok_or_else(|| {
        error!("state needs a fixed size, and the input has the shape {}", ty.shape)
            .with_help("fix it with --input-shape or --dim")
    })?;
    let zeros = Tensor::zeros(ty.dtype, sizes)?;
    if ty.is_quantized() { tenon_eval::quantize(&zeros, &ty.element()) } else { Ok(zeros) }
}
