//! Seeded graphs of one op each, over all types, ranks and attributes, with inputs for them.

use fastrand::Rng;
use tenon_ir::op::*;
use tenon_ir::{Builder, DType, Dim, Element, Graph, Quant, Result, Shape, Tensor, Value};

pub(crate) struct Generator {
    b: Builder,
    random: Rng,
    inputs: Vec<Tensor>,
    /// Whether the inputs' sizes are left for run time.
    is_dynamic: bool,
}

impl Generator {
    /// `None` where the dice gave an op that is not valid.
    pub(crate) fn case(seed: u64, may_be_dynamic: bool) -> Option<(Graph, Vec<Tensor>)> {
        let mut random = Rng::with_seed(seed);
        let is_dynamic = random.u8(..4) == 0 && may_be_dynamic;
        let mut this = Self { b: tenon_eval::builder(), random, inputs: Vec::new(), is_dynamic };
        let outputs = match seed % 8 {
            0 | 1 => this.arithmetic(),
            2 | 3 => this.movement(),
            4 => this.indexing(),
            5 => this.along_axes(),
            6 => this.windows(),
            _ => this.layers(),
        };
        Some((this.b.finish(&outputs.ok()?).ok()?, this.inputs))
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn sizes(&mut self, least_rank: usize) -> Vec<usize> {
        let rank = self.pick(&[0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7]).max(least_rank);
        let choices: &[usize] = if rank > 4 { &[1, 2, 2, 3] } else { &[1, 2, 3, 4, 5, 6] };
        (0..rank).map(|_| self.pick(choices)).collect()
    }

    fn any_element(&mut self) -> Element {
        if self.random.bool() { self.real_element() } else { self.pick(DType::ALL).into() }
    }

    fn real_element(&mut self) -> Element {
        match self.random.u8(..10) {
            0 | 1 => Element::quantized(DType::I8, Quant::per_tensor(0.03, self.pick(&[-128, 0, 5]))),
            2 => Element::quantized(DType::I16, Quant::per_tensor(1.0 / 4096.0, 0)),
            _ => DType::F32.into(),
        }
    }

    fn tensor(&mut self, element: &Element, sizes: &[usize]) -> Tensor {
        let (dtype, count) = (element.dtype, sizes.iter().product::<usize>());
        let plain = match dtype.range() {
            Some(range) => {
                let is_wide = element.quant.is_some() || self.random.u8(..4) == 0;
                let range = if is_wide { range } else { (-9).max(*range.start())..=9 };
                Tensor::from_i64s(dtype, sizes, (0..count).map(|_| self.random.i64(range.clone())))
            }
            None if dtype == DType::Bool => Tensor::from_bools(sizes, (0..count).map(|_| self.random.bool())),
            None => Tensor::from_f64s(dtype, sizes, (0..count).map(|_| f64::from(self.random.i32(-96..96)) / 32.0)),
        };
        plain.retyped(element.clone()).unwrap()
    }

    /// Equal sizes share a symbol.
    fn dim(&self, size: usize) -> Dim {
        if self.is_dynamic && size > 1 { Dim::named(&format!("d{size}")) } else { size.into() }
    }

    /// An input whose last `known` axes have known sizes.
    fn feed(&mut self, tensor: Tensor, known: usize) -> Result<Value> {
        let symbolic = tensor.shape().len().saturating_sub(known);
        let dim = |(axis, &size): (usize, &usize)| if axis < symbolic { self.dim(size) } else { size.into() };
        let ty = tensor.ty().with_shape(tensor.shape().iter().enumerate().map(dim).collect::<Shape>());
        self.inputs.push(tensor);
        self.b.input(ty)
    }

    fn input(&mut self, element: &Element, sizes: &[usize], known: usize) -> Result<Value> {
        let tensor = self.tensor(element, sizes);
        self.feed(tensor, known)
    }

    fn input_or_constant(&mut self, tensor: Tensor, known: usize) -> Result<Value> {
        if self.random.u8(..3) == 0 { Ok(self.b.constant(tensor)) } else { self.feed(tensor, known) }
    }

    /// Some of the sizes replaced by 1.
    fn broadcastable(&mut self, sizes: &[usize]) -> Vec<usize> {
        let broadcasts = self.random.bool();
        sizes.iter().map(|&size| if broadcasts && self.random.bool() { 1 } else { size }).collect()
    }

    fn operand(&mut self, element: &Element, sizes: &[usize]) -> Result<Value> {
        let sizes = self.broadcastable(sizes);
        let tensor = self.tensor(element, &sizes);
        self.input_or_constant(tensor, 0)
    }

    fn arithmetic(&mut self) -> Result<Vec<Value>> {
        let (element, sizes) = (self.any_element(), self.sizes(0));
        let own_sizes = self.broadcastable(&sizes);
        let mut operands = vec![self.input(&element, &own_sizes, 0)?];
        let op = match self.random.u8(..12) {
            0..=2 => Op::Unary(self.pick(Unary::ALL)),
            3..=6 => Op::Binary(self.pick(Binary::ALL)),
            7 => Op::Compare(self.pick(Compare::ALL)),
            8 => Op::Select,
            9 => {
                let [min, max] = self.pick(&[[0.0, f32::INFINITY], [0.0, 6.0], [0.0, 1.0], [-1.0, 1.0], [-0.5, 2.0]]);
                self.pick(&[Op::Clamp { min, max }, Op::Clamp { min, max }, Op::LeakyRelu { alpha: 0.2 }])
            }
            // Outside an unsigned type's range, a float's conversion is not defined.
            10 if element.dtype.is_float() => Op::Cast(self.pick(&[DType::Bool, DType::I8, DType::I64, DType::F16])),
            10 => Op::Cast(self.pick(DType::ALL)),
            _ => {
                let quantized = self.real_element();
                self.pick(&[Op::Quantize(quantized), Op::Dequantize])
            }
        };
        if op == Op::Binary(Binary::Pow) && element.dtype.is_integer() {
            // What a power that overflows gives is not defined.
            let mut small = |range: std::ops::Range<i64>| {
                let numbers = (0..own_sizes.iter().product())
                    .map(|_: usize| self.random.i64(range.clone()).max(*element.dtype.range().unwrap().start()));
                Tensor::from_i64s(element.dtype, own_sizes.as_slice(), numbers)
            };
            let (base, exponent) = (small(-3..4), small(-1..5));
            operands = vec![self.feed(base, 0)?, self.input_or_constant(exponent, 0)?];
        } else if matches!(op, Op::Binary(_) | Op::Compare(_) | Op::Select) {
            operands.push(self.operand(&element, &sizes)?);
        }
        if op == Op::Select {
            operands.insert(0, self.operand(&DType::Bool.into(), &sizes)?);
        }
        self.with_fixed_scale(op, &operands)
    }

    /// Some integer kernels give their results in one scale only.
    fn with_fixed_scale(&mut self, op: Op, operands: &[Value]) -> Result<Vec<Value>> {
        let x = self.b.ty(operands[0]);
        let quant = match (&op, x.dtype) {
            _ if !x.is_quantized() => return self.b.emit_all(op, operands),
            (Op::Unary(Unary::Sigmoid | Unary::Tanh) | Op::Softmax { .. }, DType::I16) => {
                Quant::per_tensor(1.0 / 32768.0, 0)
            }
            (Op::Unary(Unary::Sigmoid) | Op::Softmax { .. }, _) => Quant::per_tensor(1.0 / 256.0, -128),
            (Op::Unary(Unary::Tanh), _) => Quant::per_tensor(1.0 / 128.0, 0),
            _ => return self.b.emit_all(op, operands),
        };
        Ok(vec![self.b.emit_as(op, operands, Element::quantized(x.dtype, quant))?])
    }

    fn movement(&mut self) -> Result<Vec<Value>> {
        let (element, mut sizes) = (self.any_element(), self.sizes(1));
        let (choice, axis) = (self.random.u8(..10), self.random.usize(..sizes.len()));
        if choice == 0 {
            sizes = vec![self.pick(&[1, 2]), 4, 6, 8];
        }
        let x = self.input(&element, &sizes, usize::from(choice == 0))?;
        let (shape, mut operands) = (self.b.shape(x).clone(), vec![x]);
        let op = match choice {
            0 => self.pick(&[Op::SpaceToDepth { block: 2 }, Op::DepthToSpace { block: 2 }]),
            1 => {
                let mut perm: Vec<usize> = (0..sizes.len()).collect();
                self.random.shuffle(&mut perm);
                Op::Transpose(perm)
            }
            2 => Op::Broadcast(
                shape.iter().map(|dim| if *dim == 1 { self.pick(&[1, 2, 7]).into() } else { dim.clone() }).collect(),
            ),
            3 | 4 => Op::Slice(shape.iter().map(|size| self.span(size)).collect()),
            5 => {
                for _ in 0..self.pick(&[1, 2, 6, 11]) {
                    sizes[axis] = self.random.usize(1..4);
                    operands.push(self.input(&element, &sizes, 0)?);
                }
                Op::Concat { axis }
            }
            6 => {
                let first = shape[axis].floor_div(2);
                Op::Split { axis, sizes: vec![first.clone(), &shape[axis] - first] }
            }
            7 => {
                let mode = self.pick(PadMode::ALL);
                if mode == PadMode::Constant && self.random.bool() {
                    let fill = self.tensor(&element, &[]);
                    operands.push(self.input_or_constant(fill, 0)?);
                }
                let mut width = |size: usize| Dim::from(self.pick(&[0, 0, 1, 3]).min(size - 1));
                Op::Pad { mode, widths: sizes.iter().map(|&size| [width(size), width(size)]).collect() }
            }
            8 => Op::Tile(sizes.iter().map(|_| self.pick(&[1, 1, 1, 2, 5]).into()).collect()),
            _ => {
                let part: Vec<usize> = sizes.iter().map(|&size| self.random.usize(1..=size)).collect();
                operands.push(self.input(&element, &part, 0)?);
                Op::UpdateSlice {
                    starts: sizes.iter().zip(part).map(|(size, len)| self.random.usize(..=size - len).into()).collect(),
                }
            }
        };
        self.b.emit_all(op, &operands)
    }

    fn span(&mut self, size: &Dim) -> Span {
        let mut bound = |choices: &[i64]| self.random.bool().then(|| self.pick(choices).into());
        let (start, end) = (bound(&[0, 1, -2, -4]), bound(&[-1, 3, 100]));
        match self.pick(&[1, 1, 1, 1, 2, 3, -1, -2]) {
            step @ 1.. => Span::python(size, start, end, step),
            step => Span::python(size, end, start, step),
        }
    }

    fn indexing(&mut self) -> Result<Vec<Value>> {
        let (element, sizes, dtype) = (self.any_element(), self.sizes(1), self.pick(&[DType::I32, DType::I64]));
        let (x, axis) = (self.input(&element, &sizes, 0)?, self.random.usize(..sizes.len()));
        let outer: Vec<usize> = (0..self.random.usize(..3)).map(|_| self.random.usize(1..4)).collect();
        if self.random.u8(..3) == 0 {
            let batch_dims = self.pick(&[0, 0, axis.min(2)]);
            let shape = [&sizes[..batch_dims], &outer].concat();
            let positions: Vec<i64> =
                (0..shape.iter().product()).map(|_: usize| self.random.i64(0..sizes[axis] as i64)).collect();
            let indices = self.input_or_constant(Tensor::from_i64s(dtype, shape, positions), 0)?;
            return self.b.emit_all(Op::Gather { axis, batch_dims }, &[x, indices]);
        }
        let indexed = sizes[..=axis].iter().cycle().take(outer.iter().product::<usize>() * (axis + 1));
        let positions: Vec<i64> = indexed.map(|&size| self.random.i64(0..size as i64)).collect();
        let indices =
            self.input_or_constant(Tensor::from_i64s(dtype, [&outer[..], &[axis + 1]].concat(), positions), 1)?;
        if self.random.u8(..3) == 0 {
            return self.b.emit_all(Op::GatherNd, &[x, indices]);
        }
        let (combine, updates) =
            (self.pick(Combine::ALL), self.input(&element, &[&outer, &sizes[axis + 1..]].concat(), 0)?);
        let is_defined = combine == Combine::Replace || (element.quant.is_none() && element.dtype != DType::Bool);
        self.b.emit_all(Op::ScatterNd(if is_defined { combine } else { Combine::Replace }), &[x, indices, updates])
    }

    fn along_axes(&mut self) -> Result<Vec<Value>> {
        let (element, sizes) = (self.any_element(), self.sizes(1));
        let (x, axis) = (self.input(&element, &sizes, 0)?, self.random.usize(..sizes.len()));
        let axes = (0..sizes.len()).filter(|&other| other == axis || self.random.u8(..3) == 0).collect();
        let op = match self.random.u8(..11) {
            0..=2 => Op::Reduce { kind: self.pick(Reduce::ALL), axes },
            3 => Op::ArgReduce { kind: self.pick(Extreme::ALL), axis, dtype: self.pick(&[DType::I32, DType::I64]) },
            4 => Op::CumSum { axis, exclusive: self.random.bool(), reverse: self.random.bool() },
            5 => Op::TopK { k: self.random.usize(1..=sizes[sizes.len() - 1]).into() },
            6 => Op::NonZero,
            7 => Op::Softmax { axis, beta: self.pick(&[1.0, 0.5]) },
            _ if !element.dtype.is_float() => Op::Reduce { kind: self.pick(Reduce::ALL), axes },
            8 => Op::LogSoftmax { axis },
            9 => Op::Normalize { kind: self.pick(Norm::ALL), axes, epsilon: 0.01 },
            _ => Op::Lrn { radius: self.random.usize(..3), bias: 1.5, alpha: 0.1, beta: 0.75 },
        };
        self.with_fixed_scale(op, &[x])
    }

    /// Weights and perhaps a bias, for `x`.
    fn parameters(&mut self, x: Value, sizes: &[usize]) -> Vec<Value> {
        let (element, filters) = (self.b.ty(x).element(), sizes[0]);
        let (weights, bias) = match element.quant.as_ref().and_then(|quant| quant.uniform()) {
            Some((scale, _)) => {
                let by_filter = |by: f32| (0..filters).map(|at| by * (1 + at) as f32 / 2048.0).collect();
                let [weights, bias] = [1.0, scale].map(|by| Quant::per_axis(by_filter(by), vec![0; filters], 0));
                let wide = if element.dtype == DType::I16 { DType::I64 } else { DType::I32 };
                let levels = Tensor::from_i64s(wide, [filters], (0..filters).map(|_| self.random.i64(-999..999)));
                let bias = levels.retyped(Element::quantized(wide, bias)).unwrap();
                let levels = (0..sizes.iter().product()).map(|_: usize| self.random.i64(-127..=127));
                (
                    Tensor::from_i64s(DType::I8, sizes, levels)
                        .retyped(Element::quantized(DType::I8, weights))
                        .unwrap(),
                    bias,
                )
            }
            None => (self.tensor(&element, sizes), self.tensor(&element, &[filters])),
        };
        [weights, bias].into_iter().take(self.random.usize(1..=2)).map(|tensor| self.b.constant(tensor)).collect()
    }

    fn windows(&mut self) -> Result<Vec<Value>> {
        let (element, axes, groups) = (self.real_element(), self.pick(&[1, 2, 2, 2, 2, 3]), self.pick(&[1, 1, 2, 3]));
        let (per_group, choice) = (self.pick(&[1, 2]), self.random.u8(..3));
        let mut sizes = vec![self.pick(&[1, 1, 2])];
        sizes.extend((0..axes).map(|_| self.random.usize(5..9)).chain([groups * per_group]));
        let x = self.input(&element, &sizes, 1)?;
        let style = self.random.u8(..3);
        let along = |axis: usize| {
            let plain =
                WindowAxis::new(self.pick(&[1, 2, 3, 3]), self.pick(&[1, 1, 2, 3]), self.pick(&[1, 1, 1, 1, 2]));
            let least = if choice == 2 { -1 } else { 0 };
            match style {
                0 => plain,
                1 if choice != 2 => plain.same(&self.b.shape(x)[axis]),
                _ => plain.padded(self.random.i64(least..plain.size as i64), self.random.i64(least..plain.size as i64)),
            }
        };
        let window: Vec<WindowAxis> = (1..=axes).map(along).collect();
        if choice == 0 {
            let kind = self.pick(Pool::ALL);
            return self.b.emit_all(Op::Pool { kind, window }, &[x]);
        }
        let taps = window.iter().map(|axis| axis.size);
        let sizes: Vec<usize> = [groups * self.pick(&[1, 2])].into_iter().chain(taps).chain([per_group]).collect();
        let operands = [vec![x], self.parameters(x, &sizes)].concat();
        let op = if choice == 1 { Op::Conv { window, groups } } else { Op::ConvTranspose { window, groups } };
        let y = self.b.emit(op, &operands)?;
        Ok(vec![if self.random.bool() { self.b.relu(y)? } else { y }])
    }

    fn layers(&mut self) -> Result<Vec<Value>> {
        let (element, [a, b, c]) = (self.real_element(), [(); 3].map(|()| self.random.usize(1..6)));
        match self.random.u8(..8) {
            0 | 1 => {
                let sizes = self.sizes(1);
                let x = self.input(&element, &sizes, 1)?;
                let operands = [vec![x], self.parameters(x, &[a, sizes[sizes.len() - 1]])].concat();
                self.b.emit_all(Op::FULLY_CONNECTED, &operands)
            }
            2 | 3 => {
                let element = self.pick(&[element.clone(), element, DType::I32.into()]);
                let (batch, transposed) = (self.sizes(2).split_off(2), [self.random.bool(), self.random.bool()]);
                let mut matrix = |rows: usize, columns: usize, is_transposed: bool| {
                    let sizes = [
                        self.broadcastable(&batch),
                        if is_transposed { vec![columns, rows] } else { vec![rows, columns] },
                    ];
                    self.input(&element, &sizes.concat(), 0)
                };
                let operands = [matrix(a, b, transposed[0])?, matrix(b, c, transposed[1])?];
                self.b.emit_all(Op::MatMul { transpose_a: transposed[0], transpose_b: transposed[1] }, &operands)
            }
            4..=6 => {
                // The 16-bit kernel's weights have only 10 bits, so no other form agrees with it.
                let element = if element.dtype == DType::I16 { DType::F32.into() } else { element };
                let batch = self.pick(&[1, 1, 2]);
                let x = self.input(&element, &[batch, a, b, c], 1)?;
                let is_multiple = self.random.bool();
                let size = [1, 2].map(|axis| {
                    let number = self.random.usize(1..8);
                    if is_multiple { &self.b.shape(x)[axis] * number } else { number.into() }
                });
                let (interpolation, coordinates) = (self.pick(Interpolation::ALL), self.pick(Coordinates::ALL));
                self.b.emit_all(Op::Resize { interpolation, coordinates, size }, &[x])
            }
            _ => {
                let float = DType::F32.into();
                let x = self.input(&float, &[a, b, c], 1)?;
                let states = [(); 2].map(|()| self.input(&float, &[a, 2], 1).and_then(|state| self.b.tanh(state)));
                let mut operands: Vec<Value> = [Ok(x)].into_iter().chain(states).collect::<Result<_>>()?;
                for sizes in [&[8, c][..], &[8, 2], &[8]] {
                    let tensor = self.tensor(&float, sizes);
                    operands.push(self.b.constant(tensor));
                }
                let cell_clip = self.pick(&[0.0, 0.5]);
                self.b.emit_all(Op::Lstm(Lstm { cell_clip, asymmetric: false }), &operands)
            }
        }
    }
}
