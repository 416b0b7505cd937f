//! How a sparse constant is laid out.

/// A tensor cut into blocks, whose axes are then stored each in full or in compressed rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sparsity {
    /// The shape of the dense tensor.
    pub shape: Vec<usize>,
    /// The order in which the axes are stored. Axis `rank + i` runs inside the blocks of axis `block_map[i]`.
    pub traversal_order: Vec<usize>,
    pub block_map: Vec<usize>,
    /// One for each entry of `traversal_order`.
    pub levels: Vec<SparseLevel>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SparseLevel {
    /// Every one of so many positions is stored.
    Dense(usize),
    /// Under entry `i` of the level above, the positions `indices[segments[i]..segments[i + 1]]` are stored.
    Compressed { segments: Vec<usize>, indices: Vec<usize> },
}
