//! Gathers and scatters.

use tenon_ir::op::Combine;

use crate::emit::function::CFunction;
use crate::emit::syntax::{code, list, type_tag};
use crate::view::{View, count};

pub(super) fn gather(f: &mut CFunction, axis: usize, batch_dims: usize) {
    let x = f.view("x");
    let batches = count(&x.axes[..batch_dims]);
    let outer = count(&x.axes[batch_dims..axis]);
    let slice_bytes = count(&x.axes[axis + 1..]) * x.dtype.size();
    let sizes = list([batches, outer, x.axes[axis].len, f.view("indices").len() / batches, slice_bytes]);
    call(f, &format!("tn_gather({sizes}, x"));
}

pub(super) fn gather_nd(f: &mut CFunction) {
    let x = f.view("x");
    let (rows, slice) = slices(f, x);
    call(f, &format!("tn_gather_nd({rows}, {}, x", slice * x.dtype.size()));
}

pub(super) fn scatter_nd(f: &mut CFunction, combine: Combine) {
    let y = f.view("y");
    let (rows, slice) = slices(f, y);
    let kind = combine.name().to_uppercase();
    call(f, &format!("tn_scatter_nd(TN_COMBINE_{kind}, {rows}, {slice}, x, {}", type_tag(y.dtype)));
}

/// Ends a call with the arguments that all three kernels have.
fn call(f: &mut CFunction, start: &str) {
    f.include("index.h");
    f.fail_if(&format!("{start}, indices, {}, y)", type_tag(f.view("indices").dtype)), "TN_BAD_INDEX");
}

/// The arguments that describe the rows of indices, and the elements in the slice that each names.
fn slices(f: &mut CFunction, indexed: &View) -> (String, usize) {
    let indices = f.view("indices");
    let shape = indexed.shape();
    let depth = indices.width();
    // C has no empty arrays.
    code!(f, "static const tn_size lengths[] = {{{}}};", list(if depth > 0 { &shape[..depth] } else { &[0] }));
    let rows = count(&indices.axes[..indices.rank() - 1]);
    (format!("{rows}, {depth}, lengths"), shape[depth..].iter().product())
}
