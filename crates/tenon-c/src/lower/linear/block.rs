//! Expand, depthwise and project, fused by rows: the wide tensors between them never exist whole.

use tenon_ir::{Op, Result};

use super::gemm::{CACHED_BYTES, Rows};
use super::{Form, Numbers, Product};
use crate::layer::Layer;
use crate::lower::Scope;
use crate::lower::fusion::Group;
use crate::lower::window::Window;
use crate::syntax::{code, list};
use crate::view::{Axis, View};

/// With OpenMP the rows are cut into so many strips, each with buffers of its own.
const STRIPS: usize = 4;

/// One of the three convolutions.
struct Stage<'a> {
    product: Product<'a>,
    numbers: Numbers,
    window: Window,
}

impl Scope<'_> {
    /// Lowers the three groups of a block as one, if that pays.
    pub(in crate::lower) fn inverted_residual(&mut self, groups: &[Group; 3]) -> Result<bool> {
        let [wide, filtered] = [0, 1].map(|at| groups[at].last().outputs[0]);
        let (wide_shape, filtered_shape) = (self.shape(wide), self.shape(filtered));
        let Some(Op::Conv { window, .. }) = groups[1].head.map(|node| &node.op) else { return Ok(false) };
        let (ring_rows, strips) = (window[0].span(), if self.shared.small { 1 } else { STRIPS });
        let ring = self.program.scratch(self.graph.dtype(wide), &[strips, ring_rows, wide_shape[2], wide_shape[3]]);
        let line = self.program.scratch(self.graph.dtype(filtered), &[strips, 1, filtered_shape[2], filtered_shape[3]]);
        let stages = groups.iter().map(|group| self.stage(group)).collect::<Option<Vec<Stage>>>();
        let Some([expand, filter, project]) = stages.as_deref() else { return Ok(false) };
        let is_pointwise = |stage: &Stage| stage.window.slides.iter().all(|slide| slide.is_pointwise());
        if !is_pointwise(expand) || !is_pointwise(project) || !self.pays(groups, ring.bytes() + line.bytes()) {
            return Ok(false);
        }

        // An outer axis with stride 0 makes the rows wrap around.
        let wrapping = |view: &View, len| view.with_axes([&[Axis { len, stride: 0 }], &view.axes[1..]].concat());
        self.homes[wide.index()] = Some(wrapping(&ring, 2));
        self.homes[filtered.index()] = Some(wrapping(&line, 2));
        let x = self.with_dense_rows(&self.view(expand.product.x));
        let expanding = self.pointwise_row(expand, &x, x.axes[1].stride)?;
        let mut filtering = self.depthwise_layer(&filter.product, filter.numbers, filter.window, &ring, ring_rows)?;
        filtering.layer.push(filtering.call);
        let projecting = self.pointwise_row(project, &line, 0)?;

        let mut layer = Layer::new("block", &[]);
        let [expanding, filtering, projecting] = [expanding, filtering.layer, projecting].map(|inner| {
            let (function, parameters) = layer.adopt(self.program, inner, "tn_size row");
            let argument =
                |(name, view): (String, View)| match [&ring, &line].iter().find(|own| own.buffer == view.buffer) {
                    Some(own) => format!("{name} + strip * {}", own.axes[0].stride),
                    None => name,
                };
            format!("{function}({}, ", list(parameters.into_iter().map(argument)))
        });
        let height = filter.window.slides[1];
        let rows = height.output;
        code!(layer, "const tn_size strips = TN_HAS_THREADS ? {strips} : 1;");
        layer.share("strip", "strips", usize::MAX);
        code!(
            layer,
            "for (tn_size row = {rows} * strip / strips, next = 0; row < {rows} * (strip + 1) / strips; row++) {{"
        );
        code!(layer, "const tn_size top = row * {} - {};", height.stride, height.before);
        code!(
            layer,
            "for (next = tn_most(next, top); next < tn_least(top + {ring_rows}, {}); next++) {expanding}next);",
            height.input
        );
        code!(layer, "{filtering}row);");
        code!(layer, "{projecting}row);");
        self.call(layer);
        Ok(true)
    }

    /// Whether they are a plain, a depthwise and a plain convolution of one image, each read only by the next.
    pub(in crate::lower) fn is_block(&self, groups: &[Group; 3]) -> bool {
        let is_convolution = |group: &Group, is_depthwise: bool| match group.head.map(|node| (&node.op, node)) {
            Some((Op::Conv { window, groups }, node)) if window.len() == 2 => {
                let (x, y) = (self.shape(node.inputs[0]), self.shape(node.outputs[0]));
                let has_groups = if is_depthwise { [x[3], y[3]] == [*groups; 2] } else { *groups == 1 };
                has_groups && x[0] == 1 && !y.contains(&0) && self.graph.as_constant(node.inputs[1]).is_some()
            }
            _ => false,
        };
        let feeds_only = |pair: &[Group]| {
            let result = pair[0].last().outputs[0];
            self.uses[result.index()] == 1 && pair[1].head.is_some_and(|next| next.inputs[0] == result)
        };
        groups.iter().zip([false, true, false]).all(|(group, kind)| is_convolution(group, kind))
            && groups.windows(2).all(feeds_only)
    }

    /// For speed, the wide tensor must be too large for the cache. For size, fewer bytes must be alive at once.
    fn pays(&self, groups: &[Group; 3], buffers: usize) -> bool {
        let input = groups[0].head.iter().map(|node| node.inputs[0]);
        let values = input.chain(groups.iter().map(|group| group.last().outputs[0]));
        let bytes: Vec<usize> = values.map(|value| self.graph.ty(value).bytes().unwrap_or(0)).collect();
        let saves_memory = bytes.windows(2).any(|pair| bytes[0] + bytes[3] + buffers < pair[0] + pair[1]);
        saves_memory && (self.shared.small || bytes[1] > 4 * CACHED_BYTES)
    }

    fn stage<'g>(&self, group: &'g Group) -> Option<Stage<'g>> {
        let product = self.product(group, group.head?).ok()?;
        let Form::Sliding { window, .. } = product.form else { return None };
        Some(Stage { numbers: self.numbers(&product)?, product, window })
    }

    /// A function of `row` that convolves one row of `x`, whose rows lie `stride` apart.
    fn pointwise_row(&mut self, stage: &Stage, x: &View, stride: isize) -> Result<Layer> {
        let whole = self.with_whole_words(x, x.width());
        let stride = if whole.buffer == x.buffer { stride } else { whole.axes[1].stride };
        let depth = vec![Axis { len: whole.width(), stride: 1 }];
        let rows = Rows { batches: Vec::new(), rows: vec![whole.axes[2]], depth, batches_are_groups: false };
        let matrix = self.reshaped(&self.view(stage.product.weights), &[self.filters(&stage.product), whole.width()]);
        let mut gemm = self.gemm(&stage.product, stage.numbers, &rows, &matrix)?;
        gemm.layer.read("x", &whole);
        // The threads share the strips instead.
        gemm.work = 0;
        gemm.multiply(&format!("x + row * {stride}"), &format!("row * {}", whole.axes[2].len));
        Ok(gemm.layer)
    }
}
