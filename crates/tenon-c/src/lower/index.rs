//! Gathers and scatters.

use tenon_ir::Node;
use tenon_ir::op::Combine;

use super::{Scope, around};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{code, list, type_tag};
use crate::view::View;

impl Scope<'_> {
    pub(super) fn gather(&mut self, node: &Node, axis: usize, batch_dims: usize) {
        let (x, indices, y) =
            (self.dense(node.inputs[0]), self.dense(node.inputs[1]), self.dense_result(node.outputs[0]));
        let ([outer, length, inner], batches) =
            (around(&x.shape(), axis), x.shape()[..batch_dims].iter().product::<usize>());
        let mut layer = indexing("gather", &x, &indices, &y);
        let sizes = list([batches, outer / batches, length, indices.len() / batches, inner * x.dtype.size()]);
        layer.fail_if(&format!("tn_gather({sizes}, x, indices, {}, y)", type_tag(indices.dtype)), "TN_BAD_INDEX");
        self.call(layer);
    }

    pub(super) fn gather_nd(&mut self, node: &Node) {
        let (x, indices, y) =
            (self.dense(node.inputs[0]), self.dense(node.inputs[1]), self.dense_result(node.outputs[0]));
        let mut layer = indexing("gather_nd", &x, &indices, &y);
        let (rows, slice) = slices(&mut layer, &x, &indices);
        let call =
            format!("tn_gather_nd({rows}, {}, x, indices, {}, y)", slice * x.dtype.size(), type_tag(indices.dtype));
        layer.fail_if(&call, "TN_BAD_INDEX");
        self.call(layer);
    }

    pub(super) fn scatter_nd(&mut self, node: &Node, combine: Combine) {
        let (indices, updates, y) =
            (self.dense(node.inputs[1]), self.dense(node.inputs[2]), self.dense_result(node.outputs[0]));
        self.copy(&self.view(node.inputs[0]), &y);
        let mut layer = indexing("scatter_nd", &updates, &indices, &y);
        let (rows, slice) = slices(&mut layer, &y, &indices);
        let (kind, types) = (combine.name().to_uppercase(), [y.dtype, indices.dtype].map(type_tag));
        let call =
            format!("tn_scatter_nd(TN_COMBINE_{kind}, {rows}, {slice}, x, {}, indices, {}, y)", types[0], types[1]);
        layer.fail_if(&call, "TN_BAD_INDEX");
        self.call(layer);
    }
}

fn indexing(stem: &'static str, x: &View, indices: &View, y: &View) -> Layer {
    let mut layer = Layer::new(stem, &[Kernel::Index]);
    layer.write("y", y);
    layer.read("x", x);
    layer.read("indices", indices);
    layer
}

/// The arguments that describe the rows of indices, and the elements in the slice that each names.
fn slices(layer: &mut Layer, indexed: &View, indices: &View) -> (String, usize) {
    let (shape, depth) = (indexed.shape(), indices.width());
    // C has no empty arrays.
    code!(layer, "static const tn_size lengths[] = {{{}}};", list(if depth > 0 { &shape[..depth] } else { &[0] }));
    let rows: usize = indices.shape()[..indices.rank() - 1].iter().product();
    (format!("{rows}, {depth}, lengths"), shape[depth..].iter().product())
}
