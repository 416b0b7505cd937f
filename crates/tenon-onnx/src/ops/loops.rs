//! Loop and Scan.

use tenon_ir::resolve_axis;
use tenon_ops::{as_row_of, empty_stack, repeat};

use super::prelude::*;
use crate::node::{entries, tensors};
use crate::proto::GraphProto;

pub(super) const OPERATORS: Table = &[("Loop", General(general_loop)), ("Scan", General(scan))];

/// A loop that carries a sequence is built one iteration at a time, since the sequence's length must be known.
const MAX_UNROLLED_ITERATIONS: i64 = 4096;

struct Loop<'m> {
    body: &'m GraphProto,
    /// An `i64` scalar.
    limit: Option<Value>,
    /// Without one, the loop ignores the condition that its body gives.
    condition: Option<Value>,
}

/// What one iteration of a loop gives.
struct Iteration {
    goes_on: Value,
    /// The carried values, and then the rows of the scan outputs.
    results: Vec<Entry>,
}

fn general_loop<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let mut scalar = |position| node.optional(position)?.map(|value| importer.b.scalar(value)).transpose();
    let it = Loop { body: node.required("body")?, limit: scalar(0)?, condition: scalar(1)? };
    let (carried, given) = (node.entries(2), it.body.output.len());
    ensure!(given > carried.len(), "the body gives {given} values, for a condition and {} carried ones", carried.len());
    ensure!(it.limit.or(it.condition).is_some(), "it has neither a count nor a condition, so it never ends");
    match tensors(&carried) {
        Ok(carried) => it.rolled(importer, &carried).map(entries),
        Err(_) => it.unrolled(importer, carried),
    }
}

impl<'m> Loop<'m> {
    fn iteration(&self, importer: &mut Importer<'m>, number: Value, carried: Vec<Entry>) -> Result<Iteration> {
        let (number, yes) = (importer.b.cast(number, DType::I64)?, importer.b.operand(DType::Bool, 1));
        let mut results = importer.subgraph(self.body, [entries([number, yes]), carried].concat())?;
        let verdict = results.remove(0).tensor()?;
        Ok(Iteration { goes_on: if self.condition.is_some() { importer.b.scalar(verdict)? } else { yes }, results })
    }

    fn rolled(&self, importer: &mut Importer<'m>, initial: &[Value]) -> Result<Vec<Value>> {
        let (zero, yes) = (importer.b.operand(DType::I64, 0), importer.b.operand(DType::Bool, 1));
        let mut variables = [&[zero, self.condition.unwrap_or(yes)], initial].concat();
        let first_stack = variables.len();
        if self.body.output.len() > 1 + initial.len() {
            // A first iteration is built only for the types of its rows.
            let first = self.iteration(importer, zero, entries(initial.to_vec()))?;
            for row in tensors(&first.results[initial.len()..])? {
                variables.push(empty_stack(&mut importer.b, row, &Dim::ZERO)?);
            }
        }
        let mut is_counted = importer.b.as_bool(variables[1]) == Some(true);
        let goes_on = |importer: &mut Importer, variables: &[Value]| match self.limit {
            Some(limit) => {
                let within = importer.b.compare(Compare::Less, variables[0], limit)?;
                importer.b.and(within, variables[1])
            }
            None => Ok(variables[1]),
        };
        let mut results = Builder::while_loop(importer, &variables, goes_on, |importer, variables| {
            let iteration = self.iteration(importer, variables[0], entries(variables[2..first_stack].to_vec()))?;
            let b = &mut importer.b;
            is_counted &= b.as_bool(iteration.goes_on) == Some(true);
            let mut next = [vec![b.add(variables[0], 1)?, iteration.goes_on], tensors(&iteration.results)?].concat();
            for (row, &stack) in next.iter_mut().zip(variables).skip(first_stack) {
                let last = as_row_of(b, *row, stack)?;
                *row = b.concat(&[stack, last], 0)?;
            }
            Ok(next)
        })?;

        // With a count that is known beforehand, the rows go into stacks of a fixed size.
        match self.limit.and_then(|limit| importer.b.known_dims(limit)).as_deref() {
            Some([count]) if is_counted && count.is_at_most(i32::MAX) => {
                repeat(importer, &count.max(0), initial, |importer, number, carried| {
                    tensors(&self.iteration(importer, number, entries(carried.to_vec()))?.results)
                })
            }
            _ => Ok(results.split_off(2)),
        }
    }

