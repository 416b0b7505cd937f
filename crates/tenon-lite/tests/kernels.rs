//! Lowering any op for any runtime keeps its results, and gives something that can be written.
//!
//! With `TENON_KERNELS=FOLDER`, the files are also left there with their inputs and the interpreter's results, for
//! `tools/check_kernels.py` to run on the real runtimes. `TENON_GRAPHS` asks for more of them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_eval::Interpreter;
use tenon_ir::{DType, Graph, Model, Node, Op, Tensor, Type};
use tenon_lite::{Flavour, Lite, Profile, target};
use tenon_passes::target::Target;
use tenon_passes::{Goal, Pipeline};
use tenon_testing::{Case, Style, model_of};

const GRAPHS: u64 = 1500;

fn agree(got: &Tensor, expected: &Tensor) -> bool {
    let tolerance = match expected.dtype() {
        DType::F16 => 1e-2,
        DType::F32 => 1e-4,
        _ => 0.0,
    };
    // Where a quantized op has to run in floats, it may round the other way.
    let steps = if expected.quant().is_some() { 1.0 } else { 0.0 };
    let close = |(a, b): (f32, f32)| {
        a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= steps + tolerance * (1.0 + b.abs())
    };
    got.shape() == expected.shape()
        && if tolerance + steps > 0.0 {
            got.to_f32s().into_iter().zip(expected.to_f32s()).all(close)
        } else {
            got.to_i64s() == expected.to_i64s()
        }
}

fn is_wide_table(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Unary(_))
        && graph.dtype(node.inputs[0]) == DType::I16
        && graph.ty(node.inputs[0]).is_quantized()
}

fn save(folder: &Path, file: &[u8], source: &Model, inputs: &[Tensor], outputs: &[Tensor]) {
    let mut index = String::new();
    fs::create_dir_all(folder).unwrap();
    let has_integer_weights = |node: &Node| node.op.is_weighted() && source.graph.ty(node.inputs[1]).is_quantized();
    let floats = if source.graph.nodes().iter().any(has_integer_weights) { "hybrid" } else { "plain" };
    for (prefix, tensors) in [("x", inputs), ("y", outputs)] {
        for (position, tensor) in tensors.iter().enumerate() {
            fs::write(folder.join(format!("{prefix}{position}")), tensor.bytes()).unwrap();
            let sizes: String = tensor.shape().iter().map(|size| format!(" {size}")).collect();
            let kind = if tensor.quant().is_some() { "quantized" } else { floats };
            writeln!(index, "{prefix}{position} {kind} {}{sizes}", tensor.dtype().numpy_name()).unwrap();
        }
    }
    fs::write(folder.join("tensors"), index).unwrap();
    fs::write(folder.join("model"), file).unwrap();
    let arena = tenon_lite::micro::arena_bytes(&file.to_vec().into()).unwrap();
    fs::write(folder.join("arena"), arena.to_string()).unwrap();
    fs::write(folder.join("source.ir"), source.graph.to_string()).unwrap();
}

/// Nodes on which some runtime goes wrong by itself, and the numbers that their inputs repeat.
const TRAPS: &[(&str, &[&[i64]])] = &[
    ("%x = input f32[2,3]\n%i = input i32[2]\n%y = gather %x %i axis=0 batch_dims=0", &[&[1], &[0, 2]]),
    ("%x = input f32[2,3]\n%i = input i32[2]\n%y = gather %x %i axis=1 batch_dims=0", &[&[1], &[-1, 0]]),
    ("%x = input f32[2,3]\n%i = input i32[2,1]\n%y = gather %x %i axis=1 batch_dims=1", &[&[1], &[3, 0]]),
    ("%x = input f32[2,3]\n%i = input i32[2,2]\n%y = gather_nd %x %i", &[&[1], &[1, 2, 0, 3]]),
    ("%x = input f32[2,3]\n%i = input i32[1,2]\n%y = gather_nd %x %i", &[&[1], &[1, -1]]),
    (
        "%x = input f32[2,3]\n%i = input i32[1,2]\n%u = input f32[1]\n%y = scatter_nd %x %i %u add",
        &[&[1], &[0, 3], &[1]],
    ),
    (
        "%x = input f32[4]\n%i = input i32[]\n%u = input f32[2]\nbind %i ?0\n%y = update_slice %x %u starts=[?0]",
        &[&[1], &[3], &[1]],
    ),
    ("%x = input i8<0.1,3>[4,3]\n%y = reduce %x kind=sum axes=[0] : i8<0.1,3>[1,3]", &[&[100, -100, 7]]),
    ("%x = input u8<0.1,3>[4,3]\n%y = reduce %x kind=sum axes=[0] : u8<0.17,0>[1,3]", &[&[200, 1, 77]]),
    ("%x = input i16<0.1,0>[4,3]\n%y = reduce %x kind=sum axes=[0] : i16<0.1,0>[1,3]", &[&[20000, -20000, 7]]),
    ("%x = input i8<[0.5,2],[0,0],1>[2,2]\n%y = dequantize %x", &[&[3, -4, 5]]),
    (
        "%w = constant f32[2,2] [1,2,3,4]\n%x = input f32[2,3]\n%y = matmul %w %x transpose_a=false transpose_b=false",
        &[&[3, -4, 5, 1]],
    ),
    ("%x = input i8<0.03,5>[3]\n%y = rsqrt %x : i8<0.02,-128>[3]", &[&[-3, 5, 100]]),
    (
        "%x = input i8<0.1,3>[1,3,2,1]\n%y = resize %x interpolation=linear coordinates=half_pixel size=[7,5]",
        &[&[-128, 127, 9, -4, 60]],
    ),
];

