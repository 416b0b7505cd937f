//! Builds generated C with the host's compiler, and runs it.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;
use tenon_ir::{Error, Model, Result, Tensor, error};

/// Each instruction set has kernels of its own, and users build for theirs. Not every other processor's compilers know
/// the flag.
const CFLAGS: &str = if cfg!(target_arch = "x86_64") { "-O2 -march=native" } else { "-O2" };

const WEIGHTS: &str = "model weights";

/// A model's code and its driver, built in a folder that lasts as long as this does.
pub(crate) struct Program(TempDir);

impl Program {
    /// Uses `CC` and `CFLAGS` as `make` does. `None` if there is no such compiler.
    pub(crate) fn build(code: &tenon_c::Generated, driver: &str, header_name: &str) -> Result<Option<Self>> {
        let program = Self(tempfile::tempdir().map_err(cannot_run)?);
        let sources = ["model source.c", "model driver.c"];
        for (name, text) in [(sources[0], code.source.as_str()), (sources[1], driver), (header_name, &code.header)] {
            fs::write(program.path(name), text).map_err(cannot_run)?;
        }
        if let Some(pieces) = &code.weights {
            let mut file = fs::File::create(program.path(WEIGHTS)).map_err(cannot_run)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece)).map_err(cannot_run)?;
        }
        let setting =
            |name, default: &str| env::var(name).ok().filter(|it| !it.trim().is_empty()).unwrap_or(default.into());
        let line = format!("{} -std=c99 {}", setting("CC", "cc"), setting("CFLAGS", CFLAGS));
        let words: Vec<&str> = line.split_whitespace().collect();
        let mut compiler = Command::new(words[0]);
        compiler.args(&words[1..]).args(sources.map(|name| program.path(name))).arg("-o").arg(program.executable());
        match compiler.arg("-lm").output() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            built => succeeded(built, &line).map(|()| Some(program)),
        }
    }

    /// Calls the model `calls` times on the same inputs, and gives the last call's outputs.
    pub(super) fn call(&self, model: &Model, inputs: &[Tensor], calls: usize) -> Result<Vec<Tensor>> {
        let read = |((_, value), contents): (_, Vec<u8>)| {
            let ty = model.graph.ty(value);
            let sizes = ty.shape.sizes().ok_or_else(|| error!("C has no output of the shape {}", ty.shape))?;
            Tensor::from_bytes(ty.element(), sizes, contents.into())
        };
        model.named_outputs().zip(self.run(inputs, model.outputs.len(), calls)?).map(read).collect()
    }

    /// Gives the driver any external weights, a file for each input and each output, and a count. Gives the outputs.
    pub(crate) fn run(&self, inputs: &[Tensor], outputs: usize, count: usize) -> Result<Vec<Vec<u8>>> {
        let files: Vec<PathBuf> =
            (0..inputs.len() + outputs).map(|position| self.path(&format!("tensor {position}"))).collect();
        inputs.iter().zip(&files).try_for_each(|(tensor, file)| fs::write(file, tensor.bytes())).map_err(cannot_run)?;
        let mut driver = Command::new(self.executable());
        driver.args(Some(self.path(WEIGHTS)).filter(|path| path.exists())).args(&files).arg(count.to_string());
        succeeded(driver.output(), "the generated C")?;
        files[inputs.len()..].iter().map(|file| fs::read(file).map_err(cannot_run)).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn executable(&self) -> PathBuf {
        self.path("program").with_extension(env::consts::EXE_EXTENSION)
    }
}

const HELP: &str = "set CC and CFLAGS to build for this computer, or leave out --verify";

fn cannot_run(cause: io::Error) -> Error {
    error!("cannot run the generated C: {cause}").with_help(HELP)
}

fn succeeded(output: io::Result<Output>, what: &str) -> Result<()> {
    let Output { status, stderr, .. } = output.map_err(cannot_run)?;
    let messages = String::from_utf8_lossy(&stderr);
    let first = messages.lines().find(|line| line.contains("error")).or(messages.lines().next()).unwrap_or_default();
    if status.success() { Ok(()) } else { Err(error!("{what} failed ({status}): {first}").with_help(HELP)) }
}
