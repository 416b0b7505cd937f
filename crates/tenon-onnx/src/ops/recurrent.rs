//! LSTM, GRU and RNN: the layouts, directions and sequence lengths that all three share.

mod activations;
mod cell;

use tenon_ops::{repeat, reverse_prefixes};

use super::prelude::*;
use activations::Activations;
use cell::{Direction, Kind, Stored};

pub(super) const OPERATORS: Table = &[
    (
        "GRU",
        Many(|b, node| {
            layer(b, node, Kind::Gru { resets_product: node.flag("linear_before_reset", false)? }, Stored::Reals)
        }),
    ),
    ("LSTM", Many(|b, node| lstm(b, node, Stored::Reals))),
    ("RNN", Many(|b, node| layer(b, node, Kind::Plain, Stored::Reals))),
    ("com.microsoft:DynamicQuantizeLSTM", Many(|b, node| lstm(b, node, Stored::Quantized))),
];

/// The position of the first initial state among the inputs.
const INITIAL_STATES: usize = 5;

fn lstm(b: &mut Builder, node: &Node, stored: Stored) -> Result<Vec<Value>> {
    layer(b, node, Kind::Lstm { couples_gates: node.flag("input_forget", false)? }, stored)
}

fn layer(b: &mut Builder, node: &Node, kind: Kind, stored: Stored) -> Result<Vec<Value>> {
    let courses: [(_, &[bool]); 3] = [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (courses, batch_first) = (node.choice("direction", &courses)?, node.flag("layout", false)?);
    let x = b.move_axis(node.input(0)?, usize::from(!batch_first), 0)?;
    let [batch, time, _] = b.dims_of(x, "X")?;
    let [directions, rows, columns] = b.dims_of(node.input(2)?, "R")?;
    let units = if stored == Stored::Quantized { rows } else { columns };
    ensure!(directions.may_equal(courses.len()), "R has {directions} directions, and the layer {}", courses.len());
    ensure!(node.get::<usize>("hidden_size")?.is_none_or(|size| units.may_equal(size)), "hidden_size does not fit R");
    let lengths = node.optional(4)?.filter(|&lengths| !is_everywhere(b, lengths, &time));
    let mut activations = Activations::read(node, kind.default_activations(), courses.len())?;

    let mut runs = Vec::new();
    for (direction, &backwards) in courses.iter().enumerate() {
        let cell =
            Direction::read(b, node, kind, stored, direction, activations.take(kind.default_activations().len())?)?;
        let mut states = Vec::new();
        for position in INITIAL_STATES..INITIAL_STATES + kind.states() {
            states.push(match node.optional(position)? {
                Some(state) => b.pick(state, usize::from(batch_first), direction)?,
                None => b.full(DType::F32, [&batch, &units], 0)?,
            });
        }
        let oriented = |b: &mut Builder, x| match lengths {
            _ if !backwards => Ok(x),
            Some(lengths) => reverse_prefixes(b, x, lengths),
            None => b.reverse(x, 1),
        };
        let input = oriented(b, x)?;
        let mut results = match lengths {
            None if cell.is_standard_lstm(b) => cell.fused_lstm(b, input, &states)?,
            _ => run(b, &cell, input, &states, lengths)?,
        };
        results[0] = oriented(b, results[0])?;
        runs.push(results);
    }

    let joined = |position: usize| {
        let parts = Vec::from_iter(runs.iter().map(|results| results[position]));
        match (position, batch_first) {
            (0, true) => b.stack(&parts, 2),
            (0, false) => b.stack(&parts, 2).and_then(|y| b.move_axis(y, 0, 2)),
            _ => b.stack(&parts, usize::from(batch_first)),
        }
    };
    (0..=kind.states()).map(joined).collect()
}

/// Whether every element is known to be `size`, as where an exporter writes out full lengths.
fn is_everywhere(b: &Builder, x: Value, size: &Dim) -> bool {
    let repeated = b.producer(x).filter(|node| matches!(node.op, Op::Broadcast(_) | Op::Tile(_)));
    b.known_dims(repeated.map_or(x, |node| node.inputs[0])).is_some_and(|dims| dims.iter().all(|dim| dim == size))
}

/// Runs a cell over `[batch, time, in]`, and gives `[batch, time, units]` and then the last states.
fn run(b: &mut Builder, cell: &Direction, x: Value, initial: &[Value], lengths: Option<Value>) -> Result<Vec<Value>> {
    let time_major = b.move_axis(x, 1, 0)?;
    let (inputs, time) = (cell.project_input(b, time_major)?, b.dim(x, 1)?);
    let lengths = lengths.map(|lengths| b.cast(lengths, DType::I32).and_then(|it| b.along(it, 0, 2))).transpose()?;
    let mut states = repeat(b, &time, initial, |b, step, before| {
        let input = b.take(inputs, step, 0)?;
        let mut after = cell.step(b, input, before)?;
        let mut output = after[0];
        if let Some(lengths) = lengths {
            let running = b.compare(Compare::Less, step, lengths)?;
            output = b.select(running, output, 0.0)?;
            for (after, &before) in after.iter_mut().zip(before) {
                *after = b.select(running, *after, before)?;
            }
        }
        after.push(output);
        Ok(after)
    })?;
    states.rotate_right(1);
    states[0] = b.move_axis(states[0], 0, 1)?;
    if let Some(lengths) = lengths {
        // As in ONNX Runtime, an empty sequence ends in zeros rather than in its initial state.
        for state in &mut states[1..] {
            *state = b.choose((lengths, Compare::Greater, 0), *state, 0.0)?;
        }
    }
    Ok(states)
}
