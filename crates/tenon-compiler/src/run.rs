//! Runs a model on the interpreter.

use std::path::PathBuf;

use tenon_eval::Interpreter;

use crate::{Array, Result, Source, feed};

/// How [`run`] works.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunOptions {
    /// Bytes of computed tensors that may be alive at once. 4 GiB by default.
    pub memory_limit: u64,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { memory_limit: tenon_eval::DEFAULT_MEMORY_LIMIT }
    }
}

/// What [`run`] computed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Execution {
    /// Each output with its name, in the model's order.
    pub outputs: Vec<(String, Array)>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// The files that the model consists of.
    pub files_read: Vec<PathBuf>,
}

/// Runs a model once, as it was read and with no optimisation.
///
/// `inputs` go by name. A model with one input takes an array of any name.
pub fn run(source: &Source, inputs: &[(String, Array)], options: &RunOptions) -> Result<Execution> {
    let mut session = source.session();
    let model = source.load(&mut session)?;
    let mut interpreter = Interpreter::new(&model).with_memory_limit(options.memory_limit);
    let results = interpreter.run(&feed::inputs(&model, inputs)?)?;
    let names = model.outputs.iter().map(|port| port.name.clone());
    Ok(Execution {
        outputs: names.zip(results.into_iter().map(Array)).collect(),
        warnings: session.warnings().to_vec(),
        files_read: session.files_read().to_vec(),
    })
}
