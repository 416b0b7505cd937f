//! Complex numbers, as a tensor of real parts and one of imaginary parts.
//!
//! An op that is linear in its complex operands is translated once for each part, and a product once for each pair of
//! parts. So these need no translation of their own.

use tenon_ir::expr::{cos, sin, sqrt};
use tenon_ir::op::Binary;
use tenon_ir::{Builder, DType, Result, Value, bail, error};
use tenon_ops::Shorthands;

use super::{Operator, Translation, items, one};
use crate::translate::{Item, Node, Translator};

pub(super) const OPERATORS: &[Operator] = &[
    items("Complex", complex),
    one("Real", |_, node| Ok(operand(node, 0)?.real)),
    one("Imag", |b, node| operand(node, 0)?.imaginary_or_zeros(b)),
    one("Angle", angle),
    one("ComplexAbs", |b, node| operand(node, 0)?.power(b).and_then(|power| b.expr(sqrt(power)))),
    items("Conj", |t, node| Ok(vec![Item::Complex(operand(node, 0)?.conjugate(&mut t.b)?)])),
];

const LINEAR: &str = "Add AddN AddV2 BroadcastTo Concat ConcatV2 ConjugateTranspose Cumsum ExpandDims Fill Gather \
    GatherNd GatherV2 Mean MirrorPad Neg Pack Pad PadV2 Reshape ReverseV2 Roll Select SelectV2 Slice Split SplitV Squeeze \
    StridedSlice Sub Sum Tile Transpose Unpack ZerosLike";
const BILINEAR: &str = "Mul MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum";
/// These look at nothing but the shape.
const MEASURING: &str = "Rank Shape ShapeN Size";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Complex {
    real: Value,
    /// `None` for real numbers that were cast, so that a mask costs two products and not four.
    imaginary: Option<Value>,
}

impl Complex {
    pub(super) fn new(b: &mut Builder, [real, imaginary]: [Value; 2]) -> Result<Self> {
        let shape = b.shape(real).broadcast(b.shape(imaginary))?;
        let imaginary = Some(imaginary).filter(|&part| b.known_splat(part) != Some(0.0));
        Self { real, imaginary }.map(b, |b, part| b.broadcast(part, &shape))
    }

    /// From the two parts along a last axis.
    pub(super) fn from_pairs(b: &mut Builder, pairs: Value) -> Result<Self> {
        let last = tenon_ir::resolve_axis(-1, b.rank(pairs))?;
        Ok(Self { real: b.pick(pairs, last, 0)?, imaginary: Some(b.pick(pairs, last, 1)?) })
    }

    pub(super) fn to_pairs(self, b: &mut Builder) -> Result<Value> {
        let parts = [self.real, self.imaginary_or_zeros(b)?];
        b.stack(&parts, b.rank(self.real))
    }

    fn imaginary_or_zeros(self, b: &mut Builder) -> Result<Value> {
        self.imaginary.map_or_else(|| b.full(DType::F32, b.shape(self.real).clone(), 0), Ok)
    }

    fn conjugate(self, b: &mut Builder) -> Result<Self> {
        Ok(Self { imaginary: self.imaginary.map(|part| b.neg(part)).transpose()?, ..self })
    }

    /// The squared magnitude.
    fn power(self, b: &mut Builder) -> Result<Value> {
        let squares = [self.real].into_iter().chain(self.imaginary).map(|part| b.square(part));
        let squares = squares.collect::<Result<Vec<_>>>()?;
        b.combine(&squares, Builder::add)
    }

    fn map(self, b: &mut Builder, change: impl Fn(&mut Builder, Value) -> Result<Value>) -> Result<Self> {
        Ok(Self { real: change(b, self.real)?, imaginary: self.imaginary.map(|part| change(b, part)).transpose()? })
    }

    /// The complex form of a product of real tensors.
    fn times(
        self,
        b: &mut Builder,
        other: Self,
        mut product: impl FnMut(&mut Builder, Value, Value) -> Result<Value>,
    ) -> Result<Self> {
        let mut real = product(b, self.real, other.real)?;
        if let Some((own, others)) = self.imaginary.zip(other.imaginary) {
            real = product(b, own, others).and_then(|both| b.sub(real, both))?;
        }
        let first = self.imaginary.map(|own| product(b, own, other.real)).transpose()?;
        let second = other.imaginary.map(|others| product(b, self.real, others)).transpose()?;
        Ok(Self { real, imaginary: first.map(|first| b.add_optional(first, second)).transpose()?.or(second) })
    }

    fn divided(self, b: &mut Builder, divisor: Self) -> Result<Self> {
        let (dividend, divisor) = match divisor.imaginary {
            None => (self, divisor.real),
            Some(_) => (divisor.conjugate(b).and_then(|it| self.times(b, it, Builder::mul))?, divisor.power(b)?),
        };
        dividend.map(b, |b, part| b.div(part, divisor))
    }

    fn exp(self, b: &mut Builder) -> Result<Self> {
        let magnitude = b.exp(self.real)?;
        let angle = self.imaginary_or_zeros(b)?;
        Ok(Self { real: b.expr(magnitude * cos(angle))?, imaginary: Some(b.expr(magnitude * sin(angle))?) })
    }
}

