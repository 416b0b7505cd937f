//! Ops that scale each row by something of the whole row.

use tenon_eval::requantize::Multiplier;
use tenon_ir::Affine;

use crate::emit::function::CFunction;
use crate::emit::syntax::{code, float, integer, list, type_tag};
use crate::task::{QuantizedRowOp, RowOp};

/// The work for each element of a row, in multiply-adds.
const WORK: usize = 30;

/// Opens a loop over the rows, and gives the pointers to one in `x` and in `y`.
fn each_one(f: &mut CFunction, width: usize) -> String {
    let elements = f.view("x").len();
    f.share("row", elements / width, WORK * elements);
    format!("x + row * {width}, y + row * {width}")
}

/// Opens a loop over blocks of `rows` rows from `first` on.
fn each_block(f: &mut CFunction, width: usize) {
    let elements = f.view("x").len();
    let count = elements / width;
    f.share("block", format!("tn_parts({count}, TN_ROWS)"), WORK * elements);
    code!(f, "const tn_size first = block * TN_ROWS, rows = tn_least(TN_ROWS, {count} - first);");
}

pub(super) fn each_row(f: &mut CFunction, op: RowOp, width: usize) {
    f.include("rows_f32.h");
    match op {
        RowOp::Softmax { beta } => {
            each_block(f, width);
            code!(f, "tn_softmax(rows, {width}, {}, x + first * {width}, y + first * {width});", float(beta));
        }
        RowOp::LogSoftmax => {
            let row = each_one(f, width);
            code!(f, "tn_log_softmax({width}, {row});");
        }
        RowOp::Normalize { kind, epsilon } => {
            let epilogue = f.epilogue();
            each_block(f, width);
            let kind = kind.name().to_uppercase();
            code!(f, "tn_normalize(TN_NORM_{kind}, {}, first, rows, {width}, x, {epilogue});", float(epsilon));
        }
        RowOp::Lrn { radius, bias, alpha, beta } => {
            let row = each_one(f, width);
            code!(f, "tn_lrn({width}, {}, {}, {row});", radius.min(width), list([bias, alpha, beta].map(float)));
        }
    }
}

pub(super) fn each_quantized_row(f: &mut CFunction, op: QuantizedRowOp, width: usize, input: Affine, output: Affine) {
    f.include("rows_quantized.h");
    let types = list([input.dtype, output.dtype].map(type_tag));
    let (lowest, highest) = output.bounds();
    let numbers = list([input.zero_point, output.zero_point, lowest, highest].map(integer));
    code!(f, "static const tn_row format = {{{width}, {types}, {numbers}}};");
    let row = each_one(f, width);
    match op {
        QuantizedRowOp::Softmax8 => code!(f, "tn_softmax8(&format, {row}, exps);"),
        QuantizedRowOp::Softmax16(Multiplier { mantissa, shift }) => {
            code!(f, "tn_softmax16(&format, {row}, {mantissa}, {shift}, exps, reciprocals);")
        }
        QuantizedRowOp::LogSoftmax8 => code!(f, "tn_log_softmax8(&format, {row}, exps, logits);"),
        QuantizedRowOp::L2Normalize8 => code!(f, "tn_l2_normalize8(&format, {row});"),
    }
}
