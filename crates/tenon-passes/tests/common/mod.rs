//! What the tests of the passes share.

use tenon_eval::Interpreter;
use tenon_ir::target::{Rewrite, Support, Target, Tuning};
use tenon_ir::{DType, Graph, Model, Op, Tensor, Type, Value};

/// The size of every symbolic input dim.
const SYMBOL_SIZE: i64 = 6;

/// A target that takes everything, but for what it is told to lack. It has a delegate's preferences.
#[derive(Default)]
pub(crate) struct TestTarget {
    lacks: Vec<String>,
    rank: Option<usize>,
    widened: Vec<(DType, DType)>,
}

impl TestTarget {
    pub(crate) fn from_comments(text: &str) -> Self {
        let mut target = Self::default();
        let dtype = |name: &str| *DType::ALL.iter().find(|dtype| dtype.name() == name).unwrap();
        for line in text.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [";", "lacks", ref ops @ ..] => target.lacks.extend(ops.iter().map(ToString::to_string)),
                [";", "rank", rank] => target.rank = rank.parse().ok(),
                [";", "computes", from, "as", to] => target.widened.push((dtype(from), dtype(to))),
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

    fn tuning(&self) -> Tuning {
        Tuning { depthwise_taps: Some(25), delegated: true, ..Tuning::default() }
    }
}

fn random_input(ty: &Type, random: &mut fastrand::Rng) -> Tensor {
    let shape: Vec<usize> = ty.shape.iter().map(|dim| dim.evaluate(&|_| Some(SYMBOL_SIZE)).unwrap() as usize).collect();
    let values = (0..shape.iter().product()).map(|_: usize| match ty.dtype {
        DType::F16 | DType::F32 => random.f64() * 8.0 - 4.0,
        _ if ty.is_quantized() => f64::from(random.i8(..)),
        // Small enough to be indices.
        _ => f64::from(random.u8(..2)),
    });
    Tensor::from_f64s(ty.dtype, shape.clone(), values).retyped(ty.element()).unwrap()
}

fn run(graph: &Graph, inputs: &[Tensor]) -> Vec<Tensor> {
    let names = |count: usize| (0..count).map(|position| position.to_string());
    let model = Model::new(graph.clone(), names(inputs.len()), names(graph.outputs().len()));
    Interpreter::new(&model).run(inputs).unwrap_or_else(|error| panic!("{error} in\n{graph}"))
}

/// How the results of two graphs differ on random inputs, if they do by more than rounding.
pub(crate) fn difference(before: &Graph, after: &Graph, seed: u64) -> Option<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let inputs: Vec<Tensor> = before.types(before.inputs()).iter().map(|ty| random_input(ty, &mut random)).collect();
    run(before, &inputs).iter().zip(run(after, &inputs)).find_map(|(expected, actual)| {
        let (wanted, got) = (expected.to_f32s(), actual.to_f32s());
        let largest =
            wanted.iter().filter(|value| value.is_finite()).fold(1.0, |largest, value| value.abs().max(largest));
        let tolerance = match expected.dtype() {
            DType::F32 => 1e-4 * largest,
            DType::F16 => 4e-3 * largest,
            _ => 0.0,
        };
        let close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() <= tolerance || (a.is_nan() && b.is_nan());
        let same = expected.ty() == actual.ty() && wanted.iter().zip(&got).all(close);
        (!same).then(|| format!("expected {expected:?}, and got {actual:?}"))
    })
}