/// The traps keep every bit. One that the interpreter fails on is saved without results, and its runtime must fail too.
fn check_traps(target: Lite, kept_in: Option<&Path>) {
    let target = target.keeping_integers(true);
    for (number, (text, numbers)) in (1_000_000..).zip(TRAPS) {
        let source = model_of(format!("{text}\nreturn %y").parse().unwrap());
        let tensor = |(ty, numbers): (&Type, &&[i64])| {
            let sizes = ty.shape.sizes().unwrap();
            let repeated = numbers.iter().copied().cycle().take(sizes.iter().product());
            Tensor::from_i64s(ty.dtype, sizes, repeated).retyped(ty.element()).unwrap()
        };
        let inputs = Vec::from_iter(source.graph.types(source.graph.inputs()).into_iter().zip(*numbers).map(tensor));
        let Ok(lowered) = lower(&source, &target) else { continue };
        let [expected, got] = [&source, &lowered].map(|model| Interpreter::new(model).run(&inputs).unwrap_or_default());
        assert_eq!(got, expected, "{text}");
        let mut file = Vec::new();
        let lacks = tenon_lite::write(&lowered.into(), target, &mut file).unwrap().onert_lacks;
        if let Some(folder) = kept_in.map(|folder| folder.join(number.to_string())) {
            save(&folder, &file, &source, &inputs, &expected);
            fs::write(folder.join("lacks"), lacks.join("; ")).unwrap();
        }
    }
}

fn lower(model: &Model, target: &Lite) -> tenon_ir::Result<Model> {
    let mut pipeline = Pipeline { target, goal: Goal::None, deployed: true, observer: &mut |_| Ok(()) };
    pipeline.optimize(model.clone()).and_then(|model| pipeline.lower(model))
}

