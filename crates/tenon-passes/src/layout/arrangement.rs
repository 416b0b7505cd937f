//! An order in memory for an op's operands and results, and the op as it must be written for that order.

use tenon_ir::op::AxisUse;
use tenon_ir::{Builder, Dim, Graph, Op, Shape, Value, permutation};

use super::shuffle::Shuffle;
use crate::rules::{Match, Miss, require};

/// Kernels take this rank everywhere, so axes are not split beyond it.
const EASY_RANK: usize = 4;

#[derive(Clone, PartialEq)]
pub(super) struct Arrangement {
    /// For each axis, the sizes that it is split into. Empty if it stays whole.
    splits: Vec<Vec<Dim>>,
    /// The transpose that takes the axes, once split, to the order in memory.
    perm: Vec<usize>,
}

impl Arrangement {
    pub(super) fn transposed(perm: Vec<usize>) -> Self {
        Self { splits: vec![Vec::new(); perm.len()], perm }
    }

    /// The order in which `value` lies before the transposes that compute it.
    pub(super) fn of(graph: &Graph, value: Value) -> Match<Self> {
        let (shuffle, shape) = (Shuffle::of(graph, value), graph.shape(value));
        if let (Some(Op::Transpose(perm)), 1) = (graph.producer(value).map(|node| &node.op), shuffle.transposes) {
            return Ok(Self::transposed(permutation::inverse(perm)));
        }
        require(shuffle.moves())?;
        let pieces = shuffle.pieces(shape)?;
        let (mut splits, mut places) = (Vec::new(), Vec::new());
        for axis in 0..shape.len() {
            let own: Vec<_> = pieces.iter().filter(|piece| piece.axis == axis).collect();
            // An axis of size 1 could go anywhere, and stays behind its neighbour.
            let neighbour = own.is_empty().then(|| places.last().copied().unwrap_or_default());
            places.extend(own.iter().map(|piece| piece.place).chain(neighbour));
            splits.push(own.iter().filter(|_| own.len() > 1).map(|piece| piece.size.clone()).collect());
        }
        require(places.len() <= shape.len().max(EASY_RANK))?;
        let mut perm: Vec<usize> = (0..places.len()).collect();
        perm.sort_by_key(|&axis| places[axis]);
        Ok(Self { splits, perm })
    }

    /// As [`Arrangement::of`], but with every axis whole. What is shuffled inside an axis then stays to be moved.
    pub(super) fn coarse(graph: &Graph, value: Value) -> Match<Self> {
        let fine = Self::of(graph, value)?;
        let mut perm = fine.owners();
        perm.dedup();
        require(fine.as_transpose().is_none() && perm.len() == fine.splits.len() && !permutation::is_identity(&perm))?;
        Ok(Self::transposed(perm))
    }

    /// The one transpose that gives this order, if no axis is split.
    pub(super) fn as_transpose(&self) -> Option<&[usize]> {
        (self.perm.len() == self.splits.len()).then_some(&self.perm)
    }

    fn split(&self, shape: &Shape) -> Match<Shape> {
        let mut split = Shape::SCALAR;
        for (size, parts) in shape.iter().zip(&self.splits) {
            match parts.len() {
                0 => split.push(size.clone()),
                count if *size == 1 => split.extend(vec![Dim::ONE; count]),
                _ if *size == parts.iter().product::<Dim>() => split.extend(parts.iter().cloned()),
                _ => return Err(Miss),
            }
        }
        Ok(split)
    }

    /// What it takes to bring `value` into this order.
    pub(super) fn shuffle(&self, graph: &Graph, value: Value) -> Match<Shuffle> {
        Shuffle::of(graph, value).transposed(&self.split(graph.shape(value))?, &self.perm)
    }

