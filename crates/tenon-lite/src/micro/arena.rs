//! The size of the arena that TFLite Micro needs for a file.
//!
//! The runtime puts tensors at one end, by a plan that is repeated here, and its own records at the other. The sizes
//! of those are as measured with the reference kernels and 64-bit pointers, so a 32-bit board has some to spare.

use bytes::Bytes;
use tenon_ir::Result;
use tenon_passes::Occupancy;

use super::cmsis::Build;
use crate::schema::{Builtin, Model, Operator, SubGraph, Tensor, TensorType};

const ALIGNMENT: usize = 16;
/// The allocator, the planner and what aligning the arena may lose.
const RUNTIME_BYTES: usize = 640;
const SUBGRAPH_BYTES: usize = 64;
const TENSOR_BYTES: usize = 24;
/// The full description that an input or an output has.
const PORT_BYTES: usize = 144;
/// A node, its options, and what most kernels keep.
const OPERATOR_BYTES: usize = 208;
/// What planning takes for each tensor, and again for each block. It gives the space back before the tensors need it.
const PLANNING_BYTES: usize = 40;
/// What a kernel takes to look at one operand before that, without its zero points.
const OPERAND_BYTES: usize = 128;
/// The room for a kernel's requests for scratch memory.
const REQUEST_BYTES: usize = 256;

/// Memory that is in use from one operator to another.
struct Block {
    bytes: usize,
    first: usize,
    last: usize,
}

/// Enough for the file, with the reference kernels and with each build of CMSIS-NN's.
///
/// The runtime's plan may shrink when a block grows, so each of these is planned by itself.
pub fn arena_bytes(file: &Bytes) -> Result<usize> {
    let model = Model::read(file)?;
    let is_integer =
        model.subgraphs.iter().flat_map(|graph| &graph.tensors).any(|tensor| tensor.dtype == TensorType::Int8);
    let builds = Build::ALL.into_iter().filter(|_| is_integer);
    Ok(builds.map(|build| arena_with(&model, Some(build))).fold(arena_with(&model, None), usize::max))
}

fn arena_with(model: &Model, cmsis: Option<Build>) -> usize {
    let (mut records, mut planned, mut planning, mut preparing) = (RUNTIME_BYTES, 0, 0, 0);
    for graph in &model.subgraphs {
        let mut blocks = tensor_blocks(graph);
        for (at, operator) in graph.operators.iter().enumerate() {
            let builtin = model.builtin(operator);
            let mut needs = needs(builtin, operator, graph);
            if let Some((build, builtin)) = cmsis.zip(builtin) {
                build.adjust(&mut needs, builtin, operator, graph);
            }
            preparing = preparing.max(preparing_bytes(operator, graph));
            records += OPERATOR_BYTES + needs.kept.next_multiple_of(ALIGNMENT) + needs.scratch.len() * size_of::<u64>();
            blocks.extend(needs.scratch.into_iter().map(|bytes| Block { bytes, first: at + 1, last: at + 1 }));
        }
        let variables = graph.tensors.iter().filter(|tensor| tensor.is_variable);
        records += variables.map(|tensor| bytes(tensor).next_multiple_of(ALIGNMENT)).sum::<usize>();
        records += SUBGRAPH_BYTES + graph.tensors.len() * TENSOR_BYTES;
        planning += (graph.tensors.len() + blocks.len()) * PLANNING_BYTES;
        planned += first_fit(blocks) + (graph.inputs.len() + graph.outputs.len()) * PORT_BYTES;
    }
    (records + planned.max(planning.max(preparing) + REQUEST_BYTES)).next_multiple_of(ALIGNMENT)
}

fn preparing_bytes(operator: &Operator, graph: &SubGraph) -> usize {
    let operands = operator.inputs.iter().chain(&operator.outputs).filter_map(|&id| graph.tensors.get(id as usize));
    let zero_points = |tensor: &Tensor| tensor.quantization.as_ref().map_or(0, |quant| quant.zero_points.len());
    operands.map(|tensor| OPERAND_BYTES + size_of::<i32>() * zero_points(tensor)).sum()
}

fn elements(tensor: &Tensor) -> usize {
    tensor.shape.iter().map(|&size| size.max(0) as usize).product()
}

fn bytes(tensor: &Tensor) -> usize {
    elements(tensor) * tensor.dtype.dtype().map_or(size_of::<u32>(), |dtype| dtype.size())
}

