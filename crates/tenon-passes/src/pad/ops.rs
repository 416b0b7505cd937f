//! What each op does with padded operands.

use tenon_ir::op::{AxisUse, Binary, Combine, Extreme, PadMode, Reduce, Span};
use tenon_ir::{Builder, DType, Dim, Graph, Op, Operand, Result, Shape, Type, Value, bail, ensure};
use tenon_ops::Shorthands;

use super::{Padded, Padder, values};

impl Padder {
    /// The results, with any amount of padding.
    pub(super) fn apply(&mut self, op: &Op, operands: &[Padded], types: &[Type]) -> Result<Vec<Value>> {
        let real = types.first().map_or(Shape::SCALAR, |ty| ty.shape.clone());
        let mut inputs = values(operands);
        let mut op = op.clone();
        match (&mut op, operands) {
            (Op::Iota { len, .. }, _) => *len = self.bounds.of(len)?,
            (Op::Reshape(_), [x]) => return Ok(vec![self.reshape(x, &real)?]),
            (Op::Slice(spans), [x]) => return Ok(vec![self.slice(x, spans)?]),
            (&mut Op::Concat { axis }, parts) => return Ok(vec![self.concat(parts, axis, &real)?]),
            (Op::Split { axis, sizes }, [x]) => {
                let span = |part: usize| Span::new(sizes[..part].iter().sum::<Dim>(), &sizes[part]);
                return (0..sizes.len()).map(|part| self.span(x.value, *axis, &span(part))).collect();
            }
            (Op::Broadcast(shape), [x]) => {
                inputs[0] = self.aligned(x, &real)?;
                *shape = self.bounds.of_shape(&real)?;
            }
            (Op::Tile(counts), [x]) => {
                let mut repeated = (0..counts.len()).filter(|&axis| counts[axis] != 1);
                let tiled = repeated.try_fold(x.value, |it, axis| self.repeated(it, axis, &x.real[axis], &real[axis]));
                return Ok(vec![tiled?]);
            }
            (Op::Pad { mode: PadMode::Constant, widths }, [x, fill @ ..]) => {
                let fill = self
                    .b
                    .operand(self.b.dtype(x.value), fill.first().map_or(Operand::Integer(0), |it| it.value.into()));
                let starts: Vec<Dim> = widths.iter().map(|[before, _]| before.clone()).collect();
                return Ok(vec![self.overlay(fill, &real, x, &starts)?]);
            }
            (Op::UpdateSlice { starts }, [x, update]) => {
                return Ok(vec![self.overlay(x.value, &real, update, starts)?]);
            }

            (&mut Op::Gather { batch_dims, .. }, [x, indices]) => {
                inputs[1] = self.masked_everywhere(indices, 0)?;
                inputs[1] = (0..batch_dims).try_fold(inputs[1], |it, axis| self.fit_axis(it, axis, &x.real[axis]))?;
            }
            (Op::GatherNd, [_, indices]) => inputs[1] = self.masked_everywhere(indices, 0)?,
            (&mut Op::ScatterNd(combine), [x, indices, updates]) => {
                return Ok(vec![self.scatter(combine, x, indices, updates)?]);
            }
            (Op::NonZero, [x]) => return Ok(vec![self.non_zero(x, &real[0])?]),
            (Op::NonMaxSuppression { max }, [_, scores, ..]) => return self.suppress(max, scores, inputs),
            (Op::TopK { k }, [x]) => {
                let (last, lowest) = (x.real.len() - 1, extreme(self.b.dtype(x.value), Extreme::Min));
                inputs[0] = self.masked(x, &[last], lowest)?;
                *k = self.bounds.of(k)?.min(self.b.dim(x.value, last)?);
            }
            (Op::Reduce { kind, axes }, [x]) => return Ok(vec![self.reduce(*kind, x, axes)?]),
            (&mut Op::ArgReduce { kind, axis, .. }, [x]) => {
                let opposite = if kind == Extreme::Max { Extreme::Min } else { Extreme::Max };
                inputs[0] = self.masked(x, &[axis], extreme(self.b.dtype(x.value), opposite))?;
            }
            (&mut Op::CumSum { axis, .. }, [x]) => inputs[0] = self.masked(x, &[axis], 0)?,
            (&mut Op::Softmax { axis, beta: 1.0 } | &mut Op::LogSoftmax { axis }, [x]) => {
                inputs[0] = self.masked(x, &[axis], f32::NEG_INFINITY)?;
            }
            (Op::MatMul { .. }, [left, right]) => {
                for (input, factor) in inputs.iter_mut().zip([left, right]) {
                    let last = factor.real.len() - 1;
                    let masked = Padded { value: self.masked_everywhere(factor, 0)?, real: factor.real.clone() };
                    let batches = real.with(last - 1, &factor.real[last - 1]).with(last, &factor.real[last]);
                    *input = self.aligned(&masked, &batches)?;
                }
            }
            (Op::If { then, otherwise }, [_, arguments @ ..]) => {
                return self.branch(inputs[0], [otherwise, then], arguments, types);
            }
            (Op::Transpose(_) | Op::Require { .. }, _) => {}
            (op, [x, ..]) if op.axis_use() != AxisUse::Elementwise => {
                let is_spared = |&axis: &usize| match op.axis_use() {
                    AxisUse::Along(axes) => !axes.contains(&axis),
                    AxisUse::Last => axis + 1 < x.real.len(),
                    AxisUse::Image => axis == 0,
                    AxisUse::Elementwise | AxisUse::EachAxis | AxisUse::Other => false,
                };
                let others_are_fixed = operands[1..].iter().all(|operand| operand.real.is_static());
                let is_independent = !x.real.is_static() && x.dynamic_axes().iter().all(is_spared) && others_are_fixed;
                ensure!(is_independent, "padding would change the result of its {}", op.name());
            }
            (op, []) => bail!("{} cannot be padded", op.name()),
            (op, _) => {
                for (input, operand) in inputs.iter_mut().zip(operands) {
                    *input = self.aligned(operand, &real)?;
                }
                // Integers fail on a divisor of 0, and on a negative exponent or shift.
                use Binary::{Div, FloorDiv, FloorMod, Pow, ShiftLeft, ShiftRight};
                let may_fail = matches!(op, Op::Binary(Div | FloorDiv | FloorMod | Pow | ShiftLeft | ShiftRight));
                if may_fail && types[0].dtype.is_integer() && !operands[1].real.is_static() {
                    let own =
                        operands[1].real.iter().zip(&real).map(|(own, result)| if *own == 1 { own } else { result });
                    inputs[1] = self.masked_everywhere(&Padded { value: inputs[1], real: own.collect() }, 1)?;
                }
            }
        }
        self.b.emit_like(op, &inputs, types)
    }

