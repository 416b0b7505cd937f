//! The windows of convolution and pooling.

use tenon_ir::{Result, bail, ensure};

use crate::message::{Key, Message};

/// The keys of a parameter that is given for all axes at once, or for the height and the width.
pub(super) type Spellings = (Key, Option<[Key; 2]>);

/// A parameter for each of `axes` spatial axes.
pub(super) fn per_axis(
    params: &Message,
    (all, apart): Spellings,
    axes: usize,
    default: Option<i32>,
) -> Result<Vec<usize>> {
    let mut given: Vec<i32> = params.integers(all)?;
    if let Some([height, width]) = apart
        && let pair @ ([Some(_), _] | [_, Some(_)]) = [params.get(height)?, params.get(width)?]
    {
        ensure!(given.is_empty(), "it has both `{}` and `{}` or `{}`", all.1, height.1, width.1);
        ensure!(axes == 2, "`{}` and `{}` need two spatial axes", height.1, width.1);
        given = pair.map(Option::unwrap_or_default).into();
    }
    let numbers = match (&given[..], default) {
        ([], None) => bail!("`{}` is missing", all.1),
        (&[], Some(one)) | (&[one], _) => vec![one; axes],
        _ => given,
    };
    ensure!(numbers.len() == axes, "`{}` has {} values for {axes} spatial axes", all.1, numbers.len());
    let lowest = default.unwrap_or(1);
    ensure!(numbers.iter().all(|&number| number >= lowest), "`{}` must be at least {lowest} on each axis", all.1);
    Ok(numbers.into_iter().map(|number| number as usize).collect())
}