/// Inputs are there before the first operator, which is number 1, and outputs stay after the last.
fn tensor_blocks(graph: &SubGraph) -> Vec<Block> {
    let mut lives: Vec<Option<(usize, usize)>> = vec![None; graph.tensors.len()];
    let operands =
        (1..).zip(&graph.operators).flat_map(|(at, op)| op.inputs.iter().chain(&op.outputs).map(move |id| (at, id)));
    let (inputs, outputs) = (graph.inputs.iter(), graph.outputs.iter());
    for (at, &id) in inputs.map(|id| (0, id)).chain(operands).chain(outputs.map(|id| (graph.operators.len(), id))) {
        if let Some(life) = usize::try_from(id).ok().and_then(|id| lives.get_mut(id)) {
            life.get_or_insert((at, at)).1 = at;
        }
    }
    let planned = graph.tensors.iter().zip(lives).filter(|(tensor, _)| tensor.buffer == 0 && !tensor.is_variable);
    planned.filter_map(|(tensor, life)| life.map(|(first, last)| Block { bytes: bytes(tensor), first, last })).collect()
}

/// The runtime's plan: the largest block first, each at the lowest offset that is free for all of its life.
fn first_fit(mut blocks: Vec<Block>) -> usize {
    blocks.iter_mut().for_each(|block| block.bytes = block.bytes.next_multiple_of(ALIGNMENT));
    // Among equals, the runtime takes the last first.
    blocks.sort_by_key(|block| block.bytes);
    let mut occupancy = Occupancy::new(blocks.iter().map(|block| block.last + 1).max().unwrap_or(0));
    let place = |&Block { bytes, first, last }: &Block| {
        let offset = occupancy.gaps(first..=last).iter().find(|gap| gap.len() >= bytes).map_or(0, |gap| gap.start);
        occupancy.take(first..=last, offset..offset + bytes);
        offset + bytes
    };
    blocks.iter().rev().map(place).max().unwrap_or(0)
}

/// What a kernel asks for beyond [`OPERATOR_BYTES`].
#[derive(Default)]
pub(super) struct Needs {
    /// For the life of the model.
    pub(super) kept: usize,
    /// While it runs.
    pub(super) scratch: Vec<usize>,
}

fn needs(builtin: Option<Builtin>, operator: &Operator, graph: &SubGraph) -> Needs {
    let none = Tensor::default();
    let tensor = |ids: &[i32], at: usize| ids.get(at).and_then(|&id| graph.tensors.get(id as usize)).unwrap_or(&none);
    let (input, result) = (|at| tensor(&operator.inputs, at), tensor(&operator.outputs, 0));
    // A multiplier and a shift for each channel.
    let rescaling =
        2 * (size_of::<i32>() * result.shape.last().map_or(0, |&size| size as usize)).next_multiple_of(ALIGNMENT);
    let is_quantized = result.dtype != TensorType::Float32;
    let sums = is_quantized.then(|| 4 * bytes(result));
    let (kept, scratch) = match builtin {
        Some(Builtin::CONV_2D | Builtin::DEPTHWISE_CONV_2D) => (rescaling, Vec::new()),
        Some(Builtin::FULLY_CONNECTED) if input(1).quantization.as_ref().is_some_and(|q| q.scales.len() > 1) => {
            (rescaling, Vec::new())
        }
        Some(Builtin::TRANSPOSE_CONV) => {
            (rescaling, sums.into_iter().chain(is_quantized.then_some(rescaling)).collect())
        }
        Some(Builtin::MEAN | Builtin::SUM | Builtin::REDUCE_MAX | Builtin::REDUCE_MIN | Builtin::MIRROR_PAD) => {
            (0, sums.into_iter().chain([2 * ALIGNMENT; 2]).collect())
        }
        // Both operands are kept transposed.
        Some(Builtin::BATCH_MATMUL) => (bytes(input(0)) + bytes(input(1)) + 2 * PORT_BYTES, Vec::new()),
        // Tables of 513 entries, for the exponential and the reciprocal.
        Some(Builtin::SOFTMAX) if input(0).dtype == TensorType::Int16 => (2 * 1040, Vec::new()),
        Some(Builtin::ELU) => (256, Vec::new()),
        Some(Builtin::CONCATENATION) => (operator.inputs.len() * 8, Vec::new()),
        Some(Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM) => (1024, vec![bytes(input(19)); 4]),
        Some(Builtin::READ_VARIABLE) => (bytes(result) + 4 * ALIGNMENT, Vec::new()),
        _ => return Needs::default(),
    };
    Needs { kept, scratch }
}
