//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Builder, Op, Value};

use super::formulas::{Line, Product, scaled, with_number};
use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![precise(gated), precise(tanh_of_softplus), exact(leaky_relu)];

const GELU_CUBIC: f64 = 0.044715;

/// `x * gate(x)`
fn gated(b: &mut Builder, at: At) -> Match {
    let (coefficient, factors) = Product::pair(b, at)?;
    let (kind, x, factor) = either_order(factors, |x, gate| {
        let gate = Line::of(b, gate);
        let (kind, height) =
            [silu, gelu, gelu_tanh, hard_swish].iter().find_map(|is| is(b, x, &gate).ok()).ok_or(Miss)?;
        Ok((kind, x, height * coefficient))
    })?;
    scaled(b, Op::Unary(kind), x, factor)
}

/// An activation, and the limit that its gate rises to.
type Gate = Match<(Unary, f64)>;

fn silu(b: &Builder, x: Value, gate: &Line) -> Gate {
    require(single_use_unary(b, gate.x, Unary::Sigmoid)? == x && gate.shift == 0.0)?;
    Ok((Unary::Silu, gate.scale))
}

fn gelu(b: &Builder, x: Value, gate: &Line) -> Gate {
    let argument = Line::of(b, single_use_unary(b, gate.x, Unary::Erf)?);
    require(argument.is(x, FRAC_1_SQRT_2, 0.0) && is_near(gate.shift, gate.scale))?;
    Ok((Unary::Gelu, 2.0 * gate.scale))
}

fn gelu_tanh(b: &Builder, x: Value, gate: &Line) -> Gate {
    let [linear, cubic] = odd_cubic(b, single_use_unary(b, gate.x, Unary::Tanh)?, x)?;
    let slope = FRAC_2_PI.sqrt();
    require(is_near(linear, slope) && is_near(cubic, slope * GELU_CUBIC) && is_near(gate.shift, gate.scale))?;
    Ok((Unary::GeluTanh, 2.0 * gate.scale))
}

/// The `p` and `q` of `p*x + q*x^3`, written as `c * (x + k*x^3)` or as `c * x * (1 + k*x^2)`.
fn odd_cubic(b: &Builder, value: Value, x: Value) -> Match<[f64; 2]> {
    let Product { coefficient, factors } = Product::of(b, &[value]);
    let [linear, cubic] = match factors[..] {
        [sum] => either_order(single_use_binary(b, sum, Binary::Add)?, |first, third| {
            let (first, third) = (Product::of(b, &[first]), Product::of(b, &[third]));
            require(first.is_power(x, 1) && third.is_power(x, 3))?;
            Ok([first.coefficient, third.coefficient])
        })?,
        [one, other] => either_order([one, other], |first, rest| {
            let rest = Line::of(b, rest);
            let second = Product::of(b, &[rest.x]);
            require(first == x && second.is_power(x, 2))?;
            Ok([rest.shift, rest.scale * second.coefficient])
        })?,
        _ => return Err(Miss),
    };
    Ok([coefficient * linear, coefficient * cubic])
}

/// The gate is `clamp(x + 3, 0, 6)` at any scale.
fn hard_swish(b: &Builder, x: Value, gate: &Line) -> Gate {
    let clamp = single_use(b, gate.x)?;
    let Op::Clamp { min: 0.0, max } = clamp.op else { return Err(Miss) };
    let top = f64::from(max);
    require(top.is_finite() && gate.shift == 0.0 && Line::of(b, clamp.inputs[0]).is(x, top / 6.0, top / 2.0))?;
    Ok((Unary::HardSwish, top * gate.scale))
}

/// The gate of Mish. With `p = sigmoid(x)` and `q = p * (2 - p)`, it is `q / (2 - q)`, in which nothing overflows.
fn tanh_of_softplus(b: &mut Builder, at: At) -> Match {
    require(*at.op == Op::Unary(Unary::Tanh))?;
    let x = single_use_unary(b, at.inputs[0], Unary::Softplus)?;
    let p = b.sigmoid(x)?;
    let rest = b.sub(2.0, p)?;
    let q = b.mul(p, rest)?;
    let denominator = b.sub(2.0, q)?;
    Ok(b.div(q, denominator)?)
}

/// `max(x, alpha * x)`, or a PReLU with one slope.
fn leaky_relu(b: &mut Builder, at: At) -> Match {
    let (x, alpha) = match (at.op, at.inputs) {
        (Op::Binary(Binary::PRelu), &[x, slope]) => (x, number(b, slope)?),
        _ => either_order(at.binary(Binary::Max)?, |x, product| {
            with_number(b, product, Binary::Mul).and_then(|(same, alpha)| {
                require(same == x && alpha > 0.0 && alpha < 1.0)?;
                Ok((x, alpha))
            })
        })?,
    };
    require(is_f32(at.ty()))?;
    Ok(b.emit(Op::LeakyRelu { alpha: alpha as f32 }, &[x])?)
}
