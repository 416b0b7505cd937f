//! Draws each op's attributes and operands. The matches name every opcode, so a new op cannot go untested.

use tenon_ir::op::*;
use tenon_ir::{DType, Dim, Element, Quant, Result, Tensor, Value, bail, ensure};

use super::{Generator, Style};

const FLOAT: Element = Element { dtype: DType::F32, quant: None };

impl Generator {
    /// An input that the op is likely to take.
    pub(super) fn first_operand(&mut self, opcode: Opcode) -> Result<Value> {
        use Opcode::*;
        let [a, b, c] = [(); 3].map(|()| self.size(&[1, 2, 3, 4, 5]));
        let batch = self.size(&[1, 1, 2]);
        let (element, sizes, known) = match opcode {
            Unary | Binary | Compare | Select | Clamp | LeakyRelu | Cast | Quantize | Dequantize | Retype | Require => {
                (self.any_element(), self.sizes(0), 0)
            }
            Conv | ConvTranspose | Pool => {
                let spatial: Vec<usize> =
                    (0..self.pick(&[1, 2, 2, 2, 2, 3])).map(|_| self.size(&[5, 6, 7, 8])).collect();
                (self.real_element(), [&[batch], &spatial[..], &[self.size(&[1, 2, 3, 4, 6])]].concat(), 1)
            }
            // The 16-bit kernel's weights have only 10 bits, so no other form agrees with it.
            Resize => (
                Some(self.real_element()).filter(|it| it.dtype != DType::I16).unwrap_or(FLOAT),
                vec![batch, a, b, c],
                1,
            ),
            SpaceToDepth | DepthToSpace => (self.any_element(), vec![batch, 4, 6, 8], 1),
            FullyConnected => (self.real_element(), self.sizes(1), 1),
            MatMul if self.one_in(3) => (DType::I32.into(), self.sizes(2), 0),
            MatMul => (self.real_element(), self.sizes(2), 0),
            LogSoftmax | Normalize | Lrn if self.style != Style::Hostile => (FLOAT, self.sizes(1), 0),
            NonMaxSuppression => (FLOAT, vec![a + b, 4], 1),
            Lstm => (FLOAT, vec![a, b, c], 1),
            Attention => (FLOAT, vec![batch, a, 2 * batch, 4], 4),
            _ => (self.any_element(), self.sizes(1), 0),
        };
        self.input(&element, &sizes, known)
    }