    fn unrolled(&self, importer: &mut Importer<'m>, mut carried: Vec<Entry>) -> Result<Vec<Entry>> {
        let known = |b: &mut Builder, value| b.known_int(value, "the count of a loop that carries a sequence");
        let limit = self.limit.map_or(Ok(i64::MAX), |limit| known(&mut importer.b, limit))?;
        let (mut goes_on, mut rows) = (self.condition, vec![Vec::new(); self.body.output.len() - 1 - carried.len()]);
        for number in 0..limit {
            if goes_on.map(|condition| known(&mut importer.b, condition)).transpose()? == Some(0) {
                break;
            }
            ensure!(
                number < MAX_UNROLLED_ITERATIONS,
                "it carries a sequence for more than {MAX_UNROLLED_ITERATIONS} iterations"
            );
            let (number, count) = (importer.b.operand(DType::I64, number), carried.len());
            let mut iteration = self.iteration(importer, number, carried)?;
            rows.iter_mut().zip(tensors(&iteration.results.split_off(count))?).for_each(|(rows, row)| rows.push(row));
            (goes_on, carried) = (Some(iteration.goes_on), iteration.results);
        }
        for rows in rows {
            carried.push(Entry::Tensor(importer.b.stack(&rows, 0)?));
        }
        Ok(carried)
    }
}

/// The axis that a tensor is scanned along, and whether backwards.
type Course = (i64, bool);

fn courses(node: &Node, axes: &str, directions: &str, count: usize) -> Result<Vec<Course>> {
    let list = |name| {
        let list = node.get::<&[i64]>(name)?.map_or_else(|| vec![0; count], <[i64]>::to_vec);
        ensure!(list.len() == count, "the attribute {name:?} has {} entries, and needs {count}", list.len());
        Ok(list)
    };
    Ok(list(axes)?.into_iter().zip(list(directions)?).map(|(axis, direction)| (axis, direction != 0)).collect())
}

fn scan<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    if node.opset >= 9 {
        return scan_one(importer, node, &node.all_inputs()?, "scan_input_directions").map(entries);
    }
    // In opset 8 every tensor has a batch axis in front.
    node.refuse_input(0, "sequence_lens")?;
    let batched = tensors(&node.entries(1))?;
    let batch = importer.b.dim(node.input(1)?, 0)?;
    let results = repeat(importer, &batch, &[], |importer, item, _| {
        let operands = batched.iter().map(|&all| importer.b.take(all, item, 0)).collect::<Result<Vec<_>>>()?;
        scan_one(importer, node, &operands, "directions")
    });
    results.map(entries)
}

fn scan_one<'m>(
    importer: &mut Importer<'m>,
    node: &Node<'m>,
    operands: &[Value],
    directions: &str,
) -> Result<Vec<Value>> {
    let (body, scanned): (&GraphProto, _) = (node.required("body")?, node.count("num_scan_inputs", None)?);
    ensure!(scanned <= operands.len(), "num_scan_inputs is {scanned}, and there are {} inputs", operands.len());
    let (initial, scanned) = operands.split_at(operands.len() - scanned);
    let b = &mut importer.b;
    let mut sequences = Vec::new();
    for (&x, (axis, backwards)) in scanned.iter().zip(courses(node, "scan_input_axes", directions, scanned.len())?) {
        let x = b.move_axis(x, resolve_axis(axis, b.rank(x))?, 0)?;
        sequences.push(if backwards { b.reverse(x, 0)? } else { x });
    }
    let length = b.dim(sequences[0], 0)?;
    ensure!(sequences.iter().all(|&x| b.shape(x)[0].may_equal(&length)), "the scanned inputs differ in length");

    let mut results = repeat(importer, &length, initial, |importer, step, states| {
        let rows = sequences.iter().map(|&x| importer.b.take(x, step, 0)).collect::<Result<Vec<_>>>()?;
        tensors(&importer.subgraph(body, entries([states, &rows].concat()))?)
    })?;
    let (b, stacks) = (&mut importer.b, &mut results[initial.len()..]);
    let courses = courses(node, "scan_output_axes", "scan_output_directions", stacks.len())?;
    for (stack, (axis, backwards)) in stacks.iter_mut().zip(courses) {
        let ordered = if backwards { b.reverse(*stack, 0)? } else { *stack };
        *stack = b.move_axis(ordered, 0, resolve_axis(axis, b.rank(ordered))?)?;
    }
    Ok(results)
}
