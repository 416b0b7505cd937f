//! Dims, types and tensors.

use std::cell::RefCell;

use super::{Cursor, Printer, Text};
use crate::{Blocks, DType, Dim, DimOp, Element, Quant, Result, Shape, Symbol, Tensor, Type, ensure, error};

/// A constant with more elements is printed as `...`.
const MAX_PRINTED: usize = 16;
/// The most elements that `...` may stand for when it is read.
const MAX_ELIDED: usize = 1 << 20;

impl Text for Dim {
    fn print(&self, out: &mut Printer) {
        let numbers = RefCell::new(&mut out.symbols);
        let renumbered = self.substitute(&|symbol| {
            let mut numbers = numbers.borrow_mut();
            let next = numbers.len() as u64;
            match symbol {
                Symbol::Named(_) => None,
                Symbol::Size(_) => Some(Symbol::Size(*numbers.entry(symbol.clone()).or_insert(next)).into()),
                Symbol::Integer(_) => Some(Symbol::Integer(*numbers.entry(symbol.clone()).or_insert(next)).into()),
            }
        });
        out.put(format_args!("{renumbered:?}"));
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        let mut sum = Dim::ZERO;
        loop {
            let mut product = if text.eat("-") { Dim::Known(-1) } else { Dim::ONE } * factor(text)?;
            while text.eat("*") {
                product = wieldy(product * factor(text)?)?;
            }
            sum = wieldy(sum + product)?;
            if !text.eat("+") && !text.peek().starts_with('-') {
                return Ok(sum);
            }
        }
    }
}

fn wieldy(dim: Dim) -> Result<Dim> {
    ensure!(dim.symbols().len() <= 256, "a dim has more than the limit of 256 symbols");
    Ok(dim)
}

fn factor(text: &mut Cursor) -> Result<Dim> {
    if text.eat("?") {
        let number = text.word()?;
        let fresh = if number.starts_with('i') { Symbol::fresh_integer } else { Symbol::fresh_size };
        return Ok(text.symbols.entry(number).or_insert_with(fresh).clone().into());
    }
    if text.peek().starts_with('"') {
        return text.string().map(|name| Dim::named(&name));
    }
    let word = text.word()?;
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        return word.parse().map(Dim::Known).map_err(|_| error!("{word:?} is no integer"));
    }
    let Some(op) = DimOp::from_name(word).filter(|_| text.eat("(")) else { return Ok(Dim::named(word)) };
    let a = text.nested(Dim::parse)?;
    text.expect(",")?;
    let b = text.nested(Dim::parse)?;
    text.expect(")").map(|()| Dim::apply(op, &a, &b))
}

impl Text for Symbol {
    fn print(&self, out: &mut Printer) {
        Dim::from(self.clone()).print(out);
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        factor(text)?.as_symbol().cloned().ok_or_else(|| error!("expected a symbol"))
    }
}

/// `i8`, `i8<scale,zero point>` or `i8<[scales],[zero points],axis>`. In blocks, their size and their bits follow
/// the axis.
impl Text for Element {
    fn print(&self, out: &mut Printer) {
        let Some(Quant { scales, zero_points, axis: Some(axis), blocks }) = self.quant.as_deref() else {
            return out.put(self);
        };
        out.put(format_args!("{}<", self.dtype));
        scales.print(out);
        out.put(',');
        zero_points.print(out);
        let blocks = blocks.map(|Blocks { size, bits }| format!(",{size},{bits}"));
        out.put(format_args!(",{axis}{}>", blocks.unwrap_or_default()));
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        fn after_comma<T: Text>(text: &mut Cursor) -> Result<T> {
            text.expect(",").and_then(|()| T::parse(text))
        }
        let dtype = DType::parse(text)?;
        if !text.eat("<") {
            return Ok(dtype.into());
        }
        let mut quant = match text.peek().starts_with('[') {
            true => Quant::per_axis(Text::parse(text)?, after_comma(text)?, after_comma(text)?),
            false => Quant::per_tensor(Text::parse(text)?, after_comma(text)?),
        };
        if text.eat(",") {
            let blocks = Blocks { size: Text::parse(text)?, bits: after_comma(text)? };
            quant = Quant::in_blocks(quant.scales.clone(), quant.zero_points.clone(), blocks);
        }
        text.expect(">").map(|()| Self::quantized(dtype, quant))
    }
}

impl Text for Type {
    fn print(&self, out: &mut Printer) {
        self.element().print(out);
        self.shape.print(out);
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        let ty = Self::new(Element::parse(text)?, Shape::parse(text)?);
        ty.check().map(|()| ty)
    }
}

/// A type, and then a list of its elements, one number for all of them, or `...`.
impl Text for Tensor {
    fn print(&self, out: &mut Printer) {
        self.ty().print(out);
        out.put(' ');
        let is_splat = self.splat().is_some();
        if !is_splat && self.len() > MAX_PRINTED {
            return out.put("...");
        }
        let count = if is_splat { 1 } else { self.len() };
        let numbers: Vec<String> =
            crate::with_scalar!(self.dtype(), T => self.iter::<T>().take(count).map(|x| format!("{x:?}")).collect());
        if is_splat { out.put(&numbers[0]) } else { out.list(numbers, |number, out| out.put(number)) }
    }

    fn parse(text: &mut Cursor) -> Result<Self> {
        let ty = Type::parse(text)?;
        let shape = ty.shape.sizes().ok_or_else(|| error!("a constant cannot have the shape {}", ty.shape))?;
        let count = shape.iter().product();
        let tensor = if ty.dtype.is_float() {
            let arbitrary = |bits: u64| (bits % 4096) as f32 / 2048.0 - 1.0;
            Tensor::from_f64s(ty.dtype, shape, elements(text, count, arbitrary)?.into_iter().map(f64::from))
        } else {
            let arbitrary =
                |bits: u64| if ty.blocks().is_some() { (bits % 16) as i64 - 8 } else { (bits % 101) as i64 };
            Tensor::from_i64s(ty.dtype, shape, elements(text, count, arbitrary)?)
        };
        tensor.retyped(ty.element())
    }
}

fn elements<T: Text + Clone>(text: &mut Cursor, count: usize, arbitrary: impl Fn(u64) -> T) -> Result<Vec<T>> {
    if text.peek().starts_with('[') {
        let elements = Vec::parse(text)?;
        ensure!(elements.len() == count, "expected {count} elements, found {}", elements.len());
        return Ok(elements);
    }
    ensure!(count <= MAX_ELIDED, "a constant in text may have at most {MAX_ELIDED} elements");
    if !text.eat("...") {
        return Ok(vec![T::parse(text)?; count]);
    }
    let mut next = || {
        // Knuth's 64-bit congruential generator, whose high bits are the good ones.
        text.elided = text.elided.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        text.elided >> 33
    };
    Ok((0..count).map(|_| arbitrary(next())).collect())
}
