//! The operators, by family. Each file has a table, and a function for each row that needs more than a line.

mod activation;
mod arithmetic;
mod attention;
mod blocks;
mod branch;
mod constant;
mod conv;
mod cumulative;
mod gather;
mod hybrid;
mod integer;
mod legacy;
mod linear;
mod loops;
mod ml;
mod normalize;
mod packed;
mod pad;
mod pool;
mod qlinear;
mod quantize;
mod recurrent;
mod reduce;
mod resize;
mod sample;
mod select;
mod sequence;
mod shape;
mod signal;
mod slice;
mod suppress;
mod transcendental;
mod window;

use std::collections::HashMap;
use std::sync::LazyLock;

use tenon_ir::{Builder, Result, Value};

use crate::importer::Importer;
use crate::node::{Entry, Node};
use crate::proto::{NodeProto, canonical_domain};
pub(crate) use suppress::lead_to_suppression;

/// The function that builds an operator.
#[derive(Clone, Copy)]
pub(crate) enum Translate {
    One(fn(&mut Builder, &Node) -> Result<Value>),
    /// It may leave out results at the end, where the node does not name them.
    Many(fn(&mut Builder, &Node) -> Result<Vec<Value>>),
    /// For operators with nested graphs, stored tensors, or results other than plain tensors.
    General(for<'m> fn(&mut Importer<'m>, &Node<'m>) -> Result<Vec<Entry>>),
}

/// Operators by name. Outside the standard domain a name is written `domain:Name`.
type Table = &'static [(&'static str, Translate)];

const TABLES: &[Table] = &[
    activation::OPERATORS,
    arithmetic::OPERATORS,
    attention::OPERATORS,
    blocks::OPERATORS,
    branch::OPERATORS,
    constant::OPERATORS,
    conv::OPERATORS,
    cumulative::OPERATORS,
    gather::OPERATORS,
    integer::OPERATORS,
    legacy::OPERATORS,
    linear::OPERATORS,
    loops::OPERATORS,
    ml::OPERATORS,
    normalize::OPERATORS,
    packed::OPERATORS,
    pad::OPERATORS,
    pool::OPERATORS,
    qlinear::OPERATORS,
    quantize::OPERATORS,
    recurrent::OPERATORS,
    reduce::OPERATORS,
    resize::OPERATORS,
    sample::OPERATORS,
    select::OPERATORS,
    sequence::OPERATORS,
    shape::OPERATORS,
    signal::OPERATORS,
    slice::OPERATORS,
    suppress::OPERATORS,
    transcendental::OPERATORS,
];

static BY_DOMAIN_AND_NAME: LazyLock<HashMap<(&str, &str), Translate>> = LazyLock::new(|| {
    let rows = TABLES.iter().copied().flatten();
    rows.map(|&(name, translate)| (name.split_once(':').unwrap_or(("", name)), translate)).collect()
});

pub(crate) fn find(node: &NodeProto) -> Option<Translate> {
    BY_DOMAIN_AND_NAME.get(&(canonical_domain(&node.domain), &node.op_type)).copied()
}

/// An operator as messages name it.
pub(crate) fn title(domain: &str, name: &str) -> String {
    match canonical_domain(domain) {
        "" => name.to_owned(),
        domain => format!("{name}, domain {domain:?}"),
    }
}

/// The operators that can be imported, sorted. Outside the standard domain they are written `domain:Name`.
pub fn operators() -> Vec<String> {
    let mut names: Vec<String> = TABLES.iter().copied().flatten().map(|(name, _)| name.to_string()).collect();
    names.sort();
    names
}

/// What every file of operators uses.
mod prelude {
    pub(super) use tenon_ir::op::{Binary, Compare, Reduce, Unary};
    pub(super) use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Tensor, Value, bail, ensure, error};
    pub(super) use tenon_ops::{Shorthands, resolve_axes};

    pub(super) use super::Table;
    pub(super) use super::Translate::{General, Many, One};
    pub(super) use crate::importer::Importer;
    pub(super) use crate::node::{Entry, Node, unsupported};
}
