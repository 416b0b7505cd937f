//! Reductions and running sums.

use tenon_ir::op::Reduce;
use tenon_ir::requantize::reduction;
use tenon_ir::{DType, Node, Result};

use super::fusion::Group;
use super::levels::{level, rescale};
use super::{Scope, around};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{code, integer, type_tag};
use crate::view::count;

impl Scope<'_> {
    pub(super) fn reduce(&mut self, group: &Group, node: &Node, kind: Reduce, axes: &[usize]) -> Result<()> {
        // The reduced axes move up to the last of them. The others keep their order, which is that of the result.
        let (x, end) = (self.view(node.inputs[0]), axes.last().map_or(0, |last| last + 1));
        let kept = (0..end).filter(|axis| !axes.contains(axis));
        let x = self.densified(&x.permuted(&kept.chain(axes.iter().copied()).chain(end..x.rank()).collect::<Vec<_>>()));
        let [outer, reduced, inner] =
            [0..end - axes.len(), end - axes.len()..end, end..x.rank()].map(|axes| count(&x.axes[axes]));

        let mut layer = Layer::new("reduce", &[Kernel::Reduce]);
        layer.read("x", &x);
        let (sizes, tag) = (format!("outer, {reduced}, {inner}"), type_tag(x.dtype));
        let (lowest, highest) = x.dtype.range().map_or((0, 1), |range| range.into_inner());
        let (name, neutral) = match kind {
            Reduce::Sum => ("TN_SUM_OF", 0),
            Reduce::Mean => ("TN_MEAN_OF", 0),
            Reduce::Prod => ("TN_PROD_OF", 1),
            Reduce::Min | Reduce::All => ("TN_MIN_OF", highest),
            Reduce::Max | Reduce::Any => ("TN_MAX_OF", lowest),
        };
        let call = if x.dtype == DType::F32 {
            let (finish, _) = self.finish(&mut layer, group, self.formula(group, DType::F32), "x".into(), end)?;
            format!("tn_reduce_real({name}, {sizes}, x, {finish});")
        } else if let (Ok(input), Reduce::Sum | Reduce::Mean) = (self.affine(node.inputs[0]), kind) {
            layer.uses(Kernel::Requantize);
            let (output, mut formula) = (self.affine(node.outputs[0])?, self.formula(group, DType::I32));
            let multiplier = reduction(input, if kind == Reduce::Mean { reduced as u64 } else { 1 }, output);
            let result = formula.bind(DType::I32, &level(&rescale("x", multiplier), output));
            let (finish, _) = self.finish(&mut layer, group, formula, result, end)?;
            format!("tn_sum_levels({sizes}, x, {tag}, {}, {finish});", integer(input.zero_point))
        } else {
            layer.write("y", &self.dense_result(node.outputs[0]));
            format!("tn_reduce_integers({name}, {}, {sizes}, x, {tag}, y);", integer(neutral))
        };
        layer.share("outer", outer, if outer > 1 { x.len() } else { 0 });
        layer.push(call);
        self.call(layer);
        Ok(())
    }

    pub(super) fn cumsum(&mut self, node: &Node, axis: usize, exclusive: bool, reverse: bool) {
        let (x, y) = (self.dense(node.inputs[0]), self.dense_result(node.outputs[0]));
        let [outer, length, inner] = around(&x.shape(), axis);
        let mut layer = Layer::new("cumsum", &[Kernel::Reduce]);
        layer.write("y", &y);
        layer.read("x", &x);
        layer.may_overwrite(&y, &x);
        layer.repeat("outer", outer);
        let [exclusive, reverse] = [exclusive, reverse].map(u8::from);
        code!(layer, "tn_cumsum({exclusive}, {reverse}, outer, {length}, {inner}, x, {}, y);", type_tag(x.dtype));
        self.call(layer);
    }
}
