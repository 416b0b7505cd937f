//! Folds ops on tensors of dims, so that `Shape -> Gather -> Concat -> Reshape` leaves only the reshape.

use std::ops::Range;

use super::Builder;
use crate::op::{Binary, Combine, Compare, Reduce, Unary};
use crate::{DType, Dim, Op, Tensor, Type, Value};

/// Shapes and pads have at most two entries for each axis.
const MAX_ELEMENTS: usize = 64;

impl Builder {
    /// The elements of an integer tensor that is a small constant, or is made of dims.
    pub fn known_dims(&self, value: Value) -> Option<Vec<Dim>> {
        match &self.producer(value)?.op {
            Op::Dims { values, .. } => Some(values.clone()),
            Op::Constant(tensor) if tensor.len() <= MAX_ELEMENTS && tensor.quant().is_none() => {
                (!tensor.dtype().is_float()).then(|| tensor.to_i64s().into_iter().map(Dim::Known).collect())
            }
            _ => None,
        }
    }

    pub(super) fn folded_dims(&mut self, op: &Op, operands: &[Value], types: &[Type]) -> Option<Vec<Value>> {
        let is_symbolic = |&value: &Value| matches!(self.producer(value).map(|node| &node.op), Some(Op::Dims { .. }));
        let is_small = |ty: &Type| ty.shape.elements().size().is_some_and(|count| count <= MAX_ELEMENTS);
        if !operands.iter().any(is_symbolic) || !types.iter().all(is_small) {
            return None;
        }
        let results = match moved_operands(op, operands.len()) {
            Some(moved) => self.moved_dims(op, operands, moved, types)?,
            None => vec![self.computed_dims(op, operands, types.first()?)?],
        };
        if results.iter().flatten().any(Dim::is_unwieldy) {
            return None;
        }
        let tensor = |(values, ty): (Vec<Dim>, &Type)| match ty.dtype {
            DType::Bool => {
                let truths = values.iter().map(|dim| *dim == 1);
                Some(self.constant(Tensor::from_bools(ty.shape.sizes()?, truths)))
            }
            dtype => self.emit(Op::Dims { dtype, shape: ty.shape.sizes()?, values }, &[]).ok(),
        };
        results.into_iter().zip(types).map(tensor).collect()
    }

    /// Runs the op on the positions of the dims, which shows where each one goes.
    fn moved_dims(&self, op: &Op, operands: &[Value], moved: Moved, types: &[Type]) -> Option<Vec<Vec<Dim>>> {
        op.dims().iter().all(|dim| dim.known().is_some()).then_some(())?;
        let mut pool = Vec::new();
        let mut tensors = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            tensors.push(if moved.iter().any(|range| range.contains(&position)) {
                let start = pool.len() as i64;
                pool.extend(self.known_dims(operand)?);
                Tensor::from_i64s(DType::I64, self.shape(operand).sizes()?, start..pool.len() as i64)
            } else {
                self.as_constant(operand)?.clone()
            });
        }
        let types: Vec<Type> = types.iter().map(|ty| ty.with_element(DType::I64)).collect();
        let results = (self.evaluate)(op, &tensors.iter().collect::<Vec<_>>(), &types).ok()?;
        let look_up = |tensor: &Tensor| tensor.iter().map(|at: i64| pool.get(at as usize).cloned()).collect();
        results.iter().map(look_up).collect()
    }

    fn computed_dims(&self, op: &Op, operands: &[Value], ty: &Type) -> Option<Vec<Dim>> {
        let broadcast = |operand: Value| {
            let op = Op::Broadcast(ty.shape.clone());
            self.moved_dims(&op, &[operand], FIRST, std::slice::from_ref(ty))?.pop()
        };
        let pairs = |f: &dyn Fn(&Dim, &Dim) -> Option<Dim>| {
            let (a, b) = (broadcast(operands[0])?, broadcast(operands[1])?);
            a.iter().zip(&b).map(|(a, b)| f(a, b)).collect()
        };
        let dims = self.known_dims(operands[0])?;
        match op {
            Op::Cast(DType::I32 | DType::I64) => Some(dims),
            Op::Unary(Unary::Neg) => Some(dims.iter().map(|dim| -dim).collect()),
            Op::Unary(Unary::Abs) => Some(dims.iter().map(|dim| dim.max(-dim)).collect()),
            Op::Binary(kind) => pairs(&|a, b| binary(*kind, a, b)),
            Op::Compare(kind) => pairs(&|a, b| compare(*kind, a, b).map(|truth| i64::from(truth).into())),
            Op::Reduce { kind, .. } if ty.shape.elements() == 1 => {
                let kind = match kind {
                    Reduce::Sum => Binary::Add,
                    Reduce::Prod => Binary::Mul,
                    Reduce::Min => Binary::Min,
                    Reduce::Max => Binary::Max,
                    _ => return None,
                };
                let (first, others) = dims.split_first()?;
                let step = |total: Dim, dim| binary(kind, &total, dim).filter(|total| !total.is_unwieldy());
                Some(vec![others.iter().try_fold(first.clone(), step)?])
            }
            _ => None,
        }
    }
}

/// The positions of the operands whose elements an op copies.
type Moved = [Range<usize>; 2];

const FIRST: Moved = [0..1, 0..0];

fn moved_operands(op: &Op, count: usize) -> Option<Moved> {
    match op {
        Op::Concat { .. } | Op::UpdateSlice { .. } => Some([0..count, 0..0]),
        Op::Select => Some([1..3, 0..0]),
        Op::ScatterNd(Combine::Replace) => Some([0..1, 2..3]),
        _ => op.is_movement().then_some(FIRST),
    }
}

fn binary(kind: Binary, a: &Dim, b: &Dim) -> Option<Dim> {
    Some(match kind {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        _ if *b == 0 => return None,
        Binary::FloorDiv => a.floor_div(b),
        Binary::FloorMod => a.floor_mod(b),
        Binary::Div if b.is_at_least(0) => {
            a.exact_div(b).unwrap_or_else(|| a.max(0).floor_div(b) - (-a).max(0).floor_div(b))
        }
        _ => return None,
    })
}

fn compare(kind: Compare, a: &Dim, b: &Dim) -> Option<bool> {
    let decided = |holds: bool, fails: bool| (holds || fails).then_some(holds);
    match kind {
        Compare::Equal => decided(a == b, !a.may_equal(b)),
        Compare::NotEqual => decided(!a.may_equal(b), a == b),
        Compare::Less => decided(a.is_below(b), b.is_at_most(a)),
        Compare::LessEqual => decided(a.is_at_most(b), b.is_below(a)),
        Compare::Greater => compare(Compare::Less, b, a),
        Compare::GreaterEqual => compare(Compare::LessEqual, b, a),
    }
}
