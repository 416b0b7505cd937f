//! The kernels' source files. A generated file holds those that it needs, with their includes resolved.

use std::collections::BTreeSet;

macro_rules! kernels {
    ($($variant:ident = $file:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Header {
            $($variant,)+
        }

        const FILES: &[(Header, &str, &str)] =
            &[$((Header::$variant, $file, include_str!(concat!("../../kernels/", $file))),)+];
    };
}

kernels! {
    Bands = "bands.h",
    Attention = "attention.h",
    Base = "base.h",
    Blocks = "blocks.h",
    Curve = "curve.h",
    Depthwise = "depthwise.h",
    DepthwiseF32 = "depthwise_f32.h",
    DepthwiseQuantized = "depthwise_quantized.h",
    Element = "element.h",
    Epilogue = "epilogue.h",
    FixedPoint = "fixed_point.h",
    FunctionsF32 = "functions_f32.h",
    Gemm = "gemm.h",
    GemmF32 = "gemm_f32.h",
    GemmI16 = "gemm_i16.h",
    GemmI16Saturating = "gemm_i16_saturating.h",
    GemmI8 = "gemm_i8.h",
    GemmStaged = "gemm_staged.h",
    GemmTiles = "gemm_tiles.h",
    Half = "half.h",
    Hybrid = "hybrid.h",
    Index = "index.h",
    Integer = "integer.h",
    IsaArmDsp = "isa/arm_dsp.h",
    IsaAvx2 = "isa/avx2.h",
    IsaAvx512 = "isa/avx512.h",
    IsaHelium = "isa/helium.h",
    IsaI8mm = "isa/i8mm.h",
    IsaInterface = "isa/interface.h",
    IsaNeon = "isa/neon.h",
    IsaPortable = "isa/portable.h",
    IsaRiscv = "isa/riscv.h",
    IsaSse2 = "isa/sse2.h",
    IsaThumb1 = "isa/thumb1.h",
    IsaWasm = "isa/wasm.h",
    Lstm = "lstm.h",
    Memory = "memory.h",
    Pack = "pack.h",
    Pool = "pool.h",
    Random = "random.h",
    Reduce = "reduce.h",
    Reference = "reference.h",
    Requantize = "requantize.h",
    Resize = "resize.h",
    RowsF32 = "rows_f32.h",
    RowsQuantized = "rows_quantized.h",
    Search = "search.h",
    Vector = "vector.h",
    Window = "window.h",
    Winograd = "winograd.h",
}

/// Appends the kernels as a preprocessor would include them.
pub(crate) fn append(kernels: &BTreeSet<Header>, out: &mut String) {
    let mut included = BTreeSet::new();
    for (_, name, _) in FILES.iter().filter(|(kernel, ..)| *kernel == Header::Base || kernels.contains(kernel)) {
        include(name, &mut included, out);
    }
}

fn include(name: &str, included: &mut BTreeSet<Header>, out: &mut String) {
    let &(kernel, _, text) = FILES.iter().find(|file| file.1 == name).expect("kernels include only one another");
    let mut lines = text.lines().peekable();
    if lines.next_if_eq(&"#pragma once").is_some() && !included.insert(kernel) {
        return;
    }
    // A file's opening comment stays with its code, after what the file includes.
    let mut pending = String::from("\n");
    for line in lines {
        match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
            Some(file) => include(&resolved(name, file), included, out),
            None if line.is_empty() && pending.ends_with("\n\n") => {}
            None => pending.extend([line, "\n"]),
        }
        if line.starts_with("#define") {
            out.push_str(&std::mem::take(&mut pending));
        }
    }
    out.push_str(&pending);
}

/// The path of a file that `includer` names, from the kernels' folder.
fn resolved(includer: &str, file: &str) -> String {
    match (includer.rsplit_once('/'), file.strip_prefix("../")) {
        (_, Some(above)) => above.into(),
        (Some((folder, _)), None) => format!("{folder}/{file}"),
        (None, None) => file.into(),
    }
}
