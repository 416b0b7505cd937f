//! How large functions are once their calls are inlined. A few dozen that each call the next twice would never end.

use std::collections::{BTreeMap, HashMap};

use tenon_ir::limits::MAX_NESTING;

use super::{Function, Vertex};

/// For each function, its nodes and those of every call in it.
pub(super) fn inlined_sizes(functions: &BTreeMap<String, Function>) -> Vec<usize> {
    let mut known = HashMap::new();
    functions.keys().map(|name| inlined_size(functions, name, 0, &mut known)).collect()
}

/// A call that is recursive or too deep counts as nothing here. It is refused when it is made.
fn inlined_size<'a>(
    functions: &'a BTreeMap<String, Function>,
    name: &'a str,
    depth: usize,
    known: &mut HashMap<&'a str, usize>,
) -> usize {
    let Some(function) = functions.get(name).filter(|_| depth <= MAX_NESTING) else { return 0 };
    if let Some(&size) = known.get(name) {
        return size;
    }
    known.insert(name, 0);
    let called = function.body.nodes.iter().flat_map(callees);
    let sizes = called.map(|callee| inlined_size(functions, callee, depth + 1, known));
    let size = sizes.fold(function.body.nodes.len(), usize::saturating_add);
    known.insert(name, size);
    size
}

/// The op, which may be a function, and the functions in the attributes.
pub(crate) fn callees(node: &Vertex) -> impl Iterator<Item = &str> {
    let attributes = node.def.attr.values();
    let named = attributes.flat_map(|own| own.func.iter().chain(own.list.iter().flat_map(|list| &list.func)));
    named.map(|function| function.name.as_str()).chain([node.def.op.as_str()])
}
