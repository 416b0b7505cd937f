//! Tensors from nothing, and the integers that are known only at run time.

use tenon_ir::DimOp;
use tenon_ir::op::Distribution;

use super::elementwise::store;
use crate::emit::function::CFunction;
use crate::emit::syntax::{code, integer};
use crate::task::Size;

/// An `int64_t` expression.
pub(super) fn size(f: &mut CFunction, value: &Size) -> String {
    f.include("integer.h");
    match value {
        Size::Known(value) => integer(*value),
        Size::Operand(name) => format!("(int64_t)*{name}"),
        Size::Apply(op, operands) => {
            let [left, right] = operands.each_ref().map(|operand| size(f, operand));
            if *op == DimOp::FloorDiv && !matches!(operands[1], Size::Known(divisor) if divisor != 0) {
                f.fail_if(&format!("{right} == 0"), "TN_DIVISION_BY_ZERO");
            }
            format!("tn_int_{}({left}, {right})", if *op == DimOp::FloorDiv { "floor_div" } else { op.name() })
        }
    }
}

pub(super) fn sizes(f: &mut CFunction, values: &[Size]) {
    for (at, value) in values.iter().enumerate() {
        let value = size(f, value);
        store(f, &at.to_string(), &value);
    }
}

pub(super) fn iota(f: &mut CFunction) {
    f.repeat("i", f.view("y").len());
    store(f, "i", "i");
}

pub(super) fn random(f: &mut CFunction, distribution: Distribution, seed: u64) {
    f.include("random.h");
    let is_normal = u8::from(distribution == Distribution::Normal);
    code!(f, "tn_random({is_normal}, UINT64_C({seed}), {}, counter, y);", f.view("y").len());
}
