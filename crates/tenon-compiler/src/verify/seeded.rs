//! Draws inputs that suit a model: indices stay in range, masks are 0 or 1, and the outputs are finite.

use std::ops::{Range, RangeInclusive};

use fastrand::Rng;
use tenon_ir::{DType, Dim, Graph, Model, Op, Result, Shape, Tensor, Type, Value, error};

use super::VerifyOptions;
use super::ports::converted;

/// Sizes for dynamic dims other than the batch. Networks that halve and double an image need round ones.
const OPEN_SIZES: [usize; 6] = [32, 64, 224, 512, 4, 1];

struct Recipe {
    floats: Range<f64>,
    /// For integers whose use does not tell their range.
    integers: RangeInclusive<i64>,
}

/// From the most searching to the most harmless, which a logarithm, a divisor or a size still takes.
const RECIPES: [Recipe; 4] = [
    Recipe { floats: -1.0..1.0, integers: 1..=8 },
    Recipe { floats: 0.1..1.0, integers: 1..=2 },
    Recipe { floats: 1.0..2.0, integers: 1..=1 },
    Recipe { floats: 0.1..1.0, integers: 0..=0 },
];

/// The first draw on which the model gives finite outputs, or else the first on which it runs at all.
pub(crate) fn inputs(model: &Model, types: &[Type], options: &VerifyOptions) -> Result<Vec<Tensor>> {
    let shapes: Vec<Shape> = types.iter().map(|ty| ty.shape.clone()).collect();
    let open_sizes = if shapes.iter().all(Shape::is_static) { &OPEN_SIZES[..1] } else { &OPEN_SIZES };
    let mut fallback = None;
    for &open_size in open_sizes {
        let sizes = fixed(&shapes, open_size);
        let bytes = sizes.iter().map(|sizes| sizes.iter().map(|&size| size as f64).product::<f64>() * 8.0).sum::<f64>();
        for recipe in RECIPES.iter().filter(|_| bytes <= options.run.memory_limit as f64) {
            let mut rng = Rng::with_seed(options.seed);
            let drawn = model.graph.inputs().iter().zip(types).zip(&sizes).map(|((&input, ty), sizes)| {
                let tensor = recipe.draw(ty, sizes, use_of(&model.graph, input), &mut rng)?;
                converted(&tensor.retyped(ty.element())?, model.graph.ty(input))
            });
            let drawn: Vec<Tensor> = drawn.collect::<Result<_>>()?;
            match options.run.call(model, &drawn, 1, &mut |_, _| Ok(())) {
                Ok(outputs) if outputs.iter().all(is_finite) => return Ok(drawn),
                Ok(_) if !matches!(fallback, Some(Ok(_))) => fallback = Some(Ok(drawn)),
                Err(error) if fallback.is_none() => fallback = Some(Err(error)),
                _ => {}
            }
        }
        if matches!(fallback, Some(Ok(_))) {
            break;
        }
    }
    let fallback = fallback.unwrap_or_else(|| Err(error!("they are above the memory limit")));
    fallback.map_err(|error| {
        error.context("the model does not run on drawn inputs").with_help("give real ones with --inputs")
    })
}

/// The shapes with 1 for each dim that leads an input of several axes, and `open_size` for other dynamic dims.
fn fixed(shapes: &[Shape], open_size: usize) -> Vec<Vec<usize>> {
    let is_batch = |dim: &Dim| shapes.iter().any(|shape| shape.len() > 1 && shape[0] == *dim);
    let size = |dim: &Dim| dim.size().unwrap_or_else(|| if is_batch(dim) { 1 } else { open_size });
    shapes.iter().map(|shape| shape.iter().map(size).collect()).collect()
}

fn is_finite(tensor: &Tensor) -> bool {
    tensor.to_f32s().into_iter().all(f32::is_finite)
}

impl Recipe {
    fn draw(&self, ty: &Type, shape: &[usize], used_as: Use, rng: &mut Rng) -> Result<Tensor> {
        let dtype = ty.dtype;
        Type::new(dtype, shape).check()?;
        let count = shape.iter().product();
        if dtype.is_float() {
            let Range { start, end } = self.floats;
            return Ok(Tensor::from_f64s(dtype, shape, (0..count).map(|_| start + rng.f64() * (end - start))));
        }
        let whole = dtype.range().unwrap_or(0..=1);
        let range = match used_as {
            Use::Index(size) => 0..=(size - 1).clamp(0, *whole.end()),
            _ if ty.is_quantized() || dtype.size() == 1 && *self.integers.end() > 2 || dtype == DType::Bool => whole,
            // A mask of one element is more likely a length or a rate, for which 0 tests nothing.
            Use::Mask if count > 1 => 0..=1,
            Use::Mask | Use::Other => self.integers.clone(),
        };
        Ok(Tensor::from_i64s(dtype, shape, (0..count).map(|_| rng.i64(range.clone()))))
    }
}

enum Use {
    /// A position along an axis of this size.
    Index(i64),
    /// Turned into floats or booleans.
    Mask,
    Other,
}

/// Follows an integer input through the ops that move it or wrap it around.
fn use_of(graph: &Graph, input: Value) -> Use {
    let mut carries = vec![false; graph.value_count()];
    carries[input.index()] = graph.dtype(input).is_integer();
    let mut found = Use::Other;
    for node in graph.nodes() {
        let carried = |operand: usize| node.inputs.get(operand).is_some_and(|value| carries[value.index()]);
        let indexed = match node.op {
            Op::Gather { axis, .. } if carried(1) => &graph.shape(node.inputs[0])[axis..=axis],
            Op::GatherNd | Op::ScatterNd(_) if carried(1) => {
                let depth = graph.shape(node.inputs[1]).last().and_then(Dim::size).unwrap_or(0);
                graph.shape(node.inputs[0]).get(..depth).unwrap_or_default()
            }
            _ => &[],
        };
        // A dynamic dim may be as small as 1.
        if let Some(size) = indexed.iter().map(|dim| dim.known().unwrap_or(1)).min() {
            found = Use::Index(if let Use::Index(other) = found { size.min(other) } else { size });
        } else if (0..node.inputs.len()).any(carried) {
            if matches!((&node.op, &found), (Op::Cast(dtype), Use::Other) if !dtype.is_integer()) {
                found = Use::Mask;
            }
            let keeps = node.op.is_movement() || node.op.is_elementwise() || matches!(node.op, Op::Concat { .. });
            for &output in node.outputs.iter().filter(|&&output| keeps && graph.dtype(output).is_integer()) {
                carries[output.index()] = true;
            }
        }
    }
    found
}
