//! The model's inputs and outputs: those that the user names, a signature's, or those that the graph makes plain.

mod inputs;
mod outputs;
mod place;

pub(crate) use inputs::Input;
pub(crate) use place::Place;
use tenon_import::Options;
use tenon_ir::{Result, ensure};

use crate::graph::Endpoint;
use crate::source::Source;

pub(crate) struct Interface<'a> {
    pub inputs: Vec<Input<'a>>,
    pub outputs: Vec<(String, Place<'a>)>,
    /// Tensors of the main graph whose computation passes through every output.
    pub roots: Vec<Endpoint>,
}

impl<'a> Interface<'a> {
    pub(crate) fn find(source: &'a Source, options: &Options) -> Result<Self> {
        let main = &source.program.main;
        let is_inner = |name: &String| main.endpoint(name).is_none();
        let roots = match (&source.signature, options.output_names.as_slice()) {
            (Some((_, signature)), _) => {
                signature.outputs.values().filter_map(|own| main.endpoint(&own.name)).collect()
            }
            (None, names) if names.iter().any(is_inner) => outputs::candidates(main),
            (None, []) => outputs::plain(main)?,
            (None, names) => names.iter().filter_map(|name| main.endpoint(name)).collect(),
        };
        let outputs = outputs::find(source, &options.output_names, &roots)?;
        let inputs = inputs::find(source, options, &roots)?;
        for (position, input) in inputs.iter().enumerate() {
            let is_repeated = inputs[..position].iter().any(|earlier| earlier.place == input.place);
            ensure!(!is_repeated, "the tensor {:?} is taken as an input twice", input.name);
        }
        Ok(Self { inputs, outputs, roots })
    }
}
