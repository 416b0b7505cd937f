//! Operators on each element by itself, and activations that their producers absorb.

use tenon_ir::op::{Binary, Compare, Distribution, Unary};
use tenon_ir::{DType, Dim, Node, Op, Result, Value, bail};

use super::plan::Id;
use super::translate::Translator;
use crate::schema::{self, Activation, Builtin, Options};
use crate::target::forms;

impl Translator<'_> {
    pub(super) fn unary(&mut self, node: &Node, kind: Unary) -> Result<Id> {
        let builtin = match kind {
            Unary::Abs => Builtin::ABS,
            Unary::Neg => Builtin::NEG,
            Unary::Sign => Builtin::SIGN,
            Unary::Square => Builtin::SQUARE,
            Unary::Floor => Builtin::FLOOR,
            Unary::Ceil => Builtin::CEIL,
            Unary::Round => Builtin::ROUND,
            Unary::Exp => Builtin::EXP,
            Unary::Log => Builtin::LOG,
            Unary::Sqrt => Builtin::SQRT,
            Unary::Rsqrt => Builtin::RSQRT,
            Unary::Sin => Builtin::SIN,
            Unary::Cos => Builtin::COS,
            Unary::Tanh => Builtin::TANH,
            Unary::Sigmoid => Builtin::LOGISTIC,
            Unary::HardSwish => Builtin::HARD_SWISH,
            Unary::Elu => Builtin::ELU,
            Unary::Not => Builtin::LOGICAL_NOT,
            Unary::Gelu | Unary::GeluTanh => {
                let options = schema::GeluOptions { approximate: kind == Unary::GeluTanh };
                return Ok(self.direct(node, Builtin::GELU, options, &[]));
            }
            Unary::Erf | Unary::Silu | Unary::Softplus => bail!("{kind} has no operator"),
        };
        Ok(self.direct(node, builtin, Options::None, &[]))
    }

    pub(super) fn binary(&mut self, node: &Node, kind: Binary) -> Result<Id> {
        // Left at its default, this has 16-bit kernels take a short cut wherever the scales happen to allow it.
        let power_of_two_scales = self.result(node).dtype != DType::I16;
        let activation = Activation::None;
        let (builtin, options) = match kind {
            Binary::Add => (Builtin::ADD, schema::AddOptions { activation, power_of_two_scales }.into()),
            Binary::Sub => (Builtin::SUB, schema::SubOptions { activation, power_of_two_scales }.into()),
            Binary::Mul => (Builtin::MUL, schema::MulOptions { activation }.into()),
            Binary::Div => (Builtin::DIV, schema::DivOptions { activation }.into()),
            Binary::FloorDiv => (Builtin::FLOOR_DIV, Options::None),
            Binary::FloorMod => (Builtin::FLOOR_MOD, Options::None),
            Binary::Pow => (Builtin::POW, Options::None),
            Binary::Min => (Builtin::MINIMUM, Options::None),
            Binary::Max => (Builtin::MAXIMUM, Options::None),
            Binary::SquaredDifference => (Builtin::SQUARED_DIFFERENCE, Options::None),
            Binary::Atan2 => (Builtin::ATAN2, Options::None),
            Binary::PRelu => (Builtin::PRELU, Options::None),
            Binary::And => (Builtin::LOGICAL_AND, Options::None),
            Binary::Or => (Builtin::LOGICAL_OR, Options::None),
            Binary::Xor => (Builtin::BITWISE_XOR, Options::None),
            Binary::ShiftRight => (Builtin::RIGHT_SHIFT, Options::None),
            Binary::ShiftLeft => bail!("{kind} has no operator"),
        };
        Ok(self.direct(node, builtin, options, &[]))
    }

    pub(super) fn compare(&mut self, node: &Node, kind: Compare) -> Id {
        let builtin = match kind {
            Compare::Equal => Builtin::EQUAL,
            Compare::NotEqual => Builtin::NOT_EQUAL,
            Compare::Less => Builtin::LESS,
            Compare::LessEqual => Builtin::LESS_EQUAL,
            Compare::Greater => Builtin::GREATER,
            Compare::GreaterEqual => Builtin::GREATER_EQUAL,
        };
        self.direct(node, builtin, Options::None, &[])
    }

    pub(super) fn leaky_relu(&mut self, node: &Node, alpha: f32) -> Id {
        self.direct(node, Builtin::LEAKY_RELU, schema::LeakyReluOptions { alpha }, &[])
    }

    pub(super) fn cast(&mut self, x: Id, dtype: DType) -> Id {
        let ty = self.plan.ty(x).clone();
        if ty.dtype == dtype {
            return x;
        }
        let options = schema::CastOptions { from: ty.dtype.into(), to: dtype.into() };
        self.plan.apply(Builtin::CAST, options, &[x], &ty.with_element(dtype))
    }

    pub(super) fn clamp(&mut self, node: &Node, min: f32, max: f32) -> Result<Id> {
        let (x, ty) = (node.inputs[0], self.result(node));
        let activation = forms::activation(min, max, &ty.element());
        if let Some(activation) = activation.filter(|_| self.graph.ty(x) == ty)
            && (activation == Activation::None || self.absorb(x, activation).is_some())
        {
            return Ok(self.tensor(x));
        }
        let builtin = match activation {
            Some(Activation::None) => Builtin::QUANTIZE,
            Some(Activation::Relu) => Builtin::RELU,
            Some(Activation::Relu6) => Builtin::RELU6,
            Some(Activation::ReluN1To1) => Builtin::RELU_N1_TO_1,
            _ if [min, max] == [0.0, 1.0] => Builtin::RELU_0_TO_1,
            _ => bail!("a clamp from {min} to {max} has no operator"),
        };
        Ok(self.direct(node, builtin, Options::None, &[]))
    }

    /// Has the operator behind `x` apply the activation, if it can and nothing else sees its result.
    fn absorb(&mut self, mut x: Value, activation: Activation) -> Option<()> {
        loop {
            let node = self.graph.producer(x).filter(|_| self.uses[x.index()] == 1)?;
            match node.op {
                Op::Reshape(_) => x = node.inputs[0],
                Op::Binary(_) | Op::Conv { .. } | Op::FullyConnected { .. } | Op::Pool { .. } => break,
                // A transposed convolution could too, but in a version that the GPU delegate lacks.
                _ => return None,
            }
        }
        let step = self.plan.slots[self.tensor(x).0].producer?;
        *match &mut self.plan.steps[step].options {
            Options::Add(options) => &mut options.activation,
            Options::Sub(options) => &mut options.activation,
            Options::Mul(options) => &mut options.activation,
            Options::Div(options) => &mut options.activation,
            Options::Conv2d(options) => &mut options.activation,
            Options::Depthwise(options) => &mut options.activation,
            Options::FullyConnected(options) => &mut options.activation,
            Options::Pool(options) => &mut options.activation,
            _ => return None,
        } = activation;
        Some(())
    }

    pub(super) fn iota(&mut self, node: &Node, len: &Dim) -> Result<Id> {
        let bounds = [self.scalar(&Dim::ZERO)?, self.scalar(len)?, self.scalar(&Dim::ONE)?];
        Ok(self.direct(node, Builtin::RANGE, Options::None, &bounds))
    }

    pub(super) fn random(&mut self, node: &Node, distribution: Distribution, shape: &[Dim], seed: u64) -> Result<Id> {
        let builtin = match distribution {
            Distribution::Uniform => Builtin::RANDOM_UNIFORM,
            Distribution::Normal => Builtin::RANDOM_STANDARD_NORMAL,
        };
        let shape = self.vector(shape)?;
        Ok(self.direct(node, builtin, schema::RandomOptions { seed: seed as i64, seed2: 0 }, &[shape]))
    }
}
