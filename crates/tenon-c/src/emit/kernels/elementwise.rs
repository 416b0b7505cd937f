//! Element-wise ops: an epilogue with no kernel before it, or one op on one element at a time.

use tenon_ir::DType;
use tenon_ir::op::Binary;

use crate::emit::epilogue::comparison;
use crate::emit::function::CFunction;
use crate::emit::syntax::{c_type, code, integer};
use crate::task::{RowUse, ScalarOp};
use crate::view::{Axis, View, merged_together};

/// A row of element-wise work is cut at about this length, so that threads can share it.
const MAX_ROW: usize = 4096;

/// Runs the epilogue on rows that are as long as the views allow.
pub(super) fn map(f: &mut CFunction) {
    let mut epilogue = f.task.epilogue.clone().expect("a map is its epilogue");
    let loaded = epilogue.operands.iter_mut().filter(|operand| operand.rows == RowUse::Same);
    let views: Vec<&mut View> =
        [&mut epilogue.result].into_iter().chain(loaded).map(|operand| &mut operand.view).collect();
    let lists = merged_together(&views.iter().map(|view| &view.axes[..]).collect::<Vec<_>>());
    let width = lists[0].last().map_or(1, |axis| axis.len);
    let piece = (16..MAX_ROW + 1).step_by(16).rfind(|piece| width > MAX_ROW && width.is_multiple_of(*piece));
    let columns = piece.unwrap_or(width);
    for (view, mut axes) in views.into_iter().zip(lists) {
        let stride = axes.pop().map_or(0, |axis| axis.stride);
        axes.extend([Axis { len: width / columns, stride: stride * columns as isize }, Axis { len: columns, stride }]);
        view.axes = axes;
    }
    epilogue.first_column = epilogue.result.view.rank() - 1;
    let elements = epilogue.result.view.len();
    let ops = epilogue.ops.iter().filter(|(op, _)| !op.is_leaf()).count();
    let epilogue = f.define_epilogue(&epilogue);
    f.share("row", elements / columns, elements * 4 * (1 + ops));
    code!(f, "tn_map(row, {columns}, {epilogue});");
}

pub(super) fn scalar(f: &mut CFunction, op: ScalarOp) {
    f.include("integer.h");
    let operands = &f.task.operands;
    let (at, _) = f.each_element(&operands.iter().map(|operand| &operand.view.axes[..]).collect::<Vec<_>>());
    for ((operand, name), at) in operands[1..].iter().zip(["a", "b", "c"]).zip(&at[1..]) {
        match operand.view.dtype {
            DType::F16 => {
                f.include("half.h");
                code!(f, "const float {name} = tn_from_half({name}s[{at}]);");
            }
            DType::F32 => code!(f, "const float {name} = {name}s[{at}];"),
            _ => code!(f, "const int64_t {name} = {name}s[{at}];"),
        }
    }
    if matches!(op, ScalarOp::Binary(Binary::Div | Binary::FloorDiv | Binary::FloorMod)) {
        f.fail_if("b == 0", "TN_DIVISION_BY_ZERO");
    }
    store(f, &at[0], &expression(op, f.view("as").dtype, f.view("y").dtype));
}

/// In terms of the operands `a`, `b` and `c`.
fn expression(op: ScalarOp, from: DType, to: DType) -> String {
    let range = to.range().map(|range| format!("{}, {}", integer(*range.start()), integer(*range.end())));
    match op {
        ScalarOp::Unary(kind) => format!("tn_int_{kind}(a)"),
        ScalarOp::Binary(kind) => format!("tn_int_{kind}(a, b)"),
        ScalarOp::Compare(kind) => format!("(a {} b)", comparison(kind)),
        ScalarOp::Select => "(a ? b : c)".into(),
        ScalarOp::Cast => {
            range.filter(|_| from.is_float()).map_or("a".into(), |range| format!("tn_truncated(a, {range})"))
        }
        ScalarOp::Dequantize => "((double)a - (double)c) * b".into(),
        ScalarOp::Quantize => {
            let value = "tn_truncated(roundf(a / b), INT32_MIN, INT32_MAX) + c";
            format!("tn_bounded(tn_bounded({value}, INT32_MIN, INT32_MAX), {})", range.unwrap_or_default())
        }
    }
}

/// Converts a number to the type of the operand `y`, and stores it there.
pub(super) fn store(f: &mut CFunction, at: &str, value: &str) {
    match f.view("y").dtype {
        DType::Bool => code!(f, "y[{at}] = {value} != 0;"),
        DType::F16 => {
            f.include("half.h");
            code!(f, "y[{at}] = tn_to_half((float)({value}));");
        }
        dtype => code!(f, "y[{at}] = ({})({value});", c_type(dtype)),
    }
}
