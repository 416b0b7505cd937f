//! Products and lookups with weights in blocks, and attention over a cache.

use std::collections::HashSet;

use rayon::prelude::*;
use tenon_ir::op::Binary;
use tenon_ir::{Blocks, Contents, DType, Dim, Module, Node, Op, Result, Tensor, Value, error};

use super::Selector;
use super::fusion::Group;
use crate::task::{Attention, BlockProduct, Kernel, Numbers, Operand, Task, VectorOp};
use crate::view::View;

/// The columns in a panel. It is `TN_BLOCK_PANEL`.
const PANEL: usize = 16;

/// The shapes and the contents of the weights of all fully connected layers.
pub(super) fn dense_weights(module: &Module) -> HashSet<(Vec<usize>, Contents)> {
    let graphs = module.entries.iter().map(|entry| &entry.graph);
    let nodes = graphs.flat_map(|graph| graph.nodes().iter().map(move |node| (graph, node)));
    let layers = nodes.filter(|(_, node)| matches!(node.op, Op::FullyConnected { .. }));
    let weights = layers.filter_map(|(graph, node)| graph.as_constant(node.inputs[1]));
    weights.map(|tensor| (tensor.shape().to_vec(), Contents(tensor.bytes().clone()))).collect()
}

impl Selector<'_> {
    pub(super) fn block_product(&mut self, group: &Group, node: &Node) -> Result<()> {
        let x = self.dense(node.inputs[0]);
        let (product, weights) = self.packed_blocks(node.inputs[1], x.len() / x.width())?;
        let mut draft = self.draft(group, DType::F32);
        let mut result = draft.argument();
        if let Some(&bias) = node.inputs.get(2) {
            let bias = self.register(&mut draft, bias);
            result = draft.push(VectorOp::Binary(Binary::Add, [result, bias]), DType::F32);
        }
        let epilogue = self.epilogue(group, draft, result, x.rank() - 1)?;
        let operands = [Operand::read("x", &x), Operand::read("weights", &weights)];
        self.push(Task::new(Kernel::BlockProduct(product), operands).with_epilogue(epilogue));
        Ok(())
    }

    /// It reads the table as a product does, so a tied embedding is stored once.
    pub(super) fn lookup(&mut self, node: &Node) -> Result<()> {
        let indices = self.dense(node.inputs[1]);
        let (table, weights) = self.packed_blocks(node.inputs[0], indices.len())?;
        let y = Operand::write("y", &self.dense_result(node.outputs[0]));
        self.push(Task::new(
            Kernel::Lookup(table),
            [y, Operand::read("weights", &weights), Operand::read("indices", &indices)],
        ));
        Ok(())
    }

    /// Gathers rows of floats from a layer's packed weights, if the table is also those. Says whether it is.
    pub(super) fn lookup_in_layer(&mut self, node: &Node) -> bool {
        let is_tied = |table: &Tensor| {
            self.shared.dense_weights.contains(&(table.shape().to_vec(), Contents(table.bytes().clone())))
        };
        let table = self.view(node.inputs[0]);
        if self.shared.small
            || table.dtype != DType::F32
            || !self.graph.as_constant(node.inputs[0]).is_some_and(is_tied)
        {
            return false;
        }
        let panels = Operand::read("panels", &self.pack(&table, table.width(), Numbers::F32).view);
        let indices = Operand::read("indices", &self.dense(node.inputs[1]));
        let y = Operand::write("y", &self.dense_result(node.outputs[0]));
        self.push(Task::new(Kernel::LookupF32 { columns: table.shape()[0] }, [y, panels, indices]));
        true
    }

    pub(super) fn attention(&mut self, node: &Node, start: &Dim, window: usize, scale: f32) -> Result<()> {
        let [queries, keys, values] = [0, 1, 2].map(|at| self.dense(node.inputs[at]));
        let mut operands = vec![Operand::write("y", &self.dense_result(node.outputs[0]))];
        operands.extend([
            Operand::read("queries", &queries),
            Operand::read("keys", &keys),
            Operand::read("values", &values),
        ]);
        let start = self.size(start, &mut operands)?;
        self.push(Task::new(
            Kernel::Attention(Attention { start, window: window.min(keys.shape()[2]), scale }),
            operands,
        ));
        Ok(())
    }

    fn packed_blocks(&mut self, weights: Value, rows: usize) -> Result<(BlockProduct, View)> {
        let tensor = self.graph.as_constant(weights).ok_or_else(|| error!("weights in blocks must be constant"))?;
        let (quant, blocks) =
            tensor.quant().zip(tensor.element().blocks()).ok_or_else(|| error!("expected weights in blocks"))?;
        let (columns, depth, q_values) = (tensor.shape()[0], tensor.shape()[1], tensor.values::<i8>());
        let fit = |row: &[i8]| {
            row.as_chunks().0.iter().fold(true, |all, &[a, b]| all & ((i16::from(a) + i16::from(b)).abs() <= 128))
        };
        let pairs_fit = blocks.bits == 8 && q_values.par_chunks(depth).all(fit);
        let packed = self.memory.constant(pack(&q_values, &quant.scales, depth, blocks));
        Ok((BlockProduct { rows, columns, depth, blocks, pairs_fit }, packed))
    }
}

/// Words, since the kernels load them as such. The last panel is filled up with zeros.
fn pack(q_values: &[i8], scales: &[f32], depth: usize, Blocks { size, bits }: Blocks) -> Tensor {
    let header = PANEL * bits / 8;
    let record = header + PANEL * size * bits / 32;
    let panel = record * (depth / size);
    let mut words = vec![0u32; q_values.len().div_ceil(PANEL * depth) * panel];
    let panels = words
        .par_chunks_mut(panel)
        .zip(q_values.par_chunks(PANEL * depth))
        .zip(scales.par_chunks(PANEL * depth / size));
    panels.for_each(|((words, q_values), scales)| {
        for (at, (q_values, scale)) in q_values.chunks(size).zip(scales).enumerate() {
            let (column, record) = (at / (depth / size), &mut words[at % (depth / size) * record..][..record]);
            let mut set_half =
                |position: usize, half: u16| record[position / 2] |= u32::from(half) << (16 * (position % 2));
            set_half(column, (scale.to_bits() >> 16) as u16);
            if bits == 8 {
                set_half(PANEL + column, q_values.iter().map(|&q| i16::from(q)).sum::<i16>() as u16);
            }
            for (word, step) in record[header + column..].iter_mut().step_by(PANEL).zip(q_values.chunks(32 / bits)) {
                *word = match step.as_chunks().0 {
                    [low, high] => (as_word(low) & 0x0F0F_0F0F | (as_word(high) & 0x0F0F_0F0F) << 4) ^ 0x8888_8888,
                    fours => as_word(&fours[0]),
                };
            }
        }
    });
    Tensor::vector(words)
}

fn as_word(q_values: &[i8; 4]) -> u32 {
    u32::from_le_bytes(q_values.map(|q| q as u8))
}
