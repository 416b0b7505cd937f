//! Constants in a file of their own, which the caller maps. A large array strains compilers and linkers.

use std::collections::BTreeMap;

use tenon_ir::Bytes;

use super::NOTICE;
use super::weights::Weights;
use crate::memory::BufferId;

/// The file opens with the notice and the fingerprint, and ends with room for kernels that read ahead.
const MARGIN: usize = 128;
const FINGERPRINT_OFFSET: usize = MARGIN - size_of::<u32>();

pub(super) struct WeightFile<'a> {
    weights: Weights<'a>,
    offsets: BTreeMap<BufferId, usize>,
    pub(super) bytes: usize,
}

impl<'a> WeightFile<'a> {
    pub(super) fn new(weights: Weights<'a>, alignment: usize) -> Self {
        let mut end = MARGIN;
        let mut offsets = BTreeMap::new();
        for (&id, tensor) in &weights {
            offsets.insert(id, end);
            end = (end + tensor.bytes().len()).next_multiple_of(alignment);
        }
        Self { weights, offsets, bytes: end + MARGIN }
    }

    pub(super) fn offset(&self, id: BufferId) -> usize {
        self.offsets[&id]
    }

    /// The statement that refuses the weights of another model.
    pub(super) fn check(macros: &str) -> String {
        let fingerprint = format!("((const uint32_t *)weights)[{}]", FINGERPRINT_OFFSET / size_of::<u32>());
        format!("if ({fingerprint} != {macros}_FINGERPRINT) return TN_WRONG_WEIGHTS;")
    }

    /// The file's contents, in pieces that share the constants' memory.
    pub(super) fn pieces(&self, fingerprint: u32) -> Vec<Bytes> {
        let mut opening = NOTICE.as_bytes().to_vec();
        opening.resize(FINGERPRINT_OFFSET, 0);
        opening.extend(fingerprint.to_le_bytes());
        let ends = self.offsets.values().skip(1).chain([&self.bytes]);
        let padded = self.weights.iter().zip(ends).flat_map(|((id, tensor), end)| {
            [tensor.bytes().clone(), vec![0; end - self.offsets[id] - tensor.bytes().len()].into()]
        });
        let unused = self.weights.is_empty().then(|| vec![0; MARGIN].into());
        [opening.into()].into_iter().chain(padded).chain(unused).collect()
    }
}
