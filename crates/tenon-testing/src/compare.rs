//! Compares two graphs on the interpreter.

use tenon_eval::Interpreter;
use tenon_ir::{DType, Graph, Tensor, Type};

use crate::model_of;

/// The size of every symbolic input dim.
const SYMBOL_SIZE: i64 = 6;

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
    Interpreter::new(&model_of(graph.clone())).run(inputs).unwrap_or_else(|error| panic!("{error} in\n{graph}"))
}

/// How the results of two graphs differ on random inputs, if they do by more than rounding.
pub fn difference(before: &Graph, after: &Graph, seed: u64) -> Option<String> {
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
