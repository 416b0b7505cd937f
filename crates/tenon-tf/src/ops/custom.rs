//! Nodes that the user asks to keep as custom ops.

use std::sync::Arc;

use tenon_import::CustomOp;
use tenon_ir::op::Opaque;
use tenon_ir::{Builder, Op, Result, Value, bail, ensure};

use crate::proto::{Attribute, NodeDef};
use crate::translate::Item;

/// The node as an opaque op, with its attributes as the FlexBuffer map that TFLite's custom ops take.
pub(crate) fn custom(b: &mut Builder, custom: &CustomOp, def: &NodeDef, operands: &[Item]) -> Result<Value> {
    ensure!(custom.op == def.op, "it is described as the custom op {:?}, and is {:?}", custom.op, def.op);
    let mut options = flexbuffers::Builder::default();
    let mut map = options.start_map();
    for (name, attribute) in def.attr.iter().filter(|(name, _)| !name.starts_with('_')) {
        let name = name.as_str();
        ensure!(!name.contains('\0'), "the attribute {name:?} has a name that cannot be stored");
        match attribute {
            Attribute { i: Some(integer), .. } => map.push(name, *integer),
            Attribute { f: Some(float), .. } => map.push(name, *float),
            Attribute { b: Some(flag), .. } => map.push(name, *flag),
            Attribute { data_type: Some(number), .. } => map.push(name, *number),
            Attribute { s: Some(bytes), .. } => match str::from_utf8(bytes) {
                Ok(text) => map.push(name, text),
                Err(_) => map.push(name, flexbuffers::Blob(&bytes[..])),
            },
            Attribute { list: Some(list), .. } if !list.i.is_empty() => map.push(name, list.i.as_slice()),
            Attribute { list: Some(list), .. } if !list.f.is_empty() => map.push(name, list.f.as_slice()),
            _ => bail!("the attribute {name:?} of a custom op must be a number, a string, a type or a list of numbers"),
        }
    }
    map.end_map();
    let opaque = Opaque {
        name: def.op.clone(),
        options: options.take_buffer().into(),
        results: vec![custom.result.clone()],
        definition: None,
    };
    b.emit(Op::Opaque(Arc::new(opaque)), &operands.iter().map(Item::tensor).collect::<Result<Vec<_>>>()?)
}
