//! Steps that many operators share, as methods of the builder.

use std::ops::Range;

use tenon_ir::op::{Compare, PadMode};
use tenon_ir::{Builder, DType, Dim, Op, Operand, Result, Shape, Tensor, Value, ensure, error, resolve_axis};

/// Axes that may count from the end, as positions among `rank` axes. None may be repeated.
pub fn resolve_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for &axis in axes {
        let position = resolve_axis(axis, rank)?;
        ensure!(!positions.contains(&position), "axis {position} is listed twice");
        positions.push(position);
    }
    Ok(positions)
}

pub trait Shorthands: AsMut<Builder> {
    /// An operand that decides which nodes are built, so that it must be known now.
    fn known(&mut self, value: Value, what: &str) -> Result<Tensor> {
        self.as_mut().as_constant(value).cloned().ok_or_else(|| {
            error!("{what} must be a constant")
                .with_help("fix the input that it follows from with --input-value, or the shape with --input-shape")
        })
    }

    fn known_ints(&mut self, value: Value, what: &str) -> Result<Vec<i64>> {
        Ok(self.known(value, what)?.to_i64s())
    }

    fn known_int(&mut self, value: Value, what: &str) -> Result<i64> {
        match self.known_ints(value, what)?.as_slice() {
            &[number] => Ok(number),
            numbers => Err(error!("{what} must be one number, not {}", numbers.len())),
        }
    }

    /// The number, if `value` is a constant that holds no other.
    fn known_splat(&mut self, value: Value) -> Option<f64> {
        self.as_mut().as_constant(value)?.splat()
    }

    /// The size of an axis that decides which nodes are built.
    fn known_size(&mut self, x: Value, axis: usize) -> Result<usize> {
        let dim = self.as_mut().dim(x, axis)?;
        dim.size().ok_or_else(|| {
            error!("axis {axis} of a tensor {} must have a fixed size", self.as_mut().shape(x))
                .with_help("fix the model's inputs with --input-shape or --dim")
        })
    }

    /// The dims of a tensor that must be of rank `N`.
    fn dims_of<const N: usize>(&mut self, x: Value, what: &str) -> Result<[Dim; N]> {
        let shape = self.as_mut().shape(x);
        shape.to_vec().try_into().map_err(|_| error!("{what} must be of rank {N}, and has the shape {shape}"))
    }

    /// A tensor with one element, without its axes.
    fn scalar(&mut self, x: Value) -> Result<Value> {
        self.as_mut().reshape(x, Shape::SCALAR)
    }

    /// The one element of an integer tensor.
    fn as_dim(&mut self, x: Value) -> Result<Dim> {
        let scalar = self.scalar(x)?;
        Ok(self.as_mut().as_dims(scalar)?.iter().sum())
    }

    /// As [`Shorthands::as_dim`], for an element that cannot be negative.
    fn as_size(&mut self, x: Value) -> Result<Dim> {
        let scalar = self.scalar(x)?;
        Ok(self.as_mut().as_sizes(scalar)?.iter().sum())
    }

    /// All elements of `x` along `axis`, among `rank` axes that are otherwise of size 1.
    fn along(&mut self, x: Value, axis: usize, rank: usize) -> Result<Value> {
        ensure!(axis < rank, "a tensor of rank {rank} has no axis {axis}");
        let b = self.as_mut();
        b.reshape(x, Shape::SCALAR.expanded_to(rank).with(axis, b.shape(x).elements()))
    }

    /// `0, 1, .. len - 1` along `axis`, among `rank` axes that are otherwise of size 1.
    fn positions(&mut self, dtype: DType, len: impl Into<Dim>, axis: usize, rank: usize) -> Result<Value> {
        let iota = self.as_mut().iota(dtype, len)?;
        self.along(iota, axis, rank)
    }

    /// Puts `dims` in the place of some axes, which hold as many elements.
    fn replace_axes(&mut self, x: Value, axes: Range<usize>, dims: &[Dim]) -> Result<Value> {
        let b = self.as_mut();
        let shape = b.shape(x);
        ensure!(axes.start <= axes.end && axes.end <= shape.len(), "a tensor of shape {shape} has too few axes");
        b.reshape(x, [&shape[..axes.start], dims, &shape[axes.end..]].concat())
    }

    /// Makes one axis of several.
    fn merge_axes(&mut self, x: Value, axes: Range<usize>) -> Result<Value> {
        let merged = self.as_mut().shape(x).iter().take(axes.end).skip(axes.start).product();
        self.replace_axes(x, axes, &[merged])
    }

