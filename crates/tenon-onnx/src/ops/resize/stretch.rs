//! How long each axis becomes, and where its new positions lie among the old ones.

use crate::ops::prelude::*;

/// ONNX's `coordinate_transformation_mode`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixel,
    AlignCorners,
    Asymmetric,
    Crop,
}

impl Mapping {
    pub(super) fn read(node: &Node) -> Result<Self> {
        node.choice(
            "coordinate_transformation_mode",
            &[
                ("half_pixel", Self::HalfPixel),
                ("half_pixel_symmetric", Self::HalfPixelSymmetric),
                ("pytorch_half_pixel", Self::PytorchHalfPixel),
                ("tf_half_pixel_for_nn", Self::TfHalfPixel),
                ("align_corners", Self::AlignCorners),
                ("asymmetric", Self::Asymmetric),
                ("tf_crop_and_resize", Self::Crop),
            ],
        )
    }
}

#[derive(Clone, Copy)]
pub(super) enum Scale {
    /// The new size over the old one.
    OfSizes,
    /// A scalar, by which the old size need not give a whole number.
    Given(Value),
}

/// The resize of one axis.
pub(super) struct Stretch {
    pub axis: usize,
    pub from: Dim,
    pub to: Dim,
    pub scale: Scale,
    pub mapping: Mapping,
    /// For [`Mapping::Crop`]: the two ends of the region, as fractions of the axis.
    region: Option<[Value; 2]>,
}

pub(super) fn read(b: &mut Builder, node: &Node, x: Value, mapping: Mapping, legacy: bool) -> Result<Vec<Stretch>> {
    let shape = b.shape(x).clone();
    let axes =
        node.get("axes")?.map_or_else(|| Ok((0..shape.len()).collect()), |axes| resolve_axes(axes, shape.len()))?;
    let from: Vec<Dim> = axes.iter().map(|&axis| shape[axis].clone()).collect();
    let listed = node.get::<&[f32]>("scales")?.map(|scales| b.constant(Tensor::vector(scales.to_vec())));
    let given = |position| Ok(node.optional(position)?.filter(|&list| b.shape(list).elements() != 0));
    let (region, scales, sizes) =
        if legacy { (None, given(1)?.or(listed), None) } else { (given(1)?, given(2)?, given(3)?) };
    let policies = [("stretch", None), ("not_larger", Some(Binary::Min)), ("not_smaller", Some(Binary::Max))];
    let policy = node.choice("keep_aspect_ratio_policy", &policies)?;

    let targets = match (scales, sizes) {
        (None, Some(sizes)) => {
            let sizes = b.as_sizes(sizes)?;
            ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
            match policy {
                Some(choose) => keeping_aspect_ratio(b, &from, &sizes, choose)?,
                None => sizes.into_iter().map(|size| (size, Scale::OfSizes)).collect(),
            }
        }
        (Some(scales), None) => {
            let scales = scalars(b, scales, axes.len())?;
            from.iter().zip(scales).map(|(from, scale)| scaled(b, from, scale, 0.0)).collect::<Result<_>>()?
        }
        _ => bail!("exactly one of the scales and the sizes must be given"),
    };
    let crop = region.filter(|_| mapping == Mapping::Crop).map(|ends| scalars(b, ends, 2 * axes.len())).transpose()?;
    ensure!(mapping != Mapping::Crop || crop.is_some(), "tf_crop_and_resize needs a region");
    let stretch = |(at, (to, scale))| {
        let (axis, region) = (axes[at], crop.as_ref().map(|ends| [ends[at], ends[axes.len() + at]]));
        let is_whole = region.is_some_and(|ends| ends.map(|end| b.known_splat(end)) == [Some(0.0), Some(1.0)]);
        let region = region.filter(|_| !is_whole || shape[axis] != to);
        Stretch { axis, from: shape[axis].clone(), to, scale, mapping, region }
    };
    Ok(targets.into_iter().enumerate().map(stretch).collect())
}

/// The elements of a vector. Where it is joined from parts, the constant ones stay constant.
fn scalars(b: &mut Builder, vector: Value, count: usize) -> Result<Vec<Value>> {
    ensure!(
        b.shape(vector)[..] == [Dim::from(count)],
        "expected {count} numbers, and got the shape {}",
        b.shape(vector)
    );
    let joined = b.producer(vector).filter(|node| matches!(node.op, Op::Concat { .. }));
    let mut scalars = Vec::new();
    for part in joined.map_or_else(|| vec![vector], |node| node.inputs.to_vec()) {
        for position in 0..b.known_size(part, 0)? {
            scalars.push(b.pick(part, 0, position)?);
        }
    }
    Ok(scalars)
}