/// Returns the share of the graphs that were not refused.
fn check(runtime: &str, target: Lite, graphs: u64) -> f64 {
    let count = env::var("TENON_GRAPHS").map_or(graphs, |count| count.parse().unwrap());
    let kept_in = env::var_os("TENON_KERNELS").map(|folder| PathBuf::from(folder).join(runtime));
    let (mut faults, mut refusals, mut valid) = (Vec::new(), String::new(), 0);
    for seed in 0..count {
        let style = match runtime.starts_with("cpu") {
            true if seed % 4 == 3 => Style::Rescaled,
            true => Style::Dynamic,
            false => Style::Fixed,
        };
        let Some(Case { model: source, inputs }) = Case::draw(style, seed) else { continue };
        let graph = &source.graph;
        let Ok(mut expected) = Interpreter::new(&source).run(&inputs) else { continue };
        valid += 1;

        let lowered = match lower(&source, &target) {
            Ok(lowered) => lowered,
            Err(refusal) => {
                writeln!(refusals, "{seed}: {}", refusal.cause()).unwrap();
                continue;
            }
        };
        // A runtime with narrower integers is given only numbers that fit.
        let narrowed = |(tensor, ty): (&Tensor, &Type)| Tensor::from_i64s(ty.dtype, tensor.shape(), tensor.to_i64s());
        let narrowed =
            |pair: (&Tensor, &Type)| if pair.0.dtype() == pair.1.dtype { pair.0.clone() } else { narrowed(pair) };
        let given: Vec<Tensor> = inputs.iter().zip(lowered.graph.types(lowered.graph.inputs())).map(narrowed).collect();
        let fits =
            |tensor: &Tensor| tensor.dtype() != DType::I64 || tensor.iter().all(|x: i64| i32::try_from(x).is_ok());
        if !target.has_wide_integers() && !inputs.iter().chain(&expected).all(fits) {
            continue;
        }
        // What a NaN is quantized to is not defined.
        let mut meets_nan = false;
        let results = Interpreter::new(&lowered).observe(&given, &mut |_, tensor| {
            meets_nan |= tensor.dtype() == DType::F32 && tensor.iter().any(f32::is_nan);
            Ok(())
        });
        let is_defined = !meets_nan || expected.iter().all(|tensor| tensor.quant().is_none());
        let mut file = Vec::new();
        let lacks = match tenon_lite::write(&lowered.clone().into(), target, &mut file) {
            Err(refusal) if refusal.help().is_some_and(|help| help.contains("--runtime") || !target.has_floats()) => {
                writeln!(refusals, "{seed}: {}", refusal.cause()).unwrap();
                continue;
            }
            written => written.unwrap_or_else(|error| panic!("seed {seed}: {error} in\n{graph}")).onert_lacks,
        };
        match results {
            // Past a kernel's limits its arithmetic means nothing, and only the runtimes have a say.
            Ok(got) if style == Style::Rescaled => expected = got,
            // Floats stand in for a 16-bit table that the release lacks, and are the more precise.
            Ok(got) if runtime.contains('-') && graph.nodes().iter().any(|node| is_wide_table(graph, node)) => {
                expected = got
            }
            Ok(got) if got.iter().zip(&expected).all(|(got, expected)| agree(got, expected)) => {}
            other => faults.push(format!("seed {seed}: {other:?} is not {expected:?} for {inputs:?} in\n{graph}")),
        }
        if let Some(folder) = kept_in.as_ref().filter(|_| is_defined) {
            save(&folder.join(seed.to_string()), &file, &source, &inputs, &expected);
            fs::write(folder.join(seed.to_string()).join("lacks"), lacks.join("; ")).unwrap();
        }
    }
    // An accelerator has no way to fail.
    if !matches!(runtime, "gpu" | "ethos-u") {
        check_traps(target, kept_in.as_deref());
    }
    if let Some(folder) = &kept_in {
        fs::write(folder.join("refusals"), &refusals).unwrap();
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    assert!(!matches!(runtime, "cpu" | "circle") || refusals.is_empty(), "{refusals}");
    1.0 - refusals.lines().count() as f64 / f64::from(valid)
}

#[test]
fn litert_takes_every_op() {
    assert_eq!(check("cpu", target(Flavour::TfLite, Profile::Cpu), GRAPHS), 1.0);
}

#[test]
fn older_litert_takes_most_ops() {
    for (release, least) in [("2.9", 0.85), ("2.14", 0.95)] {
        let target = target(Flavour::TfLite, Profile::Cpu).loading_on(Some(release.parse().unwrap()));
        assert!(check(&format!("cpu-{release}"), target, GRAPHS / 4) > least);
    }
}

#[test]
fn the_gpu_takes_most_ops() {
    assert!(check("gpu", target(Flavour::TfLite, Profile::Gpu), GRAPHS) > 0.4);
}

#[test]
fn micro_takes_most_ops() {
    assert!(check("micro", target(Flavour::TfLite, Profile::Micro), GRAPHS) > 0.5);
}

/// Most of the graphs are float.
#[test]
fn the_ethos_u_takes_some_ops() {
    assert!(check("ethos-u", target(Flavour::TfLite, Profile::EthosU), GRAPHS) > 0.03);
}

#[test]
fn circle_takes_every_op() {
    assert_eq!(check("circle", target(Flavour::Circle, Profile::Cpu), GRAPHS), 1.0);
}

#[test]
fn the_gpu_refuses_a_power_that_would_be_nan_there() {
    let target = target(Flavour::TfLite, Profile::Gpu);
    for (base, exponent, is_taken) in [("tanh", 5.0, false), ("tanh", 2.5, true), ("abs", 5.0, true)] {
        let text =
            format!("%x = input f32[4]\n%b = {base} %x\n%e = constant f32[1] {exponent}\n%y = pow %b %e\nreturn %y");
        let model = Model::new(text.parse().unwrap(), ["x"], ["y"]);
        assert_eq!(lower(&model, &target).is_ok(), is_taken, "{text}");
    }
}
