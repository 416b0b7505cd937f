//! Ops that scale each row by something of the whole row.

use tenon_ir::op::Norm;
use tenon_ir::requantize::{Softmax8, Softmax16};
use tenon_ir::{DType, Node, Result, permutation};

use super::Scope;
use super::fusion::Group;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{code, integer, real, type_tag};
use crate::view::count;

/// A layer's work for each element of a row, in multiply-adds.
const WORK: usize = 30;

/// A layer that is inside its loop over the rows, where `from` and `to` point to one of them.
struct Rows {
    layer: Layer,
    width: usize,
}

impl Scope<'_> {
    /// `beta` is `None` for the logarithm.
    pub(super) fn softmax(&mut self, node: &Node, axis: usize, beta: Option<f32>) -> Result<()> {
        let Rows { mut layer, width } = self.rows("softmax", node, &[axis], true)?;
        match (self.affine(node.inputs[0]), beta) {
            (Err(_), Some(beta)) => code!(layer, "tn_softmax({width}, {}, from, to);", real(beta)),
            (Err(_), None) => code!(layer, "tn_log_softmax({width}, from, to);"),
            (Ok(input), Some(beta)) if input.dtype == DType::I16 => {
                let Softmax16 { multiplier, exp, reciprocal } = Softmax16::new(input, beta);
                layer.read("exps", &self.table(exp.knots.to_vec()));
                layer.read("reciprocals", &self.table(reciprocal.knots.to_vec()));
                code!(
                    layer,
                    "tn_softmax16(&levels, from, to, {}, {}, exps, reciprocals);",
                    multiplier.mantissa,
                    multiplier.shift
                );
            }
            (Ok(input), _) => {
                let tables = Softmax8::new(input, beta.unwrap_or(1.0));
                layer.read("exps", &self.table(tables.exps.to_vec()));
                if beta.is_some() {
                    layer.push("tn_softmax8(&levels, from, to, exps);");
                } else {
                    layer.read("logits", &self.table(tables.logits.to_vec()));
                    layer.push("tn_log_softmax8(&levels, from, to, exps, logits);");
                }
            }
        }
        self.call(layer);
        Ok(())
    }

    /// The axes of a float operand are its last.
    pub(super) fn normalize(
        &mut self,
        group: &Group,
        node: &Node,
        kind: Norm,
        axes: &[usize],
        epsilon: f32,
    ) -> Result<()> {
        if self.graph.ty(node.inputs[0]).is_quantized() {
            let Rows { mut layer, .. } = self.rows("normalize", node, axes, true)?;
            layer.push("tn_l2_normalize8(&levels, from, to);");
            self.call(layer);
            return Ok(());
        }
        let x = self.dense(node.inputs[0]);
        let first = axes.first().copied().unwrap_or(x.rank());
        let mut layer = Layer::new("normalize", &[Kernel::RowsReal]);
        layer.read("x", &x);
        let (finish, y) = self.finish(&mut layer, group, self.formula(group, DType::F32), "x".into(), first)?;
        layer.may_overwrite(&y, &x);
        layer.share("row", count(&x.axes[..first]), WORK * x.len());
        let (kind, width) = (kind.name().to_uppercase(), count(&x.axes[first..]));
        code!(layer, "tn_normalize(TN_NORM_{kind}, {}, row, {width}, x, {finish});", real(epsilon));
        self.call(layer);
        Ok(())
    }

    pub(super) fn lrn(&mut self, node: &Node, radius: usize, parameters: [f32; 3]) -> Result<()> {
        let Rows { mut layer, width } = self.rows("lrn", node, &[self.graph.rank(node.inputs[0]) - 1], false)?;
        let [bias, alpha, beta] = parameters.map(real);
        code!(layer, "tn_lrn({width}, {}, {bias}, {alpha}, {beta}, from, to);", radius.min(width));
        self.call(layer);
        Ok(())
    }

    /// Moves the axes to the end, and leaves the result as a view that moves them back.
    fn rows(&mut self, stem: &'static str, node: &Node, axes: &[usize], in_place: bool) -> Result<Rows> {
        let (x, result) = (self.view(node.inputs[0]), node.outputs[0]);
        let order: Vec<usize> = (0..x.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
        let x = self.densified(&x.permuted(&order));
        let home = self.homes[result.index()].as_ref().map(|home| home.permuted(&order)).filter(|home| home.is_dense());
        let y = home.unwrap_or_else(|| self.program.scratch(self.graph.dtype(result), &x.shape()));
        self.define(result, y.permuted(&permutation::inverse(&order)));

        let width = count(&x.axes[x.rank() - axes.len()..]);
        let mut layer = Layer::new(stem, &[if x.dtype == DType::F32 { Kernel::RowsReal } else { Kernel::RowsLevels }]);
        layer.write("y", &y);
        layer.read("x", &x);
        if in_place {
            layer.may_overwrite(&y, &x);
        }
        if x.dtype != DType::F32 {
            let (input, output) = (self.affine(node.inputs[0])?, self.affine(result)?);
            let ([from, to], (lowest, highest)) = ([x.dtype, y.dtype].map(type_tag), output.levels());
            let numbers = [input.zero_point, output.zero_point, lowest, highest].map(integer).join(", ");
            code!(layer, "static const tn_row levels = {{{width}, {from}, {to}, {numbers}}};");
        }
        layer.share("row", x.len() / width, WORK * x.len());
        code!(layer, "const void *const from = x + row * {width};");
        code!(layer, "void *const to = y + row * {width};");
        Ok(Rows { layer, width })
    }
}
