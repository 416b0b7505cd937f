//! Computes equal values once, and stores equal constants once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use tenon_ir::{Builder, Graph, Op, Result, Site, Value};

use crate::rules::builder;

/// Reading all weights to hash them would double the compile time. Equal hashes are compared whole.
const HASHED_BYTES: usize = 1024;

/// Keeps the pass linear when many nodes differ only in what is not hashed.
const MAX_CANDIDATES: usize = 16;

pub(crate) fn deduplicate(graph: Graph) -> Result<Graph> {
    let mut seen: HashMap<u64, Vec<Vec<Value>>> = HashMap::new();
    builder().rewrite(graph, &mut |b, site| {
        if !site.op.is_deterministic() || !site.op.graphs().is_empty() || site.types.is_empty() {
            return Ok(None);
        }
        let candidates = seen.entry(hash(site)).or_default();
        if let Some(earlier) = candidates.iter().rev().take(MAX_CANDIDATES).find(|results| computes(b, site, results)) {
            return Ok(Some(earlier.clone()));
        }
        let results = b.emit_like(site.op.clone(), site.inputs, site.types)?;
        candidates.push(results.clone());
        Ok(Some(results))
    })
}

fn hash(site: Site) -> u64 {
    let mut hasher = DefaultHasher::new();
    (site.op.name(), site.op.dims(), site.inputs, &site.types[0].shape).hash(&mut hasher);
    if let Op::Constant(tensor) = site.op {
        let bytes = tensor.bytes();
        let end = HASHED_BYTES.min(bytes.len());
        (&bytes[..end], &bytes[bytes.len() - end..]).hash(&mut hasher);
    }
    hasher.finish()
}

fn computes(b: &Builder, site: Site, results: &[Value]) -> bool {
    b.is_live(results[0])
        && b.types(results).into_iter().eq(site.types)
        && b.producer(results[0]).is_some_and(|node| node.inputs == site.inputs && node.op == *site.op)
}
