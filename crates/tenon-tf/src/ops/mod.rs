//! TensorFlow's ops. Each file has a table, and a function for each row that needs more than a line.

mod activation;
mod arithmetic;
mod blocks;
mod colour;
pub(crate) mod complex;
mod constant;
mod control;
mod conv;
mod custom;
mod dequantize;
mod detection;
mod fake_quant;
mod fused;
mod index;
mod layout;
mod linear;
mod list;
mod lookup;
mod loss;
mod movement;
mod normalize;
mod operands;
mod pool;
mod random;
mod recurrent;
mod reduce;
mod resample;
mod resize;
mod segment;
mod shape;
mod signal;
mod slice;
mod transcendental;
mod variable;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use control::truth;
pub(crate) use custom::custom;
use tenon_ir::{Builder, Result, Value};

pub(crate) use variable::variable_name;

use crate::translate::{Item, Node, Translator};

const TABLES: &[&[Operator]] = &[
    activation::OPERATORS,
    arithmetic::OPERATORS,
    blocks::OPERATORS,
    colour::OPERATORS,
    complex::OPERATORS,
    constant::OPERATORS,
    control::OPERATORS,
    conv::OPERATORS,
    dequantize::OPERATORS,
    detection::OPERATORS,
    fake_quant::OPERATORS,
    fused::OPERATORS,
    index::OPERATORS,
    linear::OPERATORS,
    list::OPERATORS,
    lookup::OPERATORS,
    loss::OPERATORS,
    movement::OPERATORS,
    normalize::OPERATORS,
    pool::OPERATORS,
    random::OPERATORS,
    recurrent::OPERATORS,
    reduce::OPERATORS,
    resample::OPERATORS,
    resize::OPERATORS,
    segment::OPERATORS,
    shape::OPERATORS,
    signal::OPERATORS,
    slice::OPERATORS,
    transcendental::OPERATORS,
    variable::OPERATORS,
];

/// The ops that the translator itself handles, because they shape the order of the run.
const STRUCTURAL: [&str; 2] = ["Exit", "Merge"];

type TranslateItems = fn(&mut Translator, &Node) -> Result<Vec<Item>>;

#[derive(Clone, Copy)]
pub(crate) enum Translation {
    /// From tensors to a tensor. A variable among the operands is read.
    One(fn(&mut Builder, &Node) -> Result<Value>),
    /// From tensors to any number of tensors.
    Many(fn(&mut Builder, &Node) -> Result<Vec<Value>>),
    /// Takes or gives lists, variables or other items.
    Items(TranslateItems),
    /// Passes items on, failed ones too. It needs only the operand that steers it.
    Routing { translate: TranslateItems, steered_by: Option<usize> },
}

pub(crate) struct Operator {
    /// The names of the ops that it serves, with spaces between them.
    names: &'static str,
    /// TensorFlow's names for the results, if there is more than one name. Functions refer to results by them.
    results: &'static [&'static str],
    pub translation: Translation,
}

const fn one(names: &'static str, translate: fn(&mut Builder, &Node) -> Result<Value>) -> Operator {
    Operator { names, results: &[], translation: Translation::One(translate) }
}

const fn many(names: &'static str, translate: fn(&mut Builder, &Node) -> Result<Vec<Value>>) -> Operator {
    Operator { names, results: &[], translation: Translation::Many(translate) }
}

const fn items(names: &'static str, translate: TranslateItems) -> Operator {
    Operator { names, results: &[], translation: Translation::Items(translate) }
}

const fn routing(names: &'static str, steered_by: Option<usize>, translate: TranslateItems) -> Operator {
    Operator { names, results: &[], translation: Translation::Routing { translate, steered_by } }
}

impl Operator {
    const fn giving(self, results: &'static [&'static str]) -> Self {
        Self { results, ..self }
    }

    /// The operands without which it cannot run.
    pub(crate) fn needed<'i>(&self, operands: &'i [Item]) -> &'i [Item] {
        match self.translation {
            Translation::Routing { steered_by, .. } => steered_by.and_then(|at| operands.get(at..=at)).unwrap_or(&[]),
            _ => operands,
        }
    }

    /// Where the result with this name is. One that is not listed comes after all that are computed.
    pub(crate) fn position_of_result(&self, name: &str) -> usize {
        self.results.iter().position(|result| *result == name).unwrap_or(self.results.len())
    }
}

static BY_NAME: LazyLock<HashMap<&str, &Operator>> = LazyLock::new(|| {
    let operators = TABLES.iter().copied().flatten();
    operators.flat_map(|operator| operator.names.split(' ').map(move |name| (name, operator))).collect()
});

pub(crate) fn find(op: &str) -> Option<&'static Operator> {
    BY_NAME.get(op).copied()
}

/// Whether the op is known to leave the variables among its operands as they are.
pub(crate) fn only_reads(op: &str) -> bool {
    find(op).is_some_and(|operator| matches!(operator.translation, Translation::One(_) | Translation::Many(_)))
}

/// Whether a node's name may not stand for all that it computes. The others of a batch norm serve training.
pub(crate) fn has_several_results(op: &str) -> bool {
    !op.starts_with("FusedBatchNorm") && find(op).is_some_and(|own| matches!(own.translation, Translation::Many(_)))
}

pub(crate) fn names() -> Vec<String> {
    let mut names: Vec<String> = BY_NAME.keys().chain(&STRUCTURAL).map(ToString::to_string).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_op_is_in_two_rows() {
        let listed = super::TABLES.iter().copied().flatten().flat_map(|operator| operator.names.split(' '));
        assert_eq!(listed.count(), super::BY_NAME.len());
    }
}
