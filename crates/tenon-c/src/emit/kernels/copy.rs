//! Copies between views.

use super::sizes::size;
use crate::emit::function::CFunction;
use crate::emit::syntax::code;
use crate::task::MovingStart;
use crate::view::{Axis, merged_together};

/// A transposing copy reads this many rows side by side, so that it uses the whole of each cache line.
const BLOCK: usize = 16;

pub(super) fn copy(f: &mut CFunction) {
    let x = f.view("x");
    let y = f.view("y");
    let is_one_byte = x.dtype.size() == 1 && x.axes.iter().all(|axis| axis.stride == 0 || axis.len == 1);
    if x.is_dense() && y.is_dense() {
        code!(f, "if ((const void *)y != x) tn_copy(y, x, {});", y.bytes());
    } else if is_one_byte && y.is_dense() {
        code!(f, "tn_fill(y, *x, {});", y.bytes());
    } else {
        copy_elements(f);
    }
}

pub(super) fn retype(f: &mut CFunction) {
    code!(f, "tn_copy(y, x, {});", f.view("y").bytes());
}

/// Checks the starts, and moves one of the two pointers to them.
pub(super) fn with_moving_starts(f: &mut CFunction, pointer: &str, starts: &[MovingStart]) {
    for MovingStart { start, min, max, stride } in starts {
        let start = size(f, start);
        f.fail_if(&format!("{start} < {min} || {start} > {max}"), "TN_BAD_INDEX");
        code!(f, "{pointer} += (tn_size){start} * {stride};");
    }
    copy_elements(f);
}

fn copy_elements(f: &mut CFunction) {
    let [mut source, mut target]: [Vec<Axis>; 2] =
        merged_together(&[&f.view("x").axes, &f.view("y").axes]).try_into().unwrap_or_default();
    let (Some(&read), Some(&written)) = (source.last(), target.last()) else { return f.push("*y = *x;") };
    let neighbours = source.iter().position(|axis| axis.stride == 1);
    if (read.stride, written.stride) == (1, 1) {
        let outer = source.len() - 1;
        let (at, _) = f.each_element(&[&source[..outer], &target[..outer]]);
        code!(f, "tn_copy(y + {}, x + {}, {});", at[1], at[0], read.len * f.view("y").dtype.size());
    } else if let Some(across) =
        neighbours.filter(|&axis| read.len > BLOCK && source[axis].len > 4 && axis + 1 < source.len())
    {
        source.pop();
        target.pop();
        let next_read = source.remove(across).stride;
        let next_written = target.remove(across);
        let (at, _) = f.each_element(&[&source, &target]);
        code!(f, "for (tn_size block = 0; block < {}; block += {BLOCK}) {{", read.len);
        f.repeat("row", next_written.len);
        code!(f, "for (tn_size i = block; i < tn_least(block + {BLOCK}, {}); i++) {{", read.len);
        let to = format!("{} + row * {} + i * {}", at[1], next_written.stride, written.stride);
        code!(f, "y[{to}] = x[{} + row * {next_read} + i * {}];", at[0], read.stride);
    } else {
        let (at, _) = f.each_element(&[&source, &target]);
        code!(f, "y[{}] = x[{}];", at[1], at[0]);
    }
}