    /// The results of a random op of this kind on `x`.
    pub(super) fn apply(&mut self, opcode: Opcode, x: Value) -> Result<Vec<Value>> {
        let element = self.b.ty(x).element();
        let shape = self.b.shape(x).clone();
        let sizes = self.sizes_of(x);
        let axis = self.below(sizes.len());
        let axes = (0..sizes.len()).filter(|&other| other == axis || self.one_in(3)).collect();
        let mut operands = vec![x];
        let op = match opcode {
            Opcode::Unary => Op::Unary(self.member(Unary::ALL, &[Unary::Sigmoid, Unary::Tanh, Unary::Neg])),
            Opcode::Binary => return self.binary(x),
            Opcode::Compare => {
                operands.push(self.broadcast_operand(&element, &sizes)?);
                Op::Compare(self.pick(Compare::ALL))
            }
            Opcode::Select => {
                operands =
                    vec![self.broadcast_operand(&DType::Bool.into(), &sizes)?, x, self.operand(&element, &sizes)?];
                Op::Select
            }
            Opcode::Clamp => {
                Op::Clamp { min: self.real(&[0.0, 0.0, -1.0, -0.5]), max: self.real(&[f32::INFINITY, 6.0, 1.0]) }
            }
            Opcode::LeakyRelu => Op::LeakyRelu { alpha: self.real(&[0.2]) },
            // Outside an unsigned type's range, a float's conversion is not defined.
            Opcode::Cast if element.dtype.is_float() && !self.is_hostile() => {
                Op::Cast(self.pick(&[DType::Bool, DType::I8, DType::I64, DType::F16]))
            }
            Opcode::Cast => Op::Cast(self.pick(DType::ALL)),
            Opcode::Quantize => Op::Quantize(self.real_element()),
            Opcode::Dequantize => Op::Dequantize,
            Opcode::Retype => Op::Retype(element.dtype.into()),

            Opcode::Reshape => Op::Reshape(self.regrouped(&shape, axis).into()),
            Opcode::Transpose => {
                let mut perm: Vec<usize> = (0..sizes.len()).collect();
                self.random.shuffle(&mut perm);
                Op::Transpose(perm)
            }
            Opcode::Broadcast => Op::Broadcast(
                shape.iter().map(|dim| if *dim == 1 { self.size(&[1, 2, 7]).into() } else { dim.clone() }).collect(),
            ),
            Opcode::Slice => {
                Op::Slice(shape.iter().enumerate().map(|(at, size)| self.span(size, at == axis)).collect())
            }
            Opcode::Concat => {
                let mut part = sizes.clone();
                for _ in 0..self.member(&[1, 2, 6, 11], &[1]) {
                    part[axis] = self.size(&[1, 3, sizes[axis], sizes[axis]]);
                    operands.push(self.operand(&element, &part)?);
                }
                Op::Concat { axis }
            }
            Opcode::Split => {
                Op::Split { axis, sizes: vec![shape[axis].floor_div(2), &shape[axis] - shape[axis].floor_div(2)] }
            }
            Opcode::Pad => {
                let mode = self.member(PadMode::ALL, &[PadMode::Constant, PadMode::Constant, PadMode::Reflect]);
                if mode == PadMode::Constant && self.one_in(3) {
                    operands.push(self.operand(&element, &[])?);
                }
                let mut width = |size: usize| Dim::from(self.pick(&[0, 0, 1, 3]).min(size.saturating_sub(1)));
                Op::Pad { mode, widths: sizes.iter().map(|&size| [width(size), width(size)]).collect() }
            }
            Opcode::Tile => Op::Tile(sizes.iter().map(|_| self.size(&[1, 1, 1, 1, 2, 5]).into()).collect()),
            Opcode::SpaceToDepth => Op::SpaceToDepth { block: 2 },
            Opcode::DepthToSpace => Op::DepthToSpace { block: 2 },

            Opcode::Gather => {
                let batch_dims = self.pick(&[0, 0, axis.min(2)]);
                let outer = self.few_sizes();
                let indices = self.indices(&[&sizes[..batch_dims], &outer].concat(), &sizes[axis..=axis])?;
                operands.push(self.input_or_constant(indices, 0)?);
                Op::Gather { axis, batch_dims }
            }
            Opcode::GatherNd | Opcode::ScatterNd => return self.indexed(opcode, x, axis),
            Opcode::Lookup => {
                let outer = self.few_sizes();
                let indices = self.indices(&outer, &[5])?;
                operands = vec![self.by_filter(DType::I8, &[5, 4], 127, 8.0)?, self.feed(indices, 0)?];
                Op::Lookup
            }
            Opcode::UpdateSlice => {
                let part: Vec<usize> = sizes.iter().map(|&size| size - self.below(size)).collect();
                operands.push(self.input(&element, &part, 0)?);
                Op::UpdateSlice {
                    starts: sizes.iter().zip(part).map(|(size, len)| self.below(size - len + 1).into()).collect(),
                }
            }

            Opcode::Reduce => {
                Op::Reduce { kind: self.member(Reduce::ALL, &[Reduce::Mean, Reduce::Max, Reduce::Sum]), axes }
            }
            Opcode::ArgReduce => {
                Op::ArgReduce { kind: self.pick(Extreme::ALL), axis, dtype: self.pick(&[DType::I32, DType::I64]) }
            }
            Opcode::CumSum => Op::CumSum { axis, exclusive: self.one_in(2), reverse: self.one_in(2) },
            Opcode::TopK => Op::TopK { k: (1 + self.below(sizes[sizes.len() - 1])).into() },
            Opcode::NonZero => Op::NonZero,
            Opcode::NonMaxSuppression => {
                operands.push(self.input(&FLOAT, &sizes[..1], 0)?);
                operands
                    .extend([0.4, -1.0].map(|usual| Tensor::scalar(self.real(&[usual]))).map(|it| self.b.constant(it)));
                Op::NonMaxSuppression { max: self.size(&[1, 3, 12]).into() }
            }

            Opcode::Conv | Opcode::ConvTranspose => return self.convolution(opcode, x),
            Opcode::Pool => Op::Pool { kind: self.pick(Pool::ALL), window: self.window(x, false)? },
            Opcode::FullyConnected => {
                let filters = self.size(&[1, 2, 3, 4, 5]);
                operands.extend(self.parameters(x, &[filters, sizes[sizes.len() - 1]])?);
                Op::FullyConnected { asymmetric: self.is_hostile() }
            }
            Opcode::MatMul => return self.matmul(x),
            Opcode::Attention => {
                let cache = [sizes[0], self.pick(&[1, 2]), sizes[1] + 3, sizes[3]];
                operands.extend([self.input(&FLOAT, &cache, 4)?, self.input(&FLOAT, &cache, 4)?]);
                Op::Attention { start: self.below(4).into(), window: self.pick(&[2, 100]), scale: self.real(&[0.5]) }
            }
            Opcode::Softmax => Op::Softmax { axis, beta: self.real(&[1.0, 0.5]) },
            Opcode::LogSoftmax => Op::LogSoftmax { axis },
            Opcode::Normalize => Op::Normalize { kind: self.pick(Norm::ALL), axes, epsilon: self.real(&[0.1]) },
            Opcode::Lrn => {
                let radius = if self.is_hostile() { usize::MAX } else { self.below(3) };
                Op::Lrn { radius, bias: self.real(&[1.5]), alpha: 0.1, beta: self.real(&[0.75]) }
            }
            Opcode::Resize => {
                ensure!(sizes.len() == 4, "it is no image");
                let is_multiple = self.one_in(2);
                let size = [1, 2].map(|axis| match is_multiple {
                    true => &shape[axis] * self.size(&[1, 2, 2, 3, 7]),
                    false => self.size(&[1, 2, 3, 4, 5, 6, 7]).into(),
                });
                Op::Resize {
                    interpolation: self.pick(Interpolation::ALL),
                    coordinates: self.pick(Coordinates::ALL),
                    size,
                }
            }
            Opcode::Lstm => {
                for _ in ["output", "cell"] {
                    let state = self.input(&FLOAT, &[sizes[0], 2], 1)?;
                    operands.push(self.b.tanh(state)?);
                }
                for parameters in [&[8, sizes[2]][..], &[8, 2], &[8]] {
                    operands.push(self.constant(&FLOAT, parameters)?);
                }
                Op::Lstm(Lstm { cell_clip: self.real(&[0.0, 0.5]), asymmetric: false })
            }
            Opcode::Require => {
                operands.insert(0, self.feed(Tensor::from_bools([1], [true]), 0)?);
                Op::Require { message: "it fails".into() }
            }

            // These come from the others' operands and decompositions, or have tests of their own.
            Opcode::Constant | Opcode::Dims | Opcode::Bind | Opcode::Iota | Opcode::Random | Opcode::Densify => {
                bail!("it is not drawn")
            }
            Opcode::If | Opcode::While | Opcode::Opaque => bail!("it is not drawn"),
        };
        self.emit(op, &operands)
    }

