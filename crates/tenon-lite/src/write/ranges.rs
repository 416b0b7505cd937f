//! What is known of the values of integers, so that an index which is sure to lie inside its axis needs no check.

use std::collections::HashMap;

use tenon_ir::op::{Binary, Compare};
use tenon_ir::{DType, Dim, Graph, Node, Op, Symbol, Value};

/// The least and the greatest value that an element can have, as far as they are known.
#[derive(Clone, Default)]
pub(super) struct Range {
    low: Option<i64>,
    high: Option<Dim>,
}

impl Range {
    fn below(size: &Dim) -> Self {
        Self { low: Some(0), high: Some(size - 1) }
    }

    fn of_numbers(numbers: impl Iterator<Item = i64> + Clone) -> Self {
        Self { low: numbers.clone().min(), high: numbers.max().map(Dim::from) }
    }

    pub(super) fn is_below(&self, size: &Dim) -> bool {
        self.low >= Some(0) && self.high.as_ref().is_some_and(|high| high.is_below(size))
    }

    fn combined(&self, kind: Binary, other: &Self) -> Self {
        let highs = || self.high.iter().chain(&other.high).cloned();
        let known_sum = || {
            let [low, high] = [
                self.low?.checked_add(other.low?)?,
                self.high.as_ref()?.known()?.checked_add(other.high.as_ref()?.known()?)?,
            ];
            (i32::try_from(low).is_ok() && i32::try_from(high).is_ok())
                .then(|| Self::of_numbers([low, high].into_iter()))
        };
        match kind {
            Binary::Min => Self { low: self.low.min(other.low), high: highs().reduce(|a, b| a.min(b)) },
            Binary::Max => Self {
                low: self.low.max(other.low),
                high: self.high.as_ref().zip(other.high.as_ref()).map(|(a, b)| a.max(b)),
            },
            Binary::Add => known_sum().unwrap_or_default(),
            _ => Self::default(),
        }
    }
}

/// The ranges of a graph's `i32` and `i64` values, and of the symbols that it binds to them.
pub(super) struct Ranges<'a> {
    graph: &'a Graph,
    values: Vec<Range>,
    symbols: HashMap<&'a Symbol, Range>,
}

impl<'a> Ranges<'a> {
    /// `inputs` has what is known of the graph's first inputs.
    pub(super) fn new(graph: &'a Graph, inputs: &[Range]) -> Self {
        let mut ranges = Self { graph, values: vec![Range::default(); graph.value_count()], symbols: HashMap::new() };
        graph.inputs().iter().zip(inputs).for_each(|(input, range)| ranges.values[input.index()] = range.clone());
        for node in graph.nodes() {
            if let Op::Bind(symbol) = &node.op {
                ranges.symbols.insert(symbol, ranges.of(node.inputs[0]).clone());
            }
            for &result in &node.outputs {
                if matches!(graph.dtype(result), DType::I32 | DType::I64) && !graph.ty(result).is_quantized() {
                    ranges.values[result.index()] = ranges.of_result(node, result);
                }
            }
        }
        ranges
    }

    pub(super) fn of(&self, x: Value) -> &Range {
        &self.values[x.index()]
    }

    pub(super) fn of_dim(&self, dim: &Dim) -> Option<&Range> {
        self.symbols.get(dim.as_symbol()?)
    }

    fn of_result(&self, node: &Node, result: Value) -> Range {
        let (graph, operand) = (self.graph, |at: usize| self.of(node.inputs[at]));
        match &node.op {
            Op::Constant(tensor) => Range::of_numbers(tensor.to_i64s().iter().copied()),
            Op::Dims { values, .. } if values.len() == 1 => Range { low: None, high: Some(values[0].clone()) },
            Op::Iota { len, .. } => Range::below(len),
            Op::ArgReduce { axis, .. } => Range::below(&graph.shape(node.inputs[0])[*axis]),
            Op::TopK { .. } if result == node.outputs[1] => {
                graph.shape(node.inputs[0]).last().map(Range::below).unwrap_or_default()
            }
            Op::Cast(_) if graph.dtype(node.inputs[0]) == DType::Bool => Range::below(&2.into()),
            Op::Binary(kind) => operand(0).combined(*kind, operand(1)),
            op if op.is_movement() || *op == Op::Cast(DType::I64) => operand(0).clone(),
            _ => Range::default(),
        }
    }

    /// What holds for the variables of a loop each time that its body starts.
    pub(super) fn in_loop(&self, initial: &[Value], condition: &Graph, body: &Graph) -> Vec<Range> {
        let is_kept = |at: usize| body.outputs()[at] == body.inputs()[at];
        let kept = |at: usize| if is_kept(at) { self.of(initial[at]).clone() } else { Range::default() };
        let tested = Ranges::new(condition, &Vec::from_iter((0..initial.len()).map(kept)));
        let range = |at: usize| {
            let (variable, first) = (body.inputs()[at], self.of(initial[at]));
            let end = || tested.end_of(condition.inputs()[at], condition.outputs()[0]);
            match body.producer(body.outputs()[at]).map(|next| (&next.op, next.inputs.as_slice())) {
                Some((Op::Binary(Binary::Min), &[own, _])) if own == variable => Range { low: None, ..first.clone() },
                Some((Op::Binary(Binary::Add), &[own, step]))
                    if own == variable && body.as_constant(step).is_some_and(|step| step.splat() == Some(1.0)) =>
                {
                    end().map(|end| Range { low: first.low, high: Some(end - 1) }).unwrap_or_default()
                }
                _ => kept(at),
            }
        };
        (0..initial.len()).map(range).collect()
    }

    /// A number that the counter is below wherever the condition holds.
    fn end_of(&self, counter: Value, condition: Value) -> Option<&Dim> {
        let tests = |x: Value| self.graph.producer(x).map(|node| (&node.op, node.inputs.as_slice()));
        let both = tests(condition).filter(|(op, _)| **op == Op::Binary(Binary::And)).map(|(_, parts)| parts);
        both.unwrap_or(&[condition]).iter().find_map(|&test| match tests(test)? {
            (Op::Compare(Compare::Less), &[x, end]) if x == counter => self.of(end).high.as_ref(),
            _ => None,
        })
    }
}
