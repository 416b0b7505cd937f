//! What work costs on a processor, for the rules that weigh one kind of work against another.

/// The costs on one class of processor. `tools/measure_costs.py` prints them for the one that it runs on.
pub(super) struct CpuCost {
    /// What Winograd's transforms cost for each element that goes in or out, in multiply-adds of a convolution.
    pub winograd_transform_in_macs: f64,
    /// What slicing, padding and adding an element costs, in the same unit.
    pub add_in_macs: usize,
    /// How many floats one op can write, and the next still finds in a core's own cache.
    pub cached_floats: usize,
}

/// A core with 512-bit vectors and 1 MiB of level-2 cache.
const WIDE_VECTORS: CpuCost = CpuCost { winograd_transform_in_macs: 60.0, add_in_macs: 64, cached_floats: 512 * 512 };

/// A file runs on any processor. Each rule saves multiply-adds at a price in memory traffic, and that gains least where
/// vectors are widest, so what wins at these costs also wins at those of narrower cores.
pub(super) const CPU: CpuCost = WIDE_VECTORS;