    /// Any member of a family, or in a network one of the `smooth`.
    fn member<T: Clone>(&mut self, all: &[T], smooth: &[T]) -> T {
        self.pick(if self.is_network() { smooth } else { all })
    }

    fn few_sizes(&mut self) -> Vec<usize> {
        (0..self.below(3)).map(|_| self.size(&[1, 2, 3])).collect()
    }

    fn broadcast_operand(&mut self, element: &Element, sizes: &[usize]) -> Result<Value> {
        let sizes = self.broadcastable(sizes);
        self.operand(element, &sizes)
    }

    /// Emits an op with the result's scale that its integer kernels want, or a hostile one.
    fn emit(&mut self, mut op: Op, operands: &[Value]) -> Result<Vec<Value>> {
        for dim in op.dims_mut() {
            if self.is_hostile() && self.one_in(8) {
                *dim = self.pick(&[0, 1, 2, 3, -1]).into();
            }
        }
        let x = self.b.ty(operands[0]).element();
        let element = |scale: f32, zero_point| Element::quantized(x.dtype, Quant::per_tensor(scale, zero_point));
        let result = match (&op, x.dtype) {
            _ if x.quant.is_none() => return self.b.emit_all(op, operands),
            _ if op.requantizes() && self.is_hostile() => self.real_element(),
            (Op::Unary(Unary::Sigmoid | Unary::Tanh) | Op::Softmax { .. }, DType::I16) => element(1.0 / 32768.0, 0),
            (Op::Unary(Unary::Sigmoid) | Op::Softmax { .. }, DType::U8) => element(1.0 / 256.0, 0),
            (Op::Unary(Unary::Tanh), DType::U8) => element(1.0 / 128.0, 128),
            (Op::Unary(Unary::Sigmoid) | Op::Softmax { .. }, _) => element(1.0 / 256.0, -128),
            (Op::Unary(Unary::Tanh), _) => element(1.0 / 128.0, 0),
            _ if op.requantizes() && self.style == Style::Rescaled && !self.one_in(4) => self.rescaled(x.dtype),
            _ => return self.b.emit_all(op, operands),
        };
        Ok(vec![self.b.emit_as(op, operands, result)?])
    }

