//! A GraphDef with its names resolved.

mod body;
mod calls;
mod frames;
mod writes;

use std::collections::{BTreeMap, HashMap};

pub(crate) use body::{Body, Endpoint, Vertex};
pub(crate) use calls::callees;
pub(crate) use frames::Frame;
use tenon_ir::{Result, error};

use crate::ops;
use crate::proto::{FunctionDef, GraphDef, NodeDef};

/// The main graph and the functions that it may call.
pub(crate) struct Program {
    pub main: Body,
    pub functions: BTreeMap<String, Function>,
    /// The version of the format that wrote it.
    pub producer: i32,
}

pub(crate) struct Function {
    pub name: String,
    /// Its first nodes stand for the parameters.
    pub body: Body,
    pub parameter_count: usize,
    pub results: Vec<Endpoint>,
    /// The nodes that run whether or not a result needs them.
    pub effects: Vec<usize>,
    /// The number of its nodes, with those of the functions that it calls.
    pub inlined_size: usize,
}

/// For each function, the names of its results.
type ResultNames = HashMap<String, Vec<String>>;

impl Program {
    pub(crate) fn new(graph: GraphDef) -> Result<Self> {
        let definitions = graph.library.unwrap_or_default().function;
        let signatures = definitions.iter().map(|definition| &definition.signature);
        let result_names: ResultNames = signatures
            .map(|own| (own.name.clone(), own.output_arg.iter().map(|result| result.name.clone()).collect()))
            .collect();
        let mut functions = BTreeMap::new();
        for definition in definitions {
            let name = definition.signature.name.clone();
            let function = Function::new(definition, &result_names);
            let function = function.map_err(|error| error.context(format_args!("in the function {name:?}")))?;
            functions.insert(name, function);
        }
        let sizes = calls::inlined_sizes(&functions);
        functions.values_mut().zip(sizes).for_each(|(function, size)| function.inlined_size = size);
        let main = Body::new(graph.node, Body::endpoint)?;
        Ok(Self { main, functions, producer: graph.versions.unwrap_or_default().producer })
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &Body> {
        std::iter::once(&self.main).chain(self.functions.values().map(|function| &function.body))
    }

    pub(crate) fn function(&self, name: &str) -> Result<&Function> {
        self.functions.get(name).ok_or_else(|| error!("the model's library has no function named {name:?}"))
    }
}

impl Function {
    fn new(definition: FunctionDef, result_names: &ResultNames) -> Result<Self> {
        let FunctionDef { signature, node_def, ret, control_ret } = definition;
        let parameter_count = signature.input_arg.len();
        let parameters = signature.input_arg.into_iter().map(|own| NodeDef { name: own.name, ..NodeDef::default() });
        let resolve = |body: &Body, name: &str| endpoint_in_function(body, name, result_names);
        let body = Body::new(parameters.chain(node_def).collect(), resolve)?;

        let result = |name: &String| {
            let endpoint = ret.get(name).and_then(|tensor| resolve(&body, tensor));
            endpoint.ok_or_else(|| error!("no node gives the result {name:?}"))
        };
        let results = signature.output_arg.iter().map(|own| result(&own.name)).collect::<Result<_>>()?;
        let effect = |name: &String| body.find(name).ok_or_else(|| error!("there is no node named {name:?}"));
        let effects = control_ret.values().map(effect).collect::<Result<_>>()?;
        Ok(Self { name: signature.name, body, parameter_count, results, effects, inlined_size: 0 })
    }
}

/// Inside a function, a tensor is `parameter` or `node:result:position`, where a result may be a list of tensors.
fn endpoint_in_function(body: &Body, name: &str, result_names: &ResultNames) -> Option<Endpoint> {
    let Some((node, rest)) = name.split_once(':') else { return body.find(name).map(Endpoint::first_of) };
    let (node, (result, position)) = (body.find(node)?, rest.split_once(':')?);
    let op = &body[node].def.op;
    let first = match (result_names.get(op), ops::find(op)) {
        (Some(names), _) => names.iter().position(|name| name == result)?,
        (None, Some(operator)) => operator.position_of_result(result),
        (None, None) => 0,
    };
    Some(Endpoint { node, index: first.checked_add(position.parse().ok()?)? })
}
