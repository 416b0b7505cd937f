//! Keys's kernel for cubic resampling. It is one cubic up to a distance of 1, another up to 2, and 0 from there on.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, Result, Value};

use crate::Shorthands;

/// The kernel with this slope at a distance of 1.
#[derive(Debug, Clone, Copy)]
pub struct Cubic(pub f32);

impl Cubic {
    /// The coefficients of the near and of the far piece, highest power first.
    fn pieces(self) -> [[f32; 4]; 2] {
        let Self(a) = self;
        [[a + 2.0, -a - 3.0, 0.0, 1.0], [a, -5.0 * a, 8.0 * a, -4.0 * a]]
    }

    /// The weight at a distance that is known now.
    pub fn weight(self, distance: f32) -> f32 {
        let piece = self.pieces()[usize::from(distance > 1.0)];
        if distance < 2.0 { piece.iter().fold(0.0, |sum, coefficient| sum * distance + coefficient) } else { 0.0 }
    }

    pub fn weights(self, b: &mut Builder, distances: Value) -> Result<Value> {
        let d = b.min(distances, 2.0)?;
        let [near, far] = self.pieces().map(|[c3, c2, c1, c0]| b.expr(((d * c3 + c2) * d + c1) * d + c0));
        b.choose((d, Compare::LessEqual, 1.0), near?, far?)
    }
}
