//! The integer LSTM. Other recurrent layers arrive as loops.

use tenon_ir::op::Lstm;
use tenon_ir::requantize::{IntegerLstm, Multiplier};
use tenon_ir::{Node, Result};

use super::Scope;
use crate::layer::Layer;
use crate::library::Kernel;
use crate::syntax::{code, integer, list};

impl Scope<'_> {
    pub(super) fn lstm(&mut self, node: &Node, lstm: &Lstm) -> Result<()> {
        let arithmetic = IntegerLstm::new(&self.graph.types(&node.inputs), lstm.cell_clip)?;
        let mut layer = Layer::new("lstm", &[Kernel::Lstm]);
        layer.write("y", &self.dense_result(node.outputs[0]));
        for (name, at) in [("hidden", 1), ("cell", 2)] {
            let state = self.dense_result(node.outputs[at]);
            self.copy(&self.view(node.inputs[at]), &state);
            layer.write(name, &state);
        }
        for (name, at) in [("x", 0), ("w", 3), ("r", 4), ("bias", 5)] {
            layer.read(name, &self.dense(node.inputs[at]));
        }
        let pair = |Multiplier { mantissa, shift }| format!("{{{}, {shift}}}", integer(mantissa));
        let sizes = list(self.shape(node.inputs[0]).into_iter().chain([self.shape(node.inputs[1])[1]]));
        code!(layer, "static const tn_lstm lstm = {{");
        code!(layer, "{sizes}, {}, {},", self.affine(node.inputs[0])?.zero_point, arithmetic.hidden.zero_point);
        for multipliers in [arithmetic.from_input, arithmetic.from_hidden] {
            code!(layer, "{{{}}},", list(multipliers.map(pair)));
        }
        let (lowest, highest) = arithmetic.cell_bounds;
        code!(layer, "{}, {}, {lowest}, {highest},", pair(arithmetic.to_hidden), arithmetic.cell_bits);
        layer.push("};");
        layer.push("tn_lstm_levels(&lstm, x, w, r, bias, hidden, cell, y);");
        self.call(layer);
        Ok(())
    }
}
