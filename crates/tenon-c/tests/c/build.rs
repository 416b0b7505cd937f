//! Builds a model in several ways, and checks its results.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;
use tenon_c::{Generated, Options};
use tenon_eval::Interpreter;
use tenon_ir::{DType, Model, State, Tensor, Type};
use tenon_testing::model_of;

pub(crate) use crate::builds::Build;

pub(crate) const STRICT: &str = "-std=c99 -Wall -Wextra -pedantic -Werror";

impl Build {
    /// Calls the model `runs` times. Gives its last outputs, or what the program printed on failing.
    pub(crate) fn run(&self, model: &Model, inputs: &[Tensor], runs: usize) -> Result<Vec<Tensor>, String> {
        let generated = generate(model, &Options { small: self.small, ..Options::default() }).unwrap();
        self.run_code(&generated, model, inputs, runs)
    }

    pub(crate) fn run_code(
        &self,
        code: &Generated,
        model: &Model,
        inputs: &[Tensor],
        runs: usize,
    ) -> Result<Vec<Tensor>, String> {
        let folder = TempDir::new().unwrap();
        write(folder.path(), "model", code);
        succeed(folder.path(), &format!("{} {} model.c model_main.c -lm -o model", self.compiler, self.strict()));

        let files: Vec<String> = (0..inputs.len() + model.outputs.len()).map(|file| file.to_string()).collect();
        files.iter().zip(inputs).for_each(|(file, input)| fs::write(folder.path().join(file), input.bytes()).unwrap());
        self.execute(folder.path(), &format!("{} {runs}", files.join(" ")))?;
        let read = |(file, (_, value)): (&String, _)| {
            let (ty, bytes) = (model.graph.ty(value), fs::read(folder.path().join(file)).unwrap());
            Tensor::from_bytes(ty.element(), ty.shape.sizes().unwrap(), bytes.into()).unwrap()
        };
        Ok(files[inputs.len()..].iter().zip(model.named_outputs()).map(read).collect())
    }

    pub(crate) fn strict(&self) -> String {
        if self.compiler.ends_with("-x c++") { STRICT.replace("c99", "c++11") } else { STRICT.into() }
    }

    /// Runs the program `model` in the folder. If that fails, gives what it printed.
    pub(crate) fn execute(&self, folder: &Path, arguments: &str) -> Result<(), String> {
        // A board takes the program's arguments as one.
        let done = match self.runner.ends_with("-append") {
            true => command(folder, &self.runner).arg(arguments).output(),
            false => command(folder, &format!("{} {arguments}", self.runner)).output(),
        };
        let Output { status, stderr, .. } = done.unwrap();
        if status.success() { Ok(()) } else { Err(format!("{status}: {}", String::from_utf8_lossy(&stderr))) }
    }
}

pub(crate) fn generate(model: &Model, options: &Options) -> tenon_ir::Result<Generated> {
    tenon_c::generate(&model.clone().into(), options)
}

pub(crate) fn write(folder: &Path, stem: &str, generated: &Generated) {
    for (ending, text) in [(".c", &generated.source), (".h", &generated.header), ("_main.c", &generated.main)] {
        fs::write(folder.join(format!("{stem}{ending}")), text).unwrap();
    }
}

/// Builds a program that uses the model `model`, and gives what it prints.
pub(crate) fn run_program(code: &Generated, program: &str, flags: &str) -> String {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "model", code);
    fs::write(folder.path().join("program.c"), format!("#include \"model.h\"\n{program}\n")).unwrap();
    succeed(folder.path(), &format!("cc {STRICT} {flags} model.c program.c -lm -o program"));
    let done = command(folder.path(), "./program").output().unwrap();
    assert!(done.status.success(), "{}", done.status);
    String::from_utf8(done.stdout).unwrap()
}

pub(crate) fn command(folder: &Path, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(folder);
    command
}

pub(crate) fn succeed(folder: &Path, line: &str) {
    let done = command(folder, line).output().unwrap_or_else(|error| panic!("{line}: {error}"));
    assert!(done.status.success(), "{line}: {}\n{:.3000}", done.status, String::from_utf8_lossy(&done.stderr));
}

