//! An epilogue as a function that applies its ops to one vector, and stores it.
//!
//! Floats are `tn_vec`, and all else is `tn_ivec`.

use tenon_ir::DType;
use tenon_ir::op::{Binary, Compare, Unary};

use super::function::CFunction;
use super::quantized::{clamp, from_steps, rescale, steps, weighted_sum};
use super::syntax::{self, Lines, c_type, code, float, integer, type_tag};
use crate::task::{Epilogue, Operand, Register, RowUse, VectorOp};
use crate::view::count;

fn vector_type(dtype: DType) -> &'static str {
    if dtype == DType::F32 { "tn_vec" } else { "tn_ivec" }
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

impl CFunction<'_> {
    /// Defines the task's epilogue, and gives the last two arguments of the kernel, which pass it on.
    pub(super) fn epilogue(&mut self) -> String {
        self.define_epilogue(self.task.epilogue.as_ref().expect("selection gives this kernel an epilogue"))
    }

    pub(super) fn define_epilogue(&mut self, epilogue: &Epilogue) -> String {
        let Epilogue { operands, result, first_column, .. } = epilogue;
        let mut body =
            Body { epilogue, lines: Lines::body(), headers: vec!["epilogue.h"], names: Vec::new(), bound: 0 };
        body.lines.push("(void)x, (void)row, (void)column;");
        for (at, operand) in operands.iter().enumerate() {
            let dtype = operand.view.dtype;
            let pointer = format!("(const {} *)tensors->operand[{at}]", c_type(dtype));
            match operand.rows {
                RowUse::Whole => code!(body.lines, "const {} *const a{at} = {pointer};", c_type(dtype)),
                _ => code!(
                    body.lines,
                    "const {} a{at} = {});",
                    vector_type(dtype),
                    access("load", &pointer, operand, *first_column)
                ),
            }
        }
        for (op, dtype) in &epilogue.ops {
            let expression = body.expression(op, *dtype);
            let name = if op.is_leaf() { expression } else { body.bind(*dtype, &expression) };
            body.names.push(name);
        }
        let pointer = format!("({} *)tensors->result", c_type(result.view.dtype));
        code!(body.lines, "{}, {});", access("store", &pointer, result, *first_column), body.name(epilogue.stored));

        self.definitions.headers.extend(body.headers);
        let argument = vector_type(epilogue.argument);
        let parameters = format!("const tn_tensors *tensors, {argument} x, size_t row, tn_size column, int lanes");
        let function = self.definitions.define(
            "TN_CALLBACK void",
            "epilogue",
            &format!("({parameters}) {{\n{}", body.lines.finish()),
        );
        let pointers =
            if operands.is_empty() { "0".into() } else { syntax::list(operands.iter().map(|operand| &operand.name)) };
        format!("{function}, TN_TENSORS({}, {pointers})", result.name)
    }
}

/// The start of a call that loads or stores the operand's vector at `row` and `column`.
fn access(verb: &str, pointer: &str, Operand { view, .. }: &Operand, first_column: usize) -> String {
    let stride = view.stride_from(first_column).unwrap_or_default();
    let rows = &view.axes[..first_column];
    let row = (count(rows) > 1).then(|| syntax::offset(rows, "row")).filter(|row| row != "0");
    let offset = syntax::sum(row.into_iter().chain(syntax::scaled("column", stride)));
    match view.dtype {
        DType::F32 => format!("tn_{verb}({pointer} + ({offset}), {stride}, lanes"),
        dtype => format!("tn_i{verb}({pointer} + ({offset}), {}, {stride}, lanes", type_tag(dtype)),
    }
}

/// The statements of an epilogue.
pub(super) struct Body<'a> {
    pub(super) epilogue: &'a Epilogue,
    lines: Lines,
    pub(super) headers: Vec<&'static str>,
    /// The variable or the number that stands for each register.
    names: Vec<String>,
    bound: usize,
}

