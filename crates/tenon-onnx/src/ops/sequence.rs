//! Sequences and optionals. Both exist only while the model is read, so lengths and presence must be known by then.

use tenon_ir::resolve_axis;

use super::prelude::*;
use super::slice::parts_of;
use crate::node::tensors;
use crate::proto::GraphProto;

pub(super) const OPERATORS: Table = &[
    ("ConcatFromSequence", One(concat)),
    ("Optional", General(optional)),
    ("OptionalGetElement", General(|_, node| Ok(vec![node.entry(0).clone()]))),
    ("OptionalHasElement", One(|b, node| b.full(DType::Bool, Shape::SCALAR, i64::from(has_element(node))))),
    ("SequenceAt", One(at)),
    ("SequenceConstruct", General(|_, node| sequence(node.all_inputs()?))),
    ("SequenceEmpty", General(|_, node| node.dtype("dtype").and_then(|_| sequence(Vec::new())))),
    ("SequenceErase", General(erase)),
    ("SequenceInsert", General(insert)),
    ("SequenceLength", One(|b, node| b.dim_scalar(DType::I64, items(node)?.len()))),
    ("SequenceMap", General(map)),
    ("SplitToSequence", General(split)),
];

const MAX_LENGTH: usize = 65_536;

fn sequence(items: Vec<Value>) -> Result<Vec<Entry>> {
    Ok(vec![Entry::Sequence(items)])
}

/// The tensors of the first input.
fn items(node: &Node) -> Result<Vec<Value>> {
    match node.entry(0) {
        Entry::Sequence(items) => Ok(items.clone()),
        _ => bail!("input 0 is not a sequence"),
    }
}

fn has_element(node: &Node) -> bool {
    !matches!(node.entry(0), Entry::Absent)
}

fn optional(_: &mut Importer, node: &Node) -> Result<Vec<Entry>> {
    node.irrelevant(&["type"]);
    Ok(vec![node.entry(0).clone()])
}

/// A position that may count from the end of a sequence of `len`, and is below `limit`.
fn position(b: &mut Builder, given: Value, len: usize, limit: usize) -> Result<usize> {
    let given = b.known_int(given, "the position in a sequence")?;
    let position = usize::try_from(if given < 0 { given + len as i64 } else { given }).ok();
    position.filter(|&position| position < limit).ok_or_else(|| error!("a sequence of {len} has no position {given}"))
}

fn at(b: &mut Builder, node: &Node) -> Result<Value> {
    let (items, given) = (items(node)?, b.scalar(node.input(1)?)?);
    if b.as_constant(given).is_some() || items.iter().any(|&item| b.shape(item) != b.shape(items[0])) {
        return Ok(items[position(b, given, items.len(), items.len())?]);
    }
    let (all, index) = (b.stack(&items, 0)?, b.wrap_indices(given, &items.len().into())?);
    b.gather(all, index, 0)
}

fn insert(importer: &mut Importer, node: &Node) -> Result<Vec<Entry>> {
    let mut items = items(node)?;
    let len = items.len();
    ensure!(len < MAX_LENGTH, "a sequence is longer than the limit of {MAX_LENGTH}");
    let position = node.optional(2)?.map_or(Ok(len), |given| position(&mut importer.b, given, len, len + 1))?;
    items.insert(position, node.input(1)?);
    sequence(items)
}

fn erase(importer: &mut Importer, node: &Node) -> Result<Vec<Entry>> {
    let (mut items, last) = (items(node)?, importer.b.operand(DType::I64, -1));
    items.remove(position(&mut importer.b, node.optional(1)?.unwrap_or(last), items.len(), items.len())?);
    sequence(items)
}

fn concat(b: &mut Builder, node: &Node) -> Result<Value> {
    let (items, stacks) = (items(node)?, node.flag("new_axis", false)?);
    let first = items.first().ok_or_else(|| error!("the sequence is empty"))?;
    let axis = resolve_axis(node.required("axis")?, b.rank(*first) + usize::from(stacks))?;
    if stacks { b.stack(&items, axis) } else { b.concat(&items, axis) }
}

fn split(importer: &mut Importer, node: &Node) -> Result<Vec<Entry>> {
    let (b, x, given) = (&mut importer.b, node.input(0)?, node.optional(1)?);
    let axis = node.axis(0, b.rank(x))?;
    let sizes = match given {
        Some(sizes) if b.rank(sizes) == 1 => b.as_sizes(sizes)?,
        _ => {
            let size = given.map_or(Ok(1), |size| b.known_int(size, "the size of the parts"))?;
            ensure!(size > 0, "the parts cannot be of size {size}");
            let total = b.known_size(x, axis)?;
            let count = total.div_ceil(size as usize);
            ensure!(count <= MAX_LENGTH, "a sequence of {count} is above the limit of {MAX_LENGTH}");
            parts_of(&total.into(), &size.into(), count)
        }
    };
    let parts = if sizes.is_empty() { Vec::new() } else { b.split(x, axis, &sizes)? };
    let dropped = Vec::from_iter((!node.flag("keepdims", true)? && given.is_none()).then_some(axis));
    sequence(parts.into_iter().map(|part| b.squeeze(part, &dropped)).collect::<Result<_>>()?)
}

fn map<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let (body, len): (&GraphProto, _) = (node.required("body")?, items(node)?.len());
    let (operands, mut mapped) = (node.entries(0), vec![Vec::new(); body.output.len()]);
    for position in 0..len {
        let argument = |operand: &Entry| match operand {
            Entry::Sequence(items) if items.len() == len => Ok(Entry::Tensor(items[position])),
            Entry::Sequence(_) => bail!("the sequences differ in length"),
            shared => Ok(shared.clone()),
        };
        let results = importer.subgraph(body, operands.iter().map(argument).collect::<Result<_>>()?)?;
        mapped.iter_mut().zip(tensors(&results)?).for_each(|(items, item)| items.push(item));
    }
    Ok(mapped.into_iter().map(Entry::Sequence).collect())
}
