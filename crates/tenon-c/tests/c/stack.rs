//! The bound on the stack, against the frames that GCC reports.

use std::fs;

use tempfile::TempDir;
use tenon_c::Options;

use crate::build::{generate, model, succeed, write};
use crate::language::Format;

/// What newlib's deepest function among those that kernels call takes, with its callees.
const LIBRARY_BYTES: usize = 160;

#[test]
#[ignore = "it needs arm-none-eabi-gcc, and .ci/firmware runs it"]
fn the_deepest_call_on_a_cortex_m_stays_within_the_bound() {
    let weights = Format::NARROW.draw(&mut fastrand::Rng::with_seed(1), [80, 128]);
    let product =
        format!("%x = input f32[1,128]\n%w = {weights}\n%y = fully_connected %x %w asymmetric=false\nreturn %y");
    let of_floats = format!(
        "%x = input f32[150,128]\n%w = {weights}\n%d = dequantize %w\n%y = fully_connected %x %d asymmetric=false\nreturn %y"
    );
    let attention = "%q = input f32[1,8,1,256]\n%k = input f32[1,1,64,256]
                     %y = attention %q %k %k start=50 window=64 scale=0.1\nreturn %y";
    let graphs =
        [include_str!("graphs/blocks.ir"), include_str!("graphs/networks.ir"), &product, &of_floats, attention];
    let cores =
        ["-Os -mcpu=cortex-m0plus", "-O2 -mcpu=cortex-m4 -mfloat-abi=hard", "-O2 -mcpu=cortex-m55 -mfloat-abi=hard"];
    for (graph, core) in graphs.into_iter().flat_map(|graph| cores.map(|core| (graph, core))) {
        let code = generate(&model(graph), &Options { small: true, ..Options::default() }).unwrap();
        let folder = TempDir::new().unwrap();
        write(folder.path(), "model", &code);
        succeed(folder.path(), &format!("arm-none-eabi-gcc -mthumb {core} -fstack-usage -c model.c"));
        let report = fs::read_to_string(folder.path().join("model.su")).unwrap();
        let frames = report.lines().map(|line| {
            let fields: Vec<&str> = line.split('\t').collect();
            (fields[0].rsplit(':').next().unwrap(), fields[1].parse::<usize>().unwrap())
        });
        let largest = |is_of_kind: fn(&str) -> bool| {
            frames.clone().filter(|(name, _)| is_of_kind(name)).map(|(_, bytes)| bytes).max().unwrap_or(0)
        };
        let run = largest(|name| name == "model_run");
        let layer = largest(|name| name != "model_run" && !name.starts_with("tn_"));
        let deepest = run + layer + largest(|name| name.starts_with("tn_")) + LIBRARY_BYTES;
        assert!(layer > 0 && deepest <= code.stack_bytes, "{core}: {deepest} bytes\n{report}");
    }
}
