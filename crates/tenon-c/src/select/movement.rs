//! Ops that move elements. Most only give a new view.

use tenon_ir::op::{PadMode, Span};
use tenon_ir::{DType, Dim, Node, Result, ensure};

use super::{Selector, fixed};
use crate::task::{Kernel, MovingStart, Operand, Task};
use crate::view::{Axis, View};

/// Spans of a view. Those whose start depends on values start at 0 in `view`.
struct Part {
    view: View,
    starts: Vec<MovingStart>,
    /// The integers that the starts are computed from.
    operands: Vec<Operand>,
}

impl Selector<'_> {
    pub(super) fn reshape(&mut self, node: &Node) {
        let (x, y) = (self.view(node.inputs[0]), node.outputs[0]);
        if let Some(view) = x.reshaped(&self.shape(y)) {
            return self.define(y, view);
        }
        let view = match self.destinations[y.index()]
            .clone()
            .and_then(|destination| Some((destination.reshaped(&x.shape())?, destination)))
        {
            Some((as_operand, destination)) => {
                self.copy(&x, &as_operand);
                destination
            }
            None => self.reshaped(&x, &self.shape(y)),
        };
        self.define(y, view);
    }

    pub(super) fn retype(&mut self, node: &Node) {
        let (x, y) = (node.inputs[0], node.outputs[0]);
        let dtype = self.graph.dtype(y);
        if (dtype == DType::F32) == (self.graph.dtype(x) == DType::F32) {
            return self.define(y, View { dtype, ..self.view(x) });
        }
        // C does not let a float be read as an integer, other than through a copy.
        let from = self.dense(x);
        let to = self.dense_result(y);
        self.push(Task::new(Kernel::Retype, [Operand::write("y", &to), Operand::read("x", &from)]));
    }

    pub(super) fn slice(&mut self, node: &Node, spans: &[Span]) -> Result<()> {
        let Part { view, starts, mut operands } = self.part(&self.view(node.inputs[0]), spans)?;
        if starts.is_empty() {
            self.define(node.outputs[0], view);
            return Ok(());
        }
        let result = self.result(node.outputs[0], |_| true);
        operands.extend([Operand::write("y", &result), Operand::read("x", &view)]);
        self.push(Task::new(Kernel::Slice(starts), operands));
        Ok(())
    }

    pub(super) fn update_slice(&mut self, node: &Node, starts: &[Dim]) -> Result<()> {
        let update = self.view(node.inputs[1]);
        let result = self.result(node.outputs[0], |_| true);
        self.copy(&self.view(node.inputs[0]), &result);
        if update.len() == 0 {
            return Ok(());
        }
        let spans: Vec<Span> = starts.iter().zip(update.shape()).map(|(start, len)| Span::new(start, len)).collect();
        let Part { view, starts, mut operands } = self.part(&result, &spans)?;
        operands.extend([Operand::write("y", &view), Operand::read("x", &update)]);
        self.push(Task::new(Kernel::UpdateSlice(starts), operands));
        Ok(())
    }

    fn part(&self, whole: &View, spans: &[Span]) -> Result<Part> {
        let mut part = Part { view: whole.clone(), starts: Vec::new(), operands: Vec::new() };
        for (at, (span, axis)) in spans.iter().zip(&whole.axes).enumerate() {
            let len = fixed(&span.len)?;
            if span.start.known().is_none() {
                let reach = (len - 1).saturating_mul(span.step);
                part.starts.push(MovingStart {
                    start: self.size(&span.start, &mut part.operands)?,
                    min: reach.min(0).saturating_neg(),
                    max: axis.len as i64 - 1 - reach.max(0),
                    stride: axis.stride,
                });
            }
            part.view = part.view.stepped(at, span.start.size().unwrap_or(0), len as usize, span.step as isize);
        }
        Ok(part)
    }

    pub(super) fn concat(&mut self, node: &Node, axis: usize) -> Result<()> {
        let y = node.outputs[0];
        let (whole, mut start) = (self.result(y, |_| true), 0);
        for &operand in &node.inputs {
            let (x, end) = (self.view(operand), start + self.shape(operand)[axis]);
            let part = whole.narrowed(axis, start..end);
            if self.graph.ty(operand).element() == self.graph.ty(y).element() {
                self.copy(&x, &part);
            } else if x.len() > 0 {
                self.rescale_part(operand, y, &part)?;
            }
            start = end;
        }
        Ok(())
    }

    pub(super) fn split(&mut self, node: &Node, axis: usize) {
        let (x, mut start) = (self.view(node.inputs[0]), 0);
        for &result in &node.outputs {
            let end = start + self.shape(result)[axis];
            self.define(result, x.narrowed(axis, start..end));
            start = end;
        }
    }

    /// Copies the operand to the middle, and then widens what is filled by one axis at a time.
    pub(super) fn pad(&mut self, node: &Node, mode: PadMode, widths: &[[Dim; 2]]) -> Result<()> {
        let x = self.view(node.inputs[0]);
        let filler = match (node.inputs.get(1), &self.graph.ty(node.inputs[0]).quant) {
            (Some(&given), _) => self.view(given),
            (None, quant) => {
                let zeros = quant.as_ref().map_or(&[0][..], |quant| &quant.zero_points);
                ensure!(zeros.iter().all(|&zero| zero == zeros[0]), "the channels have different zero points");
                self.memory.number(x.dtype, zeros[0].into())
            }
        };
        let whole = self.result(node.outputs[0], |_| true);
        let mut filled = interior(&whole, widths)?;
        self.copy(&x, &filled);
        for (axis, [before, after]) in widths.iter().enumerate().rev() {
            let (before, len, after) = (fixed(before)? as usize, x.axes[axis].len, fixed(after)? as usize);
            filled.offset -= before as isize * filled.axes[axis].stride;
            filled.axes[axis].len = before + len + after;
            let skip = usize::from(mode == PadMode::Reflect);
            for (start, width) in [(0, before), (before + len, after)].into_iter().filter(|(_, width)| *width > 0) {
                let border = filled.narrowed(axis, start..start + width);
                let source = match mode {
                    PadMode::Constant => filler.broadcast(&border.shape()),
                    _ if start == 0 => filled.stepped(axis, 2 * before - 1 + skip, width, -1),
                    _ => filled.stepped(axis, start - 1 - skip, width, -1),
                };
                self.copy(&source, &border);
            }
        }
        Ok(())
    }

    pub(super) fn tile(&mut self, node: &Node) {
        let x = self.view(node.inputs[0]);
        let repeated = |(&axis, tiled): (&Axis, usize)| [Axis { len: tiled / axis.len, stride: 0 }, axis];
        let axes = x.axes.iter().zip(self.shape(node.outputs[0])).flat_map(repeated).collect();
        self.write_out(node, &x.with_axes(axes));
    }

    pub(super) fn space_to_depth(&mut self, node: &Node, block: usize) {
        let (x, y) = (self.view(node.inputs[0]), self.shape(node.outputs[0]));
        let blocks = self.reshaped(&x, &[y[0], y[1], block, y[2], block, x.width()]);
        self.write_out(node, &blocks.permuted(&[0, 1, 3, 2, 4, 5]));
    }

    pub(super) fn depth_to_space(&mut self, node: &Node, block: usize) {
        let (x, shape) = (self.view(node.inputs[0]), self.shape(node.inputs[0]));
        let blocks = self.reshaped(&x, &[shape[0], shape[1], shape[2], block, block, shape[3] / block / block]);
        self.write_out(node, &blocks.permuted(&[0, 1, 3, 2, 4, 5]));
    }

    /// Makes a view's elements, in their order, the node's result.
    fn write_out(&mut self, node: &Node, view: &View) {
        let result = self.dense_result(node.outputs[0]);
        let target = self.reshaped(&result, &view.shape());
        self.copy(view, &target);
    }
}

/// What is left of a view without its padding.
pub(super) fn interior(whole: &View, widths: &[[Dim; 2]]) -> Result<View> {
    widths.iter().enumerate().try_fold(whole.clone(), |view, (axis, [before, after])| {
        Ok(view.narrowed(axis, fixed(before)? as usize..view.axes[axis].len - fixed(after)? as usize))
    })
}