    fn binary(&mut self, x: Value) -> Result<Vec<Value>> {
        use Binary::*;
        let kind = self.member(Binary::ALL, &[Add, Add, Mul, Mul, Sub, Max, PRelu]);
        let element = self.b.ty(x).element();
        let sizes = self.sizes_of(x);
        let mut operands = [x, self.broadcast_operand(&element, &sizes)?];
        if let Some(range) = element.dtype.range().filter(|_| kind == Pow && self.style != Style::Hostile) {
            // What a power that overflows gives is not defined.
            let mut small = |numbers: std::ops::Range<i64>| {
                let draw = |_: usize| self.random.i64(numbers.clone()).max(*range.start());
                Tensor::from_i64s(element.dtype, sizes.as_slice(), (0..sizes.iter().product()).map(draw))
            };
            let [base, exponent] = [small(-3..4), small(-1..5)];
            operands = [self.feed(base, 0)?, self.input_or_constant(exponent, 0)?];
        } else if self.one_in(4) {
            operands.reverse();
        }
        self.emit(Op::Binary(kind), &operands)
    }

    /// The dims with one axis merged with the next, split, or added.
    fn regrouped(&mut self, shape: &[Dim], axis: usize) -> Vec<Dim> {
        let mut dims = shape.to_vec();
        let part = self.pick(&[1, 2, 3]);
        if axis + 1 < dims.len() && (dims.len() > 4 || self.one_in(2)) {
            dims[axis] = dims.remove(axis + 1) * &dims[axis];
        }
        if let Some(size) =
            dims[axis].size().filter(|size| size.is_multiple_of(part) && dims.len() < 6 && self.one_in(2))
        {
            dims[axis] = (size / part).into();
            dims.insert(axis + self.below(2), part.into());
        }
        dims
    }

    /// A network cuts only the chosen axis, or little would be left.
    fn span(&mut self, size: &Dim, is_chosen: bool) -> Span {
        if self.is_network() && !is_chosen {
            return Span::whole(size);
        }
        let mut bound = |choices: &[i64]| self.one_in(2).then(|| self.pick(choices).into());
        let [start, end] = [bound(&[0, 1, -2, -4]), bound(&[-1, 3, 100])];
        match self.pick(&[1, 1, 1, 1, 2, 3, -1, -2]) {
            step @ 1.. => Span::python(size, start, end, step),
            step => Span::python(size, end, start, step),
        }
    }

