//! From plans to the tables of a file.

use std::collections::HashMap;

use bytes::Bytes;
use tenon_ir::op::{SparseLevel, Sparsity};
use tenon_ir::{Blocks, Contents, Module, Port, f16};

use super::plan::{Id, Slot, Step, Storage, SubgraphDraft};
use super::version::version;
use crate::Lite;
use crate::schema::{self, NO_TENSOR, OperatorCode, TensorType};

pub(super) fn assemble(
    module: &Module,
    plans: Vec<SubgraphDraft>,
    metadata: &[(String, Bytes)],
    target: Lite,
) -> schema::Model {
    let mut shared = Shared { target, codes: Vec::new(), buffers: vec![Bytes::new()], positions: HashMap::new() };
    let mut subgraphs: Vec<_> = plans.into_iter().map(|plan| shared.subgraph(plan)).collect();
    let named = |ports: &[Port], tensors: &[i32]| {
        let key = |port: &Port| port.alias.clone().unwrap_or_else(|| port.name.clone());
        ports.iter().zip(tensors).map(|(port, &at)| schema::TensorMap { name: key(port), tensor: at as u32 }).collect()
    };
    let mut signatures = Vec::new();
    for (position, (entry, subgraph)) in module.entries.iter().zip(&mut subgraphs).enumerate() {
        subgraph.name = if module.has_several_entries() { entry.name() } else { "main" }.into();
        signatures.push(schema::Signature {
            inputs: named(&entry.inputs, &subgraph.inputs),
            outputs: named(&entry.outputs, &subgraph.outputs),
            key: entry.name().into(),
            subgraph: position as u32,
        });
    }
    let entry = |(name, data): &(String, Bytes)| schema::Metadata { name: name.clone(), buffer: shared.buffer(data) };
    schema::Model {
        metadata: metadata.iter().map(entry).collect(),
        signatures,
        description: "tenon".into(),
        operator_codes: shared.codes,
        buffers: shared.buffers.into_iter().map(Into::into).collect(),
        subgraphs,
        ..Default::default()
    }
}

/// The tables that all subgraphs share.
struct Shared {
    target: Lite,
    codes: Vec<OperatorCode>,
    buffers: Vec<Bytes>,
    positions: HashMap<Contents, u32>,
}

impl Shared {
    fn buffer(&mut self, data: &Bytes) -> u32 {
        if data.is_empty() {
            return 0;
        }
        *self.positions.entry(Contents(data.clone())).or_insert_with(|| {
            self.buffers.push(data.clone());
            self.buffers.len() as u32 - 1
        })
    }

    fn code(&mut self, plan: &SubgraphDraft, step: &Step) -> u32 {
        let code = match &step.custom {
            Some(custom) => OperatorCode::custom(&custom.name),
            None => OperatorCode::builtin(step.builtin, version(plan, step, self.target)),
        };
        let position = self.codes.iter().position(|known| *known == code).unwrap_or(self.codes.len());
        if position == self.codes.len() {
            self.codes.push(code);
        }
        position as u32
    }

    fn subgraph(&mut self, plan: SubgraphDraft) -> schema::SubGraph {
        let (mut tensors, mut numbers) = (Vec::new(), vec![None; plan.slots.len()]);
        let mut number = |shared: &mut Self, id: Id| {
            *numbers[id.0].get_or_insert_with(|| {
                let slot = &plan.slots[id.0];
                match (&slot.storage, slot.ty.blocks()) {
                    (Storage::Constant(q_values), Some(blocks)) => {
                        tensors.extend(shared.in_blocks(slot, q_values, blocks, tensors.len()))
                    }
                    _ => tensors.push(shared.tensor(slot)),
                }
                tensors.len() as i32 - 1
            })
        };
        let inputs = plan.inputs.iter().map(|&id| number(self, id)).collect();
        let operator = |step: &Step| schema::Operator {
            code_index: self.code(&plan, step),
            inputs: step.inputs.iter().map(|input| input.map_or(NO_TENSOR, |id| number(self, id))).collect(),
            outputs: step.outputs.iter().map(|&id| number(self, id)).collect(),
            intermediates: Some(step.intermediates.iter().map(|&id| number(self, id)).collect::<Vec<_>>())
                .filter(|tensors| !tensors.is_empty()),
            options: step.options.clone(),
            custom_options: step.custom.as_ref().map(|custom| custom.options.clone()).unwrap_or_default(),
            ..Default::default()
        };
        let operators = plan.steps.iter().map(operator).collect();
        let outputs = plan.outputs.iter().map(|&id| number(self, id)).collect();
        schema::SubGraph { tensors, inputs, outputs, operators, ..Default::default() }
    }