    fn reduce(&mut self, kind: Reduce, x: &Padded, axes: &[usize]) -> Result<Value> {
        let dtype = self.b.dtype(x.value);
        let identity = match kind {
            Reduce::Sum | Reduce::Mean | Reduce::Any => 0.into(),
            Reduce::Prod | Reduce::All => 1.into(),
            Reduce::Min => extreme(dtype, Extreme::Max),
            Reduce::Max => extreme(dtype, Extreme::Min),
        };
        let masked = self.masked(x, axes, identity)?;
        if kind != Reduce::Mean || masked == x.value {
            return self.b.reduce(kind, masked, axes, true);
        }
        let sum = self.b.reduce(Reduce::Sum, masked, axes, true)?;
        let count: Dim = axes.iter().map(|&axis| &x.real[axis]).product();
        let count = self.b.dim_scalar(dtype, if dtype.is_float() { count } else { count.max(1) })?;
        self.b.div(sum, count)
    }

    /// Each element that is not zero adds its own position to the row that its running count names.
    fn non_zero(&mut self, x: &Padded, count: &Dim) -> Result<Value> {
        let masked = self.masked_everywhere(x, 0)?;
        let b = &mut self.b;
        let shape = b.shape(masked).clone();
        let found = b.cast(masked, DType::Bool).and_then(|found| b.cast(found, DType::I32))?;
        let found = b.flatten(found)?;
        let total = b.reduce(Reduce::Sum, found, &[0], false)?;
        self.bind(count, total)?;

        let b = &mut self.b;
        let rows = b.emit(Op::CumSum { axis: 0, exclusive: true, reverse: false }, &[found])?;
        let own = b.iota(DType::I32, shape.elements())?;
        let operands = [b.full(DType::I32, [shape.elements()], 0)?, b.unsqueeze(rows, &[1])?, b.mul(own, found)?];
        let mut rest = b.emit(Op::ScatterNd(Combine::Add), &operands)?;
        let mut coordinates = vec![rest; shape.len()];
        for axis in (1..shape.len()).rev() {
            let size = b.dim_scalar(DType::I32, &shape[axis])?;
            coordinates[axis] = b.binary(Binary::FloorMod, rest, size)?;
            rest = b.div(rest, size)?;
            coordinates[0] = rest;
        }
        let coordinates = b.stack(&coordinates, 1)?;
        b.cast(coordinates, DType::I64)
    }

