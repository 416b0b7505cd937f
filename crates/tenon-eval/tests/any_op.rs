//! Whatever inference accepts, the interpreter computes or refuses: empty tensors, absurd scales and NaNs included.

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use fastrand::Rng;
use tenon_ir::op::*;
use tenon_ir::{DType, Dim, Element, Op, Quant, Shape, Tensor, Type, infer};

const ROUNDS: u64 = 150_000;
const KINDS_OF_OP: usize = 38;

/// Operands mostly share a rank, an element and their sizes, or inference would accept next to nothing.
struct Draw {
    random: Rng,
    rank: usize,
    usual_size: usize,
}

impl Draw {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn size(&mut self) -> usize {
        if self.random.u8(..8) > 0 { self.usual_size } else { self.random.usize(..5) }
    }

    fn sizes(&mut self, count: usize) -> Vec<usize> {
        (0..count).map(|_| self.size()).collect()
    }

    fn dims(&mut self) -> Vec<Dim> {
        (0..self.rank).map(|_| self.offset()).collect()
    }

    fn offset(&mut self) -> Dim {
        self.pick(&[0, 0, 0, 1, 1, 2, 3, -1]).into()
    }

    fn axis(&mut self) -> usize {
        self.random.usize(..self.rank.max(1))
    }

    fn axes(&mut self) -> Vec<usize> {
        (0..self.rank).filter(|_| self.random.bool()).collect()
    }

    fn real(&mut self) -> f32 {
        self.pick(&[0.0, 1.0, -1.0, 0.02, 0.5, 3.0, 1e-30, 1e30, -1e9, f32::INFINITY, f32::NAN])
    }

    fn element(&mut self, dtype: DType, is_quantized: bool) -> Element {
        if !is_quantized {
            return dtype.into();
        }
        let scale = if self.random.bool() { self.pick(&[1.0 / 2048.0, 0.03, 1.0]) } else { self.real() };
        Element::quantized(dtype, Quant::per_tensor(scale, self.pick(&[0, 0, 0, 5, -128, 255, i32::MIN, i32::MAX])))
    }

    fn window(&mut self) -> Vec<WindowAxis> {
        let spatial = 2..self.rank;
        let axis = |_| {
            WindowAxis::new(self.size(), self.pick(&[1, 1, 2, 5]), self.pick(&[1, 1, 3]))
                .padded(self.offset(), self.offset())
        };
        spatial.map(axis).collect()
    }