    /// The tensor of the scales, which will have the number `first`, and then that of the quantized values.
    fn in_blocks(&mut self, slot: &Slot, q_values: &[u8], blocks: Blocks, first: usize) -> [schema::Tensor; 2] {
        let scales = slot.ty.quant.iter().flat_map(|quant| &quant.scales);
        let scales: Bytes = scales.flat_map(|&scale| f16::from_f32(scale).to_le_bytes()).collect();
        let [rows, width] = [0, 1].map(|axis| slot.ty.shape[axis].known().unwrap_or_default() as i32);
        let block_size = blocks.size as i32;
        let scheme = schema::Blockwise { scales: first as i32, zero_points: NO_TENSOR, block_size, block_shape: None };
        let scales = schema::Tensor {
            shape: vec![rows, width / block_size],
            dtype: TensorType::Float16,
            name: format!("{}/scales", slot.name),
            buffer: self.buffer(&scales),
            ..Default::default()
        };
        let q_values = schema::Tensor {
            shape: vec![rows, width],
            dtype: TensorType::Int4,
            name: slot.name.clone(),
            buffer: self.buffer(&two_to_a_byte(q_values)),
            quantization: Some(schema::Quantization { scheme: scheme.into(), ..Default::default() }),
            ..Default::default()
        };
        [scales, q_values]
    }

    fn tensor(&mut self, Slot { ty, storage, name, .. }: &Slot) -> schema::Tensor {
        let sizes = |unknown: i32| ty.shape.iter().map(|dim| dim.known().map_or(unknown, |size| size as i32)).collect();
        let mut tensor = schema::Tensor {
            shape: sizes(1),
            shape_signature: (!ty.shape.is_static()).then(|| sizes(-1)),
            // An empty shape otherwise stands for an unknown rank.
            has_rank: ty.rank() == 0,
            dtype: ty.dtype.into(),
            name: name.clone(),
            quantization: ty.quant.as_ref().map(|quant| schema::Quantization {
                scales: quant.scales.clone(),
                zero_points: quant.zero_points.iter().map(|&zero| zero.into()).collect(),
                axis: quant.axis.unwrap_or(0) as i32,
                ..Default::default()
            }),
            ..Default::default()
        };
        match storage {
            Storage::Arena => {}
            Storage::Constant(data) => tensor.buffer = self.buffer(data),
            Storage::Int4(data) => {
                (tensor.buffer, tensor.dtype) = (self.buffer(&two_to_a_byte(data)), TensorType::Int4)
            }
            Storage::Sparse(data, layout) => {
                (tensor.buffer, tensor.sparsity) = (self.buffer(data), Some(sparsity(layout)))
            }
            Storage::Variable => tensor.is_variable = true,
            Storage::Handle => tensor.dtype = TensorType::Resource,
        }
        tensor
    }
}

fn two_to_a_byte(q_values: &[u8]) -> Bytes {
    q_values.as_chunks().0.iter().map(|[low, high]| low & 15 | high << 4).collect()
}

fn sparsity(layout: &Sparsity) -> schema::Sparsity {
    fn narrowed<T: TryFrom<usize>>(numbers: &[usize]) -> Option<Vec<T>> {
        numbers.iter().map(|&number| number.try_into().ok()).collect()
    }
    let words = |numbers: &[usize]| numbers.iter().map(|&number| number as i32).collect();
    let positions = |numbers: &[usize]| match (narrowed(numbers), narrowed(numbers)) {
        (Some(values), _) => schema::U8Positions { values }.into(),
        (_, Some(values)) => schema::U16Positions { values }.into(),
        _ => schema::I32Positions { values: words(numbers) }.into(),
    };
    let level = |level: &SparseLevel| match level {
        SparseLevel::Dense(size) => schema::SparseLevel { dense_size: *size as i32, ..Default::default() },
        SparseLevel::Compressed { segments, indices } => schema::SparseLevel {
            format: schema::LevelFormat::Compressed,
            dense_size: 0,
            segments: positions(segments),
            indices: positions(indices),
        },
    };
    schema::Sparsity {
        traversal_order: words(&layout.traversal_order),
        block_map: words(&layout.block_map),
        levels: layout.levels.iter().map(level).collect(),
    }
}
