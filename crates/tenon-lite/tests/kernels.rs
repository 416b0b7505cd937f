//! Lowering any op for any runtime keeps its results, and gives something that can be written.
//!
//! With `TENON_KERNELS=FOLDER`, the files are also left there with their inputs and the interpreter's results, for
//! `tools/check_kernels.py` to run on the real runtimes. `TENON_GRAPHS` asks for more of them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_eval::Interpreter;
use tenon_ir::{DType, Model, Tensor, Type};
use tenon_lite::{Flavour, Profile};
use tenon_passes::{Goal, Pipeline};
use tenon_testing::{Case, Style};

const GRAPHS: u64 = 1500;

fn agree(got: &Tensor, expected: &Tensor) -> bool {
    let tolerance = match expected.dtype() {
        DType::F16 => 1e-2,
        DType::F32 => 1e-4,
        _ => 0.0,
    };
    // Where a quantized op has to run in floats, it may round the other way.
    let levels = if expected.quant().is_some() { 1.0 } else { 0.0 };
    let close = |(a, b): (f32, f32)| {
        a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= levels + tolerance * (1.0 + b.abs())
    };
    got.shape() == expected.shape()
        && if tolerance + levels > 0.0 {
            got.to_f32s().into_iter().zip(expected.to_f32s()).all(close)
        } else {
            got.to_i64s() == expected.to_i64s()
        }
}

fn save(folder: &Path, file: &[u8], source: &Model, inputs: &[Tensor], outputs: &[Tensor]) {
    let mut index = String::new();
    fs::create_dir_all(folder).unwrap();
    for (prefix, tensors) in [("x", inputs), ("y", outputs)] {
        for (position, tensor) in tensors.iter().enumerate() {
            fs::write(folder.join(format!("{prefix}{position}")), tensor.bytes()).unwrap();
            let sizes: String = tensor.shape().iter().map(|size| format!(" {size}")).collect();
            let kind = if tensor.quant().is_some() { "quantized" } else { "plain" };
            writeln!(index, "{prefix}{position} {kind} {}{sizes}", tensor.dtype().numpy_name()).unwrap();
        }
    }
    fs::write(folder.join("tensors"), index).unwrap();
    fs::write(folder.join("model"), file).unwrap();
    let arena = tenon_lite::micro::arena_bytes(&file.to_vec().into()).unwrap();
    fs::write(folder.join("arena"), arena.to_string()).unwrap();
    fs::write(folder.join("source.ir"), source.graph.to_string()).unwrap();
}

/// Returns the share of the graphs that were not refused.
fn check(runtime: &str, flavour: Flavour, profile: Profile) -> f64 {
    let count = env::var("TENON_GRAPHS").map_or(GRAPHS, |count| count.parse().unwrap());
    let kept_in = env::var_os("TENON_KERNELS").map(|folder| PathBuf::from(folder).join(runtime));
    let (target, mut faults, mut refusals, mut valid) =
        (tenon_lite::target(flavour, profile), Vec::new(), String::new(), 0);
    for seed in 0..count {
        let style = if runtime == "cpu" { Style::Dynamic } else { Style::Fixed };
        let Some(Case { model: source, inputs }) = Case::draw(style, seed) else { continue };
        let graph = &source.graph;
        let Ok(expected) = Interpreter::new(&source).run(&inputs) else { continue };
        valid += 1;

        let mut pipeline = Pipeline { target: &target, goal: Goal::None, deployed: true, observer: &mut |_| Ok(()) };
        let lowered = match pipeline.optimize(source.clone()).and_then(|model| pipeline.lower(model)) {
            Ok(lowered) => lowered,
            Err(refusal) => {
                writeln!(refusals, "{seed}: {}", refusal.cause()).unwrap();
                continue;
            }
        };
        // The GPU's integers are narrower, so it is given only numbers that fit.
        let narrowed = |(tensor, ty): (&Tensor, &Type)| Tensor::from_i64s(ty.dtype, tensor.shape(), tensor.to_i64s());
        let narrowed =
            |pair: (&Tensor, &Type)| if pair.0.dtype() == pair.1.dtype { pair.0.clone() } else { narrowed(pair) };
        let given: Vec<Tensor> = inputs.iter().zip(lowered.graph.types(lowered.graph.inputs())).map(narrowed).collect();
        let fits =
            |tensor: &Tensor| tensor.dtype() != DType::I64 || tensor.iter().all(|x: i64| i32::try_from(x).is_ok());
        if profile == Profile::Gpu && !inputs.iter().chain(&expected).all(fits) {
            continue;
        }
        let mut file = Vec::new();
        let results = tenon_lite::write(&lowered.clone().into(), flavour, &mut file)
            .and_then(|()| Interpreter::new(&lowered).run(&given));
        match results {
            Ok(got) if got.iter().zip(&expected).all(|(got, expected)| agree(got, expected)) => {}
            other => faults.push(format!("seed {seed}: {other:?} is not {expected:?} for {inputs:?} in\n{graph}")),
        }
        if let Some(folder) = &kept_in {
            save(&folder.join(seed.to_string()), &file, &source, &inputs, &expected);
        }
    }
    if let Some(folder) = &kept_in {
        fs::write(folder.join("refusals"), &refusals).unwrap();
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    assert!(profile != Profile::Cpu || refusals.is_empty(), "{refusals}");
    1.0 - refusals.lines().count() as f64 / f64::from(valid)
}

#[test]
fn litert_takes_every_op() {
    assert_eq!(check("cpu", Flavour::TfLite, Profile::Cpu), 1.0);
}

#[test]
fn the_gpu_takes_most_ops() {
    assert!(check("gpu", Flavour::TfLite, Profile::Gpu) > 0.4);
}

#[test]
fn micro_takes_most_ops() {
    assert!(check("micro", Flavour::TfLite, Profile::Micro) > 0.5);
}

#[test]
fn circle_takes_every_op() {
    assert_eq!(check("circle", Flavour::Circle, Profile::Cpu), 1.0);
}

#[test]
fn the_gpu_refuses_a_power_that_would_be_nan_there() {
    let target = tenon_lite::target(Flavour::TfLite, Profile::Gpu);
    for (base, exponent, is_taken) in [("tanh", 5.0, false), ("tanh", 2.5, true), ("abs", 5.0, true)] {
        let text =
            format!("%x = input f32[4]\n%b = {base} %x\n%e = constant f32[1] {exponent}\n%y = pow %b %e\nreturn %y");
        let model = Model::new(text.parse().unwrap(), ["x"], ["y"]);
        let mut pipeline = Pipeline { target: &target, goal: Goal::None, deployed: true, observer: &mut |_| Ok(()) };
        assert_eq!(pipeline.lower(model).is_ok(), is_taken, "{text}");
    }
}
