//! Finds TensorFlow 1's loops, which are cycles in the graph.
//!
//! Each variable of a loop is a chain `Enter -> Merge -> Switch`. The `Switch` leads on to the body or to an `Exit`,
//! as a `LoopCond` says, and the body comes back to the `Merge` through a `NextIteration`.

use std::collections::HashMap;

use super::{Endpoint, Vertex};

#[derive(Default)]
pub(crate) struct Frame {
    /// Every `Enter`: those of the variables, and those that bring in values that stay the same.
    pub enters: Vec<usize>,
    pub variables: Vec<LoopVariable>,
    /// The `LoopCond`.
    pub condition: Option<Endpoint>,
}

pub(crate) struct LoopVariable {
    pub enter: usize,
    pub merge: usize,
    pub switches: Vec<usize>,
    pub exits: Vec<usize>,
    /// The `NextIteration`.
    pub next: Endpoint,
}

#[derive(Default)]
pub(super) struct Frames {
    frames: Vec<Frame>,
    frame_of_exit: HashMap<usize, usize>,
}

impl Frames {
    /// Parts that belong to no whole loop are left out, and are refused if they are needed.
    pub(super) fn find(nodes: &[Vertex]) -> Self {
        let with_op = |op: &'static str| nodes.iter().enumerate().filter(move |(_, node)| node.op() == op);
        let (mut frames, mut frame_of_exit) = (Vec::<Frame>::new(), HashMap::new());
        let (mut frame_of_name, mut frame_of_enter) = (HashMap::new(), HashMap::new());
        for (enter, node) in with_op("Enter") {
            let name = node.def.attr.get("frame_name").and_then(|name| name.s.as_ref());
            let frame = *frame_of_name.entry(name).or_insert(frames.len());
            frames.resize_with(frame_of_name.len(), Frame::default);
            frames[frame].enters.push(enter);
            frame_of_enter.insert(enter, frame);
        }

        // For each `Merge` and `Switch` of a loop, its frame and its variable there.
        let mut owners = HashMap::new();
        for (merge, node) in with_op("Merge") {
            let from = |op| node.inputs.iter().copied().find(|input| nodes[input.node].op() == op);
            if let (Some(enter), Some(next), 2) = (from("Enter"), from("NextIteration"), node.inputs.len()) {
                let (enter, frame) = (enter.node, frame_of_enter[&enter.node]);
                owners.insert(merge, (frame, frames[frame].variables.len()));
                frames[frame].variables.push(LoopVariable { enter, merge, switches: vec![], exits: vec![], next });
            }
        }
        for (switch, node) in with_op("Switch") {
            if let [data, condition] = node.inputs[..]
                && nodes[condition.node].op() == "LoopCond"
                && let Some(&(frame, variable)) = owners.get(&data.node)
            {
                frames[frame].condition = Some(condition);
                frames[frame].variables[variable].switches.push(switch);
                owners.insert(switch, (frame, variable));
            }
        }
        for (exit, node) in with_op("Exit") {
            if let Some(&(frame, variable)) = node.inputs.first().and_then(|input| owners.get(&input.node)) {
                frames[frame].variables[variable].exits.push(exit);
                frame_of_exit.insert(exit, frame);
            }
        }
        Self { frames, frame_of_exit }
    }

    pub(super) fn left_by(&self, exit: usize) -> Option<&Frame> {
        self.frame_of_exit.get(&exit).map(|&frame| &self.frames[frame])
    }
}
