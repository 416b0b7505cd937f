//! SSD's anchor boxes, which depend only on shapes.

use tenon_ir::{Builder, Result, Shape, Tensor, Value, bail, ensure};

use crate::layer::Layer;
use crate::message::{Key, Message};

/// The largest published detectors have some 200,000.
const MAX_BOXES: usize = 1 << 22;

/// A parameter for both axes, or else one for the height and one for the width.
fn pair(params: &Message, both: Key, height: Key, width: Key) -> Result<Option<[f32; 2]>> {
    match (params.get(both)?, params.get(height)?, params.get(width)?) {
        (both, None, None) => Ok(both.map(|both| [both; 2])),
        (None, Some(height), Some(width)) => Ok(Some([height, width])),
        _ => bail!("it must have either `{}`, or `{}` and `{}`", both.1, height.1, width.1),
    }
}

/// The height and the width, in pixels, of each box round one position.
fn box_sizes(params: &Message) -> Result<Vec<[f32; 2]>> {
    let (smallest, largest) = (params.list::<f32>((1, "min_size"))?, params.list::<f32>((2, "max_size"))?);
    let (given, flips) = (params.list::<f32>((3, "aspect_ratio"))?, params.or((4, "flip"), true)?);
    ensure!(!smallest.is_empty(), "`min_size` is missing");
    ensure!(largest.is_empty() || largest.len() == smallest.len(), "each `min_size` must have a `max_size`, or none");
    ensure!(smallest.len().max(given.len()) <= 256, "it has more than 256 sizes or ratios");
    let mut ratios = vec![1.0];
    for ratio in given {
        if ratios.iter().all(|known: &f32| (known - ratio).abs() >= 1e-6) {
            ratios.extend([ratio].into_iter().chain(flips.then(|| ratio.recip())));
        }
    }
    let mut sizes = Vec::new();
    for (position, &size) in smallest.iter().enumerate() {
        sizes.push([size; 2]);
        sizes.extend(largest.get(position).map(|largest| [(size * largest).sqrt(); 2]));
        sizes.extend(ratios[1..].iter().map(|ratio| [size / ratio.sqrt(), size * ratio.sqrt()]));
    }
    Ok(sizes)
}

/// `[1, 2, 4 * boxes]`: the corners `x y x y` of all boxes, as shares of the image, and then their variances.
pub(super) fn prior_box(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let (params, shapes) = (&layer.params, layer.bottoms::<2>()?.map(|x| b.shape(x).get(2..).map(<[_]>::to_vec)));
    let [Some(grid), Some(image)] = shapes.map(|shape| <[usize; 2]>::try_from(Shape::from(shape?).sizes()?).ok())
    else {
        bail!("its bottoms must have a known height and width");
    };
    let image = pair(params, (7, "img_size"), (8, "img_h"), (9, "img_w"))?.unwrap_or(image.map(|size| size as f32));
    let step = pair(params, (10, "step"), (11, "step_h"), (12, "step_w"))?;
    let step = step.unwrap_or([0, 1].map(|axis| image[axis] / grid[axis] as f32));
    let (sizes, offset, clips) =
        (box_sizes(params)?, params.or((13, "offset"), 0.5f32)?, params.or((5, "clip"), false)?);
    let variances = match params.list::<f32>((6, "variance"))?[..] {
        [] => [0.1; 4],
        [one] => [one; 4],
        [x, y, width, height] => [x, y, width, height],
        _ => bail!("it must have one `variance`, or four"),
    };
    let boxes = (grid[0] * grid[1]).saturating_mul(sizes.len());
    ensure!(boxes <= MAX_BOXES, "it has {boxes} boxes, and the limit is {MAX_BOXES}");

    let mut values = Vec::with_capacity(8 * boxes);
    for cell in (0..grid[0] * grid[1]).map(|cell| [cell / grid[1], cell % grid[1]]) {
        for size in &sizes {
            let edge =
                |axis: usize, side: f32| ((cell[axis] as f32 + offset) * step[axis] + side * size[axis]) / image[axis];
            let corners = [edge(1, -0.5), edge(0, -0.5), edge(1, 0.5), edge(0, 0.5)];
            values.extend(corners.map(|corner| if clips { corner.clamp(0.0, 1.0) } else { corner }));
        }
    }
    values.extend(variances.repeat(boxes));
    Ok(b.constant(Tensor::try_new([1, 2, 4 * boxes], values)?))
}
