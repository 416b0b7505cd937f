//! The integer LSTM.

use tenon_eval::requantize::{IntegerLstm, Multiplier};

use crate::emit::function::CFunction;
use crate::emit::syntax::{code, integer, list};

pub(super) fn lstm(f: &mut CFunction, arithmetic: &IntegerLstm, input_zero: i32) {
    f.include("lstm.h");
    let pair = |Multiplier { mantissa, shift }| format!("{{{}, {shift}}}", integer(mantissa));
    let sizes = list(f.view("x").shape().into_iter().chain([f.view("hidden").width()]));
    code!(f, "static const tn_lstm lstm = {{");
    code!(f, "{sizes}, {input_zero}, {},", arithmetic.hidden.zero_point);
    for multipliers in [arithmetic.from_input, arithmetic.from_hidden] {
        code!(f, "{{{}}},", list(multipliers.map(pair)));
    }
    let (lowest, highest) = arithmetic.cell_bounds;
    code!(f, "{}, {}, {lowest}, {highest},", pair(arithmetic.to_hidden), arithmetic.cell_bits);
    f.push("};");
    f.push("tn_lstm_quantized(&lstm, x, w, r, bias, hidden, cell, y);");
}
