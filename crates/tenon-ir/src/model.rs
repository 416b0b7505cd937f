//! A graph with what its user sees of it.

use bytes::Bytes;

use crate::{Graph, Result, Tensor, Value};

/// What TensorFlow calls a model's main entry point, and so what apps ask for.
pub const DEFAULT_SIGNATURE: &str = "serving_default";

/// A model with one entry point. The graph's inputs are `inputs` and then one for each state, and likewise its outputs.
#[derive(Debug, Clone, Default)]
pub struct Model {
    pub graph: Graph,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub states: Vec<State>,
    /// The name of the entry point, if the source gave it one.
    pub signature: Option<String>,
    /// Named data that travels with the model.
    pub metadata: Vec<(String, Bytes)>,
    /// Files appended to the model, as a zip archive.
    pub appended: Bytes,
}

/// The name of an input or an output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    /// A second name, for formats that name a port once in the signature and once as a tensor.
    pub alias: Option<String>,
}

impl<T: Into<String>> From<T> for Port {
    fn from(name: T) -> Self {
        Self { name: name.into(), alias: None }
    }
}

/// A tensor that lasts between calls: each call gets the value that the one before it gave.
#[derive(Debug, Clone)]
pub struct State {
    pub name: String,
    pub initial: Tensor,
}

impl Model {
    pub fn new(
        graph: Graph,
        inputs: impl IntoIterator<Item = impl Into<Port>>,
        outputs: impl IntoIterator<Item = impl Into<Port>>,
    ) -> Self {
        let (inputs, outputs) = (inputs.into_iter().map(Into::into), outputs.into_iter().map(Into::into));
        Self { graph, inputs: inputs.collect(), outputs: outputs.collect(), ..Self::default() }
    }

    /// The name of the entry point.
    pub fn name(&self) -> &str {
        self.signature.as_deref().unwrap_or(DEFAULT_SIGNATURE)
    }

    /// The inputs that the user gives, with their values in the graph.
    pub fn named_inputs(&self) -> impl Iterator<Item = (&str, Value)> {
        self.inputs.iter().map(|port| port.name.as_str()).zip(self.graph.inputs().iter().copied())
    }

    /// The outputs that the user gets, with their values in the graph.
    pub fn named_outputs(&self) -> impl Iterator<Item = (&str, Value)> {
        self.outputs.iter().map(|port| port.name.as_str()).zip(self.graph.outputs().iter().copied())
    }

    /// Each state, with the value that it has before a call and the value that it has after.
    pub fn state_values(&self) -> impl Iterator<Item = (&State, Value, Value)> {
        let before = self.graph.inputs().iter().skip(self.inputs.len());
        let after = self.graph.outputs().iter().skip(self.outputs.len());
        self.states.iter().zip(before.zip(after)).map(|(state, (&before, &after))| (state, before, after))
    }

    /// The same model with a pass applied to its graph.
    pub fn map_graph(mut self, pass: impl FnOnce(Graph) -> Result<Graph>) -> Result<Self> {
        self.graph = pass(self.graph)?;
        Ok(self)
    }
}