    pub(super) fn enter(&self, b: &mut Builder, value: Value) -> Match {
        let split = self.split(b.shape(value))?;
        let shuffle = self.shuffle(b, value)?;
        if !shuffle.moves() {
            return shuffle.emit(b, &permutation::apply(&split, &self.perm).into());
        }
        let split = b.reshape(value, split)?;
        Ok(b.transpose(split, &self.perm)?)
    }

    pub(super) fn leave(&self, b: &mut Builder, value: Value, shape: &Shape) -> Match {
        let split = b.transpose(value, &permutation::inverse(&self.perm))?;
        Ok(if self.as_transpose().is_some() { split } else { b.reshape(split, shape)? })
    }

    /// For each position in memory, the axis that lies there, whole or in part.
    fn owners(&self) -> Vec<usize> {
        let owners = self.splits.iter().enumerate().flat_map(|(axis, parts)| vec![axis; parts.len().max(1)]);
        permutation::apply(&owners.collect::<Vec<_>>(), &self.perm)
    }

    /// Where the parts of these axes lie, in order.
    fn axes(&self, axes: &[usize]) -> Vec<usize> {
        let owners = self.owners();
        (0..owners.len()).filter(|&position| axes.contains(&owners[position])).collect()
    }

    fn axis(&self, axis: usize) -> Match<usize> {
        let [position] = self.axes(&[axis])[..] else { return Err(Miss) };
        Ok(position)
    }

    /// The op that does the same to operands in this order. `shape` is that of the first, as it was.
    pub(super) fn op(&self, op: &Op, shape: &Shape) -> Match<Op> {
        match (op, op.axis_use()) {
            (&Op::Gather { axis, batch_dims }, _) => Ok(Op::Gather { axis: self.axis(axis)?, batch_dims }),
            (Op::Broadcast(to), _) => Ok(Op::Broadcast(permutation::apply(&self.split(to)?, &self.perm).into())),
            (_, AxisUse::Along(axes)) => {
                let moved = self.axes(axes);
                require(!op.prefers_last_axis() || axes != [shape.len() - 1] || moved == [self.perm.len() - 1])?;
                op.along(&moved).ok_or(Miss)
            }
            (_, AxisUse::EachAxis) => {
                // The op must leave alone each axis that is split.
                let whole = |axis: usize| self.splits[axis].is_empty().then_some(axis);
                require((0..shape.len()).all(|axis| whole(axis).is_some() || shape[axis] != 1))?;
                require(op.with_axes(&Vec::from_iter((0..shape.len()).map(whole)), shape).as_ref() == Some(op))?;
                let sizes = permutation::apply(&self.split(shape)?, &self.perm);
                op.with_axes(&Vec::from_iter(self.owners().into_iter().map(whole)), &sizes).ok_or(Miss)
            }
            _ => Ok(op.clone()),
        }
    }
}

/// The operands that have the result's axes, if the op can run in any order of them.
pub(super) fn arranged_operands<'a>(graph: &Graph, op: &Op, operands: &'a [Value]) -> &'a [Value] {
    let count = match (op, op.axis_use()) {
        (Op::Concat { .. }, _) => operands.len(),
        (Op::Gather { batch_dims: 0, .. }, _) if graph.rank(operands[1]) == 1 => 1,
        (Op::Quantize(element), _) if element.quant.as_ref().is_some_and(|quant| quant.axis.is_some()) => 0,
        (Op::Retype(_), _) => 0,
        // How an integer kernel rounds can depend on the axes.
        (Op::Reduce { .. } | Op::Normalize { .. }, _) if graph.ty(operands[0]).is_quantized() => 0,
        (_, AxisUse::Elementwise) => operands.len(),
        (_, AxisUse::Along(_) | AxisUse::EachAxis) => 1,
        (_, AxisUse::Last | AxisUse::Image | AxisUse::Other) => 0,
    };
    let has_scales_on_an_axis = operands.iter().any(|&operand| graph.ty(operand).quantized_axis().is_some());
    &operands[..if has_scales_on_an_axis { 0 } else { count }]
}
