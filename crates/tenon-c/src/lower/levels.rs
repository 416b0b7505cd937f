//! Element-wise ops on quantized tensors, as expressions that compute what [`tenon_ir::requantize`] defines.

use tenon_ir::requantize::{Affine, Arithmetic, Curve, Multiplier, SIGMOID_KNOTS, Scaled};
use tenon_ir::{DType, Node, Op, Result, Tensor, Value, bail, error};

use super::Scope;
use super::formula::Formula;
use super::pointwise::comparison;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{integer, real, type_tag};
use crate::view::View;

/// A level's steps above the zero point.
fn steps(level: &str, of: Affine) -> String {
    if of.zero_point == 0 { level.into() } else { format!("tn_isub({level}, tn_isplat({}))", integer(of.zero_point)) }
}

/// The level that lies so many steps above the zero point, or the nearest that exists.
pub(super) fn level(steps: &str, of: Affine) -> String {
    level_within(steps, of, of.levels())
}

fn level_within(steps: &str, of: Affine, (lowest, highest): (i32, i32)) -> String {
    let [low, high] = [lowest, highest].map(|level| integer(level.saturating_sub(of.zero_point)));
    format!("tn_iadd(tn_iclamp({steps}, {low}, {high}), tn_isplat({}))", integer(of.zero_point))
}

pub(super) fn rescale(x: &str, Multiplier { mantissa, shift }: Multiplier) -> String {
    format!("tn_rescale({x}, {}, {shift})", integer(mantissa))
}

impl Scope<'_> {
    pub(super) fn on_levels(
        &mut self,
        layer: &mut Layer,
        formula: &mut Formula,
        node: &Node,
        operands: &[String],
    ) -> Result<String> {
        let (x, a) = (node.inputs[0], &operands[0]);
        let (input, output) = (self.affine(x), self.affine(node.outputs[0]));
        let undefined = || error!("{} is not defined on {}", node.op.name(), self.graph.ty(x).element());
        let curve = match &node.op {
            Op::Unary(kind) => Curve::unary(*kind, input?, output?).ok_or_else(undefined)?,
            Op::LeakyRelu { alpha } => Curve::leaky_relu(*alpha, input?, output?),
            Op::Quantize(_) if input.is_ok() => Curve::requantize(input?, output?),
            Op::Quantize(_) => {
                return output.map(|to| level(&format!("tn_nearest({a} / tn_splat({}))", real(to.scale)), to));
            }
            Op::Dequantize => return input.map(|from| format!("tn_real({}) * {}", steps(a, from), real(from.scale))),
            Op::Clamp { min, max } => {
                let (input, output) = (input?, output?);
                let rescaled = match input == output {
                    true => a.clone(),
                    false => self.curve(layer, formula, Curve::leaky_relu(1.0, input, output), a, output),
                };
                return Ok(format!(
                    "tn_iclamp({rescaled}, {}, {})",
                    integer(output.quantize(*min)),
                    integer(output.quantize(*max))
                ));
            }
            Op::Binary(kind) => {
                let (left, right, output) = (input?, self.affine(node.inputs[1])?, output?);
                let arithmetic = Arithmetic::new(*kind, left, right, output).ok_or_else(undefined)?;
                let [x, y] =
                    [(a, left), (&operands[1], right)].map(|(level, of)| formula.bind(DType::I32, &steps(level, of)));
                return Ok(level(&combine(formula, arithmetic, &x, &y), output));
            }
            Op::Compare(kind) => {
                let mut seen = |level: &str, of: Affine| {
                    formula
                        .bind(DType::I32, &rescale(&format!("{} * 256", steps(level, of)), Multiplier::new(of.scale)))
                };
                let (left, right) = (seen(a, input?), seen(&operands[1], self.affine(node.inputs[1])?));
                return Ok(format!("({left} {} {right}) & 1", comparison(*kind)));
            }
            other => bail!("{} is not element-wise", other.name()),
        };
        Ok(self.curve(layer, formula, curve, a, self.affine(node.outputs[0])?))
    }

    fn curve(&mut self, layer: &mut Layer, formula: &mut Formula, curve: Curve, x: &str, output: Affine) -> String {
        let mut table = |tensor: Tensor| {
            layer.uses(Kernel::Curve);
            formula.address(&self.program.constant(tensor))
        };
        match curve {
            Curve::Table { first, mut levels } => {
                levels.rotate_left(first.unsigned_abs() as usize);
                let table = table(Tensor::from_i64s(output.dtype, [256], levels.map(i64::from)));
                format!("tn_look_up({x}, {table}, {})", type_tag(output.dtype))
            }
            Curve::Interpolated(curve) => {
                format!("tn_interpolate({x}, {})", table(Tensor::vector(curve.knots.to_vec())))
            }
            Curve::Logistic(curve) => {
                let knots = table(Tensor::vector(SIGMOID_KNOTS.to_vec()));
                let result = format!(
                    "tn_logistic({x}, {}, {}, {}, {knots})",
                    u8::from(curve.tanh),
                    curve.multiplier,
                    curve.shift
                );
                // The tanh can reach one past the highest level, which wraps.
                format!("tn_ishl({result}, tn_isplat(16)) >> 16")
            }
            Curve::Lines { input, negative, positive, .. } if negative == positive => {
                level(&rescale(&steps(x, input), positive), output)
            }
            Curve::Lines { input, negative, positive, .. } => {
                let steps = formula.bind(DType::I32, &steps(x, input));
                level(
                    &format!("tn_iselect({steps} < 0, {}, {})", rescale(&steps, negative), rescale(&steps, positive)),
                    output,
                )
            }
            Curve::Abs { input, multiplier, .. } => {
                let steps = formula.bind(DType::I32, &steps(x, input));
                level(&rescale(&format!("tn_imax({steps}, -{steps})"), multiplier), output)
            }
        }
    }

    /// Writes an operand of a concatenation on the result's scale. LiteRT does that in floats.
    pub(super) fn rescale_part(&mut self, operand: Value, result: Value, part: &View) -> Result<()> {
        let (input, output) = (self.affine(operand)?, self.affine(result)?);
        let factor = input.scale * (1.0 / output.scale);
        let mut formula = Formula::new(part.shape(), DType::F32);
        let x = self.operand(&mut formula, operand);
        let offset = real(-input.zero_point as f32 * factor);
        let steps = format!("tn_nearest(tn_rounded_product(tn_real({x}), {}) + {offset})", real(factor));
        self.map_into(Layer::new("rescale", &[Kernel::Requantize]), formula, &level(&steps, output), part);
        Ok(())
    }
}

