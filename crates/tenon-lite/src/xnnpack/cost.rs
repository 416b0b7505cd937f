//! What work costs on a processor, for the rules that weigh one kind of work against another.

/// The costs on one class of processor. `tools/measure_costs.py` prints them for the one that it runs on.
pub(super) struct CpuCost {
    /// What Winograd's transforms cost for each element that goes in or out, in multiply-adds of a convolution.
    pub winograd_transform_in_macs: usize,
    /// What slicing, padding and adding an element costs, in the same unit.
    pub add_in_macs: usize,
    /// How many floats one op can write, and the next still finds in a core's own cache.
    pub cached_floats: usize,
}

/// An AMD Zen 5.
const VECTORS_512: CpuCost = CpuCost { winograd_transform_in_macs: 60, add_in_macs: 64, cached_floats: 256 << 10 };
/// An AMD Zen 3.
const VECTORS_256: CpuCost = CpuCost { winograd_transform_in_macs: 41, add_in_macs: 27, cached_floats: 128 << 10 };
/// The same core with SSE's kernels, whose vectors are as wide as NEON's.
const VECTORS_128: CpuCost = CpuCost { winograd_transform_in_macs: 14, add_in_macs: 8, cached_floats: 128 << 10 };

/// A file runs on any processor, so a rule fires only where it wins at the costs that favour it least.
pub(super) fn worst(cost: fn(&CpuCost) -> usize) -> usize {
    [VECTORS_128, VECTORS_256, VECTORS_512].iter().map(cost).max().unwrap_or_default()
}
