//! `tenon._native`: the Rust API for the Python package. Options come as a dict, and reports go back as JSON.

mod arrays;
mod job;
mod keywords;
mod options;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use tenon::InspectOptions;

    use crate::arrays::{Exported, export};
    use crate::job::{interruptible, to_json};
    use crate::keywords::Keywords;
    use crate::options::{self, Model};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn compile(py: Python, model: Model, output: PathBuf, keywords: Keywords) -> PyResult<String> {
        let (source, options) = (options::source(model, &keywords)?, options::compile(&keywords)?);
        keywords.finish()?;
        to_json(&interruptible(py, &options.cancellation, || tenon::compile(&source, output, &options))?)
    }

    /// The outputs and the warnings.
    #[pyfunction]
    fn run(py: Python, model: Model, keywords: Keywords) -> PyResult<(Exported, Vec<String>)> {
        let (source, options) = (options::source(model, &keywords)?, options::run(&keywords)?);
        let inputs = keywords.arrays("inputs")?;
        keywords.finish()?;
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
    ) -> PyResult<(String, Exported, Exported)> {
        let (source, options) = (options::source(model, &keywords)?, options::verify(&keywords)?);
        let compiled = compiled.map(Model::into_source);
        keywords.finish()?;
        let found =
            interruptible(py, &options.run.cancellation, || tenon::verify(&source, compiled.as_ref(), &options))?;
        Ok((to_json(&found)?, export(py, &found.source_inputs), export(py, &found.compiled_inputs)))
    }

    #[pyfunction]
    fn inspect(py: Python, model: Model, keywords: Keywords) -> PyResult<String> {
        let (source, mut options) = (options::source(model, &keywords)?, InspectOptions::default());
        options.html = keywords.take("html")?;
        keywords.finish()?;
        to_json(&interruptible(py, &options.cancellation, || tenon::inspect(&source, &options))?)
    }

    /// Runs a command line, and gives its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| tenon::cli::main(arguments))
    }
}
