//! Orders of axes. Axis `i` of a transposed tensor is axis `perm[i]` of the original.

pub fn is_valid(perm: &[usize]) -> bool {
    (0..perm.len()).all(|axis| perm.contains(&axis))
}

pub fn is_identity(perm: &[usize]) -> bool {
    perm.iter().copied().eq(0..perm.len())
}

/// The permutation that undoes `perm`.
pub fn inverse(perm: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; perm.len()];
    for (position, &axis) in perm.iter().enumerate() {
        inverse[axis] = position;
    }
    inverse
}

/// One item for each axis, in the transposed order. Applied to a permutation, this composes the two.
pub fn apply<T: Clone>(items: &[T], perm: &[usize]) -> Vec<T> {
    perm.iter().map(|&axis| items[axis].clone()).collect()
}

/// The permutation that takes axis `from` to position `to` and keeps the order of the others.
pub fn moving(rank: usize, from: usize, to: usize) -> Vec<usize> {
    let mut perm: Vec<usize> = (0..rank).filter(|&axis| axis != from).collect();
    perm.insert(to, from);
    perm
}
