//! Computes symbolic dims at run time, as `i32` vectors of one element.

use std::collections::HashMap;

use tenon_ir::{DType, Dim, DimOp, DimView, Result, Shape, Symbol, Tensor, Type, Value, error};

use super::plan::Id;
use super::translate::Translator;
use crate::schema::{self, Builtin, Options};
use crate::target::micro;

/// Bounds of slices are often the largest integer, for "to the end". Cut down to this, two can be added in 32 bits.
const FAR: i64 = (1 << 30) - 1;

/// Where the values of dims are to be had.
#[derive(Default)]
pub(super) struct Dims {
    /// A tensor that has the symbol as the size of an axis.
    sources: HashMap<Symbol, (Id, usize)>,
    /// The other axes of the inputs that have the symbol.
    namesakes: HashMap<Symbol, Vec<(Id, usize)>>,
    shapes: HashMap<Id, Id>,
    computed: HashMap<Dim, Id>,
    vectors: HashMap<Vec<Dim>, Id>,
}

impl Dims {
    pub(super) fn learn_from(&mut self, tensor: Id, ty: &Type) {
        for (axis, symbol) in ty.whole_symbols() {
            self.sources.entry(symbol.clone()).or_insert((tensor, axis));
        }
    }

    /// Notes the symbols that an input repeats, which the app may give another size.
    pub(super) fn expect_of(&mut self, input: Id, ty: &Type) {
        for (axis, symbol) in ty.whole_symbols().filter(|&(axis, symbol)| self.sources[symbol] != (input, axis)) {
            self.namesakes.entry(symbol.clone()).or_default().push((input, axis));
        }
    }

    pub(super) fn set(&mut self, symbol: &Symbol, value: Id) {
        self.computed.insert(symbol.clone().into(), value);
    }
}

pub(super) fn dim_type() -> Type {
    Type::new(DType::I32, [1])
}

fn narrowed(number: i64) -> i32 {
    number.try_into().unwrap_or(number.clamp(-FAR, FAR) as i32)
}

impl Translator<'_> {
    pub(super) fn dim(&mut self, dim: &Dim) -> Result<Id> {
        if let Some(&computed) = self.dims.computed.get(dim) {
            return Ok(computed);
        }
        let value = match dim.view() {
            DimView::Known(number) => self.plan.integers(&[1], vec![narrowed(number)]),
            DimView::Symbol(symbol) => self.size_of_axis(&symbol)?,
            DimView::Apply(op, a, b) => {
                let (a, b) = (self.dim(&a)?, self.dim(&b)?);
                self.apply_to_dims(op, a, b)
            }
        };
        self.dims.computed.insert(dim.clone(), value);
        Ok(value)
    }

    fn size_of_axis(&mut self, symbol: &Symbol) -> Result<Id> {
        let &(tensor, axis) = self.dims.sources.get(symbol).ok_or_else(|| error!("nothing tells the size {symbol}"))?;
        let operands = [self.shape_of(tensor), self.plan.axes(&[axis])];
        let size = self.plan.apply(Builtin::GATHER, schema::GatherOptions::default(), &operands, &dim_type());
        self.dims.namesakes.remove(symbol).map_or(Ok(size), |axes| self.common_size(size, &axes))
    }

    pub(super) fn shape_of(&mut self, tensor: Id) -> Id {
        *self.dims.shapes.entry(tensor).or_insert_with(|| self.plan.shape_of(tensor))
    }

    fn apply_to_dims(&mut self, op: DimOp, a: Id, b: Id) -> Id {
        let (builtin, options) = match op {
            DimOp::Add => (Builtin::ADD, schema::AddOptions::default().into()),
            DimOp::Mul => (Builtin::MUL, schema::MulOptions::default().into()),
            DimOp::FloorDiv => (Builtin::FLOOR_DIV, Options::None),
            DimOp::Min => (Builtin::MINIMUM, Options::None),
            DimOp::Max => (Builtin::MAXIMUM, Options::None),
            DimOp::Broadcast => (Builtin::BROADCAST_ARGS, Options::None),
        };
        self.plan.apply(builtin, options, &[a, b], &dim_type())
    }

    /// The dims as an `i32` tensor of `shape`.
    pub(super) fn dims_shaped(&mut self, dims: &[Dim], shape: &[usize]) -> Result<Id> {
        if let Some(known) = dims.iter().map(|dim| dim.known().map(narrowed)).collect() {
            return Ok(self.plan.integers(shape, known));
        }
        let vector = self.symbolic_vector(dims)?;
        if shape.len() == 1 { Ok(vector) } else { self.reshape(vector, &Type::new(DType::I32, shape)) }
    }

    pub(super) fn vector(&mut self, dims: &[Dim]) -> Result<Id> {
        self.dims_shaped(dims, &[dims.len()])
    }

    pub(super) fn scalar(&mut self, dim: &Dim) -> Result<Id> {
        self.dims_shaped(std::slice::from_ref(dim), &[])
    }

    fn symbolic_vector(&mut self, dims: &[Dim]) -> Result<Id> {
        if let [dim] = dims {
            return self.dim(dim);
        }
        if let Some(&vector) = self.dims.vectors.get(dims) {
            return Ok(vector);
        }
        let mut runs: Vec<&[Dim]> = dims.chunk_by(|a, b| a.known().is_some() && b.known().is_some()).collect();
        if runs.len() > micro::MAX_JOINED {
            runs = dims.chunks(dims.len().div_ceil(micro::MAX_JOINED)).collect();
        }
        let parts = runs.into_iter().map(|run| self.vector(run)).collect::<Result<Vec<_>>>()?;
        let (options, ty) = (schema::ConcatenationOptions::default(), Type::new(DType::I32, [dims.len()]));
        let vector = self.plan.apply(Builtin::CONCATENATION, options, &parts, &ty);
        self.dims.vectors.insert(dims.to_vec(), vector);
        Ok(vector)
    }

    pub(super) fn dims_as_tensor(&mut self, dims: &[Dim], shape: &[usize], ty: &Type) -> Result<Id> {
        let narrow = self.dims_shaped(dims, shape)?;
        Ok(self.cast(narrow, ty.dtype))
    }

    pub(super) fn bind(&mut self, symbol: &Symbol, value: Value) -> Result<()> {
        let mut number = self.tensor(value);
        let ty = self.graph.ty(value);
        if ty.dtype.size() >= 4 && (matches!(symbol, Symbol::Integer(_)) || ty.dtype == DType::I64) {
            let dtype = if ty.dtype == DType::I32 { DType::I32 } else { DType::I64 };
            number = self.cast(number, dtype);
            for (builtin, bound) in [(Builtin::MINIMUM, FAR), (Builtin::MAXIMUM, -FAR)] {
                let bound = self.plan.constant(&Tensor::from_i64s(dtype, [], [bound]));
                number = self.plan.apply(builtin, Options::None, &[number, bound], &ty.with_element(dtype));
            }
        }
        let narrow = self.cast(number, DType::I32);
        let vector = if ty.shape == Shape::from([1]) { narrow } else { self.reshape(narrow, &dim_type())? };
        self.dims.set(symbol, vector);
        Ok(())
    }
}
