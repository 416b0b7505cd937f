//! Draws numbers, types, tensors and operands.

use tenon_ir::{DType, Dim, Element, Quant, Result, Shape, Symbol, Tensor, Value};

use super::{Generator, Style};

const HOSTILE_REALS: [f32; 11] = [0.0, 1.0, -1.0, 0.02, 0.5, 3.0, 1e-30, 1e30, -1e9, f32::INFINITY, f32::NAN];
const HOSTILE_INTEGERS: [i64; 11] = [0, 1, -1, 127, -128, 32767, -32768, (1 << 31) - 1, -(1 << 31), i64::MAX, i64::MIN];

impl Generator {
    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub(super) fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    /// A number below `bound`, or 0 if there is none.
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.random.usize(..bound.max(1))
    }

    /// Whether to break the rules this time.
    pub(super) fn is_hostile(&mut self) -> bool {
        self.style == Style::Hostile && self.one_in(3)
    }

    pub(super) fn real(&mut self, usual: &[f32]) -> f32 {
        if self.is_hostile() { self.pick(&HOSTILE_REALS) } else { self.pick(usual) }
    }

    pub(super) fn size(&mut self, usual: &[usize]) -> usize {
        if self.is_hostile() && self.one_in(3) { 0 } else { self.pick(usual) }
    }

    pub(super) fn sizes(&mut self, least_rank: usize) -> Vec<usize> {
        let rank = self.pick(&[0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7]).max(least_rank);
        let choices: &[usize] = if rank > 4 { &[1, 2, 2, 3] } else { &[1, 2, 3, 4, 5, 6] };
        (0..rank).map(|_| self.size(choices)).collect()
    }

    /// The sizes that a value has for the inputs that are drawn.
    pub(super) fn sizes_of(&self, x: Value) -> Vec<usize> {
        let size = |symbol: &Symbol| symbol.to_string().strip_prefix('d')?.parse().ok();
        self.b.shape(x).iter().map(|dim| dim.evaluate(&size).expect("dims are named by their sizes") as usize).collect()
    }

    pub(super) fn any_element(&mut self) -> Element {
        if self.style == Style::Rescaled || self.one_in(2) { self.real_element() } else { self.pick(DType::ALL).into() }
    }

    /// Mostly with a usual scale.
    pub(super) fn rescaled(&mut self, dtype: DType) -> Element {
        let (usual, zero_points) = match dtype {
            DType::I16 => (1.0 / 4096.0, [0, 0]),
            DType::U8 => (0.03, [0, 131]),
            _ => (0.03, [-128, 5]),
        };
        let factor =
            if self.one_in(4) { self.pick(&[1e-7, 1e-4, 0.01, 100.0, 1e4]) } else { self.pick(&[0.7, 1.0, 3.0]) };
        Element::quantized(dtype, Quant::per_tensor(usual * factor, self.pick(&zero_points)))
    }

    pub(super) fn real_element(&mut self) -> Element {
        if self.style == Style::Rescaled {
            let dtype = self.pick(&[DType::I8, DType::I8, DType::U8, DType::I16, DType::F32]);
            return if dtype.is_float() { dtype.into() } else { self.rescaled(dtype) };
        }
        if self.is_hostile() {
            let dtype = self.pick(&[DType::I8, DType::U8, DType::I16, DType::I32]);
            let zero_point = self.pick(&[0, 0, 0, 5, -128, 255, i32::MIN, i32::MAX]);
            return Element::quantized(dtype, Quant::per_tensor(self.real(&[1.0 / 2048.0, 0.03, 1.0]), zero_point));
        }
        match self.random.u8(..10) {
            0 | 1 => Element::quantized(DType::I8, Quant::per_tensor(0.03, self.pick(&[-128, 0, 5]))),
            2 => Element::quantized(DType::I16, Quant::per_tensor(1.0 / 4096.0, 0)),
            _ => DType::F32.into(),
        }
    }

    pub(super) fn tensor(&mut self, element: &Element, sizes: &[usize]) -> Result<Tensor> {
        let dtype = element.dtype;
        let elements = 0..sizes.iter().product::<usize>();
        let is_hostile = self.is_hostile();
        let plain = match dtype.range() {
            Some(_) if is_hostile => Tensor::from_i64s(dtype, sizes, elements.map(|_| self.pick(&HOSTILE_INTEGERS))),
            Some(range) => {
                let is_wide = element.quant.is_some() || self.one_in(4);
                let range = if is_wide { range } else { (-9).max(*range.start())..=9 };
                Tensor::from_i64s(dtype, sizes, elements.map(|_| self.random.i64(range.clone())))
            }
            None if dtype == DType::Bool => Tensor::from_bools(sizes, elements.map(|_| self.random.bool())),
            None if is_hostile => Tensor::from_f64s(dtype, sizes, elements.map(|_| self.pick(&HOSTILE_REALS).into())),
            None => {
                // Weights below 1 keep a deep network's numbers small.
                let step = if self.values.is_empty() { 1.0 / 32.0 } else { 1.0 / 128.0 };
                Tensor::from_f64s(dtype, sizes, elements.map(|_| f64::from(self.random.i32(-96..96)) * step))
            }
        };
        plain.retyped(element.clone())
    }

    /// Integers that go through `bounds` in turn, each below its bound.
    pub(super) fn indices(&mut self, sizes: &[usize], bounds: &[usize]) -> Result<Tensor> {
        let dtype = self.pick(&[DType::I32, DType::I64]);
        if self.is_hostile() {
            return self.tensor(&dtype.into(), sizes);
        }
        let bounds = bounds.iter().cycle().take(sizes.iter().product());
        Ok(Tensor::from_i64s(dtype, sizes, bounds.map(|&bound| self.below(bound) as i64)))
    }

    /// Equal sizes share a symbol.
    fn dim(&self, size: usize) -> Dim {
        if self.style == Style::Dynamic && size > 1 { Dim::named(&format!("d{size}")) } else { size.into() }
    }

    /// An input whose last `known` axes have known sizes.
    pub(super) fn feed(&mut self, tensor: Tensor, known: usize) -> Result<Value> {
        let symbolic = tensor.shape().len().saturating_sub(known);
        let dim = |(axis, &size): (usize, &usize)| if axis < symbolic { self.dim(size) } else { size.into() };
        let ty = tensor.ty().with_shape(tensor.shape().iter().enumerate().map(dim).collect::<Shape>());
        let input = self.b.input(ty)?;
        self.inputs.push(tensor);
        Ok(input)
    }

    pub(super) fn input(&mut self, element: &Element, sizes: &[usize], known: usize) -> Result<Value> {
        let tensor = self.tensor(element, sizes)?;
        self.feed(tensor, known)
    }

    pub(super) fn constant(&mut self, element: &Element, sizes: &[usize]) -> Result<Value> {
        let tensor = self.tensor(element, sizes)?;
        Ok(self.b.constant(tensor))
    }

    pub(super) fn input_or_constant(&mut self, tensor: Tensor, known: usize) -> Result<Value> {
        let is_constant = self.is_network() || self.one_in(3);
        if is_constant { Ok(self.b.constant(tensor)) } else { self.feed(tensor, known) }
    }

    /// A further operand. In a network, that is an earlier value if one fits.
    pub(super) fn operand(&mut self, element: &Element, sizes: &[usize]) -> Result<Value> {
        let alike: Vec<Value> = self.values.iter().copied().filter(|&value| self.sizes_of(value) == sizes).collect();
        if !alike.is_empty() && !self.one_in(4) {
            return Ok(self.pick(&alike));
        }
        let tensor = self.tensor(element, sizes)?;
        self.input_or_constant(tensor, 0)
    }

    /// Sizes that broadcast against these: the same, those of one axis, or some of them.
    pub(super) fn broadcastable(&mut self, sizes: &[usize]) -> Vec<usize> {
        let kept = self.below(sizes.len() + 1);
        let choice = self.random.u8(..4);
        let grows = !self.is_network();
        let size = |(axis, &size): (usize, &usize)| match choice {
            0 => size,
            1 | 2 if axis == kept => size,
            1 | 2 => 1,
            _ if size == 1 && grows => self.pick(&[1, 3]),
            _ => self.pick(&[1, size]),
        };
        sizes.iter().enumerate().map(size).collect()
    }

    /// Weights and perhaps a bias, for `x`.
    pub(super) fn parameters(&mut self, x: Value, sizes: &[usize]) -> Result<Vec<Value>> {
        let element = self.b.ty(x).element();
        let filters = sizes[0];
        let mut parameters = match element.quant.as_ref().and_then(|quant| quant.uniform()) {
            Some((scale, _)) if self.style == Style::Rescaled && (element.dtype == DType::U8 || self.one_in(3)) => {
                let (dtype, zero_point) = if element.dtype == DType::U8 { (DType::U8, 120) } else { (DType::I8, 0) };
                let wide = if element.dtype == DType::I16 { DType::I64 } else { DType::I32 };
                let [weights, bias] = [(dtype, 1.0, zero_point), (wide, scale, 0)]
                    .map(|(dtype, scale, zero)| Element::quantized(dtype, Quant::per_tensor(scale / 512.0, zero)));
                let q_values =
                    (0..sizes.iter().product()).map(|_: usize| self.random.i64(-120..=120) + i64::from(zero_point));
                let weights = Tensor::from_i64s(dtype, sizes, q_values).retyped(weights)?;
                let bias = Tensor::from_i64s(wide, [filters], (0..filters).map(|_| self.random.i64(-999..999)))
                    .retyped(bias)?;
                vec![self.b.constant(weights), self.b.constant(bias)]
            }
            Some((scale, _)) => {
                let wide = if element.dtype == DType::I16 { DType::I64 } else { DType::I32 };
                // The results of a network's wide layers are not to saturate.
                let gain = if self.is_network() { 0.2 } else { 1.0 };
                vec![self.by_filter(DType::I8, sizes, 127, gain)?, self.by_filter(wide, &[filters], 999, gain * scale)?]
            }
            None if self.style == Style::Rescaled || self.is_hostile() => {
                vec![self.by_filter(DType::I8, sizes, 127, 1.0)?, self.constant(&element, &[filters])?]
            }
            None => vec![self.constant(&element, sizes)?, self.constant(&element, &[filters])?],
        };
        parameters.truncate(self.random.usize(1..=2));
        Ok(parameters)
    }

    /// A constant with a scale for each position of its first axis.
    pub(super) fn by_filter(&mut self, dtype: DType, sizes: &[usize], largest: i64, scale: f32) -> Result<Value> {
        let scales = (0..sizes[0]).map(|filter| scale * (1 + filter) as f32 / 2048.0).collect();
        let element = Element::quantized(dtype, Quant::per_axis(scales, vec![0; sizes[0]], 0));
        let values = (0..sizes.iter().product()).map(|_: usize| self.random.i64(-largest..=largest));
        let tensor = Tensor::from_i64s(dtype, sizes, values).retyped(element)?;
        Ok(self.b.constant(tensor))
    }
}
