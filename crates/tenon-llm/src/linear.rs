//! A matrix of weights, in whichever form it has reached.

use tenon_ir::{Builder, DType, Op, Origin, Result, Tensor, Value, ensure};
use tenon_quantize::blocks::Packed;

use crate::checkpoint::{Checkpoint, Stored};

/// One of the source's linear layers, or several with one input as a single product.
#[derive(Debug, Clone)]
pub(crate) struct Linear {
    pub origin: Origin,
    parts: Vec<Stored>,
    width: usize,
    bias: Option<Tensor>,
    pub form: Form,
}

#[derive(Debug, Clone)]
pub(crate) enum Form {
    /// Still in the file. Each graph widens it for itself.
    Stored,
    /// `f32` or `f16`.
    Float(Tensor),
    Packed(Packed),
}

impl Linear {
    /// `layers` are the names of the source's layers, with their numbers of outputs.
    pub(crate) fn read(
        from: &mut Checkpoint,
        layers: &[(String, usize)],
        width: usize,
        has_bias: bool,
    ) -> Result<Self> {
        let (mut origin, mut parts, mut bias) = (Origin::default(), Vec::new(), Vec::new());
        for (name, outputs) in layers {
            origin = origin.then(&Origin::new(name));
            parts.push(from.take(&format!("{name}.weight"), &[*outputs, width])?);
            if has_bias {
                bias.extend(from.take(&format!("{name}.bias"), &[*outputs])?.widened()?);
            }
        }
        Ok(Self { origin, parts, width, bias: has_bias.then(|| Tensor::vector(bias)), form: Form::Stored })
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The source's weights.
    pub(crate) fn widened(&self) -> Result<Tensor> {
        let rows = self.parts.iter().map(Stored::rows).sum();
        let mut reals = vec![0.0; rows * self.width];
        let mut rest = &mut reals[..];
        for part in &self.parts {
            part.widen_into(rest.split_off_mut(..part.rows() * self.width).unwrap_or_default())?;
        }
        Tensor::try_new([rows, self.width], reals).map_err(|error| self.origin.blame(error))
    }

    pub(crate) fn packed(&self) -> Option<&Packed> {
        if let Form::Packed(packed) = &self.form { Some(packed) } else { None }
    }

    pub(crate) fn multiply(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let outer = b.set_origin(self.origin.clone());
        let bias = self.bias.clone().map(|bias| b.constant(bias));
        let product = match self.packed() {
            Some(packed) => packed.multiply(b, x, bias),
            None => {
                let weights = self.float_weights(b)?;
                let weights = decoded(b, weights)?;
                b.emit(Op::FULLY_CONNECTED, &[x, weights].into_iter().chain(bias).collect::<Vec<_>>())
            }
        };
        b.set_origin(outer);
        product
    }

    pub(crate) fn look_up(&self, b: &mut Builder, tokens: Value) -> Result<Value> {
        b.set_origin(self.origin.clone());
        if let Some(packed) = self.packed() {
            return packed.look_up(b, tokens);
        }
        if let (Form::Stored, Some(known)) = (&self.form, b.as_constant(tokens)) {
            let rows = self.stored_rows(known)?;
            return Ok(b.constant(rows));
        }
        let table = self.float_weights(b)?;
        let table = decoded(b, table)?;
        b.gather(table, tokens, 0)
    }

    /// Spares widening the whole table.
    fn stored_rows(&self, tokens: &Tensor) -> Result<Tensor> {
        let (table, mut reals) = (&self.parts[0], Vec::new());
        for token in tokens.iter::<i32>() {
            ensure!((0..table.rows() as i32).contains(&token), "the token {token} is not in the vocabulary");
            reals.extend(table.row(token as usize).widened()?);
        }
        Tensor::try_new([tokens.shape(), &[self.width]].concat(), reals)
    }

    fn float_weights(&self, b: &mut Builder) -> Result<Value> {
        Ok(b.constant(if let Form::Float(tensor) = &self.form { tensor.clone() } else { self.widened()? }))
    }
}

fn decoded(b: &mut Builder, weights: Value) -> Result<Value> {
    if b.dtype(weights) == DType::F16 { b.emit(Op::Dequantize, &[weights]) } else { Ok(weights) }
}
