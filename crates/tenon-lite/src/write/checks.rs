//! Makes a file fail where the IR says that it does, and a kernel would go on.
//!
//! The formats have no assertion, so a condition goes to an operator that fails on a 0. Nothing reads its result, and
//! so tenon's reader, which has checks of its own, leaves it out.

use tenon_ir::{DType, Dim, Node, Op, Result, Tensor, Type};

use super::dims::dim_type;
use super::plan::Id;
use super::translate::Translator;
use crate::schema::{self, Builtin, Options};
use crate::target::older;
use crate::{Flavour, Profile};

impl Translator<'_> {
    /// Fails unless each element of the condition is true.
    fn require(&mut self, condition: Id) -> Result<()> {
        let result = if self.target.flavour == Flavour::Circle {
            // onert divides by 0 without a word, and fails to give one element the shape [0].
            let count = self.plan.ty(condition).shape.elements();
            let operands = [self.reshape(condition, &Type::new(DType::Bool, [count]))?, self.plan.axes(&[0])];
            let options = schema::ReducerOptions { keep_dims: true };
            let all = self.plan.apply(Builtin::REDUCE_ALL, options, &operands, &Type::new(DType::Bool, [1]));
            let size = self.cast(all, DType::I32);
            self.plan.apply(Builtin::RESHAPE, Options::None, &[size, size], &dim_type())
        } else {
            let divisor =
                self.cast(condition, if self.target.profile == Profile::Micro { DType::F32 } else { DType::I32 });
            let ty = self.plan.ty(divisor).clone();
            self.plan.apply(Builtin::FLOOR_DIV, Options::None, &[divisor, divisor], &ty)
        };
        self.plan.checks.push(result);
        Ok(())
    }

    /// Fails unless each index is inside its axis. Several `sizes` are for the coordinates along the last axis.
    fn require_inside(&mut self, mut indices: Id, sizes: &[Dim]) -> Result<()> {
        let mut ty = self.plan.ty(indices).clone();
        let rows = ty.shape.elements().floor_div(sizes.len());
        let is_litert = (self.target.flavour, self.target.profile) == (Flavour::TfLite, Profile::Cpu);
        if ty.rank() > 2 {
            ty.shape = [rows.clone(), sizes.len().into()].into();
            indices = self.reshape(indices, &ty)?;
        }
        // LiteRT finds the largest index faster than it compares them all.
        if rows != 1 && is_litert {
            let axes = Vec::from_iter(0..ty.rank() - usize::from(sizes.len() > 1));
            axes.iter().for_each(|&axis| ty.shape[axis] = Dim::ONE);
            let (options, axes) = (schema::ReducerOptions { keep_dims: true }, self.plan.axes(&axes));
            indices = self.plan.apply(Builtin::REDUCE_MAX, options, &[indices, axes], &ty);
        }
        let mut compare = |builtin, bounds: &[Dim]| {
            let shape = &[bounds.len()][..ty.rank().min(1)];
            let bounds = match bounds.iter().map(Dim::known).collect::<Option<Vec<_>>>() {
                Some(known) => self.plan.constant(&Tensor::from_i64s(ty.dtype, shape, known)),
                None => self.dims_as_tensor(bounds, shape, &ty)?,
            };
            let holds = self.plan.apply(builtin, Options::None, &[indices, bounds], &ty.with_element(DType::Bool));
            self.require(holds)
        };
        // LiteRT itself fails on a negative index.
        if !is_litert {
            compare(Builtin::GREATER_EQUAL, &[Dim::ZERO])?;
        }
        compare(Builtin::LESS, sizes)
    }

    /// Whether some runtime that the file is for takes an index past its axis, and reads what lies there.
    fn may_overlook(&self, is_flat: bool) -> bool {
        match self.target.profile {
            Profile::Cpu => {
                !self.target.starts_from(if is_flat { older::CHECKED_GATHER } else { older::CHECKED_COORDINATES })
            }
            Profile::Micro => !is_flat,
            Profile::Gpu | Profile::EthosU => false,
        }
    }

    /// Guards a gather or a scatter against the indices that its kernel would not fail on.
    pub(super) fn check_indices(&mut self, node: &Node) -> Result<()> {
        let (shape, indices) = (self.graph.shape(node.inputs[0]), node.inputs[1]);
        let (sizes, is_flat) = match node.op {
            Op::Gather { axis, batch_dims } => (&shape[axis..=axis], batch_dims == 0),
            _ => {
                let depth = self.graph.shape(indices).last().and_then(Dim::size).unwrap_or(1);
                (&shape[..depth], depth == 1)
            }
        };
        let is_inside = match self.graph.as_constant(indices) {
            Some(known) => known
                .to_i64s()
                .into_iter()
                .zip(sizes.iter().cycle())
                .all(|(at, size)| at >= 0 && Dim::from(at).is_below(size)),
            None => sizes.iter().all(|size| self.ranges.of(indices).is_below(size)),
        };
        if is_inside || !self.may_overlook(is_flat) { Ok(()) } else { self.require_inside(self.tensor(indices), sizes) }
    }

    /// `value`, or a failure if any of the `excesses` is not 0. They index a table of one 0, so a reader sees it too.
    fn unless_nonzero(&mut self, value: Id, excesses: Id) -> Result<Id> {
        if self.may_overlook(true) {
            self.require_inside(excesses, &[Dim::ONE])?;
        }
        let (table, ty) = (self.plan.integers(&[1], vec![0]), self.plan.ty(excesses).clone());
        let mut zero = self.plan.apply(Builtin::GATHER, schema::GatherOptions::default(), &[table, excesses], &ty);
        if ty != dim_type() {
            let (options, axis) = (schema::ReducerOptions { keep_dims: true }, self.plan.axes(&[0]));
            zero = self.plan.apply(Builtin::SUM, options, &[zero, axis], &dim_type());
        }
        let ty = self.plan.ty(value).clone();
        Ok(self.plan.apply(Builtin::ADD, schema::AddOptions::default(), &[value, zero], &ty))
    }

    /// `size`, or a failure if one of the `axes` of the inputs has another. A runtime resizes each input by itself.
    pub(super) fn common_size(&mut self, size: Id, axes: &[(Id, usize)]) -> Result<Id> {
        let (mut shapes, mut positions, mut length) = (Vec::new(), Vec::new(), 0);
        for &(tensor, axis) in axes {
            shapes.push(self.shape_of(tensor));
            positions.push(length + axis);
            length += self.plan.ty(tensor).rank();
        }
        let vector = |length: usize| Type::new(DType::I32, [length]);
        let all = match shapes[..] {
            [only] => only,
            _ => self.plan.apply(
                Builtin::CONCATENATION,
                schema::ConcatenationOptions::default(),
                &shapes,
                &vector(length),
            ),
        };
        let (positions, ty) = (self.plan.axes(&positions), vector(axes.len()));
        let sizes = self.plan.apply(Builtin::GATHER, schema::GatherOptions::default(), &[all, positions], &ty);
        let excesses = self.plan.apply(Builtin::SUB, schema::SubOptions::default(), &[sizes, size], &ty);
        self.unless_nonzero(size, excesses)
    }

    /// The kernel moves an update that would stick out back inside.
    pub(super) fn update_slice(&mut self, node: &Node, starts: &[Dim]) -> Result<Id> {
        let [whole, part] = [0, 1].map(|at| self.graph.shape(node.inputs[at]));
        let mut positions = self.vector(starts)?;
        for (start, room) in starts.iter().zip(whole.iter().zip(part).map(|(whole, part)| whole - part)) {
            let fits = (start.is_at_least(0) && start.is_at_most(&room))
                || self.ranges.of_dim(start).is_some_and(|range| range.is_below(&(&room + 1)));
            match self.target.profile {
                Profile::Cpu if !fits => {
                    let excess = self.dim(&(start - start.clamp(0, room)))?;
                    positions = self.unless_nonzero(positions, excess)?;
                }
                // It gathers no integers.
                Profile::Micro if !fits => self.dim(start).and_then(|at| self.require_inside(at, &[room + 1]))?,
                _ => {}
            }
        }
        Ok(self.direct(node, Builtin::DYNAMIC_UPDATE_SLICE, Options::None, &[positions]))
    }
}
