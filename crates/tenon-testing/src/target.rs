//! A target that a test describes in comments.

use tenon_ir::{DType, Graph, Op, Type, Value};
use tenon_passes::Goal;
use tenon_passes::rules::Rule;
use tenon_passes::target::{Rewrite, Support, Target};

/// A target that takes everything, but for what it is told to lack.
#[derive(Default)]
pub struct TestTarget {
    lacks: Vec<String>,
    rank: Option<usize>,
    widened: Vec<(DType, DType)>,
    is_half: bool,
    needs_fixed_shapes: bool,
    rules: Vec<Rule>,
}

impl TestTarget {
    pub fn from_comments(text: &str, rules: &[Rule]) -> Self {
        let mut target = Self { rules: rules.to_vec(), ..Self::default() };
        let dtype = |name: &str| *DType::ALL.iter().find(|dtype| dtype.name() == name).unwrap();
        for line in text.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [";", "lacks", ref ops @ ..] => target.lacks.extend(ops.iter().map(ToString::to_string)),
                [";", "fixed", "shapes"] => target.needs_fixed_shapes = true,
                [";", "rank", rank] => target.rank = rank.parse().ok(),
                [";", "computes", from, "as", to] => target.widened.push((dtype(from), dtype(to))),
                [";", "in", "half"] => target.is_half = true,
                _ => {}
            }
        }
        target
    }
}

impl Target for TestTarget {
    fn name(&self) -> &str {
        "the test"
    }

    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support {
        let types: Vec<&Type> = graph.types(operands).into_iter().chain(results).collect();
        let widened = self.widened.iter().find(|(from, _)| types.iter().any(|ty| ty.dtype == *from));
        match (self.rank, widened) {
            _ if self.lacks.iter().any(|name| name == op.name()) => Support::Decompose,
            _ if matches!(op, Op::Constant(_) | Op::Reshape(_)) => Support::Kernel,
            (Some(rank), _) if types.iter().any(|ty| ty.rank() > rank) => Support::Rewrite(Rewrite::LowerRank(rank)),
            (_, Some(&(_, to))) if !matches!(op, Op::Cast(_)) => Support::Rewrite(Rewrite::ComputeAs(to)),
            _ => Support::Kernel,
        }
    }

    fn computes_in_half(&self) -> bool {
        self.is_half
    }

    fn has_dynamic_shapes(&self) -> bool {
        !self.needs_fixed_shapes
    }

    fn rules(&self, _: Goal) -> Vec<Rule> {
        self.rules.clone()
    }
}
