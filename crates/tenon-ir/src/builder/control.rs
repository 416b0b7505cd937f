//! Branches and loops.
//!
//! Their parts are built in place, so they may use any earlier value; what they use becomes their arguments.
//! The closures get back whatever holds the builder, such as an importer. A value made inside a loop's closure
//! that depends on the loop's variables means nothing outside it.

use std::collections::{BTreeSet, HashSet};

use super::Builder;
use crate::limits::MAX_NESTING;
use crate::{Dim, Graph, Op, Result, Type, Value, limit};

/// A run of nodes that is to become a graph.
struct Region {
    start: usize,
    end: usize,
    outputs: Vec<Value>,
}

impl Builder {
    /// Builds `branch(true)` and `branch(false)`, or only the one that a constant condition selects.
    pub fn if_else<C: AsMut<Builder>>(
        context: &mut C,
        condition: Value,
        mut branch: impl FnMut(&mut C, bool) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        if let Some(taken) = context.as_mut().as_bool(condition) {
            return Ok(region(context, true, |context| branch(context, taken))?.outputs);
        }
        let then = region(context, false, |context| branch(context, true))?;
        let otherwise = region(context, false, |context| branch(context, false))?;
        let b = context.as_mut();
        let captured = b.captures([&then, &otherwise], &[]);
        let (then, otherwise) = (b.graph_of(&then, &captured)?, b.graph_of(&otherwise, &captured)?);
        b.emit_all(Op::If { then, otherwise }, &[&[condition], captured.as_slice()].concat())
    }

    /// Builds a loop over variables that start as `initial`, and gives their last values.
    ///
    /// Where the body changes a dim, that dim becomes a symbol and `body` is called again.
    pub fn while_loop<C: AsMut<Builder>>(
        context: &mut C,
        initial: &[Value],
        condition: impl FnOnce(&mut C, &[Value]) -> Result<Value>,
        mut body: impl FnMut(&mut C, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let mut types: Vec<Type> = context.as_mut().types(initial).into_iter().cloned().collect();
        let mut varying = HashSet::new();
        let (variables, mut body) = loop {
            let variables: Vec<Value> = types.iter().map(|ty| context.as_mut().parameter(ty.clone())).collect();
            let body = region(context, false, |context| body(context, &variables))?;
            let mut settled = true;
            for (ty, after) in types.iter_mut().zip(context.as_mut().types(&body.outputs)) {
                for (dim, after) in ty.shape.iter_mut().zip(&after.shape) {
                    if dim != after && !varying.contains(dim) {
                        *dim = Dim::fresh();
                        varying.insert(dim.clone());
                        settled = false;
                    }
                }
            }
            if settled {
                break (variables, body);
            }
        };
        let condition = region(context, false, |context| Ok(vec![condition(context, &variables)?]))?;

        let b = context.as_mut();
        let captured = b.captures([&condition, &body], &variables);
        body.outputs.extend(&captured);
        let inputs = [variables.as_slice(), &captured].concat();
        let (condition, body) = (b.graph_of(&condition, &inputs)?, b.graph_of(&body, &inputs)?);
        let mut results = b.emit_all(Op::While { condition, body }, &[initial, &captured].concat())?;
        results.truncate(initial.len());
        Ok(results)
    }

    /// The values from outside that the regions use.
    fn captures(&self, regions: [&Region; 2], variables: &[Value]) -> Vec<Value> {
        let mut captured = BTreeSet::new();
        for region in regions {
            let inside = |value| self.producer_id(value).is_some_and(|id| id.index() >= region.start);
            let nodes = self.live_nodes(region.start..region.end, &region.outputs);
            let used = nodes.iter().flat_map(|node| &node.inputs).chain(&region.outputs).copied();
            captured.extend(used.filter(|&value| !inside(value) && self.literal(value).is_none()));
        }
        captured.into_iter().filter(|value| !variables.contains(value)).collect()
    }

    fn graph_of(&self, region: &Region, inputs: &[Value]) -> Result<Box<Graph>> {
        let nodes = self.live_nodes(region.start..region.end, &region.outputs);
        self.extract(&nodes, inputs, &region.outputs).map(Box::new)
    }
}

fn region<C: AsMut<Builder>>(
    context: &mut C,
    stays_in_place: bool,
    build: impl FnOnce(&mut C) -> Result<Vec<Value>>,
) -> Result<Region> {
    let b = context.as_mut();
    limit!(b.nesting < MAX_NESTING, "branches and loops are nested deeper than the limit of {MAX_NESTING}");
    let (start, origin, bound_elements) = (b.graph.nodes.len(), b.origin.clone(), b.bound_elements.clone());
    b.nesting += 1;
    let outputs = build(context);
    let b = context.as_mut();
    b.nesting -= 1;
    b.origin = origin;
    if !stays_in_place {
        b.bound_elements = bound_elements;
    }
    Ok(Region { start, end: b.graph.nodes.len(), outputs: outputs? })
}
