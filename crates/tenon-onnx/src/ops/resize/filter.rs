//! How the old elements around a position make a new one.

use tenon_ir::expr::abs;
use tenon_ops::Cubic;

use super::stretch::{Mapping, Stretch};
use crate::ops::prelude::*;
use crate::ops::sample::onto_axis;

/// An antialiasing filter has a gather for each tap, and its width grows with the reduction.
const MAX_TAPS: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
    /// Opset 10's rule, as ONNX Runtime has it: down when enlarging, and up when reducing.
    ByDirection,
}

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    Nearest(Rounding),
    Linear,
    /// With the free coefficient of Keys's kernel.
    Cubic(f32),
}

pub(super) struct Filter {
    pub kernel: Kernel,
    antialias: bool,
    /// Whether taps outside the axis get no weight, rather than the element at the edge.
    exclude_outside: bool,
    /// What a crop gives outside the axis.
    extrapolation: f32,
}

impl Filter {
    pub(super) fn read(node: &Node, legacy: bool) -> Result<Self> {
        use Rounding::*;
        let roundings =
            [("round_prefer_floor", HalfDown), ("round_prefer_ceil", HalfUp), ("floor", Down), ("ceil", Up)];
        let nearest = Kernel::Nearest(if legacy { ByDirection } else { node.choice("nearest_mode", &roundings)? });
        let cubic = Kernel::Cubic(node.float("cubic_coeff_a", -0.75)?);
        let kernels =
            [("nearest", nearest), ("linear", Kernel::Linear), ("bilinear", Kernel::Linear), ("cubic", cubic)];
        Ok(Self {
            kernel: node.choice("mode", &kernels)?,
            antialias: node.flag("antialias", false)?,
            exclude_outside: node.flag("exclude_outside", false)?,
            extrapolation: node.float("extrapolation_value", 0.0)?,
        })
    }

    /// Whether the kernel is stretched over more elements, against aliasing.
    pub(super) fn widens(&self, stretch: &Stretch) -> bool {
        self.antialias && !stretch.from.is_at_most(&stretch.to)
    }

    pub(super) fn apply(&self, b: &mut Builder, x: Value, stretch: &Stretch) -> Result<Value> {
        let resampled = match self.kernel {
            Kernel::Nearest(rounding) => rounding.indices(b, stretch).and_then(|at| b.gather(x, at, stretch.axis))?,
            Kernel::Linear => self.weighted(b, x, stretch, 1.0, triangle)?,
            Kernel::Cubic(a) => self.weighted(b, x, stretch, 2.0, |b, distance| Cubic(a).weights(b, distance))?,
        };
        if stretch.mapping != Mapping::Crop {
            return Ok(resampled);
        }
        let sources = stretch.sources(b)?;
        let sources = b.along(sources, stretch.axis, b.rank(x))?;
        let (inside, fill) = (onto_axis(b, sources, &stretch.from)?, b.operand(b.dtype(x), self.extrapolation));
        b.choose((sources, Compare::Equal, inside), resampled, fill)
    }

    /// The sum of the elements within `radius` of each position, by the `weight` of their distance.
    fn weighted(
        &self,
        b: &mut Builder,
        x: Value,
        stretch: &Stretch,
        radius: f64,
        weight: impl Fn(&mut Builder, Value) -> Result<Value>,
    ) -> Result<Value> {
        let width = if self.widens(stretch) { reduction(b, stretch)?.max(1.0) } else { 1.0 };
        let reach = (radius * width).ceil();
        tenon_ir::limit!(
            2.0 * reach <= MAX_TAPS as f64,
            "antialiasing a reduction by {width} needs more than {MAX_TAPS} taps"
        );
        let sources = stretch.sources(b)?;
        let below = b.floor(sources)?;
        let (mut elements, mut weights) = (Vec::new(), Vec::new());
        for offset in 1 - reach as i64..=reach as i64 {
            let tap = b.add(below, offset)?;
            let inside = onto_axis(b, tap, &stretch.from)?;
            let distance = b.expr(abs(tap - sources))?;
            let distance = b.scale(distance, width.recip() as f32)?;
            let (weight, indices) = (weight(b, distance)?, b.cast(inside, DType::I32)?);
            weights.push(if self.exclude_outside {
                b.choose((tap, Compare::Equal, inside), weight, 0.0)?
            } else {
                weight
            });
            elements.push(b.gather(x, indices, stretch.axis)?);
        }
        let total = b.combine(&weights, Builder::add)?;
        let term = |(element, weight)| {
            let share = b.div(weight, total)?;
            let share = b.along(share, stretch.axis, b.rank(x))?;
            b.mul(element, share)
        };
        let terms = elements.into_iter().zip(weights).map(term).collect::<Result<Vec<_>>>()?;
        b.combine(&terms, Builder::add)
    }
}

/// `1 / scale`, which decides the number of taps.
fn reduction(b: &mut Builder, stretch: &Stretch) -> Result<f64> {
    let one = b.operand(DType::F32, 1.0);
    let reduction = stretch.unscale(b, one)?;
    Ok(b.known(reduction, "the scale of an antialiased resize")?.splat().unwrap_or(1.0))
}

fn triangle(b: &mut Builder, distance: Value) -> Result<Value> {
    let falling = b.sub(1.0, distance)?;
    b.relu(falling)
}

impl Rounding {
    /// The rule that applies to this axis, as far as that is known before the model runs.
    pub(super) fn on(self, stretch: &Stretch) -> Self {
        match self {
            Self::ByDirection if stretch.from.is_at_most(&stretch.to) => Self::Down,
            other => other,
        }
    }

    /// The old position that each new one copies.
    pub(super) fn indices(self, b: &mut Builder, stretch: &Stretch) -> Result<Value> {
        let sources = stretch.sources(b)?;
        let mut round = |shift: f32, direction| b.add(sources, shift).and_then(|shifted| b.unary(direction, shifted));
        let whole = match self.on(stretch) {
            Self::HalfDown => round(-0.5, Unary::Ceil)?,
            Self::HalfUp => round(0.5, Unary::Floor)?,
            Self::Down => round(0.0, Unary::Floor)?,
            Self::Up => round(0.0, Unary::Ceil)?,
            Self::ByDirection => {
                let (up, down) = (round(0.0, Unary::Ceil)?, round(0.0, Unary::Floor)?);
                let growth = b.dim_scalar(DType::I32, &stretch.to - &stretch.from)?;
                b.choose((growth, Compare::Less, 0), up, down)?
            }
        };
        let inside = onto_axis(b, whole, &stretch.from)?;
        b.cast(inside, DType::I32)
    }
}
