//! Every pass keeps the interpreter's results, on seeded random graphs.

use fastrand::Rng;
use tenon_ir::op::{Binary, Coordinates, Interpolation, Norm, PadMode, Pool, Reduce, Span, Unary, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Graph, Op, Result, Shape, Tensor, Type, Value, error};
use tenon_passes::rules::Rewriter;
use tenon_passes::{Goal, Pass};
use tenon_testing::{TestTarget, difference};

/// `TENON_GRAPHS` asks for more.
const GRAPHS: u64 = 400;
const MAX_ELEMENTS: usize = 2000;

struct Generator {
    b: Builder,
    random: Rng,
    values: Vec<Value>,
}

impl Generator {
    fn graph(seed: u64) -> Graph {
        let mut this = Self { b: tenon_eval::builder(), random: Rng::with_seed(seed), values: Vec::new() };
        // Equal dims and dims of 1 are where layouts get confused.
        let shape: Vec<usize> = (0..4).map(|_| this.pick(&[1, 2, 2, 3, 4, 4, 6])).collect();
        let input = this.b.input(Type::new(DType::F32, shape)).unwrap();
        this.values.push(input);
        for _ in 0..this.random.usize(4..20) {
            let x = if this.random.u8(..5) > 0 { *this.values.last().unwrap() } else { this.any() };
            match this.step(x) {
                Ok(y) if (1..MAX_ELEMENTS).contains(&this.sizes(y).iter().product()) => this.values.push(y),
                _ => {}
            }
        }
        let outputs = [*this.values.last().unwrap(), this.any()];
        let count = this.random.usize(1..=2);
        this.b.finish(&outputs[..count]).unwrap()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn any(&mut self) -> Value {
        self.values[self.random.usize(..self.values.len())]
    }

    /// An earlier value of the same shape.
    fn like(&mut self, x: Value) -> Value {
        let alike: Vec<Value> = self.values.iter().copied().filter(|&y| self.b.shape(y) == self.b.shape(x)).collect();
        self.pick(&alike)
    }

    fn sizes(&self, x: Value) -> Vec<usize> {
        self.b.shape(x).sizes().unwrap()
    }

    fn constant(&mut self, shape: Vec<usize>) -> Value {
        let values = (0..shape.iter().product()).map(|_: usize| self.random.f32() * 1.5 - 0.75).collect();
        self.b.constant(Tensor::new(shape, values))
    }

    fn step(&mut self, x: Value) -> Result<Value> {
        let (sizes, axis) = (self.sizes(x), self.random.usize(..self.b.rank(x)));
        let size = sizes[axis];
        match self.random.u8(..21) {
            0..=2 => {
                let mut perm: Vec<usize> = (0..sizes.len()).collect();
                self.random.shuffle(&mut perm);
                self.b.transpose(x, &perm)
            }
            3 | 4 => {
                let shape = self.regrouped(sizes, axis);
                self.b.reshape(x, shape)
            }
            5..=7 => {
                let along = self.random.usize(..=sizes.len());
                let constant = self.constant((0..sizes.len()).map(|i| if i == along { sizes[i] } else { 1 }).collect());
                let kind = self.pick(&[Binary::Add, Binary::Mul, Binary::Mul, Binary::Sub, Binary::Max, Binary::PRelu]);
                self.b.binary(kind, x, constant)
            }
            8 => {
                let (kind, other) = (self.pick(&[Binary::Add, Binary::Mul, Binary::Sub]), self.like(x));
                self.b.binary(kind, other, x)
            }
            9 => {
                let unary = [Unary::Sigmoid, Unary::Tanh, Unary::Neg].map(Op::Unary);
                let others = [Op::RELU, Op::RELU, Op::Softmax { axis, beta: 1.0 }];
                let norm = [Op::Normalize { kind: Norm::Standardize, axes: vec![axis], epsilon: 0.1 }];
                let op = self.pick(&[unary.as_slice(), &others, &norm].concat());
                self.b.emit(op, &[x])
            }
            10 => {
                let kind = self.pick(&[Reduce::Mean, Reduce::Max, Reduce::Sum]);
                let reduced = self.b.reduce(kind, x, &[axis], true)?;
                if self.random.bool() { Ok(reduced) } else { self.b.sub(x, reduced) }
            }
            11 => {
                let (start, step) = (self.random.usize(..size), self.pick(&[1, 1, 2, -1]));
                self.b.slice_span(x, axis, Span::python(&size.into(), Some(start.into()), None, step))
            }
            12 => {
                let other = self.like(x);
                self.b.concat(&[x, other], axis)
            }
            13 => {
                let parts = self.b.split(x, axis, &[Dim::from(size / 2), Dim::from(size - size / 2)])?;
                self.values.extend(parts.first().filter(|_| size > 1));
                Ok(parts[1])
            }
            14 => {
                let width = |i| [0, 1].map(|_| Dim::from(usize::from(i == axis)));
                let mode = self.pick(&[PadMode::Constant, PadMode::Constant, PadMode::Reflect]);
                self.b.emit(Op::Pad { mode, widths: (0..sizes.len()).map(width).collect() }, &[x])
            }
            15 => {
                let columns = self.random.usize(1..5);
                let weights = self.constant(vec![sizes[sizes.len() - 1], columns]);
                let product = self.b.matmul(x, weights)?;
                self.b.expand_rank(product, 1)
            }
            16 => {
                self.b.emit(Op::Tile((0..sizes.len()).map(|i| Dim::from(1 + usize::from(i == axis))).collect()), &[x])
            }
            _ if self.random.bool() => self.image_op(x),
            _ => {
                let x = self.b.channels_last(x)?;
                let y = self.image_op(x)?;
                self.b.channels_first(y)
            }
        }
    }

    /// The sizes with one axis split, merged with the next, or added.
    fn regrouped(&mut self, mut sizes: Vec<usize>, axis: usize) -> Shape {
        let part = self.pick(&[1, 2, 3]);
        if axis + 1 < sizes.len() && (sizes.len() > 4 || self.random.bool()) {
            sizes[axis] *= sizes.remove(axis + 1);
        }
        if sizes[axis].is_multiple_of(part) && sizes.len() < 6 && self.random.bool() {
            sizes[axis] /= part;
            sizes.insert(axis + self.random.usize(..2), part);
        }
        sizes.into()
    }

    fn image_op(&mut self, x: Value) -> Result<Value> {
        let [_, height, width, channels] = self.sizes(x)[..] else { return Err(error!("no image")) };
        let (taps, stride, dilation) =
            (self.pick(&[1, 1, 2, 3, 3, 7]), self.pick(&[1, 1, 2]), self.pick(&[1, 1, 1, 3]));
        let padding = self.pick(&[0, taps / 2, taps / 2 * dilation]);
        let window = vec![WindowAxis::new(taps, stride, dilation).padded(padding, padding); 2];
        let groups = self.pick(&[1, 1, channels]);
        let op = match self.random.u8(..8) {
            0 if dilation == 1 => Op::Pool { kind: self.pick(&[Pool::Max, Pool::Average]), window },
            1 => Op::Resize {
                interpolation: self.pick(&[Interpolation::Nearest, Interpolation::Linear]),
                coordinates: self.pick(&[Coordinates::Asymmetric, Coordinates::HalfPixel, Coordinates::AlignCorners]),
                size: [height, width].map(|size| Dim::from(size * self.random.usize(1..4))),
            },
            2 => Op::ConvTranspose { window, groups },
            _ => Op::Conv { window, groups },
        };
        if matches!(op, Op::Pool { .. } | Op::Resize { .. }) {
            return self.b.emit(op, &[x]);
        }
        let outputs = groups * self.pick(&[1, 1, 2]);
        let operands = [x, self.constant(vec![outputs, taps, taps, channels / groups]), self.constant(vec![outputs])];
        self.b.emit(op, &operands[..self.random.usize(2..=3)])
    }
}

#[test]
fn passes_keep_results() {
    let count = std::env::var("TENON_GRAPHS").map_or(GRAPHS, |count| count.parse().unwrap());
    let target = TestTarget::from_comments("; lacks normalize\n; rank 5", &[]);
    for seed in 0..count {
        let mut graph = Generator::graph(seed);
        for pass in Pass::ALL {
            let blame = |fault: &dyn std::fmt::Display| format!("seed {seed}, {}: {fault} in\n{graph}", pass.name);
            let after = pass.apply(graph.clone(), &target, Goal::Speed, &mut Rewriter::default());
            let after = after.and_then(|after| after.verify().map(|()| after));
            let after = after.unwrap_or_else(|error| panic!("{}", blame(&error)));
            if let Some(difference) = difference(&graph, &after, seed) {
                panic!("{}which became\n{after}", blame(&difference));
            }
            graph = after;
        }
    }
}
