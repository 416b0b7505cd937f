//! A counted loop that carries states and stacks a row from each step. Its size does not grow with the count.

use tenon_ir::{Builder, DType, Dim, Result, Value, ensure};

/// Runs `step` on its number, an `i32` scalar, and the states.
///
/// `step` gives the new states and then its rows. The result is the last states, and then each row stacked
/// along a new first axis.
pub fn repeat<C: AsMut<Builder>>(
    context: &mut C,
    count: &Dim,
    initial: &[Value],
    step: impl FnMut(&mut C, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    unroll_or_repeat(context, count, 1, initial, step)
}

/// As [`repeat`], with no loop for a count that is known and at most `unrolled`.
pub fn unroll_or_repeat<C: AsMut<Builder>>(
    context: &mut C,
    count: &Dim,
    unrolled: usize,
    initial: &[Value],
    mut step: impl FnMut(&mut C, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let states = initial.len();
    let zero = context.as_mut().operand(DType::I32, 0);
    let mut steps = vec![step(context, zero, initial)?];
    ensure!(steps[0].len() >= states, "a step gives {} values, for {states} states", steps[0].len());
    if let Some(count) = count.size().filter(|count| (1..=unrolled).contains(count)) {
        for done in 1..count {
            let number = context.as_mut().operand(DType::I32, done as i64);
            steps.push(step(context, number, &steps[done - 1][..states])?);
        }
        let mut results = steps[count - 1][..states].to_vec();
        for row in states..steps[0].len() {
            results.push(context.as_mut().stack(&Vec::from_iter(steps.iter().map(|step| step[row])), 0)?);
        }
        return Ok(results);
    }

    // The first step was built only for the types of its rows.
    let b = context.as_mut();
    let mut variables = initial.to_vec();
    for &row in &steps[0][states..] {
        variables.push(empty_stack(b, row, count)?);
    }
    if *count == 0 {
        return Ok(variables);
    }
    Builder::counted_loop(context, count, &variables, |context, number, variables| {
        let mut results = step(context, number, &variables[..states])?;
        let b = context.as_mut();
        for (row, &stack) in results[states..].iter_mut().zip(&variables[states..]) {
            let update = as_row_of(b, *row, stack)?;
            *row = b.update_at(stack, 0, number, update)?;
        }
        Ok(results)
    })
}

/// Zeros, with room for `count` rows like this one.
pub fn empty_stack(b: &mut Builder, row: Value, count: &Dim) -> Result<Value> {
    b.full(b.dtype(row), [std::slice::from_ref(count), b.shape(row)].concat(), 0)
}

pub fn as_row_of(b: &mut Builder, row: Value, stack: Value) -> Result<Value> {
    b.reshape(row, b.shape(stack).with(0, 1))
}
