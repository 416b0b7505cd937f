//! Finds a tensor by its name, in the main graph or in the functions that it calls.

use std::collections::BTreeSet;

use tenon_import::unknown_name;
use tenon_ir::{Result, error};

use crate::graph::{Body, Endpoint, Program, Vertex};
use crate::proto::{NodeDef, TensorInfo};

/// A tensor in the main graph or in a function.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    body: &'a Body,
    pub endpoint: Endpoint,
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.is_in(other.body) && self.endpoint == other.endpoint
    }
}

impl<'a> Place<'a> {
    pub(super) fn new(body: &'a Body, endpoint: Endpoint) -> Self {
        Self { body, endpoint }
    }

    /// The tensor behind the entry `key` of a signature.
    pub(super) fn of_signature(main: &'a Body, key: &str, info: &TensorInfo) -> Result<Self> {
        let place = main.endpoint(&info.name).map(|endpoint| Self::new(main, endpoint));
        place.ok_or_else(|| {
            error!("the signature's {key:?} is no dense tensor of the graph")
                .with_help("export a signature without sparse or ragged tensors")
        })
    }

    /// The tensor with this name in the main graph, or else in a function that `roots` need.
    pub(super) fn named(program: &'a Program, name: &str, roots: &[Endpoint], aliases: &[&String]) -> Result<Self> {
        let find = |body| Some(Self::new(body, Body::endpoint(body, name)?));
        if let Some(place) = find(&program.main) {
            return Ok(place);
        }
        let called = called_bodies(program, roots);
        match called.iter().copied().filter_map(find).collect::<Vec<_>>().as_slice() {
            [place] => Ok(*place),
            [] => {
                let nodes = [&program.main].into_iter().chain(called).flat_map(|body| &body.nodes);
                Err(unknown_name("tensor", name, aliases.iter().copied().chain(nodes.map(|node| &node.def.name))))
            }
            places => Err(error!("{} functions of the model have a tensor named {name:?}", places.len())
                .with_help("name a neighbouring tensor, or the call of the function")),
        }
    }

    /// The first result of each node with this op that `roots` need, also in the functions that they call.
    pub(super) fn all_of_op(program: &'a Program, op: &str, roots: &[Endpoint]) -> Vec<Self> {
        let needed: BTreeSet<usize> = program.main.ancestors(roots.iter().map(|root| root.node)).into_iter().collect();
        let called = called_bodies(program, roots).into_iter();
        let nodes = called.flat_map(|body| (0..body.nodes.len()).map(move |node| (body, node)));
        let nodes = needed.into_iter().map(|node| (&program.main, node)).chain(nodes);
        let found = nodes.filter(|&(body, node)| body[node].op() == op);
        found.map(|(body, node)| Self::new(body, Endpoint::first_of(node))).collect()
    }

    pub(crate) fn is_in(&self, body: &Body) -> bool {
        std::ptr::eq(self.body, body)
    }

    pub(crate) fn name(&self) -> String {
        self.body.name_of(self.endpoint)
    }

    pub(super) fn def(&self) -> &'a NodeDef {
        &self.body[self.endpoint.node].def
    }
}

/// The functions that `roots` call, directly or not, apart from branches and the parts of loops.
fn called_bodies<'a>(program: &'a Program, roots: &[Endpoint]) -> Vec<&'a Body> {
    let callee = |node: &'a Vertex| {
        let named = node.def.attr.get("f").and_then(|attribute| attribute.func.as_ref());
        program.functions.get(named.map_or(&node.def.op, |function| &function.name))
    };
    let needed = program.main.ancestors(roots.iter().map(|root| root.node));
    let mut pending: Vec<_> = needed.into_iter().filter_map(|node| callee(&program.main[node])).collect();
    let mut found = BTreeSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(&function.name) {
            pending.extend(function.body.nodes.iter().filter_map(callee));
        }
    }
    found.into_iter().map(|name| &program.functions[name].body).collect()
}
