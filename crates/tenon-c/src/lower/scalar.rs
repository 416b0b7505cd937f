//! Element-wise ops on one element at a time: integer arithmetic, and conversions that vectors do not have.

use tenon_ir::op::Binary;
use tenon_ir::{DType, Node, Op, Result, Tensor, Type, bail, error};

use super::Scope;
use super::pointwise::comparison;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{c_type, code, integer};
use crate::view::View;

/// Converts a number to the type of the pointer `y`, and stores it there.
pub(super) fn store(layer: &mut Layer, dtype: DType, at: &str, value: &str) {
    match dtype {
        DType::Bool => code!(layer, "y[{at}] = {value} != 0;"),
        DType::F16 => {
            layer.uses(Kernel::Half);
            code!(layer, "y[{at}] = tn_to_half((float)({value}));");
        }
        _ => code!(layer, "y[{at}] = ({})({value});", c_type(dtype)),
    }
}

impl Scope<'_> {
    pub(super) fn scalar(&mut self, node: &Node) -> Result<()> {
        let (x, y) = (self.graph.ty(node.inputs[0]), self.graph.ty(node.outputs[0]));
        let mut operands = self.views_of(&node.inputs);
        match node.op {
            Op::Quantize(_) => operands.extend(self.scales_and_zero_points(y)?),
            Op::Dequantize if x.is_quantized() => operands.extend(self.scales_and_zero_points(x)?),
            _ => {}
        }
        let mut result = self.result(node.outputs[0], |_| true);
        if node.op == Op::Select && y.dtype == DType::F16 {
            [&mut result].into_iter().chain(&mut operands[1..]).for_each(|view| view.dtype = DType::U16);
        }
        let operands: Vec<View> = operands.iter().map(|view| view.broadcast(&result.shape())).collect();

        let mut layer = Layer::new("each", &[Kernel::Integer]);
        layer.write("y", &result);
        let (at, _) =
            layer.each_element(&[&result].into_iter().chain(&operands).map(|view| &view.axes[..]).collect::<Vec<_>>());
        for ((view, name), at) in operands.iter().zip(["a", "b", "c"]).zip(&at[1..]) {
            layer.read(&format!("{name}s"), view);
            layer.may_overwrite(&result, view);
            match view.dtype {
                DType::F16 => {
                    layer.uses(Kernel::Half);
                    code!(layer, "const float {name} = tn_from_half({name}s[{at}]);");
                }
                DType::F32 => code!(layer, "const float {name} = {name}s[{at}];"),
                _ => code!(layer, "const int64_t {name} = {name}s[{at}];"),
            }
        }
        if matches!(node.op, Op::Binary(Binary::Div | Binary::FloorDiv | Binary::FloorMod)) {
            layer.fail_if("b == 0", "TN_DIVISION_BY_ZERO");
        }
        store(&mut layer, result.dtype, &at[0], &expression(&node.op, x, y)?);
        self.call(layer);
        Ok(())
    }

    /// Both broadcast along the quantized axis.
    fn scales_and_zero_points(&mut self, ty: &Type) -> Result<[View; 2]> {
        let quant = ty.quant.as_ref().ok_or_else(|| error!("a tensor of {} has no scale", ty.dtype))?;
        let shape: Vec<usize> =
            (0..ty.rank()).map(|axis| if quant.axis == Some(axis) { quant.scales.len() } else { 1 }).collect();
        let tensors = [Tensor::new(shape.clone(), quant.scales.clone()), Tensor::new(shape, quant.zero_points.clone())];
        Ok(tensors.map(|tensor| self.program.constant(tensor)))
    }
}

/// In terms of the operands `a`, `b` and `c`.
fn expression(op: &Op, x: &Type, y: &Type) -> Result<String> {
    let range = y.dtype.range().map(|range| format!("{}, {}", integer(*range.start()), integer(*range.end())));
    Ok(match (op, range) {
        (Op::Unary(kind), _) => format!("tn_int_{kind}(a)"),
        (Op::Binary(kind), _) => format!("tn_int_{kind}(a, b)"),
        (Op::Compare(kind), _) => format!("(a {} b)", comparison(*kind)),
        (Op::Select, _) => "(a ? b : c)".into(),
        (Op::Cast(_), Some(range)) if x.dtype.is_float() => format!("tn_truncated(a, {range})"),
        (Op::Dequantize, _) if x.is_quantized() => "((double)a - (double)c) * b".into(),
        (Op::Cast(_) | Op::Dequantize, _) => "a".into(),
        (Op::Quantize(_), Some(range)) => {
            let level = "tn_truncated(roundf(a / b), INT32_MIN, INT32_MAX) + c";
            format!("tn_bounded(tn_bounded({level}, INT32_MIN, INT32_MAX), {range})")
        }
        _ => bail!("{} is not defined on {}", op.name(), x.element()),
    })
}
