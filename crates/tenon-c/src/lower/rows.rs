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

/// A layer from the rows of `x` to those of `y`.
struct Rows {
    layer: Layer,
    count: usize,
    width: usize,
}

impl Rows {
    /// Opens a loop in which `from` and `to` point to one row.
    fn each(self) -> Layer {
        let Self { mut layer, count, width } = self;
        layer.share("row", count, WORK * count * width);
        code!(layer, "const void *const from = x + row * {width};");
        code!(layer, "void *const to = y + row * {width};");
        layer
    }
}

/// Opens a loop over blocks of `rows` rows from `first` on.
fn each_block(layer: &mut Layer, count: usize, width: usize) {
    layer.share("block", format!("tn_parts({count}, TN_ROWS)"), WORK * count * width);
    code!(layer, "const tn_size first = block * TN_ROWS, rows = tn_least(TN_ROWS, {count} - first);");
}

impl Scope<'_> {
    /// `beta` is `None` for the logarithm.
    pub(super) fn softmax(&mut self, node: &Node, axis: usize, beta: Option<f32>) -> Result<()> {
        let mut rows = self.rows("softmax", node, &[axis], true)?;
        let Rows { ref mut layer, count, width } = rows;
        if let (DType::F32, Some(beta)) = (self.graph.dtype(node.inputs[0]), beta) {
            each_block(layer, count, width);
            code!(layer, "tn_softmax(rows, {width}, {}, x + first * {width}, y + first * {width});", real(beta));
            self.call(rows.layer);
            return Ok(());
        }
        let mut layer = rows.each();
        match (self.affine(node.inputs[0]), beta) {
            (Err(_), _) => code!(layer, "tn_log_softmax({width}, from, to);"),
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
            let mut layer = self.rows("normalize", node, axes, true)?.each();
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
        let (kind, width) = (kind.name().to_uppercase(), count(&x.axes[first..]));
        each_block(&mut layer, x.len() / width, width);
        code!(layer, "tn_normalize(TN_NORM_{kind}, {}, first, rows, {width}, x, {finish});", real(epsilon));
        self.call(layer);
        Ok(())
    }

    pub(super) fn lrn(&mut self, node: &Node, radius: usize, parameters: [f32; 3]) -> Result<()> {
        let rows = self.rows("lrn", node, &[self.graph.rank(node.inputs[0]) - 1], false)?;
        let (width, mut layer) = (rows.width, rows.each());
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
        Ok(Rows { layer, count: x.len() / width, width })
    }
}
