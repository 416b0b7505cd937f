//! The colours of images. Hue, saturation and value all go from 0 to 1.

use tenon_ir::op::{Binary, Compare, Reduce};
use tenon_ir::{Builder, Result, Tensor, Value, resolve_axis};
use tenon_ops::Shorthands;

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] =
    &[one("RGBToHSV", rgb_to_hsv), one("HSVToRGB", hsv_to_rgb), one("AdjustContrastv2", adjust_contrast)];

fn rgb_to_hsv(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x] = node.operands()?;
    let last = resolve_axis(-1, b.rank(x))?;
    let [red, green, blue] = b.chunks(x, last)?;
    let (value, least) = (b.reduce(Reduce::Max, x, &[last], true)?, b.reduce(Reduce::Min, x, &[last], true)?);
    let range = b.sub(value, least)?;
    let saturation = b.div(range, value).and_then(|share| b.choose((value, Compare::Greater, 0), share, 0))?;

    // In sixths of the circle, from the strongest primary towards the one after it.
    let mut sixths = |after, before, start: i32| {
        b.sub(after, before).and_then(|lead| b.div(lead, range)).and_then(|offset| b.add(offset, start))
    };
    let (from_red, from_green, from_blue) = (sixths(green, blue, 0)?, sixths(blue, red, 2)?, sixths(red, green, 4)?);
    let sixths = b.choose((green, Compare::Equal, value), from_green, from_blue)?;
    let sixths = b.choose((red, Compare::Equal, value), from_red, sixths)?;
    let hue = b.div(sixths, 6).and_then(|turns| b.binary(Binary::FloorMod, turns, 1))?;
    let hue = b.choose((range, Compare::Greater, 0), hue, 0)?;
    b.concat(&[hue, saturation, value], last)
}

/// Each primary's strength is a trapezium over the hue.
fn hsv_to_rgb(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x] = node.operands()?;
    let [hue, saturation, value] = b.chunks(x, resolve_axis(-1, b.rank(x))?)?;
    let rows: [[f32; 3]; 3] = [[-3.0, -2.0, -4.0], [1.0, -1.0, -1.0], [-1.0, 2.0, 2.0]];
    let [shifts, slopes, heights] = rows.map(|row| b.constant(Tensor::vector(row.to_vec())));
    let distances = b.mul_add(hue, 6, shifts).and_then(|offsets| b.abs(offsets))?;
    let pure = b.mul_add(distances, slopes, heights).and_then(|lines| b.clamp(lines, 0.0, 1.0))?;
    let tinted = b.sub(pure, 1).and_then(|lack| b.mul_add(lack, saturation, 1))?;
    b.mul(tinted, value)
}

fn adjust_contrast(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, factor] = node.operands()?;
    let axes = [resolve_axis(-3, b.rank(x))?, resolve_axis(-2, b.rank(x))?];
    let mean = b.reduce(Reduce::Mean, x, &axes, true)?;
    b.sub(x, mean).and_then(|deviation| b.mul_add(deviation, factor, mean))
}
