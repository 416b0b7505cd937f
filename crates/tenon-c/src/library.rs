//! The kernels' source files. A generated file holds those that it needs, with their includes resolved.

use std::collections::BTreeSet;

macro_rules! kernels {
    ($($variant:ident = $file:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Kernel {
            $($variant,)+
        }

        const FILES: &[(Kernel, &str, &str)] =
            &[$((Kernel::$variant, $file, include_str!(concat!("../kernels/", $file))),)+];
    };
}

kernels! {
    Base = "base.h",
    Curve = "curve.h",
    Depthwise = "depthwise.h",
    DepthwiseBytes = "depthwise_bytes.h",
    DepthwiseReal = "depthwise_real.h",
    DepthwiseStrips = "depthwise_strips.h",
    Element = "element.h",
    Finish = "finish.h",
    FixedPoint = "fixed_point.h",
    Gemm = "gemm.h",
    GemmBytes = "gemm_bytes.h",
    GemmReal = "gemm_real.h",
    GemmTiles = "gemm_tiles.h",
    Half = "half.h",
    Index = "index.h",
    Integer = "integer.h",
    Lstm = "lstm.h",
    Memory = "memory.h",
    Pool = "pool.h",
    Random = "random.h",
    Real = "real.h",
    Reduce = "reduce.h",
    Requantize = "requantize.h",
    Resize = "resize.h",
    RowsLevels = "rows_levels.h",
    RowsReal = "rows_real.h",
    Search = "search.h",
    Vector = "vector.h",
    WideSums = "wide_sums.h",
    Window = "window.h",
    Winograd = "winograd.h",
}

/// Appends the kernels as a preprocessor would include them.
pub(crate) fn append(kernels: &BTreeSet<Kernel>, out: &mut String) {
    let mut included = BTreeSet::new();
    for (_, name, _) in FILES.iter().filter(|(kernel, ..)| *kernel == Kernel::Base || kernels.contains(kernel)) {
        include(name, &mut included, out);
    }
}

fn include(name: &str, included: &mut BTreeSet<Kernel>, out: &mut String) {
    let &(kernel, _, text) = FILES.iter().find(|file| file.1 == name).expect("kernels include only one another");
    let (once, others): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| *line == "#pragma once");
    if !once.is_empty() && !included.insert(kernel) {
        return;
    }
    // What a file includes at its top goes before its opening comment, so that the comment stays with its code.
    fn included_file(line: &str) -> Option<&str> {
        line.strip_prefix("#include \"")?.strip_suffix('"')
    }
    let top = others.iter().position(|line| line.starts_with(['T', 't']) || line.starts_with("#define"));
    others[..top.unwrap_or(0)]
        .iter()
        .filter_map(|line| included_file(line))
        .for_each(|file| include(file, included, out));
    out.push('\n');
    for line in others {
        match included_file(line) {
            Some(file) => include(file, included, out),
            None if line.is_empty() && out.ends_with("\n\n") => {}
            None => out.extend([line, "\n"]),
        }
    }
}
