//! Computes equal values once, and stores equal constants once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use tenon_ir::{Builder, Contents, Graph, Node, Op, Result, Site, Value, Values};

use crate::rules::builder;

/// Keeps the pass linear when many nodes differ only in what is not hashed.
const MAX_CANDIDATES: usize = 16;

pub fn deduplicate(graph: Graph) -> Result<Graph> {
    // The first result of each earlier node, by the node's hash.
    let mut seen: HashMap<u64, Values> = HashMap::with_capacity(graph.nodes().len());
    builder().rewrite(graph, &mut |b, site| {
        if !site.op.is_deterministic() || !site.op.graphs().is_empty() || site.types.is_empty() {
            return Ok(None);
        }
        let candidates = seen.entry(hash(site)).or_default();
        if let Some(earlier) = candidates.iter().rev().take(MAX_CANDIDATES).find_map(|&value| same_node(b, site, value))
        {
            return Ok(Some(earlier.outputs.to_vec()));
        }
        let results = b.emit_like(site.op.clone(), site.inputs, site.types)?;
        candidates.push(results[0]);
        Ok(Some(results))
    })
}

fn hash(site: Site) -> u64 {
    let mut hasher = DefaultHasher::new();
    (site.op.name(), site.op.dims(), site.inputs, &site.types[0].shape).hash(&mut hasher);
    if let Op::Constant(tensor) = site.op {
        Contents(tensor.bytes().clone()).hash(&mut hasher);
    }
    hasher.finish()
}

/// The node behind `value`, if it computes what the site does.
fn same_node<'a>(b: &'a Builder, site: Site, value: Value) -> Option<&'a Node> {
    let node = b.producer(value).filter(|_| b.is_live(value))?;
    let is_same = *node.inputs == *site.inputs && node.op == *site.op;
    (is_same && b.types(&node.outputs).into_iter().eq(site.types)).then_some(node)
}
