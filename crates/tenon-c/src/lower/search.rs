//! Ops that find positions.

use tenon_ir::op::Extreme;
use tenon_ir::{DType, Node};

use super::{Scope, around};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{code, type_tag};

impl Scope<'_> {
    pub(super) fn arg_reduce(&mut self, node: &Node, kind: Extreme, axis: usize) {
        let (x, y) = (self.dense(node.inputs[0]), self.dense_result(node.outputs[0]));
        let ([outer, length, inner], [from, to]) = (around(&x.shape(), axis), [x.dtype, y.dtype].map(type_tag));
        let mut layer = Layer::new("arg_reduce", &[Kernel::Search]);
        layer.write("y", &y);
        layer.read("x", &x);
        layer.share("outer", outer, 16 * x.len());
        code!(
            layer,
            "tn_arg_reduce({}, outer, {length}, {inner}, x, {from}, y, {to});",
            u8::from(kind == Extreme::Max)
        );
        self.call(layer);
    }

    pub(super) fn top_k(&mut self, node: &Node) {
        let (x, values) = (self.dense(node.inputs[0]), self.dense_result(node.outputs[0]));
        let (width, k) = (x.width(), values.width());
        let mut layer = Layer::new("top_k", &[Kernel::Search]);
        layer.write("values", &values);
        layer.write("positions", &self.dense_result(node.outputs[1]));
        layer.read("x", &x);
        layer.repeat("row", x.len() / width);
        code!(
            layer,
            "tn_top_k({width}, {k}, x + row * {width}, {}, values + row * {k}, positions + row * {k});",
            type_tag(x.dtype)
        );
        self.call(layer);
    }

    pub(super) fn non_max_suppression(&mut self, node: &Node) {
        let (picked, boxes) = (self.dense_result(node.outputs[0]), self.shape(node.inputs[1]));
        let mut layer = Layer::new("non_max_suppression", &[Kernel::Search]);
        layer.write("picked", &picked);
        layer.write("count", &self.dense_result(node.outputs[1]));
        for (name, &value) in ["boxes", "scores", "most_overlap", "least_score"].iter().zip(&node.inputs) {
            layer.read(name, &self.dense(value));
        }
        for (name, dtype) in [("passed", DType::I32), ("passed_scores", DType::F32), ("order", DType::I32)] {
            layer.write(name, &self.program.scratch(dtype, &boxes));
        }
        let arguments = "boxes, scores, *most_overlap, *least_score, passed, passed_scores, order, picked";
        code!(layer, "*count = tn_non_max_suppression({}, {}, {arguments});", boxes[0], picked.len());
        self.call(layer);
    }
}
