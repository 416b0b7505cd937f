//! A look over the whole model before anything is built: unknown operators, recursion and size.

use std::collections::HashMap;

use tenon_import::Session;
use tenon_ir::limits::{MAX_NESTING, MAX_NODES};
use tenon_ir::{Result, ensure, error};

use crate::ops;
use crate::proto::{FunctionProto, ModelProto, NodeProto, canonical_domain};
use crate::schedule::Schedule;

/// A function's domain, name and overload.
type Signature<'m> = [&'m str; 3];

/// The functions that a model defines.
pub(crate) struct Functions<'m>(HashMap<Signature<'m>, &'m FunctionProto>);

fn signature(call: &NodeProto) -> Signature<'_> {
    [canonical_domain(&call.domain), &call.op_type, &call.overload]
}

impl<'m> Functions<'m> {
    pub(crate) fn new(model: &'m ModelProto) -> Self {
        let keyed = |it: &'m FunctionProto| ([canonical_domain(&it.domain), &it.name, &it.overload], it);
        Self(model.functions.iter().map(keyed).collect())
    }

    pub(crate) fn called_by(&self, node: &'m NodeProto) -> Option<&'m FunctionProto> {
        self.0.get(&signature(node)).copied()
    }
}

pub(crate) fn schedule_of(function: &FunctionProto) -> Result<Schedule<'_>> {
    Schedule::new(&function.node, &[], &function.output.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Refuses a model that cannot be compiled whatever its types and shapes are.
pub(crate) fn check<'m>(schedule: &Schedule<'m>, functions: &Functions<'m>, session: &mut Session) -> Result<()> {
    let mut survey = Survey { functions, session, sizes: HashMap::new() };
    let mut size = 0_usize;
    for node in &schedule.nodes {
        size = size.saturating_add(survey.node(node, 0).map_err(|error| error.at(node.label()))?);
    }
    session.refuse_unsupported()?;
    ensure!(size <= MAX_NODES, "with its functions expanded, the model has more than the limit of {MAX_NODES} nodes");
    Ok(())
}

struct Survey<'m, 'a> {
    functions: &'a Functions<'m>,
    session: &'a mut Session,
    /// The nodes that each function expands to, or `None` while they are being counted.
    sizes: HashMap<Signature<'m>, Option<usize>>,
}

impl<'m> Survey<'m, '_> {
    /// The number of nodes that this one stands for.
    fn node(&mut self, node: &'m NodeProto, depth: usize) -> Result<usize> {
        let mut size = 1_usize;
        if let Some(function) = self.functions.called_by(node) {
            size = size.saturating_add(self.function(signature(node), function, depth)?);
        } else if ops::find(node).is_none() {
            self.session.note_unsupported(&ops::title(&node.domain, &node.op_type), node.label());
        }
        for graph in node.graphs() {
            size = size.saturating_add(self.nested(&Schedule::of_graph(graph)?, depth)?);
        }
        Ok(size)
    }

    fn function(&mut self, signature: Signature<'m>, function: &'m FunctionProto, depth: usize) -> Result<usize> {
        if let Some(size) = self.sizes.get(&signature) {
            return size.ok_or_else(|| {
                error!("the function {:?} calls itself", function.name).with_help("write the repetition as a Loop")
            });
        }
        self.sizes.insert(signature, None);
        let size = self.nested(&schedule_of(function)?, depth)?;
        self.sizes.insert(signature, Some(size));
        Ok(size)
    }

    fn nested(&mut self, schedule: &Schedule<'m>, depth: usize) -> Result<usize> {
        ensure!(depth < MAX_NESTING, "graphs and functions are nested deeper than the limit of {MAX_NESTING}");
        schedule.nodes.iter().try_fold(0_usize, |size, node| Ok(size.saturating_add(self.node(node, depth + 1)?)))
    }
}
