//! Operators that move elements.

use tenon_ir::op::{Combine, PadMode, Span};
use tenon_ir::{DType, Dim, Node, Result, Tensor, Type, bail};

use super::plan::Id;
use super::translate::Translator;
use crate::Flavour;
use crate::schema::{self, Builtin, MirrorMode, Options};

impl Translator<'_> {
    /// An operator whose last operand is a vector of dims.
    pub(super) fn with_dims(&mut self, node: &Node, builtin: Builtin, dims: &[Dim]) -> Result<Id> {
        let dims = self.vector(dims)?;
        Ok(self.direct(node, builtin, Options::None, &[dims]))
    }

    /// A single symbolic dim becomes -1, since delegates take only constant shapes.
    pub(super) fn reshape(&mut self, x: Id, ty: &Type) -> Result<Id> {
        if ty.rank() == 0 {
            return Ok(self.plan.as_scalar(x));
        }
        let mut dims = ty.shape.clone();
        let symbolic: Vec<usize> = (0..dims.len()).filter(|&axis| dims[axis].known().is_none()).collect();
        if let (&[axis], false) = (symbolic.as_slice(), dims.contains(&Dim::ZERO)) {
            dims[axis] = Dim::Known(-1);
        }
        let shape = self.vector(&dims)?;
        Ok(self.plan.apply(Builtin::RESHAPE, Options::None, &[x, shape], ty))
    }

    pub(super) fn transpose(&mut self, x: Id, perm: &[usize], ty: &Type) -> Id {
        let perm = self.plan.axes(perm);
        self.plan.apply(Builtin::TRANSPOSE, Options::None, &[x, perm], ty)
    }

    pub(super) fn slice(&mut self, node: &Node, spans: &[Span]) -> Result<Id> {
        let axes = || spans.iter().zip(self.graph.shape(node.inputs[0]));
        let reaches_end = |span: &Span, size: &Dim| span.step == 1 && &span.start + &span.len == *size;
        // onert slices only floats and bytes, but any type by strides.
        let has_kernel =
            self.target.flavour == Flavour::TfLite || !matches!(self.result(node).dtype, DType::I32 | DType::I64);
        if has_kernel && spans.iter().all(|span| span.step == 1) {
            let len = |(span, size): (&Span, _)| match span.len.known() {
                None if reaches_end(span, size) => Dim::Known(-1),
                _ => span.len.clone(),
            };
            let (starts, lens): (Vec<Dim>, Vec<Dim>) = axes().map(|axis| (axis.0.start.clone(), len(axis))).unzip();
            let bounds = [self.vector(&starts)?, self.vector(&lens)?];
            return Ok(self.direct(node, Builtin::SLICE, Options::None, &bounds));
        }
        let mut options = schema::StridedSliceOptions::default();
        let (mut starts, mut ends, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for (axis, (span, size)) in axes().enumerate() {
            // Going backwards, the end may lie before position 0, which only a bound counted from the end can say.
            let origin = if span.step < 0 { size.clone() } else { Dim::ZERO };
            let end = &span.start + (&span.len - 1) * span.step + span.step.signum();
            let end = if span.step < 0 { end.min(&span.start) } else { end.max(&span.start) };
            let is_open = if span.step < 0 { end == -1 } else { end == *size };
            options.end_mask |= i32::from(is_open) << axis;
            ends.push(if is_open { Dim::ZERO } else { end - &origin });
            starts.push(&span.start - &origin);
            steps.push(Dim::from(span.step));
        }
        let bounds = [self.vector(&starts)?, self.vector(&ends)?, self.vector(&steps)?];
        Ok(self.direct(node, Builtin::STRIDED_SLICE, options, &bounds))
    }

    pub(super) fn concat(&mut self, node: &Node, axis: usize) -> Id {
        let options = schema::ConcatenationOptions { axis: axis as i32, ..Default::default() };
        self.direct(node, Builtin::CONCATENATION, options, &[])
    }

    pub(super) fn split(&mut self, node: &Node, axis: usize, sizes: &[Dim]) -> Result<Vec<Id>> {
        let (x, axis, parts) = (self.tensor(node.inputs[0]), self.plan.axis(axis), sizes.len() as i32);
        if sizes.iter().all(|size| *size == sizes[0]) {
            return Ok(self.direct_all(node, Builtin::SPLIT, schema::SplitOptions { parts }, &[axis, x]));
        }
        let sizes = self.vector(sizes)?;
        Ok(self.direct_all(node, Builtin::SPLIT_V, schema::SplitVOptions { parts }, &[x, sizes, axis]))
    }

    pub(super) fn pad(&mut self, node: &Node, mode: PadMode, widths: &[[Dim; 2]]) -> Result<Id> {
        let mut inputs = self.tensors(&node.inputs);
        inputs.insert(1, self.dims_shaped(widths.as_flattened(), &[widths.len(), 2])?);
        let ty = self.result(node);
        let zero = ty.quant.as_ref().map_or(0, |quant| quant.zero_points[0]);
        let fill = node.inputs.get(1).map(|&fill| self.graph.as_constant(fill).and_then(Tensor::splat));
        let mirror = |mode| (Builtin::MIRROR_PAD, schema::MirrorPadOptions { mode }.into(), 2);
        let (builtin, options, count) = match mode {
            PadMode::Constant if fill.is_none_or(|fill| fill == Some(zero.into())) => (Builtin::PAD, Options::None, 2),
            PadMode::Constant => (Builtin::PADV2, Options::None, 3),
            PadMode::Reflect => mirror(MirrorMode::Reflect),
            PadMode::Symmetric => mirror(MirrorMode::Symmetric),
        };
        Ok(self.plan.apply(builtin, options, &inputs[..count], ty))
    }

    pub(super) fn space_to_depth(&mut self, node: &Node, block: usize) -> Id {
        self.direct(node, Builtin::SPACE_TO_DEPTH, schema::SpaceToDepthOptions { block: block as i32 }, &[])
    }

    pub(super) fn depth_to_space(&mut self, node: &Node, block: usize) -> Id {
        self.direct(node, Builtin::DEPTH_TO_SPACE, schema::DepthToSpaceOptions { block: block as i32 }, &[])
    }

    pub(super) fn gather(&mut self, node: &Node, axis: usize, batch_dims: usize) -> Id {
        let options = schema::GatherOptions { axis: axis as i32, batch_dims: batch_dims as i32 };
        self.direct(node, Builtin::GATHER, options, &[])
    }

    /// The operator takes a vector of `i32` indices, ahead of the table.
    pub(super) fn lookup(&mut self, node: &Node) -> Result<Id> {
        let (table, ty) = (self.tensor(node.inputs[0]), self.result(node));
        let count = self.graph.shape(node.inputs[1]).elements();
        let mut indices = self.cast(self.tensor(node.inputs[1]), DType::I32);
        if ty.rank() != 2 {
            indices = self.reshape(indices, &Type::new(DType::I32, [&count]))?;
        }
        let matrix = ty.with_shape([&count, &ty.shape[ty.rank() - 1]]);
        let rows = self.plan.apply(Builtin::EMBEDDING_LOOKUP, Options::None, &[indices, table], &matrix);
        if ty.rank() == 2 { Ok(rows) } else { self.reshape(rows, ty) }
    }

    /// The formats scatter only into a new tensor, which is then combined with the matrix.
    pub(super) fn scatter(&mut self, node: &Node, combine: Combine) -> Result<Id> {
        let (ty, [matrix, indices, updates]) = (self.result(node), [0, 1, 2].map(|at| self.tensor(node.inputs[at])));
        let (by_segment, join, options) = match combine {
            Combine::Add => {
                let shape = self.vector(&ty.shape)?;
                let sums = self.plan.apply(Builtin::SCATTER_ND, Options::None, &[indices, updates, shape], ty);
                return Ok(self.plan.apply(Builtin::ADD, schema::AddOptions::default(), &[matrix, sums], ty));
            }
            Combine::Mul => (Builtin::UNSORTED_SEGMENT_PROD, Builtin::MUL, schema::MulOptions::default().into()),
            Combine::Min => (Builtin::UNSORTED_SEGMENT_MIN, Builtin::MINIMUM, Options::None),
            Combine::Max => (Builtin::UNSORTED_SEGMENT_MAX, Builtin::MAXIMUM, Options::None),
            Combine::Replace => bail!("a scatter that replaces has no operator"),
        };
        let rows = self.reshape(indices, &Type::new(DType::I32, &self.graph.shape(node.inputs[1])[..1]))?;
        let height = self.scalar(&ty.shape[0])?;
        let segments = self.plan.apply(by_segment, Options::None, &[updates, rows, height], ty);
        let joined = self.plan.apply(join, options, &[matrix, segments], ty);
        if combine == Combine::Mul || ty.dtype != DType::F32 {
            return Ok(joined);
        }
        // A row without updates comes back as the last finite number, which must not replace an infinity.
        let last = self.plan.constant(&Tensor::scalar(if combine == Combine::Min { f32::MAX } else { f32::MIN }));
        let is_untouched =
            self.plan.apply(Builtin::EQUAL, Options::None, &[segments, last], &ty.with_element(DType::Bool));
        Ok(self.plan.apply(Builtin::SELECT_V2, Options::None, &[is_untouched, matrix, joined], ty))
    }
}
