//! Takes each folder `cases/FORMAT/NAME` through the interpreter and through every target.
//!
//! A case holds a model, `inputs.npz`, `expected.npz` from the format's own runtime, and `case.json`. That may give
//! `atol`, an absolute tolerance, and `refused`, which maps a route to a part of the message that it must end with.

mod c;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use serde::Deserialize;
use tenon::{Array, CompileOptions, DataType, Optimize, RunOptions, Source};

const MODELS: [&str; 8] = [
    "model.onnx",
    "model.pb",
    "model.pbtxt",
    "saved_model",
    "model.tflite",
    "model.circle",
    "model.prototxt",
    "model.caffemodel",
];

type Arrays = Vec<(String, Array)>;
type Route = fn(&Case, &Path) -> Result<Arrays, Failed>;

const ROUTES: &[(&str, Route)] = &[
    ("run", |case, _| case.run(&case.source())),
    ("tflite", |case, scratch| case.read_back(&scratch.join("model.tflite"), Optimize::Speed)),
    ("circle", |case, scratch| case.read_back(&scratch.join("model.circle"), Optimize::Size)),
    ("unoptimized", |case, scratch| case.read_back(&scratch.join("model.tflite"), Optimize::Off)),
    ("c", c::run),
];

fn main() -> ExitCode {
    let (mut trials, has_c_compiler) = (Vec::new(), c::has_compiler());
    for folder in folders(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).iter().flat_map(|it| folders(it))
    {
        let name = |path: &Path| path.file_name().unwrap().display().to_string();
        for &(route, take) in ROUTES {
            let (title, folder) =
                (format!("{}::{}::{route}", name(folder.parent().unwrap()), name(&folder)), folder.clone());
            let trial = Trial::test(title, move || Case::load(&folder)?.check(route, take));
            trials.push(trial.with_ignored_flag(route == "c" && !has_c_compiler));
        }
    }
    assert!(!trials.is_empty(), "there are no cases");
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn folders(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

struct Case {
    model: PathBuf,
    inputs: Arrays,
    expected: Arrays,
    facts: Facts,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Facts {
    atol: f32,
    refused: HashMap<String, String>,
}

impl Case {
    fn load(folder: &Path) -> Result<Self, Failed> {
        Ok(Self {
            model: MODELS.iter().map(|name| folder.join(name)).find(|path| path.exists()).ok_or("there is no model")?,
            inputs: tenon::load_arrays(folder.join("inputs.npz"))?,
            expected: tenon::load_arrays(folder.join("expected.npz"))?,
            facts: serde_json::from_slice(&fs::read(folder.join("case.json"))?)?,
        })
    }

    fn source(&self) -> Source {
        let mut source = Source::file(&self.model);
        source.input_shapes = self.inputs.iter().map(|(name, array)| (name.clone(), array.shape().to_vec())).collect();
        // These formats do not declare their outputs.
        if self
            .model
            .extension()
            .is_some_and(|end| ["pb", "pbtxt", "prototxt", "caffemodel"].iter().any(|it| end == *it))
        {
            source.output_names = self.expected.iter().map(|(name, _)| name.clone()).collect();
        }
        source
    }

    fn run(&self, source: &Source) -> Result<Arrays, Failed> {
        Ok(tenon::run(source, &self.inputs, &RunOptions::default())?.outputs)
    }

    fn read_back(&self, output: &Path, optimize: Optimize) -> Result<Arrays, Failed> {
        let mut options = CompileOptions::default();
        options.optimize = Some(optimize);
        tenon::compile(&self.source(), output, &options)?;
        self.run(&Source::file(output))
    }

    fn check(&self, route: &str, take: Route) -> Result<(), Failed> {
        let outputs = take(self, tempfile::tempdir()?.path());
        if let Some(cause) = self.facts.refused.get(route) {
            let refusal = outputs.expect_err("the case is no longer refused");
            return if refusal.message().is_some_and(|message| message.contains(cause)) {
                Ok(())
            } else {
                Err(refusal)
            };
        }
        let outputs = outputs?;
        let describe = |(name, array): &(String, Array)| (name.clone(), array.data_type(), array.shape().to_vec());
        assert_eq!(Vec::from_iter(outputs.iter().map(describe)), Vec::from_iter(self.expected.iter().map(describe)));
        for ((name, got), (_, wanted)) in outputs.iter().zip(&self.expected) {
            if let Some(at) = first_difference(got, wanted, self.facts.atol) {
                return Err(
                    format!("{name}[{at}] is {}, and should be {}", got.to_f32()[at], wanted.to_f32()[at]).into()
                );
            }
        }
        Ok(())
    }
}

/// Floats get 1e-3 of the value plus 1e-4 of the largest, halves ten times that, and integers nothing but `atol`.
fn first_difference(got: &Array, wanted: &Array, atol: f32) -> Option<usize> {
    let share = match wanted.data_type() {
        DataType::Float32 => 1e-3,
        DataType::Float16 => 1e-2,
        _ => return got.to_i64().into_iter().zip(wanted.to_i64()).position(|(a, b)| a.abs_diff(b) > atol as u64),
    };
    let wanted = wanted.to_f32();
    let largest = wanted.iter().filter(|value| value.is_finite()).fold(0.0, |largest, value| value.abs().max(largest));
    let is_close = |got: f32, wanted: f32| match wanted.is_finite() {
        true => (got - wanted).abs() <= atol + share * (wanted.abs() + largest / 10.0) + 1e-6,
        false => got == wanted || got.is_nan() && wanted.is_nan(),
    };
    got.to_f32().into_iter().zip(wanted).position(|(got, wanted)| !is_close(got, wanted))
}
