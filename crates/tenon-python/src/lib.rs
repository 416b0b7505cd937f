//! `tenon._native`: the Rust API for the Python package. Options come as text, and reports go back as JSON.

mod arrays;
mod job;
mod keywords;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use tenon::cli::keywords as parsers;

    use crate::arrays::{Exported, Given, export, import};
    use crate::job::{interruptible, to_json};
    use crate::keywords::{Keywords, Model, parse};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn compile(
        py: Python,
        model: Model,
        output: PathBuf,
        keywords: Keywords,
        inputs: Given,
        expected: Given,
    ) -> PyResult<String> {
        let (source, mut options) =
            parse(py, model, keywords, |model, keywords| parsers::compile(model, output.clone(), keywords))?;
        if let Some(verify) = &mut options.verify {
            verify.inputs = import(py, inputs)?;
            verify.expected = import(py, expected)?;
        }
        to_json(&interruptible(py, &options.cancellation, || tenon::compile(&source, output, &options))?)
    }

    /// The outputs and the warnings.
    #[pyfunction]
    fn run(py: Python, model: Model, keywords: Keywords, inputs: Given) -> PyResult<(Exported, Vec<String>)> {
        let (source, options) = parse(py, model, keywords, parsers::run)?;
        let inputs = import(py, inputs)?;
        let ran = interruptible(py, &options.cancellation, || tenon::run(&source, &inputs, &options))?;
        Ok((export(py, &ran.outputs), ran.warnings))
    }

    /// The report, and the inputs that the source and the compiled model ran on.
    #[pyfunction]
    fn verify(
        py: Python,
        model: Model,
        compiled: Option<Model>,
        keywords: Keywords,
        inputs: Given,
        expected: Given,
    ) -> PyResult<(String, Exported, Exported)> {
        let (source, mut options) = parse(py, model, keywords, parsers::verify)?;
        options.inputs = import(py, inputs)?;
        options.expected = import(py, expected)?;
        let compiled = compiled.map(Model::into_source);
        let found =
            interruptible(py, &options.run.cancellation, || tenon::verify(&source, compiled.as_ref(), &options))?;
        Ok((to_json(&found)?, export(py, &found.source_inputs), export(py, &found.compiled_inputs)))
    }

    #[pyfunction]
    fn inspect(py: Python, model: Model, keywords: Keywords) -> PyResult<String> {
        let (source, options) = parse(py, model, keywords, parsers::inspect)?;
        to_json(&interruptible(py, &options.cancellation, || tenon::inspect(&source, &options))?)
    }

    /// The keywords that each function takes.
    #[pyfunction]
    fn keywords() -> Vec<(&'static str, Vec<String>)> {
        parsers::by_function()
    }

    /// A message with keywords in place of flags.
    #[pyfunction]
    fn reworded(message: &str) -> String {
        parsers::reworded(message)
    }

    /// Runs a command line, and gives its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| tenon::cli::main(arguments))
    }
}