pub(super) fn operand(node: &Node, position: usize) -> Result<Complex> {
    node.without_effect(&["Tout", "Treal", "Tcomplex"]);
    let Item::Complex(numbers) = node.item(position)? else { bail!("{} takes complex numbers", node.op()) };
    Ok(*numbers)
}

fn complex(t: &mut Translator, node: &Node) -> Result<Vec<Item>> {
    node.without_effect(&["Tout"]);
    Ok(vec![Item::Complex(Complex::new(&mut t.b, node.operands()?)?)])
}

fn angle(b: &mut Builder, node: &Node) -> Result<Value> {
    let numbers = operand(node, 0)?;
    let imaginary = numbers.imaginary_or_zeros(b)?;
    b.binary(Binary::Atan2, imaginary, numbers.real)
}

/// Whether the node applies an op of real numbers to complex ones, or casts to those.
pub(crate) fn extends(operator: &Operator, node: &Node) -> bool {
    let is_on_tensors = matches!(operator.translation, Translation::One(_) | Translation::Many(_));
    is_on_tensors
        && ["T", "Tparams", "SrcT", "DstT", "Ta"].iter().any(|name| is_complex(node, name))
        && !OPERATORS.iter().any(|own| own.names == operator.names)
}

fn is_complex(node: &Node, attribute: &str) -> bool {
    node.def().data_type(attribute).is_some_and(|data_type| data_type.is_complex())
}

/// The results of a node for which [`extends`] holds.
pub(crate) fn translate(b: &mut Builder, operator: &Operator, node: &mut Node) -> Result<Vec<Item>> {
    let (op, given) = (node.op(), node.items.clone());
    let is_among = |names: &str| names.split(' ').any(|name| name == op);
    let on_parts = |b: &mut Builder, node: &mut Node, part: fn(Complex, &mut Builder) -> Result<Value>| {
        let part_of =
            |item: &Item| if let Item::Complex(it) = item { part(*it, b).map(Item::Tensor) } else { Ok(item.clone()) };
        node.items = given.iter().map(part_of).collect::<Result<_>>()?;
        on_reals(b, operator, node)
    };
    let result = match op {
        _ if is_among(MEASURING) => {
            return Ok(on_parts(b, node, |it, _| Ok(it.real))?.into_iter().map(Item::Tensor).collect());
        }
        _ if is_among(LINEAR) => {
            let real = on_parts(b, node, |it, _| Ok(it.real))?;
            let imaginary = on_parts(b, node, Complex::imaginary_or_zeros)?;
            let is_real = given.iter().all(|item| !matches!(item, Item::Complex(it) if it.imaginary.is_some()));
            let join = |(real, imaginary)| {
                let joined = Complex { real, imaginary: (!is_real).then_some(imaginary) };
                Ok(Item::Complex(if op == "ConjugateTranspose" { joined.conjugate(b)? } else { joined }))
            };
            return real.into_iter().zip(imaginary).map(join).collect();
        }
        _ if is_among(BILINEAR) && given.len() == 2 => {
            let mut factor = |position, adjoint| match node.flag(adjoint, false)? {
                true => operand(node, position)?.conjugate(b),
                false => operand(node, position),
            };
            let (left, right) = (factor(0, "adj_x")?, factor(1, "adj_y")?);
            left.times(b, right, |b, left, right| {
                node.items = vec![Item::Tensor(left), Item::Tensor(right)];
                Ok(on_reals(b, operator, node)?[0])
            })?
        }
        "Square" => operand(node, 0)?.times(b, operand(node, 0)?, Builder::mul)?,
        "Div" | "RealDiv" => operand(node, 0)?.divided(b, operand(node, 1)?)?,
        "Exp" => operand(node, 0)?.exp(b)?,
        "Cast" => return cast(b, node).map(|item| vec![item]),
        _ => {
            let error = error!("{op} of complex numbers is not supported");
            return Err(error.with_help("write this step on the real and the imaginary parts"));
        }
    };
    Ok(vec![Item::Complex(result)])
}

fn on_reals(b: &mut Builder, operator: &Operator, node: &Node) -> Result<Vec<Value>> {
    match operator.translation {
        Translation::One(translate) => Ok(vec![translate(b, node)?]),
        Translation::Many(translate) => translate(b, node),
        Translation::Items(_) | Translation::Routing { .. } => bail!("{} does not take complex numbers", node.op()),
    }
}

/// A cast to a real type drops the imaginary part.
fn cast(b: &mut Builder, node: &Node) -> Result<Item> {
    node.without_effect(&["Truncate"]);
    Ok(match (node.item(0)?, node.data_type("DstT")?) {
        (Item::Complex(numbers), to) if to.is_complex() => Item::Complex(*numbers),
        (Item::Complex(numbers), to) => Item::Tensor(b.cast(numbers.real, to.computed()?)?),
        (real, _) => Item::Complex(Complex { real: b.cast(real.tensor()?, DType::F32)?, imaginary: None }),
    })
}