    /// The updates that are padding go to a spare row.
    fn scatter(&mut self, combine: Combine, x: &Padded, indices: &Padded, updates: &Padded) -> Result<Value> {
        let last = indices.real.len() - 1;
        let depth = self.b.known_size(indices.value, last)?;
        let height = self.b.dim(x.value, 0)?;
        let mut spare = vec![Dim::ZERO; depth];
        spare.iter_mut().take(1).for_each(|first| *first = height.clone());
        let spare = self.b.dims(self.b.dtype(indices.value), &spare)?;
        let operands = [
            self.b.pad_axis(x.value, 0, [Dim::ZERO, Dim::ONE])?,
            self.masked_everywhere(indices, spare)?,
            self.fit(updates.value, &[&indices.real[..last], &x.real[depth..]].concat().into())?,
        ];
        let scattered = self.b.emit(Op::ScatterNd(combine), &operands)?;
        self.b.slice_axis(scattered, 0, 0, height)
    }

    /// No threshold lets a score of -inf pass.
    fn suppress(&mut self, max: &Dim, scores: &Padded, mut inputs: Vec<Value>) -> Result<Vec<Value>> {
        inputs[0] = self.fit_axis(inputs[0], 0, &scores.real[0])?;
        inputs[1] = self.masked_everywhere(scores, f32::NEG_INFINITY)?;
        let found = self.b.emit_all(Op::NonMaxSuppression { max: self.bounds.of(max)? }, &inputs)?;
        let max = self.b.dim_scalar(DType::I32, max)?;
        Ok(vec![found[0], self.b.min(found[1], max)?])
    }

    /// Each branch also gives the real size of each axis that only the condition's result names.
    fn branch(
        &mut self,
        condition: Value,
        graphs: [&Graph; 2],
        arguments: &[Padded],
        types: &[Type],
    ) -> Result<Vec<Value>> {
        let shape_in = |graph: &Graph, result: usize| graph.shape(graph.outputs()[result]).clone();
        let axes = types.iter().enumerate().flat_map(|(result, ty)| (0..ty.rank()).map(move |axis| (result, axis)));
        let is_new = |&(result, axis): &(usize, usize)| {
            graphs.iter().any(|it| shape_in(it, result)[axis] != types[result].shape[axis])
        };
        let new: Vec<(usize, usize)> = axes.filter(is_new).collect();
        let mut results = Builder::if_else(self, condition, |padder, taken| {
            let graph = graphs[usize::from(taken)];
            let has_own_sizes =
                graph.inputs().iter().zip(arguments).any(|(&input, given)| *graph.shape(input) != given.real);
            ensure!(!has_own_sizes, "a branch takes other sizes than it is given");
            let outputs = padder.graph(graph, &values(arguments))?;
            let fitted = outputs.into_iter().zip(types).map(|(output, ty)| padder.fit(output, &ty.shape));
            let mut results = fitted.collect::<Result<Vec<_>>>()?;
            for &(result, axis) in &new {
                results.push(padder.b.dim_scalar(DType::I32, &shape_in(graph, result)[axis])?);
            }
            Ok(results)
        })?;
        for (size, (result, axis)) in results.split_off(types.len()).into_iter().zip(new) {
            self.bind(&types[result].shape[axis], size)?;
        }
        Ok(results)
    }

    fn bind(&mut self, dim: &Dim, size: Value) -> Result<()> {
        let Some(symbol) = dim.as_symbol() else { bail!("the size {dim} is no symbol") };
        self.b.emit_all(Op::Bind(symbol.clone()), &[size]).map(drop)
    }
}

/// The least or the greatest number of a type.
fn extreme(dtype: DType, end: Extreme) -> Operand {
    match (dtype.range(), end) {
        (Some(range), Extreme::Min) => (*range.start()).into(),
        (Some(range), Extreme::Max) => (*range.end()).into(),
        (None, Extreme::Min) if dtype.is_float() => f32::NEG_INFINITY.into(),
        (None, Extreme::Max) if dtype.is_float() => f32::INFINITY.into(),
        (None, end) => i64::from(end == Extreme::Max).into(),
    }
}
