//! Gives the outputs that follow from non-max suppression a fixed number of rows, and a count of the real ones.
//!
//! An importer cuts the rows that were picked from a table, best first. Here no more than the bound are cut.

use tenon_ir::op::Binary;
use tenon_ir::{DType, Dim, Graph, Model, Op, Result, Symbol, Value, ensure, error};
use tenon_passes::pad::{Bounds, is_detector, pad_to_bounds};

const COUNT_NAME: &str = "num_detections";

pub(super) fn apply(mut model: Model, max: usize, needs_fixed_shapes: bool) -> Result<Model> {
    ensure!((1..=1 << 20).contains(&max), "--max-detections is {max}, and must be from 1 to {}", 1 << 20);
    let mut graph = std::mem::take(&mut model.graph);
    let counts = counts(&graph);
    if counts.is_empty() {
        let error = error!("the model has no non-max suppression whose result has a dynamic size");
        return Err(error.with_help("leave out --max-detections"));
    }
    graph.map_dims(&mut |dim| *dim = dim.substitute(&|it| counts.contains(it).then(|| Dim::from(it.clone()).min(max))));

    let mut b = tenon_eval::builder();
    let inputs = b.inputs_like(&graph)?;
    let mut outputs = b.inline(graph, &inputs)?;
    let (counts, bounds) = (self::counts(&b), Bounds::new(&b));
    let at_most = |dim: &Dim| {
        let when_full = dim.substitute(&|symbol| counts.contains(symbol).then(|| max.into()));
        let grows_with_count = when_full.known().is_some() && dim.is_at_most(&when_full);
        if grows_with_count { when_full } else { bounds.of(dim).unwrap_or_else(|_| dim.clone()) }
    };
    let mut counted: Vec<Dim> = Vec::new();
    for output in &mut outputs {
        let shape = b.shape(*output).clone();
        for dim in shape.iter().filter(|dim| at_most(dim) != **dim) {
            counted.extend((!counted.contains(dim)).then(|| dim.clone()));
        }
        *output = b.pad(*output, shape.iter().map(|dim| [Dim::ZERO, at_most(dim) - dim]).collect())?;
    }
    for dim in counted {
        let mut names = (1..).map(|number| format!("{COUNT_NAME}_{number}"));
        let is_free = |name: &String| model.inputs.iter().chain(&model.outputs).all(|port| port.name != *name);
        let name = Some(COUNT_NAME.to_owned()).filter(is_free).or_else(|| names.find(is_free)).unwrap_or_default();
        outputs.insert(model.outputs.len(), b.dims(DType::I32, &[dim])?);
        model.outputs.push(name.into());
    }
    let graph = b.finish(&outputs)?;
    let is_open = |x: &Value| !graph.shape(*x).is_static();
    if let Some((port, _)) = model.outputs.iter().zip(graph.outputs()).find(|(_, output)| is_open(output))
        && needs_fixed_shapes
        && !graph.inputs().iter().any(is_open)
    {
        let error = error!("the number of boxes does not bound the size of the output {:?}", port.name);
        return Err(error.with_help("leave that output out with --output-name"));
    }
    // Fixed shapes inside help every runtime. A target that needs them says what stands in their way.
    Ok(Model { graph: pad_to_bounds(graph.clone()).unwrap_or(graph), ..model })
}

/// The symbols that are bound to a count of picked boxes, or to a sum of such counts.
///
/// The first stage of a detector with two picks proposals for the second, and keeps all that it has.
fn counts(graph: &Graph) -> Vec<Symbol> {
    let suppresses = |op: &Op| matches!(op, Op::NonMaxSuppression { .. }) || op.graphs().into_iter().any(is_detector);
    let mut leads_to_suppression = vec![false; graph.value_count()];
    for node in graph.nodes().iter().rev() {
        if suppresses(&node.op) || node.outputs.iter().any(|result| leads_to_suppression[result.index()]) {
            node.inputs.iter().for_each(|operand| leads_to_suppression[operand.index()] = true);
        }
    }
    let (mut is_count, mut counts) = (vec![false; graph.value_count()], Vec::new());
    for node in graph.nodes() {
        let of_count = node.inputs.iter().any(|input| is_count[input.index()]);
        let results = match &node.op {
            _ if node.outputs.iter().any(|result| leads_to_suppression[result.index()]) => continue,
            Op::Bind(symbol) if of_count => {
                counts.push(symbol.clone());
                continue;
            }
            Op::NonMaxSuppression { .. } => &node.outputs[1..],
            op if suppresses(op) => {
                counts.extend(op.graphs().into_iter().flat_map(self::counts));
                &node.outputs
            }
            Op::Reshape(_) | Op::Concat { .. } | Op::Reduce { .. } | Op::Cast(_) | Op::Slice(_) if of_count => {
                &node.outputs
            }
            Op::Binary(Binary::Min) if of_count => &node.outputs,
            _ => continue,
        };
        results.iter().for_each(|&result| is_count[result.index()] = graph.shape(result).is_static());
    }
    counts
}
