//! Turns a pair of an input and an output into state that the model keeps between calls.

use tenon_import::unknown_name;
use tenon_ir::{Model, Module, Port, Result, State, Tensor, Type, ensure, error};

use crate::entries::own_name;

pub(super) fn apply(module: Module, pairs: &[(String, String)]) -> Result<Module> {
    pairs.iter().try_fold(module, |module, (input, output)| {
        share(module, input, output).map_err(|error| error.context(format_args!("--state {input}={output}")))
    })
}

/// Each entry that has the input reads the state, and each that has the output writes it.
fn share(module: Module, input: &str, output: &str) -> Result<Module> {
    let reads = positions(&module, "input", input, |entry| &entry.inputs)?;
    let writes = positions(&module, "output", output, |entry| &entry.outputs)?;
    let read_types =
        module.entries.iter().zip(&reads).filter_map(|(it, at)| Some(it.graph.ty(it.graph.inputs()[(*at)?])));
    let written_types =
        module.entries.iter().zip(&writes).filter_map(|(it, at)| Some(it.graph.ty(it.graph.outputs()[(*at)?])));
    let types: Vec<&Type> = read_types.chain(written_types).collect();
    let state = State { name: input.to_owned(), initial: zeros(types[0])? };
    if let Some(other) = types.iter().find(|&&ty| ty != types[0]) {
        return Err(error!("the input is {}, and the output that would be fed back to it is {other}", types[0]));
    }
    ensure!(module.states().iter().all(|known| known.name != input), "the model already has a state of that name");

    let entries = module.entries.into_iter().zip(reads.into_iter().zip(writes));
    let entries = entries.map(|(entry, (read, written))| keep(entry, &state, read, written));
    let module = Module { entries: entries.collect::<Result<_>>()? };
    ensure!(module.entries.iter().any(|entry| !entry.outputs.is_empty()), "the model would have no output left");
    Ok(module)
}

fn keep(mut model: Model, state: &State, read: Option<usize>, written: Option<usize>) -> Result<Model> {
    if read.is_none() && written.is_none() {
        return Ok(model);
    }
    read.map(|read| model.inputs.remove(read));
    written.map(|written| model.outputs.remove(written));
    model.states.push(state.clone());

    // States come last among a graph's inputs and outputs.
    model.map_graph(|graph| {
        let mut b = tenon_eval::builder();
        let mut types = graph.types(graph.inputs());
        read.map(|read| types.remove(read));
        let mut arguments = types.into_iter().map(|ty| b.input(ty.clone())).collect::<Result<Vec<_>>>()?;
        let before = b.input(state.initial.ty())?;
        if let Some(read) = read {
            arguments.insert(read, before);
        }
        let mut results = b.inline(graph, &arguments)?;
        let after = written.map_or(before, |written| results.remove(written));
        results.push(after);
        b.finish(&results)
    })
}

/// For each entry, the position of its port of that name. At least one entry has it.
fn positions(module: &Module, kind: &str, name: &str, ports: fn(&Model) -> &[Port]) -> Result<Vec<Option<usize>>> {
    let position = |entry: &Model| {
        let names = |port: &Port| Vec::from_iter([port.name.clone()].into_iter().chain(port.alias.clone()));
        ports(entry).iter().position(|port| own_name(entry.name(), &names(port), name).is_some())
    };
    let positions: Vec<_> = module.entries.iter().map(position).collect();
    match positions.iter().any(Option::is_some) {
        true => Ok(positions),
        false => Err(unknown_name(kind, name, module.entries.iter().flat_map(ports).map(|port| &port.name))),
    }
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