impl Body<'_> {
    pub(super) fn name(&self, register: Register) -> String {
        self.names[register.0].clone()
    }

    fn dtype(&self, register: Register) -> DType {
        self.epilogue.ops[register.0].1
    }

    /// A variable that holds the expression.
    pub(super) fn bind(&mut self, dtype: DType, expression: &str) -> String {
        let name = format!("t{}", self.bound);
        self.bound += 1;
        code!(self.lines, "const {} {name} = {expression};", vector_type(dtype));
        name
    }

    fn expression(&mut self, op: &VectorOp, dtype: DType) -> String {
        self.headers.push(header(op));
        match *op {
            VectorOp::Argument => "x".into(),
            VectorOp::Load(operand) => format!("a{operand}"),
            VectorOp::Float(value) => format!("tn_splat({})", float(value)),
            VectorOp::Integer(value) => format!("tn_isplat({})", integer(value)),

            VectorOp::Unary(Unary::Not, x) => format!("({} == 0) & 1", self.name(x)),
            VectorOp::Unary(kind, x) => format!("tn_{kind}({})", self.name(x)),
            VectorOp::Binary(kind, operands) => match (kind, operands.map(|operand| self.name(operand))) {
                (Binary::And, [a, b]) => format!("{a} & {b}"),
                (Binary::Or, [a, b]) => format!("{a} | {b}"),
                (Binary::Xor, [a, b]) => format!("{a} ^ {b}"),
                (_, [a, b]) => format!("tn_{kind}({a}, {b})"),
            },
            VectorOp::Compare(kind, [a, b]) if self.dtype(a) == DType::F32 => {
                let (name, [a, b]) = match kind {
                    Compare::Equal => ("equal", [a, b]),
                    Compare::NotEqual => ("unequal", [a, b]),
                    Compare::Less => ("less", [a, b]),
                    Compare::LessEqual => ("less_equal", [a, b]),
                    Compare::Greater => ("less", [b, a]),
                    Compare::GreaterEqual => ("less_equal", [b, a]),
                };
                format!("tn_{name}({}, {}) & 1", self.name(a), self.name(b))
            }
            VectorOp::Compare(kind, [a, b]) => {
                // A variable of its own, since compilers warn of comparing one with itself.
                let right = self.bind(self.dtype(b), &self.name(b));
                format!("({} {} {right}) & 1", self.name(a), comparison(kind))
            }
            VectorOp::Select(operands) => {
                let [condition, a, b] = operands.map(|operand| self.name(operand));
                format!("tn_{}select({condition} != 0, {a}, {b})", if dtype == DType::F32 { "" } else { "i" })
            }
            VectorOp::Clamp { x, min, max: f32::INFINITY } => {
                format!("tn_at_least({}, tn_splat({}))", self.name(x), float(min))
            }
            VectorOp::Clamp { x, min, max } => format!("tn_clamp({}, {}, {})", self.name(x), float(min), float(max)),
            VectorOp::LeakyRelu { x, alpha } => format!("tn_prelu({}, tn_splat({}))", self.name(x), float(alpha)),
            VectorOp::Cast(x) => match (self.dtype(x), dtype) {
                (DType::F32, DType::Bool) => format!("tn_unequal({}, tn_splat(0)) & 1", self.name(x)),
                (_, DType::Bool) => format!("({} != 0) & 1", self.name(x)),
                (DType::F32, _) => self.name(x),
                _ => format!("tn_real({})", self.name(x)),
            },

            VectorOp::Quantize { x, output } => {
                from_steps(&format!("tn_nearest({} / tn_splat({}))", self.name(x), float(output.scale)), output)
            }
            VectorOp::Dequantize { x, input } => {
                format!("tn_real({}) * {}", steps(&self.name(x), input), float(input.scale))
            }
            VectorOp::Requantize(ref requantize) => self.requantize(requantize),
            VectorOp::Rescale { sum, multiplier, output } => from_steps(&rescale(&self.name(sum), multiplier), output),
            VectorOp::RescaleInFloats { x, input, output } => {
                let factor = input.scale * (1.0 / output.scale);
                let product = format!("tn_rounded_product(tn_real({}), {})", self.name(x), float(factor));
                from_steps(&format!("tn_nearest({product} + {})", float(-input.zero_point as f32 * factor)), output)
            }
            VectorOp::CancelZero { sum, zero, total } => {
                let [sum, zero, total] = [sum, zero, total].map(|register| self.name(register));
                format!("tn_isub({sum}, tn_imul({zero} + TN_BIAS(0, 128), {total}))")
            }
            VectorOp::DequantizeSum { sum, scales: [scale, weight_scale], bias } => {
                let [sum, scale, weight_scale, bias] =
                    [sum, scale, weight_scale, bias].map(|register| self.name(register));
                format!("tn_real({sum}) * ({scale} * {weight_scale}) + {bias}")
            }
            VectorOp::Curve { x, ref curve, table, output } => self.curve(&self.name(x), curve, table, output),
            VectorOp::QuantizedClamp { x, min, max } => clamp(self.name(x), [min, max], dtype),
            VectorOp::WeightedSum { operands, form } => weighted_sum(operands.map(|x| self.name(x)), form, dtype),
            VectorOp::QuantizedBinary { operands, inputs, arithmetic, output } => {
                let [x, y] = [0, 1].map(|at| self.bind(DType::I32, &steps(&self.name(operands[at]), inputs[at])));
                from_steps(&self.arithmetic(arithmetic, &x, &y), output)
            }
            VectorOp::QuantizedCompare { kind, operands, inputs } => {
                let [left, right] = [0, 1].map(|at| self.comparable(&self.name(operands[at]), inputs[at]));
                format!("({left} {} {right}) & 1", comparison(kind))
            }
        }
    }
}

/// The file that defines the functions in an op's expression.
fn header(op: &VectorOp) -> &'static str {
    use VectorOp::*;
    match op {
        _ if op.is_leaf() => "epilogue.h",
        Unary(..) | Binary(..) | Compare(..) | Select(_) | Clamp { .. } | LeakyRelu { .. } | Cast(_) => {
            "functions_f32.h"
        }
        _ => "requantize.h",
    }
}