pub(crate) fn model(text: &str) -> Model {
    model_of(text.parse().unwrap_or_else(|error| panic!("{error}\n{text:.3000}")))
}

/// Makes states of the last inputs and outputs, which start as 1, 2, 3 and so on.
pub(crate) fn with_states(mut model: Model, count: usize) -> Model {
    model.inputs.truncate(model.inputs.len() - count);
    model.outputs.truncate(model.outputs.len() - count);
    let state = |(number, ty): (usize, &Type)| State {
        name: format!("state{number}"),
        initial: Tensor::from_i64s(ty.dtype, ty.shape.sizes().unwrap(), 1..=ty.shape.elements().known().unwrap()),
    };
    model.states =
        model.graph.types(&model.graph.inputs()[model.inputs.len()..]).into_iter().enumerate().map(state).collect();
    model
}

/// Floats lie within 2 of zero and wide integers within 100. Short integers take all their values.
pub(crate) fn inputs(model: &Model) -> Vec<Tensor> {
    let mut random = fastrand::Rng::with_seed(1);
    let draw = |ty: &Type| {
        let (shape, elements) = (ty.shape.sizes().unwrap(), 0..ty.shape.elements().size().unwrap());
        match ty.dtype.range() {
            None if ty.dtype == DType::Bool => Tensor::from_bools(shape, elements.map(|_| random.bool())),
            None => Tensor::from_f64s(ty.dtype, shape, elements.map(|_| 4.0 * random.f64() - 2.0)),
            Some(range) => {
                let range = if ty.dtype.size() > 2 { -100..=100 } else { range };
                Tensor::from_i64s(ty.dtype, shape, elements.map(|_| random.i64(range.clone())))
            }
        }
    };
    model.named_inputs().map(|(_, value)| model.graph.ty(value)).map(draw).collect()
}

/// Checks the second call, which finds the arena used and the state changed.
pub(crate) fn agrees_with_interpreter(model: &Model) {
    agrees_in(&Build::chosen(), model);
}

pub(crate) fn agrees_in(builds: &[Build], model: &Model) {
    agrees_on(builds, model, &inputs(model));
}

pub(crate) fn agrees_on(builds: &[Build], model: &Model, inputs: &[Tensor]) {
    let mut interpreter = Interpreter::new(model);
    let expected = interpreter.run(inputs).and_then(|_| interpreter.run(inputs)).unwrap();
    for build in builds {
        let outputs = build.run(model, inputs, 2).unwrap_or_else(|message| panic!("{build:?}: {message}"));
        let differs = |(((_, value), got), want)| {
            let node = model.graph.producer(value).map(|node| (&node.op, model.graph.types(&node.inputs)));
            difference(got, want).map(|difference| format!("{difference} after {:.700}", format!("{node:?}")))
        };
        let faults: Vec<String> = model.named_outputs().zip(&outputs).zip(&expected).filter_map(differs).collect();
        assert!(faults.is_empty(), "{build:?}:\n{}", faults.join("\n"));
    }
}

/// Integers are exact. A float may be off by 1e-5 of itself and of the tensor's median magnitude.
fn difference(got: &Tensor, want: &Tensor) -> Option<String> {
    if !want.dtype().is_float() {
        let (at, (got, want)) = got.to_i64s().into_iter().zip(want.to_i64s()).enumerate().find(|(_, (a, b))| a != b)?;
        return Some(format!("element {at} is {got}, not {want},"));
    }
    let mut magnitudes: Vec<f32> = want.to_f32s().into_iter().map(f32::abs).filter(|x| x.is_finite()).collect();
    magnitudes.sort_by(f32::total_cmp);
    let median = magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(0.0);
    let is_close = |&(a, b): &(f32, f32)| {
        a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= 1e-5 * b.abs() + 5e-5 * median)
    };
    let (at, (got, want)) =
        got.to_f32s().into_iter().zip(want.to_f32s()).enumerate().find(|(_, pair)| !is_close(pair))?;
    Some(format!("element {at} is {got:e}, not {want:e},"))
}