/// The size `floor(from * scale + bias)`.
fn scaled(b: &mut Builder, from: &Dim, scale: Value, bias: f32) -> Result<(Dim, Scale)> {
    if let Some(known) = b.known_splat(scale) {
        ensure!(known > 0.0 && known.is_finite(), "the scale {known} is not a positive number");
        if known.fract() == 0.0 {
            return Ok((from * known as i64, Scale::OfSizes));
        }
        if let Some(exact) = from.known().map(|from| from as f32 * known as f32).filter(|exact| exact.fract() == 0.0) {
            return Ok(((exact as i64).into(), Scale::OfSizes));
        }
        if known.recip().fract() == 0.0 && bias == 0.0 {
            return Ok((from.floor_div(known.recip() as i64), Scale::Given(scale)));
        }
    }
    let from = b.dim_scalar(DType::F32, from)?;
    let exact = b.mul_add(from, scale, bias)?;
    let whole = b.cast(exact, DType::I64)?;
    Ok((b.as_size(whole)?, Scale::Given(scale)))
}

/// One scale for all axes: the least or the greatest of those that the sizes ask for.
fn keeping_aspect_ratio(b: &mut Builder, from: &[Dim], sizes: &[Dim], choose: Binary) -> Result<Vec<(Dim, Scale)>> {
    let mut common = None;
    for (from, to) in from.iter().zip(sizes) {
        let (from, to) = (b.dim_scalar(DType::F32, from)?, b.dim_scalar(DType::F32, to)?);
        let scale = b.div(to, from)?;
        common = Some(b.binary(choose, common.unwrap_or(scale), scale)?);
    }
    from.iter().zip(common.iter().cycle()).map(|(from, &scale)| scaled(b, from, scale, 0.5)).collect()
}

impl Stretch {
    pub(super) fn is_identity(&self) -> bool {
        self.from == self.to && matches!(self.scale, Scale::OfSizes) && self.region.is_none()
    }

    /// `x / scale`. Multiplying first keeps a quotient exact that falls on the border between two pixels.
    pub(super) fn unscale(&self, b: &mut Builder, x: Value) -> Result<Value> {
        if let Scale::Given(scale) = self.scale {
            return b.div(x, scale);
        }
        let (from, to) = (b.dim_scalar(DType::F32, &self.from)?, b.dim_scalar(DType::F32, &self.to)?);
        let product = b.mul(x, from)?;
        b.div(product, to)
    }

    /// Where each new position lies on the old axis.
    pub(super) fn sources(&self, b: &mut Builder) -> Result<Value> {
        let new = b.iota(DType::F32, &self.to)?;
        let centres = b.add(new, 0.5)?;
        let centres = self.unscale(b, centres)?;
        let (half_pixel, size) = (b.sub(centres, 0.5)?, b.dim_scalar(DType::F32, &self.to)?);
        match self.mapping {
            Mapping::Asymmetric => self.unscale(b, new),
            Mapping::HalfPixel => Ok(half_pixel),
            Mapping::TfHalfPixel => Ok(centres),
            Mapping::PytorchHalfPixel => b.choose((size, Compare::Greater, 1), half_pixel, 0.0),
            Mapping::HalfPixelSymmetric => {
                // Measured from the middle, with one division, a position that falls on a pixel is exact.
                let from_middle = b.mul_add(size, -0.5, new).and_then(|start| b.add(start, 0.5))?;
                let (from_middle, last) = (self.unscale(b, from_middle)?, b.dim_scalar(DType::F32, &self.from - 1)?);
                b.mul_add(last, 0.5, from_middle)
            }
            Mapping::AlignCorners | Mapping::Crop => self.corner_to_corner(b, new, size),
        }
    }

    fn corner_to_corner(&self, b: &mut Builder, new: Value, size: Value) -> Result<Value> {
        let (last, gaps) =
            (b.dim_scalar(DType::F32, &self.from - 1)?, b.dim_scalar(DType::F32, (&self.to - 1).max(1))?);
        let product = b.mul(new, last)?;
        let whole_axis = b.div(product, gaps)?;
        let Some([start, end]) = self.region else { return Ok(whole_axis) };
        let middle = b.mul(last, 0.5)?;
        let whole_axis = b.choose((size, Compare::Greater, 1), whole_axis, middle)?;
        let (extent, offset) = (b.sub(end, start)?, b.mul(start, last)?);
        b.mul_add(whole_axis, extent, offset)
    }
}