    fn tensor(&mut self, element: Element, rank: usize) -> Option<Tensor> {
        let shape = self.sizes(rank);
        let (count, is_tame) = (shape.iter().product(), self.random.bool());
        let tensor = if element.dtype.is_float() {
            Tensor::from_f64s(element.dtype, shape, (0..count).map(|_| self.real().into()))
        } else {
            let wild = [0, 1, -1, 127, -128, 32767, -32768, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
            Tensor::from_i64s(
                element.dtype,
                shape,
                (0..count).map(|_| self.pick(if is_tame { &wild[..2] } else { &wild })),
            )
        };
        tensor.retyped(element).ok()
    }

    /// An op, and for each of its operands the rank and, unless it is the usual one, the type.
    fn op(&mut self, kind: usize) -> (Op, Vec<(usize, Option<DType>)>) {
        let (rank, flag, any) = (self.rank, self.random.bool(), self.pick(DType::ALL));
        let (x, indices) = ((rank, None), (self.random.usize(..3), Some(self.pick(&[DType::I32, DType::I64]))));
        let biased = |weights| [x, (weights, None), (1, flag.then_some(any))][..2 + kind % 2].to_vec();
        let op = match kind {
            0 => return (Op::Binary(self.pick(Binary::ALL)), vec![x, x]),
            1 => return (Op::Compare(self.pick(Compare::ALL)), vec![x, x]),
            2 => return (Op::Select, vec![(rank, Some(DType::Bool)), x, x]),
            3 => return (Op::Concat { axis: self.axis() }, vec![x, x]),
            4 => return (Op::UpdateSlice { starts: self.dims() }, vec![x, x]),
            5 => return (Op::Gather { axis: self.axis(), batch_dims: flag.into() }, vec![x, indices]),
            6 => return (Op::GatherNd, vec![x, indices]),
            7 => return (Op::ScatterNd(self.pick(Combine::ALL)), vec![x, indices, (self.axis(), None)]),
            8 | 9 => return (Op::Conv { window: self.window(), groups: self.pick(&[1, 1, 2]) }, biased(rank)),
            10 | 11 => return (Op::ConvTranspose { window: self.window(), groups: self.pick(&[1, 2]) }, biased(rank)),
            12 | 13 => return (Op::FullyConnected { asymmetric: flag }, biased(2)),
            14 => return (Op::MatMul { transpose_a: flag, transpose_b: self.random.bool() }, vec![x, x]),
            15 => return (Op::NonMaxSuppression { max: self.offset() }, [2, 1, 0, 0].map(|rank| (rank, None)).into()),
            16 => Op::Unary(self.pick(Unary::ALL)),
            17 => Op::Clamp { min: self.real(), max: self.real() },
            18 => Op::LeakyRelu { alpha: self.real() },
            19 => Op::Cast(any),
            20 => Op::Quantize(self.element(any, true)),
            21 => Op::Dequantize,
            22 => Op::Transpose(tenon_ir::permutation::moving(rank.max(1), self.axis(), self.axis())),
            23 => Op::Broadcast(Shape::from(self.sizes(rank))),
            24 => Op::Slice(
                (0..rank)
                    .map(|_| Span { start: self.offset(), len: self.offset(), step: self.pick(&[1, -1, 2]) })
                    .collect(),
            ),
            25 => Op::Split { axis: self.axis(), sizes: vec![self.offset(), self.offset()] },
            26 => Op::Pad {
                mode: self.pick(PadMode::ALL),
                widths: (0..rank).map(|_| [self.offset(), self.offset()]).collect(),
            },
            27 => Op::Tile(self.dims()),
            28 => self.pick(&[Op::SpaceToDepth { block: 2 }, Op::DepthToSpace { block: 2 }, Op::NonZero]),
            29 => Op::Reduce { kind: self.pick(Reduce::ALL), axes: self.axes() },
            30 => Op::ArgReduce { kind: self.pick(Extreme::ALL), axis: self.axis(), dtype: DType::I32 },
            31 => Op::CumSum { axis: self.axis(), exclusive: flag, reverse: self.random.bool() },
            32 => Op::TopK { k: self.offset() },
            33 => Op::Pool { kind: self.pick(Pool::ALL), window: self.window() },
            34 if flag => Op::Softmax { axis: self.axis(), beta: self.real() },
            34 => Op::LogSoftmax { axis: self.axis() },
            35 => Op::Normalize { kind: self.pick(Norm::ALL), axes: self.axes(), epsilon: self.real() },
            36 => Op::Lrn { radius: self.pick(&[0, 1, usize::MAX]), bias: self.real(), alpha: 1.0, beta: self.real() },
            _ => {
                let (interpolation, coordinates) = (self.pick(Interpolation::ALL), self.pick(Coordinates::ALL));
                Op::Resize { interpolation, coordinates, size: [self.offset(), self.offset()] }
            }
        };
        (op, vec![x])
    }
}

/// An op with operands and result types that inference accepts.
fn draw(seed: u64) -> Option<(Op, Vec<Tensor>, Vec<Type>)> {
    let mut random = Rng::with_seed(seed);
    let mut draw = Draw { rank: random.usize(..5), usual_size: random.usize(..5), random };
    let dtype = if draw.random.u8(..4) == 0 { DType::F32 } else { draw.pick(DType::ALL) };
    let is_quantized = dtype.is_integer() && draw.random.u8(..4) > 0;
    let (op, wanted) = draw.op(seed as usize % KINDS_OF_OP);

    let has_weights =
        matches!(op, Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. } | Op::MatMul { .. });
    let mut operands = Vec::new();
    for (position, (rank, own)) in wanted.into_iter().enumerate() {
        let element = match own {
            Some(own) => own.into(),
            None if has_weights && position == 1 && draw.random.bool() => draw.element(DType::I8, true),
            None => draw.element(dtype, is_quantized),
        };
        operands.push(draw.tensor(element, rank)?);
    }
    let types: Vec<Type> = operands.iter().map(Tensor::ty).collect();
    let mut results = infer(&op, &types.iter().collect::<Vec<_>>()).ok()?;
    if op.requantizes() && results[0].is_quantized() && draw.random.bool() {
        let dtype = if draw.random.u8(..4) > 0 { dtype } else { draw.pick(&[DType::I8, DType::I16, DType::I32]) };
        results[0] = results[0].with_element(draw.element(dtype, true));
    }
    results[0].check().ok().map(|()| (op, operands, results))
}

#[test]
fn every_op_gives_its_inferred_types_or_an_error() {
    let (mut computed, mut failures) = (BTreeSet::new(), Vec::new());
    for (seed, (op, operands, results)) in (0..ROUNDS).filter_map(|seed| Some((seed, draw(seed)?))) {
        let outcome = catch_unwind(std::panic::AssertUnwindSafe(|| {
            let tensors = tenon_eval::evaluate(&op, &operands.iter().collect::<Vec<_>>(), &results).ok()?;
            for (tensor, ty) in tensors.iter().zip(&results) {
                assert!(tensor.dtype() == ty.dtype && tensor.ty().shape.may_equal(&ty.shape), "{tensor:?} is no {ty}");
            }
            Some(seed as usize % KINDS_OF_OP)
        }));
        match outcome {
            Ok(kind) => computed.extend(kind),
            Err(_) => failures.push(format!("seed {seed}: {op:?} on {operands:?} to {}", results[0])),
        }
    }
    assert!(failures.is_empty(), "{} failures, such as {:#?}", failures.len(), &failures[..failures.len().min(5)]);
    assert_eq!(computed, (0..KINDS_OF_OP).collect(), "some kinds of op were never computed");
}
