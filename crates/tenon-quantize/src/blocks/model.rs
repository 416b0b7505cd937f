//! Which of a model's matrices go into blocks.

use std::collections::{BTreeMap, HashMap};

use tenon_eval::Interpreter;
use tenon_ir::{DType, Graph, Model, Node, Op, Result, Tensor, Value, error};
use tenon_passes::target::Target;

use super::{Bits, InputMoments, InputScales, Packed};
use crate::Mode;
use crate::samples::{Progress, Samples, run_all};

/// A smaller matrix is a small part of any model that needs blocks.
const MIN_WEIGHTS: usize = 1 << 14;
/// Rows of a layer's input that are looked at, over all samples.
const MAX_ROWS: usize = 1 << 14;
/// The products of all layers' inputs that may be in memory together.
const MAX_PRODUCTS: usize = 1 << 29;

/// The matrix that a node multiplies by, or looks rows up in.
pub(crate) fn matrix_of(graph: &Graph, node: &Node) -> Option<Value> {
    match node.op {
        Op::FullyConnected { .. } if graph.dtype(node.inputs[0]) == DType::F32 => Some(node.inputs[1]),
        Op::Gather { axis: 0, batch_dims: 0 } if matches!(graph.dtype(node.inputs[1]), DType::I32 | DType::I64) => {
            Some(node.inputs[0])
        }
        _ => None,
    }
}

/// At 4 bits, the large ones. At 8, those that are both a table and weights, which only then are stored once.
pub(crate) fn pack_model(
    model: &Model,
    target: &dyn Target,
    mode: Mode,
    samples: Option<&dyn Samples>,
    progress: Progress,
) -> Result<HashMap<Value, Packed>> {
    let graph = &model.graph;
    let mut matrices = BTreeMap::new();
    for (node, matrix) in graph.nodes().iter().filter_map(|node| Some((node, matrix_of(graph, node)?))) {
        if let Some(tensor) = graph.as_constant(matrix).filter(|tensor| is_large(tensor)) {
            let (_, roles) = matrices.entry(matrix).or_insert((tensor, [false; 2]));
            roles[usize::from(matches!(node.op, Op::Gather { .. }))] = true;
        }
    }
    let (bits, scales) = match (mode, InputScales::of(target)?) {
        (Mode::Int4, Some(scales)) => (Bits::Four, scales),
        (Mode::Int4, None) => {
            let error = error!("{} has no kernels for weights of 4 bits", target.name());
            return Err(error.with_help("write C or TFLite for the CPU, or use --quantize int8"));
        }
        (Mode::DynamicRange, Some(InputScales::ByBlock)) => (Bits::Eight, InputScales::ByBlock),
        _ => return Ok(HashMap::new()),
    };
    matrices
        .retain(|_, (tensor, roles)| (bits == Bits::Four || *roles == [true; 2]) && tensor.iter().all(f32::is_finite));

    let mut moments = HashMap::new();
    if let Some(samples) = samples.filter(|_| bits == Bits::Four) {
        let mut products = 0;
        for (&matrix, (tensor, _)) in matrices.iter().filter(|(_, (_, [is_multiplied, _]))| *is_multiplied) {
            let width = tensor.shape()[1];
            products += width * width;
            moments.insert(matrix, InputMoments::new(width, if products <= MAX_PRODUCTS { bits } else { Bits::Eight }));
        }
        gather_moments(model, samples, &mut moments, progress)?;
    }
    let pack = |(done, (&matrix, (tensor, _))): (usize, (&Value, &(&Tensor, _)))| {
        let packed = Packed::new(tensor, bits, scales, moments.remove(&matrix).as_ref())?;
        progress("rounding weights", done + 1, matrices.len()).map(|()| (matrix, packed))
    };
    matrices.iter().enumerate().map(pack).collect()
}

fn is_large(tensor: &Tensor) -> bool {
    let is_matrix = matches!(tensor.shape(), &[_, width] if Packed::has_blocks(width));
    is_matrix && tensor.dtype() == DType::F32 && tensor.len() >= MIN_WEIGHTS
}

fn gather_moments(
    model: &Model,
    samples: &dyn Samples,
    moments: &mut HashMap<Value, InputMoments>,
    progress: Progress,
) -> Result<()> {
    let mut readers: HashMap<Value, Vec<Value>> = HashMap::new();
    for node in model.graph.nodes().iter().filter(|node| matches!(node.op, Op::FullyConnected { .. })) {
        readers.entry(node.inputs[0]).or_default().extend(Some(node.inputs[1]).filter(|it| moments.contains_key(it)));
    }
    let most_rows = MAX_ROWS.div_ceil(samples.count());
    let run = |interpreter: &mut Interpreter, _, inputs: &[Tensor]| {
        let mut seen = Vec::new();
        interpreter.observe(inputs, &mut |value, x| {
            for &matrix in readers.get(&value).into_iter().flatten().filter(|_| !x.is_empty()) {
                let (reals, width) = (x.values::<f32>(), x.shape()[x.shape().len() - 1]);
                let rows = reals.chunks(width).step_by((reals.len() / width).div_ceil(most_rows));
                seen.push((matrix, rows.flatten().copied().collect::<Vec<f32>>()));
            }
            Ok(())
        })?;
        Ok(seen)
    };
    let mut done = 0;
    run_all(model, samples, run, |results| {
        done += results.len();
        for (matrix, rows) in results.into_iter().flatten() {
            moments.entry(matrix).and_modify(|moments| moments.add(&rows));
        }
        progress("calibrating", done, samples.count())
    })
}
