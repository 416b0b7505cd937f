//! Following the indices that tables hold.

use std::fmt::Display;

use bytes::Bytes;
use tenon_ir::{Result, error};

use super::{Builtin, Model, NO_TENSOR, Operator, OperatorCode, Options, SecondOptions, SubGraph, Tensor};

fn item<'a, T>(items: &'a [T], kind: &str, index: impl TryInto<usize> + Display + Copy) -> Result<&'a T> {
    let item = index.try_into().ok().and_then(|index| items.get(index));
    item.ok_or_else(|| error!("the file is damaged: it refers to {kind} {index}, and has {}", items.len()))
}

impl Model {
    pub(crate) fn subgraph(&self, index: i32) -> Result<&SubGraph> {
        item(&self.subgraphs, "subgraph", index)
    }

    /// Buffer 0 is empty even in a file that has no buffers.
    pub(crate) fn buffer(&self, index: u32) -> Result<&Bytes> {
        static EMPTY: Bytes = Bytes::new();
        if index == 0 && self.buffers.is_empty() { Ok(&EMPTY) } else { Ok(&item(&self.buffers, "buffer", index)?.data) }
    }

    pub(crate) fn code(&self, operator: &Operator) -> Result<&OperatorCode> {
        item(&self.operator_codes, "operator code", operator.code_index)
    }

    /// `None` if the operator is newer than this schema, or its code is missing.
    pub(crate) fn builtin(&self, operator: &Operator) -> Option<Builtin> {
        Builtin::from_code(self.code(operator).ok()?.number())
    }
}

impl SubGraph {
    pub(crate) fn tensor(&self, index: i32) -> Result<&Tensor> {
        item(&self.tensors, "tensor", index)
    }
}

impl Operator {
    /// The inputs without the optional ones that are left out.
    pub(crate) fn given_inputs(&self) -> impl Iterator<Item = i32> {
        self.inputs.iter().copied().filter(|&input| input != NO_TENSOR)
    }

    /// The subgraphs that it runs on every call of the model.
    pub(crate) fn callees(&self) -> Vec<i32> {
        match (&self.options, &self.second_options) {
            (Options::If(options), _) => vec![options.then_subgraph, options.else_subgraph],
            (Options::While(options), _) => vec![options.condition_subgraph, options.body_subgraph],
            (_, SecondOptions::Composite(options)) => vec![options.subgraph],
            _ => Vec::new(),
        }
    }
}
