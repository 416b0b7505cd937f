//! The fused LSTM.

use crate::{Result, Type, ensure};

/// An LSTM layer over a whole sequence, with the gates in the order input, forget, cell, output.
///
/// `(x [batch,time,in], h [batch,units], c [batch,units], w [4*units,in], r [4*units,units], bias [4*units])`
/// gives `(y [batch,time,units], h, c)`.
///
/// Quantized `w` and `r` have a scale for each row, which is the same throughout a gate. With them, float `x` and `h`
/// are quantized at run time as for a fully connected layer, and `i8` ones follow the interpreter's `IntegerLstm`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lstm {
    /// The bound on the cell's magnitude, or 0 for none.
    pub cell_clip: f32,
    /// Whether what is quantized at run time gets a zero point.
    pub asymmetric: bool,
}

impl Lstm {
    pub(crate) fn infer(&self, operands: &[&Type]) -> Result<Vec<Type>> {
        ensure!(operands.iter().map(|ty| ty.rank()).eq([3, 2, 2, 2, 2, 1]), "the operands have the wrong ranks");
        let [x, h, c, w, r, bias] = [0, 1, 2, 3, 4, 5].map(|at| operands[at]);
        let (batch, units) = (&x.shape[0], &h.shape[1]);
        let fits = [h, c].iter().all(|state| state.shape.may_equal(&[batch.clone(), units.clone()]))
            && w.shape.may_equal(&[units * 4, x.shape[2].clone()])
            && r.shape.may_equal(&[units * 4, units.clone()])
            && bias.shape[0].may_equal(units * 4);
        ensure!(fits, "the shapes of the operands do not fit each other");
        Ok(vec![h.with_shape(x.shape.with(2, units)), h.clone(), c.clone()])
    }
}
