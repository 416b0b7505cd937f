//! Element-wise ops as expressions on vectors. A boolean is a lane that holds 0 or 1.

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{DType, Graph, Node, Op, Result, Type, bail};

use super::Scope;
use super::formula::Formula;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::real;

/// Whether the node has an expression here. The other element-wise ops work on one element at a time.
pub(super) fn works_on_vectors(graph: &Graph, node: &Node) -> bool {
    let (Some(&x), Some(&y)) = (node.inputs.last(), node.outputs.first()) else { return false };
    let (x, y) = (graph.ty(x), graph.ty(y));
    let fits_lanes = |ty: &Type| !matches!(ty.dtype, DType::F16 | DType::U32 | DType::I64);
    let has_short_levels = |ty: &Type| ty.quantized_axis().is_none() && ty.is_quantized() && ty.dtype.size() <= 2;
    match node.op {
        Op::Unary(_) | Op::Binary(_) | Op::Clamp { .. } | Op::LeakyRelu { .. } => {
            matches!(x.dtype, DType::F32 | DType::Bool) || x.is_quantized()
        }
        Op::Compare(_) | Op::Select => fits_lanes(x),
        Op::Cast(to) => fits_lanes(x) && matches!(to, DType::F32 | DType::Bool),
        Op::Quantize(_) => x.is_quantized() || (x.dtype == DType::F32 && has_short_levels(y)),
        Op::Dequantize => has_short_levels(x),
        _ => false,
    }
}

pub(super) fn comparison(kind: Compare) -> &'static str {
    match kind {
        Compare::Equal => "==",
        Compare::NotEqual => "!=",
        Compare::Less => "<",
        Compare::LessEqual => "<=",
        Compare::Greater => ">",
        Compare::GreaterEqual => ">=",
    }
}

impl Scope<'_> {
    pub(super) fn expression(&mut self, layer: &mut Layer, formula: &mut Formula, node: &Node) -> Result<String> {
        let operands: Vec<String> = node.inputs.iter().map(|&value| self.operand(formula, value)).collect();
        let (x, a, b) = (self.graph.ty(node.inputs[0]), &operands[0], &operands[operands.len() - 1]);
        if x.is_quantized() || matches!(node.op, Op::Quantize(_)) {
            layer.uses(Kernel::Requantize);
            return self.on_levels(layer, formula, node, &operands);
        }
        layer.uses(Kernel::Real);
        let is_real = x.dtype == DType::F32;
        Ok(match &node.op {
            Op::Unary(Unary::Not) => format!("({a} == 0) & 1"),
            Op::Unary(kind) => format!("tn_{kind}({a})"),
            Op::Binary(Binary::And) => format!("{a} & {b}"),
            Op::Binary(Binary::Or) => format!("{a} | {b}"),
            Op::Binary(Binary::Xor) => format!("{a} ^ {b}"),
            Op::Binary(kind) => format!("tn_{kind}({a}, {b})"),
            // A variable of its own, since compilers warn of comparing one with itself.
            Op::Compare(kind) => format!("({a} {} {}) & 1", comparison(*kind), formula.bind(x.dtype, b)),
            Op::Select if self.graph.dtype(node.outputs[0]) == DType::F32 => {
                format!("tn_select({a} != 0, {}, {b})", operands[1])
            }
            Op::Select => format!("tn_iselect({a} != 0, {}, {b})", operands[1]),
            Op::Clamp { min, max: f32::INFINITY } => format!("tn_at_least({a}, tn_splat({}))", real(*min)),
            Op::Clamp { min, max } => format!("tn_clamp({a}, {}, {})", real(*min), real(*max)),
            Op::LeakyRelu { alpha } => format!("tn_prelu({a}, tn_splat({}))", real(*alpha)),
            Op::Cast(DType::Bool) => format!("({a} != {}) & 1", if is_real { "0.0f" } else { "0" }),
            Op::Cast(_) if is_real => a.clone(),
            Op::Cast(_) => format!("tn_real({a})"),
            other => bail!("{} is not element-wise", other.name()),
        })
    }
}
