//! The fused LSTM.

use crate::{Result, Type, ensure};

/// An LSTM layer over a whole sequence, with the gates in the order input, forget, cell, output.
///
/// `(x [batch,time,in], h [batch,units], c [batch,units], w [4*units,in], r [4*units,units], bias [4*units])`
/// gives `(y [batch,time,units], h, c)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Lstm {
    /// The bound on the cell's magnitude, or 0 for none.
    pub cell_clip: f32,
}

impl Lstm {
    pub(crate) fn infer(&self, operands: &[&Type]) -> Result<Vec<Type>> {
        ensure!(operands.iter().map(|ty| ty.rank()).eq([3, 2, 2, 2, 2, 1]), "the operands have the wrong ranks");
        let (x, h, c) = (operands[0], operands[1], operands[2]);
        Ok(vec![h.with_shape(x.shape.with(2, &h.shape[1])), h.clone(), c.clone()])
    }
}
