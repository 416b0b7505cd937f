//! Runs a model on the interpreter.

use std::path::PathBuf;

use tenon_eval::{Interpreter, Observer};
use tenon_ir::{Model, Tensor};

use crate::{Array, Cancellation, Result, Source, feed};

/// How [`run`] works.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunOptions {
    /// Bytes of computed tensors that may be alive at once. 4 GiB by default.
    pub memory_limit: u64,
    /// Stops the job from another thread.
    pub cancellation: Cancellation,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { memory_limit: tenon_eval::DEFAULT_MEMORY_LIMIT, cancellation: Cancellation::default() }
    }
}

impl RunOptions {
    /// Calls a model `calls` times on the same inputs. Gives the last call's outputs, and shows its values.
    pub(crate) fn call(
        &self,
        model: &Model,
        inputs: &[Tensor],
        calls: usize,
        observer: Observer,
    ) -> tenon_ir::Result<Vec<Tensor>> {
        let mut interpreter = Interpreter::new(model).with_memory_limit(self.memory_limit);
        for _ in 1..calls {
            interpreter.observe(inputs, &mut |_, _| self.cancellation.check())?;
        }
        interpreter
            .observe(inputs, &mut |value, tensor| self.cancellation.check().and_then(|()| observer(value, tensor)))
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
    let results = options.call(&model, &feed::inputs(&model, inputs)?, 1, &mut |_, _| Ok(()))?;
    let names = model.outputs.iter().map(|port| port.name.clone());
    Ok(Execution {
        outputs: names.zip(results.into_iter().map(Array)).collect(),
        warnings: session.warnings().to_vec(),
        files_read: session.files_read().to_vec(),
    })
}
