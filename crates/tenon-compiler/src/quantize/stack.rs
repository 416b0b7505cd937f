//! How an array's shape holds samples of an input's.

use tenon_ir::limits::MAX_DIM;
use tenon_ir::{Dim, Error, Result, Shape, error, permutation};

/// Samples that lie one after another in an array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Stack {
    pub(super) count: usize,
    pub(super) sample: Vec<usize>,
}

/// The stack in each of the arrays that go together, given as the input's name and shape, and the array's shape.
pub(super) fn stacks(arrays: &[(&str, &Shape, &[usize])]) -> Result<Vec<Stack>> {
    let find = |rows: &dyn Fn(usize) -> usize| -> Result<Vec<Stack>> {
        let find = |&(name, input, array): &(&str, &Shape, &[usize])| {
            stack(input, array, rows).ok_or_else(|| misfit(name, input, array))
        };
        arrays.iter().map(find).collect()
    };
    // Where an input's first dim is dynamic, a sample is one row, unless another input says that there are fewer.
    let by_rows = find(&|_| 1)?;
    let fewest = by_rows.iter().map(|stack| stack.count).min().unwrap_or(0);
    let found = find(&|rows| if rows.is_multiple_of(fewest) { (rows / fewest.max(1)).max(1) } else { 1 })?;
    if found.iter().any(|stack| stack.count != fewest) {
        let counts: Vec<String> =
            arrays.iter().zip(&found).map(|((name, ..), stack)| format!("{} for {name:?}", stack.count)).collect();
        return Err(error!("the inputs have different numbers of samples: {}", counts.join(", ")));
    }
    Ok(found)
}

/// `rows` turns the length of the array's first axis into that of a sample's, where the input does not fix it.
fn stack(input: &Shape, array: &[usize], rows: &dyn Fn(usize) -> usize) -> Option<Stack> {
    // A dim is signed, so a size that a header claims may not fit one.
    array.iter().all(|&size| size <= MAX_DIM as usize).then_some(())?;
    let fits = |sample: &[usize]| input.may_equal(&Shape::from(sample));
    let Some((&first, rest)) = array.split_first() else {
        return input
            .sizes()
            .filter(|sizes| sizes.iter().all(|&size| size == 1))
            .map(|sample| Stack { count: 1, sample });
    };
    if fits(rest) {
        return Some(Stack { count: first, sample: rest.to_vec() });
    }
    let batch = input.first().map_or(1, |dim| dim.size().unwrap_or_else(|| rows(first)));
    let sample = [&[batch], rest].concat();
    if fits(&sample) && (first >= batch || first == 0) {
        return Some(Stack { count: first.checked_div(batch)?, sample });
    }
    // Axes of size 1 may be left out, since that leaves the elements in their order.
    let size = |(axis, dim): (usize, &Dim)| dim.size().or((axis == 0).then_some(1));
    let sample: Vec<usize> = input.iter().enumerate().map(size).collect::<Option<_>>()?;
    let is_sample =
        |shape: &[usize]| shape.iter().filter(|&&size| size != 1).eq(sample.iter().filter(|&&size| size != 1));
    let count = (is_sample(array).then_some(1)).or(is_sample(rest).then_some(first))?;
    Some(Stack { count, sample })
}

fn misfit(name: &str, input: &Shape, array: &[usize]) -> Error {
    let error = error!("the input {name:?} has the shape {input}, and its array has the shape {}", Shape::from(array));
    // An image's three axes come last, after those that count samples.
    let moved = |from, to| {
        let order = permutation::moving(array.len(), array.len() - from, array.len() - to);
        stack(input, &permutation::apply(array, &order), &|_| 1).map(|_| order)
    };
    let (layouts, order) = match (array.len() >= 3).then(|| (moved(1, 3), moved(3, 1))) {
        Some((Some(order), _)) => ("channels-last, and the model takes channels-first", order),
        Some((_, Some(order))) => ("channels-first, and the model takes channels-last", order),
        _ => return error.with_help("stack the samples along the batch axis, or along a new first axis"),
    };
    error!("{}: the array's layout is {layouts}", error.cause()).with_help(format!("save array.transpose({order:?})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(text: &str) -> Shape {
        let graph: tenon_ir::Graph = format!("%x = input f32{text}\nreturn %x").parse().unwrap();
        graph.shape(graph.inputs()[0]).clone()
    }

    #[test]
    fn samples_are_found_however_they_are_stacked() {
        let cases: [(&str, &[usize], usize, &[usize]); 9] = [
            ("[1,3,8,8]", &[5, 3, 8, 8], 5, &[1, 3, 8, 8]),
            ("[1,3,8,8]", &[5, 1, 3, 8, 8], 5, &[1, 3, 8, 8]),
            ("[1,3,8,8]", &[3, 8, 8], 1, &[1, 3, 8, 8]),
            ("[1,1,8,8]", &[5, 8, 8], 5, &[1, 1, 8, 8]),
            ("[4,6]", &[10, 6], 2, &[4, 6]),
            ("[n,t]", &[5, 7], 5, &[1, 7]),
            ("[n,t]", &[5, 2, 7], 5, &[2, 7]),
            ("[]", &[5], 5, &[]),
            ("[1,6]", &[0, 6], 0, &[1, 6]),
        ];
        for (input, array, count, sample) in cases {
            let expected = Stack { count, sample: sample.to_vec() };
            assert_eq!(stacks(&[("x", &shape(input), array)]).unwrap(), [expected], "{array:?} for {input}");
        }
    }

    #[test]
    fn a_fixed_input_tells_how_many_rows_a_dynamic_one_has() {
        let found = stacks(&[("x", &shape("[t,4]"), &[6, 4]), ("y", &shape("[1,2]"), &[2, 2])]).unwrap();
        assert_eq!(found[0], Stack { count: 2, sample: vec![3, 4] });
        let error = stacks(&[("x", &shape("[1,4]"), &[3, 4]), ("y", &shape("[1,2]"), &[2, 2])]).unwrap_err();
        assert!(error.cause().ends_with(r#"3 for "x", 2 for "y""#), "{error}");
    }
}