    /// A gather or a scatter whose indices cover the axes up to `axis`.
    fn indexed(&mut self, opcode: Opcode, x: Value, axis: usize) -> Result<Vec<Value>> {
        let sizes = self.sizes_of(x);
        let outer = self.few_sizes();
        let indices = self.indices(&[&outer[..], &[axis + 1]].concat(), &sizes[..=axis])?;
        let indices = self.input_or_constant(indices, 1)?;
        if opcode == Opcode::GatherNd {
            return self.emit(Op::GatherNd, &[x, indices]);
        }
        let element = self.b.ty(x).element();
        let updates = self.input(&element, &[&outer, &sizes[axis + 1..]].concat(), 0)?;
        let can_combine = self.is_hostile() || (element.quant.is_none() && element.dtype != DType::Bool);
        let combine = if can_combine { self.pick(Combine::ALL) } else { Combine::Replace };
        self.emit(Op::ScatterNd(combine), &[x, indices, updates])
    }

    fn window(&mut self, x: Value, is_transposed: bool) -> Result<Vec<WindowAxis>> {
        let shape = self.b.shape(x).clone();
        let [_, spatial @ .., _] = shape.as_slice() else { bail!("it is no image") };
        ensure!(spatial.len() <= 3, "no target has windows of more axes");
        let is_pointwise = self.one_in(4);
        let padding = self.below(3);
        let axis = |size: &Dim| {
            let taps = if is_pointwise { 1 } else { self.size(&[1, 2, 3, 3, 3, 7]) };
            let plain = WindowAxis::new(taps, self.pick(&[1, 1, 1, 2, 3]), self.pick(&[1, 1, 1, 1, 2]));
            let mut width = || self.random.i64(-i64::from(is_transposed)..taps.max(1) as i64);
            match padding {
                0 => plain,
                1 if !is_transposed => plain.same(size),
                _ => plain.padded(width(), width()),
            }
        };
        Ok(spatial.iter().map(axis).collect())
    }

    fn convolution(&mut self, opcode: Opcode, x: Value) -> Result<Vec<Value>> {
        let window = self.window(x, opcode == Opcode::ConvTranspose)?;
        let channels = self.sizes_of(x)[window.len() + 1];
        let groups = self.pick(&[1, 1, channels, if channels.is_multiple_of(2) { 2 } else { 1 }]).max(1);
        let is_wide = groups == 1 && matches!(self.style, Style::Tall(_));
        let filters = groups * self.size(if is_wide { &[5, 8, 19, 32] } else { &[1, 1, 2] });
        let sizes: Vec<usize> =
            [filters].into_iter().chain(window.iter().map(|axis| axis.size)).chain([channels / groups]).collect();
        let operands = [vec![x], self.parameters(x, &sizes)?].concat();
        let op =
            if opcode == Opcode::Conv { Op::Conv { window, groups } } else { Op::ConvTranspose { window, groups } };
        let y = self.emit(op, &operands)?[0];
        Ok(vec![if self.one_in(3) { self.b.relu(y)? } else { y }])
    }

    fn matmul(&mut self, x: Value) -> Result<Vec<Value>> {
        let sizes = self.sizes_of(x);
        let [ref batch @ .., rows, columns] = sizes[..] else { bail!("it is no matrix") };
        let [transpose_a, transpose_b] = [self.one_in(2), self.one_in(2)];
        let mut matrix = [if transpose_a { rows } else { columns }, self.size(&[1, 2, 3, 4, 5])];
        matrix.rotate_left(usize::from(transpose_b));
        let sizes = [self.broadcastable(batch), matrix.into()].concat();
        let element = self.b.ty(x).element();
        let y = self.operand(&element, &sizes)?;
        self.emit(Op::MatMul { transpose_a, transpose_b }, &[x, y])
    }
}
