//! Runs a model on the interpreter.

use std::path::PathBuf;

use clap::Args;
use tenon_eval::{Interpreter, Observer};
use tenon_ir::{DType, Model, Port, Tensor, error, f16};

use crate::values::word;
use crate::{Array, Cancellation, Resize, Result, Source, feed, images};

/// How [`run`] works.
#[derive(Debug, Clone, Args)]
#[command(about = None)]
#[non_exhaustive]
pub struct RunOptions {
    /// Bytes of computed tensors that may be alive at once. 4 GiB by default.
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    #[arg(default_value_t = Self::default().memory_limit, hide_default_value = true)]
    pub memory_limit: u64,
    /// JPEG or PNG images, or folders of them, for the one input that is given no array. Each makes a call.
    #[arg(skip)]
    pub pictures: Vec<PathBuf>,
    /// How images are brought to the input's size.
    #[arg(long, value_name = "HOW", default_value = "stretch", help_heading = "Images")]
    #[arg(value_parser = word::<Resize>(), ignore_case = true)]
    pub resize: Resize,
    /// Stops the job from another thread.
    #[arg(skip)]
    pub cancellation: Cancellation,
    /// Rounds every float to `float16` as it is made, as a GPU stores it.
    #[arg(skip)]
    pub(crate) rounds_to_half: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            memory_limit: tenon_eval::DEFAULT_MEMORY_LIMIT,
            pictures: Vec::new(),
            resize: Resize::default(),
            cancellation: Cancellation::default(),
            rounds_to_half: false,
        }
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
        let store = |tensor: &mut Tensor| {
            if self.rounds_to_half && tensor.dtype() == DType::F32 {
                *tensor = Tensor::new(tensor.shape(), tensor.iter().map(|x| f16::from_f32(x).to_f32()).collect());
            }
            self.cancellation.check()
        };
        for _ in 1..calls {
            interpreter.observe(inputs, &mut |_, tensor| store(tensor))?;
        }
        interpreter.observe(inputs, &mut |value, tensor| store(tensor).and_then(|()| observer(value, tensor)))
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
/// `inputs` go by name. A model with one input takes an array of any name. With several images it runs once for
/// each, and the outputs are stacked.
pub fn run(source: &Source, inputs: &[(String, Array)], options: &RunOptions) -> Result<Execution> {
    let mut session = source.session();
    let model = source.load(&mut session)?;
    let mut interpreter = Interpreter::new(&model).with_memory_limit(options.memory_limit);
    let mut calls = Vec::new();
    for arrays in images::calls(&model, inputs, &options.pictures, options.resize, &mut session)? {
        calls.push(interpreter.observe(&feed::inputs(&model, &arrays?)?, &mut |_, _| options.cancellation.check())?);
    }
    let output = |(position, port): (usize, &Port)| {
        let stacked = stacked(calls.iter().map(|call| &call[position]).collect());
        Ok((
            port.name.clone(),
            Array(stacked.map_err(|error| error.context(format_args!("the output {:?}", port.name)))?),
        ))
    };
    Ok(Execution {
        outputs: model.outputs.iter().enumerate().map(output).collect::<Result<_>>()?,
        warnings: session.warnings().to_vec(),
        files_read: session.files_read().to_vec(),
    })
}

/// One output of several calls, along its batch axis if that has size 1, and else along a new first axis.
fn stacked(calls: Vec<&Tensor>) -> tenon_ir::Result<Tensor> {
    let first = calls[0];
    if calls.len() == 1 {
        return Ok(first.clone());
    }
    if calls.iter().any(|call| call.shape() != first.shape()) {
        return Err(error!("its shape differs from call to call").with_help("give the samples one at a time"));
    }
    let shape = [&[calls.len()], first.shape().strip_prefix(&[1]).unwrap_or(first.shape())].concat();
    Tensor::from_bytes(
        first.element().clone(),
        shape,
        calls.iter().flat_map(|call| call.bytes().iter().copied()).collect(),
    )
}
