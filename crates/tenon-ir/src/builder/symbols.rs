//! Passing between tensors and dims.

use super::Builder;
use crate::op::Binary;
use crate::{DType, Dim, Op, Result, Symbol, Value, ensure, error};

/// Tensors that are read as dims are shapes, pads and split sizes. This is well above any of them.
const MAX_BOUND_ELEMENTS: usize = 1024;

impl Builder {
    /// A vector of these dims: a constant, if all are known.
    pub fn dims(&mut self, dtype: DType, dims: &[Dim]) -> Result<Value> {
        self.emit(Op::Dims { dtype, shape: vec![dims.len()], values: dims.to_vec() }, &[])
    }

    /// A scalar of any type with this value.
    pub fn dim_scalar(&mut self, dtype: DType, dim: impl Into<Dim>) -> Result<Value> {
        let integer = if dtype == DType::I64 { dtype } else { DType::I32 };
        let scalar = self.emit(Op::Dims { dtype: integer, shape: Vec::new(), values: vec![dim.into()] }, &[])?;
        self.cast(scalar, dtype)
    }

    /// The elements of an integer tensor. Each one that is not known by now gets a symbol.
    pub fn as_dims(&mut self, value: Value) -> Result<Vec<Dim>> {
        self.bind_elements(value, Symbol::fresh_integer, 0)
    }

    /// As [`Builder::as_dims`], for elements that cannot be negative. Knowing that keeps expressions short.
    pub fn as_sizes(&mut self, value: Value) -> Result<Vec<Dim>> {
        self.bind_elements(value, Symbol::fresh_size, 0)
    }

    fn bind_elements(&mut self, value: Value, fresh: fn() -> Symbol, depth: usize) -> Result<Vec<Dim>> {
        let ty = self.ty(value).clone();
        ensure!(ty.dtype.is_integer(), "expected integers for a shape or a position, and got {ty}");
        if let Some(tensor) = self.as_constant(value) {
            return Ok(tensor.to_i64s().into_iter().map(Dim::Known).collect());
        }
        if let Some(dims) = self.known_dims(value) {
            return Ok(dims);
        }
        let count = ty.shape.elements().size().filter(|&count| count <= MAX_BOUND_ELEMENTS);
        let count = count.ok_or_else(|| error!("a shape or a list of positions is {ty}: its length must be known"))?;
        // A shape is often joined from known parts and unknown ones.
        if let Some(node) = self.producer(value).filter(|_| depth < 8) {
            let keeps_values = match node.op {
                Op::Reshape(_) | Op::Concat { axis: 0 } => true,
                Op::Cast(DType::I64) => self.dtype(node.inputs[0]).is_integer(),
                _ => false,
            };
            if keeps_values && node.inputs.iter().all(|&part| self.shape(part).is_static()) {
                let parts = node.inputs.clone().into_iter().map(|part| self.bind_elements(part, fresh, depth + 1));
                return Ok(parts.collect::<Result<Vec<_>>>()?.concat());
            }
        }
        if let Some(dim) = self.offset_from_bound(value) {
            return Ok(vec![dim]);
        }
        (0..count).map(|position| self.bind_element(value, count, position, fresh()).map(Dim::from)).collect()
    }

    /// `i + 1` in terms of the symbol that `i` has, which shows that two slices of a list meet.
    fn offset_from_bound(&self, value: Value) -> Option<Dim> {
        let sum = self.producer(value).filter(|node| node.op == Op::Binary(Binary::Add))?;
        let symbol = self.bound_elements.get(&(sum.inputs[0], 0)).filter(|_| self.shape(value).elements() == 1)?;
        Some(Dim::from(symbol.clone()) + self.known_dims(sum.inputs[1])?.pop()?)
    }

    fn bind_element(&mut self, value: Value, count: usize, position: usize, symbol: Symbol) -> Result<Symbol> {
        if let Some(earlier) = self.bound_elements.get(&(value, position)) {
            return Ok(earlier.clone());
        }
        let mut element = value;
        if count > 1 {
            let flat = self.reshape(value, [count])?;
            element = self.slice_axis(flat, 0, position, 1)?;
        }
        self.emit_all(Op::Bind(symbol.clone()), &[element])?;
        self.bound_elements.insert((value, position), symbol.clone());
        Ok(symbol)
    }

    /// What `Bind(symbol)` of `value` amounts to in this graph.
    pub(super) fn rebind(&mut self, symbol: &Symbol, value: Value) -> Result<Dim> {
        let fresh = if matches!(symbol, Symbol::Integer(_)) { Symbol::fresh_integer } else { Symbol::fresh_size };
        let single = if self.shape(value).is_static() { value } else { self.reshape(value, [1])? };
        self.bind_elements(single, fresh, 0)?.pop().ok_or_else(|| error!("an empty tensor gives no size"))
    }
}
