//! Products and lookups with weights in blocks, and attention over a cache.

use std::collections::HashSet;

use rayon::prelude::*;
use tenon_ir::op::Binary;
use tenon_ir::{Blocks, Contents, DType, Dim, Graph, Module, Node, Op, Quant, Result, Tensor, Value, error};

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

/// Whether the value is weights in blocks, or is decoded from such.
pub(super) fn is_in_blocks(graph: &Graph, weights: Value) -> bool {
    graph.ty(graph.decoded_from(weights).unwrap_or(weights)).blocks().is_some()
}

impl Selector<'_> {
    pub(super) fn block_product(&mut self, group: &Group, node: &Node) -> Result<()> {
        let x = self.dense(node.inputs[0]);
        let decoded = self.graph.decoded_from(node.inputs[1]);
        let (product, weights) = self.packed_blocks(decoded.unwrap_or(node.inputs[1]), x.len() / x.width())?;
        let kernel = match decoded {
            None => Kernel::BlockProduct(product),
            Some(_) if product.gains_from_16_bits() && !self.shared.small => Kernel::BlockProductI16(product),
            Some(_) => Kernel::BlockProductF32(product),
        };
        let mut draft = self.draft(group, DType::F32);
        let mut result = draft.argument();
        if let Some(&bias) = node.inputs.get(2) {
            let bias = self.register(&mut draft, bias);
            result = draft.push(VectorOp::Binary(Binary::Add, [result, bias]), DType::F32);
        }
        let epilogue = self.epilogue(group, draft, result, x.rank() - 1)?;
        let operands = [Operand::read("x", &x), Operand::read("weights", &weights)];
        self.push(Task::new(kernel, operands).with_epilogue(epilogue));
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
        let product = BlockProduct {
            rows,
            columns,
            depth,
            blocks,
            has_short_scales: quant.scales.iter().all(|scale| scale.to_bits() as u16 == 0),
            has_zero_points: !quant.is_symmetric(),
            pairs_fit: blocks.bits == 8 && q_values.par_chunks(depth).all(fit),
        };
        Ok((product, self.memory.constant(pack(product, &q_values, quant)?)))
    }
}

/// Lays the weights out as `kernels/blocks.h` describes. The last panel is filled up with zeros.
fn pack(product: BlockProduct, q_values: &[i8], quant: &Quant) -> Result<Tensor> {
    let BlockProduct { columns, depth, blocks: Blocks { size, bits }, .. } = product;
    let (scale_bytes, count) = (product.scale_bytes(), depth / size);
    let sums_at = PANEL * scale_bytes;
    let zero_points_at = sums_at + usize::from(bits == 8) * PANEL * 2;
    let words_at = zero_points_at + usize::from(product.has_zero_points) * PANEL;
    let record_bytes = words_at + PANEL * size * bits / 8;

    let mut bytes = vec![0u8; columns.div_ceil(PANEL) * count * record_bytes];
    let panels = bytes.par_chunks_mut(count * record_bytes).zip(q_values.par_chunks(PANEL * depth));
    panels.enumerate().for_each(|(panel, (records, q_values))| {
        for (at, q_values) in q_values.chunks(size).enumerate() {
            let (column, block) = (at / count, panel * PANEL * count + at);
            let record = &mut records[at % count * record_bytes..][..record_bytes];
            let mut set =
                |part: usize, own: &[u8]| record[part + column * own.len()..][..own.len()].copy_from_slice(own);
            set(0, &quant.scales[block].to_le_bytes()[4 - scale_bytes..]);
            if bits == 8 {
                set(sums_at, &(q_values.iter().map(|&q| i32::from(q)).sum::<i32>() as i16).to_le_bytes());
            }
            if product.has_zero_points {
                set(zero_points_at, &[quant.zero_points[block] as u8]);
            }
            for (step, q_values) in q_values.chunks(32 / bits).enumerate() {
                let word = match q_values.as_chunks().0 {
                    [low, high] => (as_word(low) & 0x0F0F_0F0F | (as_word(high) & 0x0F0F_0F0F) << 4) ^ 0x8888_8888,
                    fours => as_word(&fours[0]),
                };
                set(words_at + step * PANEL * 4, &word.to_le_bytes());
            }
        }
    });
    // Words, since the kernels load them as such.
    Tensor::from_bytes(DType::U32, [bytes.len() / 4], bytes.into())
}

fn as_word(q_values: &[i8; 4]) -> u32 {
    u32::from_le_bytes(q_values.map(|q| q as u8))
}
