//! How a task's result depends on the rows of its operands, and the same task for a band of those rows.

use tenon_ir::op::Pool;
use tenon_ir::{DType, Tensor};

use super::{Kernel, Operand, RowUse, Slide, Task, Window};
use crate::view::count;

/// The rows of a task that can be computed a band at a time.
#[derive(Debug, Clone)]
pub(crate) struct Rows {
    /// The first axis of the result that is longer than 1.
    pub(crate) axis: usize,
    /// How the rows slide over an operand that is read through a window.
    pub(crate) slide: Slide,
    /// A band starts at a multiple of this.
    pub(crate) granule: usize,
    /// The element that the window may meet in place of padding, if it meets any.
    pub(crate) padding: Option<Tensor>,
}

impl Rows {
    pub(crate) fn count(&self) -> usize {
        self.slide.output
    }

    /// `None` for an operand that each band reads whole.
    pub(crate) fn slide_over(&self, operand: &Operand) -> Option<Slide> {
        match operand.rows {
            RowUse::Whole => None,
            RowUse::Same => Some(Slide::pointwise(self.count())),
            RowUse::Window => Some(self.slide),
        }
    }
}

/// Which of a window's slides runs along axis 1 of a result with this rank.
fn outermost_slide(rank: usize) -> usize {
    5 - rank
}

impl Task {
    /// `None` if the task must run whole.
    pub(crate) fn rows(&self) -> Option<Rows> {
        let result = &self.result().filter(|result| result.rows == RowUse::Same)?.view;
        let axis = result.axes.iter().position(|axis| axis.len > 1).filter(|axis| axis + 1 < result.rank())?;
        let slide = Slide::pointwise(result.axes[axis].len);
        let pointwise = Rows { axis, slide, granule: 1, padding: None };
        let sliding = |window: &Window, padding: Option<f64>| {
            let slide =
                *window.slides.get(outermost_slide(result.rank())).filter(|_| axis == 1 && window.is_planar())?;
            let padding = if slide.reads_padding() { Some(padding?) } else { None };
            let padding = padding.map(|value| Tensor::from_f64s(self.view("x").dtype, [], [value]));
            Some(Rows { axis, slide, granule: 1, padding })
        };
        match &self.kernel {
            Kernel::Map | Kernel::Copy | Kernel::Scalar(_) => Some(pointwise),
            Kernel::EachRow { width, .. } | Kernel::EachQuantizedRow { width, .. } => {
                (count(&result.axes[axis + 1..]) >= *width).then_some(pointwise)
            }
            Kernel::Gemm(_) => self.operands.iter().any(|operand| operand.rows == RowUse::Same).then_some(pointwise),
            Kernel::Conv(conv) => sliding(&conv.window, Some(conv.gemm.numbers.zero().into())),
            Kernel::Depthwise(depthwise) => sliding(&depthwise.window, Some(depthwise.numbers.zero().into())),
            // Other tiles would round differently.
            Kernel::Winograd(winograd) => {
                Some(Rows { granule: winograd.size, ..sliding(&winograd.window, Some(0.0))? })
            }
            Kernel::Pool { kind, window } => {
                sliding(window, (*kind == Pool::Max).then(|| lowest(self.view("x").dtype)))
            }
            _ => None,
        }
    }

    /// The task for `len` rows. Its views start where the whole ones do, and hold the padding along the rows too.
    pub(crate) fn band(&self, rows: &Rows, len: usize) -> Self {
        let mut band = self.clone();
        for operand in band.all_operands_mut() {
            if let Some(slide) = rows.slide_over(operand) {
                operand.view.axes[rows.axis].len = slide.reach(len);
            }
        }
        band.kernel = self.band_kernel(rows, len);
        band
    }

    pub(crate) fn band_kernel(&self, rows: &Rows, len: usize) -> Kernel {
        let rank = self.result().map_or(0, |result| result.view.rank());
        let narrow = |window: &mut Window| window.slides[outermost_slide(rank)] = rows.slide.band(len);
        let mut kernel = self.kernel.clone();
        match &mut kernel {
            Kernel::Gemm(gemm) => gemm.left.rows[rows.axis].len = len,
            Kernel::Conv(conv) => {
                narrow(&mut conv.window);
                conv.gemm.left.rows[1 + outermost_slide(rank)].len = len;
                conv.pad_at_most(usize::MAX);
            }
            Kernel::Depthwise(depthwise) => narrow(&mut depthwise.window),
            Kernel::Winograd(winograd) => narrow(&mut winograd.window),
            Kernel::Pool { window, .. } => narrow(window),
            _ => {}
        }
        kernel
    }
}

fn lowest(dtype: DType) -> f64 {
    dtype.range().map_or(f64::NEG_INFINITY, |range| *range.start() as f64)
}
