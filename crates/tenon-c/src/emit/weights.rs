//! Constants as C data.

use std::collections::BTreeMap;

use tenon_ir::{DType, Tensor};

use super::syntax::{self, c_type};
use crate::memory::{BufferId, Memory, Storage};
use crate::task::Step;

/// Up to this many elements are written as numbers. Compilers read strings twenty times as fast.
const MAX_NUMBERS: usize = 256;
/// Spelled with escapes, such a string still fits one page of GCC's allocator, which takes quadratic time for more.
const STRING_BYTES: usize = 992;

pub(super) type Weights<'a> = BTreeMap<BufferId, &'a Tensor>;

pub(super) fn used<'a>(memory: &'a Memory, steps: impl Iterator<Item = &'a Step>) -> Weights<'a> {
    let constant = |id| match &memory.buffer(id).storage {
        Storage::Constant(tensor) => Some((id, tensor)),
        _ => None,
    };
    steps.flat_map(Step::operands).filter_map(|operand| constant(operand.view.buffer)).collect()
}

/// An expression for a constant's first element.
pub(super) fn address(id: BufferId) -> String {
    format!("weights_{}.values", id.0)
}

pub(super) fn append(weights: &Weights, macros: &str, alignment: usize, out: &mut String) {
    out.push_str(&format!(
        "
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error \"the weights are stored for a little-endian processor\"
#endif
#if !defined(__cplusplus) && (__GNUC__ >= 15 || __clang_major__ >= 21)
#pragma GCC diagnostic ignored \"-Wunterminated-string-initialization\"
#endif
#ifdef {macros}_WEIGHTS_SECTION
#define TN_WEIGHTS TN_ALIGNED({alignment}) __attribute__((section({macros}_WEIGHTS_SECTION)))
#else
#define TN_WEIGHTS TN_ALIGNED({alignment})
#endif
/* C++ wants room for a string's closing zero, so there the rows of a constant are one string. */
#ifdef __cplusplus
#define TN_ROWS_OF(rows, width) [(rows) * (width) + 1]
#define TN_AND
#else
#define TN_ROWS_OF(rows, width) [rows][width]
#define TN_AND ,
#endif

"
    ));
    out.reserve(weights.values().map(|tensor| 3 * tensor.bytes().len()).sum());
    for (id, tensor) in weights {
        let values = format!("{} values[{}];", c_type(tensor.dtype()), tensor.len().max(1));
        match numbers(tensor) {
            Some(numbers) => {
                let lines: Vec<String> = numbers.chunks(8).map(|line| format!("    {},\n", line.join(", "))).collect();
                out.push_str(&format!("static const struct {{ {values} }} weights_{} TN_WEIGHTS = {{{{\n", id.0));
                out.extend(lines);
            }
            None => {
                // Rows of equal length, so that the last one wastes less than a byte for each row.
                let rows = tensor.bytes().len().div_ceil(STRING_BYTES);
                let width = tensor.bytes().len().div_ceil(rows);
                let members = format!("char bytes TN_ROWS_OF({rows}, {width}); {values}");
                out.push_str(&format!("static const union {{ {members} }} weights_{} TN_WEIGHTS = {{{{\n", id.0));
                for row in tensor.bytes().chunks(width) {
                    syntax::push_string(row, out);
                    out.push_str(" TN_AND\n");
                }
            }
        }
        out.push_str("}};\n");
    }
}

/// `None` if there are too many, or if one is a NaN, whose bits no literal gives.
fn numbers(tensor: &Tensor) -> Option<Vec<String>> {
    match tensor.dtype() {
        _ if tensor.is_empty() => Some(vec!["0".into()]),
        _ if tensor.len() > MAX_NUMBERS => None,
        DType::F32 => tensor.iter().map(|value: f32| (!value.is_nan()).then(|| syntax::float(value))).collect(),
        DType::F16 => Some(tensor.iter::<u16>().map(syntax::integer).collect()),
        _ => Some(tensor.to_i64s().into_iter().map(syntax::integer).collect()),
    }
}