/// The result's steps, from those of the operands.
fn combine(formula: &mut Formula, arithmetic: Arithmetic, x: &str, y: &str) -> String {
    let scaled =
        |steps: &str, by: Scaled| rescale(&format!("tn_ishl({steps}, tn_isplat({}))", by.left_shift), by.multiplier);
    let mut pair = |a, b| (formula.bind(DType::I32, &scaled(x, a)), formula.bind(DType::I32, &scaled(y, b)));
    match arithmetic {
        Arithmetic::Add { a, b, output } => {
            let (x, y) = pair(a, b);
            rescale(&format!("tn_iadd({x}, {y})"), output)
        }
        Arithmetic::Sub { a, b, output } => {
            let (x, y) = pair(a, b);
            rescale(&format!("tn_isub({x}, {y})"), output)
        }
        Arithmetic::SquaredDifference { a, b, output } => {
            let (x, y) = pair(a, b);
            rescale(&format!("tn_imul({x} - {y}, {x} - {y})"), output)
        }
        Arithmetic::Mul { output } => rescale(&format!("tn_imul({x}, {y})"), output),
        Arithmetic::PRelu { positive, negative } => {
            format!(
                "tn_iselect({x} < 0, {}, {})",
                rescale(&format!("tn_imul({x}, {y})"), negative),
                rescale(x, positive)
            )
        }
        Arithmetic::Min => format!("tn_imin({x}, {y})"),
        Arithmetic::Max => format!("tn_imax({x}, {y})"),
    }
}
