//! Looking numbers up, in a table or among each other. Each compares all pairs, as no target has a hash table.

use std::rc::Rc;

use tenon_ir::op::{Compare, Extreme};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure};
use tenon_ops::Shorthands;

use super::{Operator, items, many, variable};
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    items("HashTable HashTableV2", table),
    items("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2", fill),
    items("LookupTableFind LookupTableFindV2", find),
    many("Unique", unique).giving(&["y", "idx"]),
];

const TYPES: &[&str] = &["key_dtype", "value_dtype", "Tkey", "Tval", "Tout"];

/// A table is two variables: the keys under its own name, and the values under this one.
fn name_of_values(table: &str) -> Rc<str> {
    format!("{table}:values").into()
}

fn table(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(TYPES);
    node.without_effect(&["use_node_name_sharing"]);
    variable::variable(t, node)
}

fn fill(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(TYPES);
    let (table, keys, values) = (variable::target(node)?, node.input(1)?, node.input(2)?);
    let fits = t.b.rank(keys) == 1 && t.b.shape(keys) == t.b.shape(values);
    ensure!(fits, "the keys {} do not fit the values {}", t.b.ty(keys), t.b.ty(values));
    t.variables.values.extend([(name_of_values(&table), Item::Tensor(values)), (table, Item::Tensor(keys))]);
    Ok(Vec::new())
}

/// For each element of `x`, the position of the first of `keys` that equals it, or else the number of keys.
fn first_match(b: &mut Builder, x: Value, keys: Value) -> Result<Value> {
    let (axis, x) = (b.rank(x), b.unsqueeze(x, &[b.rank(x)])?);
    let matches = b.compare(Compare::Equal, x, keys).and_then(|equal| b.cast(equal, DType::I32))?;
    let matches = b.pad_axis_with(matches, axis, [Dim::ZERO, Dim::ONE], 1)?;
    let first = b.emit(Op::ArgReduce { kind: Extreme::Max, axis, dtype: DType::I32 }, &[matches])?;
    b.squeeze(first, &[axis])
}

fn find(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(TYPES);
    let table = variable::target(node)?;
    let stored = [table.clone(), name_of_values(&table)].map(|name| t.dereference(Item::Variable(name)));
    if let Some(failed) = t.inherited(&stored) {
        return Ok(vec![failed]);
    }
    let b = &mut t.b;
    let (position, default) = (first_match(b, node.input(1)?, stored[0].tensor()?)?, b.reshape(node.input(2)?, [1])?);
    let values = b.concat(&[stored[1].tensor()?, default], 0)?;
    Ok(vec![Item::Tensor(b.gather(values, position, 0)?)])
}

/// The distinct elements in the order in which they appear, and where each element is among them.
fn unique(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [x] = node.operands()?;
    let [len] = b.dims_of(x, "the input")?;
    let (first, own) = (first_match(b, x, x)?, b.iota(DType::I32, len)?);
    // A NaN matches nothing, and is distinct from everything.
    let first = b.min(first, own)?;
    let is_new = b.compare(Compare::Equal, first, own)?;
    let distinct = b.emit(Op::NonZero, &[is_new]).and_then(|kept| b.emit(Op::GatherNd, &[x, kept]))?;
    let counted = b.cast(is_new, DType::I32)?;
    let earlier = b.emit(Op::CumSum { axis: 0, exclusive: true, reverse: false }, &[counted])?;
    let positions = b.gather(earlier, first, 0)?;
    Ok(vec![distinct, b.cast(positions, node.dtype("out_idx", DType::I32)?)?])
}
