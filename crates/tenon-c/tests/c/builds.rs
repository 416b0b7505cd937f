//! The compilers, flags and emulators that generated C is tested with. Each instruction set has at least one.

const START: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/c/start");
const SANITIZERS: &str = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all";
const AVX512: &str = "-D__AVX512F__ -D__AVX512BW__ -D__AVX512VL__";
const HARD_FLOAT: &str = "-mfloat-abi=hard";

#[derive(Clone, Debug)]
pub(crate) struct Build {
    pub(crate) compiler: String,
    /// The command that runs `./model`, up to its arguments.
    pub(crate) runner: String,
    /// Whether the model is written for size.
    pub(crate) small: bool,
}

impl Build {
    /// Those that `TENON_C_BUILDS` names. By default, two that need only `cc`.
    pub(crate) fn chosen() -> Vec<Self> {
        let names = std::env::var("TENON_C_BUILDS").unwrap_or_else(|_| "native scalar".into());
        names.split_whitespace().map(Self::named).collect()
    }

    pub(crate) fn named(name: &str) -> Self {
        match name {
            "plain" => Self::host("cc"),
            "native" => Self::host("cc -O2 -march=native"),
            "scalar" => Self::host("cc -DTN_SCALAR").small(),
            "avx2" => Self::host("cc -O2 -march=haswell").small(),
            "avx512" => Self::emulated(AVX512),
            "avx512-vnni" => Self::emulated(&format!("{AVX512} -D__AVX512VNNI__")),
            "avx-vnni" => Self::emulated("-D__AVX2__ -D__FMA__ -D__AVXVNNI__"),
            "openmp" => Self::host("cc -O1 -fopenmp"),
            "c++" => Self::host("c++ -O1 -march=native -x c++"),
            "clang" => Self::host("clang -O2 -march=native").small(),
            "sanitizers" => Self::host(&format!("cc -march=native {SANITIZERS}")).small(),
            "scalar-sanitizers" => Self::host(&format!("cc -DTN_SCALAR {SANITIZERS}")),
            "aarch64" => Self::linux("aarch64-linux-gnu", "-O1", "aarch64"),
            "dotprod" => Self::linux("aarch64-linux-gnu", "-Os -march=armv8.2-a+dotprod", "aarch64").small(),
            "i8mm" => Self::linux("aarch64-linux-gnu", "-O1 -march=armv8.6-a", "aarch64"),
            "armv7" => Self::linux("arm-linux-gnueabihf", "-O1 -mfpu=neon", "arm"),
            "riscv" => Self::linux("riscv64-linux-gnu", "-O1", "riscv64"),
            "cortex-m0plus" => Self::cortex_m("-Os -mcpu=cortex-m0plus", "mps2-an385", 0x2000_0000),
            "cortex-m3" => Self::cortex_m("-O2 -mcpu=cortex-m3", "mps2-an385", 0x2000_0000),
            "cortex-m4" => Self::cortex_m(
                &format!("-Os -ffunction-sections -mcpu=cortex-m4 {HARD_FLOAT}"),
                "mps2-an386",
                0x2000_0000,
            )
            .small(),
            "cortex-m55" => Self::cortex_m(&format!("-O1 -mcpu=cortex-m55 {HARD_FLOAT}"), "mps3-an547", 0x2100_0000),
            "wasm" => Self {
                compiler: "clang-19 --target=wasm32-wasi -O1 -msimd128 -D_WASI_EMULATED_PROCESS_CLOCKS \
                           -lwasi-emulated-process-clocks"
                    .into(),
                runner: format!("node --no-warnings --experimental-wasi-unstable-preview1 {START}/wasi.mjs ./model"),
                small: false,
            },
            _ => panic!("there is no build {name:?}"),
        }
    }

    fn host(compiler: &str) -> Self {
        Self { compiler: compiler.into(), runner: "./model".into(), small: false }
    }

    /// For x86 instructions that neither qemu nor every processor has.
    fn emulated(features: &str) -> Self {
        Self::host(&format!("cc -Wno-psabi -isystem {START}/simde {features}"))
    }

    fn linux(target: &str, flags: &str, processor: &str) -> Self {
        Self { runner: format!("qemu-{processor} ./model"), ..Self::host(&format!("{target}-gcc -static {flags}")) }
    }

    /// The board has 4 MiB at `memory`.
    fn cortex_m(flags: &str, board: &str, memory: u32) -> Self {
        let layout =
            format!("--section-start=.vectors=0,-Ttext-segment={memory:#x},--defsym=__stack={:#x}", memory + (4 << 20));
        Self {
            compiler: format!("arm-none-eabi-gcc -mthumb {flags} --specs=rdimon.specs -Wl,{layout} {START}/cortex_m.c"),
            runner: format!(
                "qemu-system-arm -M {board} -nographic -monitor none -serial none -nic none \
                 -semihosting-config enable=on,target=native -kernel model -append"
            ),
            small: false,
        }
    }

    fn small(self) -> Self {
        Self { small: true, ..self }
    }
}
