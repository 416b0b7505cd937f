//! Any chain of reshapes and transposes, as one transpose.

use tenon_ir::{Builder, Dim, Graph, Op, Shape, Value, permutation};

use crate::rules::{Match, Miss, require};

/// A chain that could be merged is no longer than reshape, transpose, reshape, transpose, reshape.
const MAX_CHAIN: usize = 5;

/// `source` cut into axes of the sizes `factors`, which are then put in the order `perm`.
///
/// It has no factor of 1, and no two that stay side by side, so its rank is the lowest possible.
#[derive(Clone)]
pub(super) struct Shuffle {
    pub source: Value,
    pub factors: Vec<Dim>,
    pub perm: Vec<usize>,
    /// How many transposes it stands for.
    pub transposes: usize,
}

impl Shuffle {
    /// Looks back from `value` for as long as the steps can be merged.
    pub(super) fn of(graph: &Graph, value: Value) -> Self {
        let step =
            |value: Value| graph.producer(value).filter(|node| matches!(node.op, Op::Reshape(_) | Op::Transpose(_)));
        let chain: Vec<_> = std::iter::successors(step(value), |node| step(node.inputs[0])).take(MAX_CHAIN).collect();
        let mut shuffle = Self::none(graph, chain.last().map_or(value, |node| node.inputs[0]));
        for node in chain.into_iter().rev() {
            if let Op::Transpose(perm) = &node.op {
                let (x, result) = (node.inputs[0], node.outputs[0]);
                let merged = shuffle.transposed(graph.shape(x), perm);
                let alone = merged.or_else(|_| Self::none(graph, x).transposed(graph.shape(x), perm));
                shuffle = alone.unwrap_or_else(|_| Self::none(graph, result));
            }
        }
        shuffle
    }

    pub(super) fn none(graph: &Graph, source: Value) -> Self {
        Self { source, factors: vec![graph.shape(source).elements()], perm: vec![0], transposes: 0 }
    }

    /// Whether any element changes its place in memory.
    pub(super) fn moves(&self) -> bool {
        self.factors.len() > 1
    }

    /// The pieces that both the factors and the axes of `shape` are made of, in the order of the result.
    pub(super) fn pieces(&self, shape: &[Dim]) -> Match<Vec<Piece>> {
        require(!shape.iter().any(|size| *size == 0))?;
        let (mut pieces, mut factors) = (Vec::new(), self.perm.iter());
        let (mut factor, mut unused) = (0, Dim::ONE);
        for (axis, size) in shape.iter().enumerate() {
            let mut missing = size.clone();
            while missing != 1 {
                if unused == 1 {
                    factor = *factors.next().ok_or(Miss)?;
                    unused = self.factors[factor].clone();
                }
                let size = if unused.exact_div(&missing).is_some() { missing.clone() } else { unused.clone() };
                (unused, missing) = unused.exact_div(&size).zip(missing.exact_div(&size)).ok_or(Miss)?;
                pieces.push(Piece { size, axis, place: (factor, pieces.len()) });
            }
        }
        Ok(pieces)
    }

    /// This shuffle, read as `shape`, and then transposed.
    pub(super) fn transposed(&self, shape: &[Dim], perm: &[usize]) -> Match<Self> {
        let mut pieces = self.pieces(shape)?;
        pieces.sort_by_key(|piece| piece.place);
        let position = permutation::inverse(perm);
        let mut order: Vec<usize> = (0..pieces.len()).collect();
        order.sort_by_key(|&index| (position[pieces[index].axis], pieces[index].place.1));

        // Neighbours in memory that are neighbours in the result too become one factor.
        let goes_to = permutation::inverse(&order);
        let (mut factors, mut starts) = (Vec::<Dim>::new(), Vec::new());
        for (index, piece) in pieces.into_iter().enumerate() {
            match factors.last_mut() {
                Some(last) if goes_to[index] == goes_to[index - 1] + 1 => *last = &*last * piece.size,
                _ => {
                    factors.push(piece.size);
                    starts.push(goes_to[index]);
                }
            }
        }
        let mut perm: Vec<usize> = (0..factors.len()).collect();
        perm.sort_by_key(|&factor| starts[factor]);
        Ok(Self { source: self.source, factors, perm, transposes: self.transposes + 1 })
    }

    /// If this only moves whole rows of `old` elements, the same for rows of `new` elements.
    pub(super) fn with_rows_of(&self, old: &Dim, new: &Dim) -> Match<Self> {
        let (mut resized, last) = (self.clone(), self.factors.len() - 1);
        require(self.perm[last] == last)?;
        resized.factors[last] = self.factors[last].exact_div(old).ok_or(Miss)? * new;
        Ok(resized)
    }

    /// Builds the shuffle, with a result of `shape`.
    pub(super) fn emit(&self, b: &mut Builder, shape: &Shape) -> Match {
        if !self.moves() {
            return Ok(b.reshape(self.source, shape)?);
        }
        let cut = b.reshape(self.source, self.factors.as_slice())?;
        let moved = b.transpose(cut, &self.perm)?;
        Ok(b.reshape(moved, shape)?)
    }
}

/// Part of an axis whose elements lie evenly spaced in the source.
#[derive(Clone)]
pub(super) struct Piece {
    pub size: Dim,
    pub axis: usize,
    /// Sorts pieces into the order that they have in memory.
    pub place: (usize, usize),
}
