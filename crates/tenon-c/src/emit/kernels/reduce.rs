//! Reductions, running sums, and the ops that find positions.

use tenon_ir::DType;
use tenon_ir::op::{Extreme, Reduce};

use crate::emit::function::CFunction;
use crate::emit::syntax::{code, integer, list, type_tag};

/// Opens a loop over the first axis of `x`, and gives the arguments that describe all three.
fn each_outer(f: &mut CFunction, work: usize) -> String {
    let shape = f.view("x").shape();
    f.share("outer", shape[0], if shape[0] > 1 { work } else { 0 });
    format!("outer, {}", list(&shape[1..]))
}

pub(super) fn reduce(f: &mut CFunction, kind: Reduce, zero_point: Option<i32>) {
    f.include("reduce.h");
    let x = f.view("x");
    let tag = type_tag(x.dtype);
    let (lowest, highest) = x.dtype.range().map_or((0, 1), |range| range.into_inner());
    let (name, neutral) = match kind {
        Reduce::Sum => ("TN_SUM_OF", 0),
        Reduce::Mean => ("TN_MEAN_OF", 0),
        Reduce::Prod => ("TN_PROD_OF", 1),
        Reduce::Min | Reduce::All => ("TN_MIN_OF", highest),
        Reduce::Max | Reduce::Any => ("TN_MAX_OF", lowest),
    };
    let epilogue = if f.task.epilogue.is_some() { f.epilogue() } else { String::new() };
    let sizes = each_outer(f, x.len());
    match zero_point {
        _ if x.dtype == DType::F32 => code!(f, "tn_reduce_f32({name}, {sizes}, x, {epilogue});"),
        Some(zero) => code!(f, "tn_sum_quantized({sizes}, x, {tag}, {}, {epilogue});", integer(zero)),
        None => code!(f, "tn_reduce_integers({name}, {}, {sizes}, x, {tag}, y);", integer(neutral)),
    }
}

pub(super) fn cumsum(f: &mut CFunction, exclusive: bool, reverse: bool) {
    f.include("reduce.h");
    let sizes = each_outer(f, 0);
    let [exclusive, reverse] = [exclusive, reverse].map(u8::from);
    code!(f, "tn_cumsum({exclusive}, {reverse}, {sizes}, x, {}, y);", type_tag(f.view("x").dtype));
}

pub(super) fn arg_reduce(f: &mut CFunction, kind: Extreme) {
    f.include("search.h");
    let [from, to] = ["x", "y"].map(|name| type_tag(f.view(name).dtype));
    let sizes = each_outer(f, 16 * f.view("x").len());
    code!(f, "tn_arg_reduce({}, {sizes}, x, {from}, y, {to});", u8::from(kind == Extreme::Max));
}

pub(super) fn top_k(f: &mut CFunction) {
    f.include("search.h");
    let x = f.view("x");
    let width = x.width();
    let k = f.view("values").width();
    f.repeat("row", x.len() / width);
    let results = format!("values + row * {k}, positions + row * {k}");
    code!(f, "tn_top_k({width}, {k}, x + row * {width}, {}, {results});", type_tag(x.dtype));
}

pub(super) fn non_max_suppression(f: &mut CFunction, boxes: usize) {
    f.include("search.h");
    let arguments = "boxes, scores, *max_overlap, *min_score, passed, passed_scores, order, picked";
    code!(f, "*count = tn_non_max_suppression({boxes}, {}, {arguments});", f.view("picked").len());
}