    /// Makes two axes of one, the first of size `parts`.
    fn split_axis(&mut self, x: Value, axis: usize, parts: impl Into<Dim>) -> Result<Value> {
        let (size, parts) = (self.as_mut().dim(x, axis)?, parts.into());
        ensure!(parts != 0 && size.floor_mod(&parts).may_equal(0), "an axis of {size} is no multiple of {parts}");
        self.replace_axes(x, axis..axis + 1, &[parts.clone(), size.floor_div(parts)])
    }

    /// `N` equal parts of an axis.
    fn chunks<const N: usize>(&mut self, x: Value, axis: usize) -> Result<[Value; N]> {
        let b = self.as_mut();
        let parts = b.split(x, axis, &vec![b.dim(x, axis)?.floor_div(N); N])?;
        Ok(std::array::from_fn(|position| parts[position]))
    }

    /// The elements at one position of an axis, without that axis.
    fn pick(&mut self, x: Value, axis: usize, position: impl Into<Dim>) -> Result<Value> {
        let b = self.as_mut();
        let slice = b.slice_axis(x, axis, position, 1)?;
        b.squeeze(slice, &[axis])
    }

    /// As [`Shorthands::pick`], at the position that a scalar holds.
    fn take(&mut self, x: Value, position: Value, axis: usize) -> Result<Value> {
        match self.as_mut().known_dims(position).as_deref() {
            Some([known]) if known.is_below(self.as_mut().dim(x, axis)?) => self.pick(x, axis, known),
            _ => self.as_mut().gather(x, position, axis),
        }
    }

    /// Applies an element-wise op, and computes it now if its operands are constants, even large ones.
    fn emit_now(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        let b = self.as_mut();
        let aligned = b.align_ranks(operands)?;
        Ok(b.emit_folded(op, &aligned)?[0])
    }

    fn flatten(&mut self, x: Value) -> Result<Value> {
        self.along(x, 0, 1)
    }

    /// Pads one axis with real zeros.
    fn pad_axis(&mut self, x: Value, axis: usize, width: [Dim; 2]) -> Result<Value> {
        let b = self.as_mut();
        b.pad(x, only_axis(b, x, axis, width)?)
    }

    fn pad_axis_with(&mut self, x: Value, axis: usize, width: [Dim; 2], fill: impl Into<Operand>) -> Result<Value> {
        let b = self.as_mut();
        let fill = b.operand(b.dtype(x), fill);
        b.emit(Op::Pad { mode: PadMode::Constant, widths: only_axis(b, x, axis, width)? }, &[x, fill])
    }

    /// `x * factor`, with no node for a factor of 1.
    fn scale(&mut self, x: Value, factor: f32) -> Result<Value> {
        if factor == 1.0 { Ok(x) } else { self.as_mut().mul(x, factor) }
    }

    /// `x * scale + shift`
    fn mul_add(&mut self, x: Value, scale: impl Into<Operand>, shift: impl Into<Operand>) -> Result<Value> {
        let b = self.as_mut();
        let scaled = b.mul(x, scale)?;
        b.add(scaled, shift)
    }

    fn add_optional(&mut self, x: Value, term: Option<Value>) -> Result<Value> {
        term.map_or(Ok(x), |term| self.as_mut().add(x, term))
    }

    /// Bounds numbers of any type. If the bounds cross, `high` wins.
    fn bound(&mut self, x: Value, low: impl Into<Operand>, high: impl Into<Operand>) -> Result<Value> {
        let b = self.as_mut();
        let raised = b.max(x, low)?;
        b.min(raised, high)
    }

    /// `then` where the comparison holds, and `otherwise` elsewhere.
    fn choose(
        &mut self,
        (left, comparison, right): (Value, Compare, impl Into<Operand>),
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
    ) -> Result<Value> {
        let b = self.as_mut();
        let holds = b.compare(comparison, left, right)?;
        b.select(holds, then, otherwise)
    }

    /// Applies a function of floats to numbers of any type.
    fn in_floats(&mut self, x: Value, apply: impl FnOnce(&mut Builder, Value) -> Result<Value>) -> Result<Value> {
        let b = self.as_mut();
        let (dtype, real) = (b.dtype(x), b.cast(x, DType::F32)?);
        let result = apply(b, real)?;
        b.cast(result, dtype)
    }
}

impl Shorthands for Builder {}

/// The widths that pad one axis of `x`.
fn only_axis(b: &Builder, x: Value, axis: usize, width: [Dim; 2]) -> Result<Vec<[Dim; 2]>> {
    b.dim(x, axis)?;
    let mut widths = vec![[Dim::ZERO; 2]; b.rank(x)];
    widths[axis] = width;
    Ok(widths)
}
