//! Tensors that are stored in parts, as partitioned variables and sharding by size write them.

use tenon_ir::op::Span;
use tenon_ir::{Result, Tensor, ensure, error};

use crate::proto::TensorSlice;

/// The key of a part: the number 0, the tensor's name, and the part's extents, all in TensorFlow's ordered code.
pub(super) fn key(name: &[u8], slice: &TensorSlice) -> Vec<u8> {
    let mut key = vec![0];
    for &byte in name {
        key.push(byte);
        key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
    }
    key.extend([0, 1]);
    match slice.extent.len() as u8 {
        0 => key.push(0),
        rank => key.extend([1, rank]),
    }
    for number in slice.extent.iter().flat_map(|extent| [extent.start, extent.length.unwrap_or(-1)]) {
        // A number of `n` bytes has `7 * n` bits, under `n` more that are the opposite of its sign.
        let bytes = (i64::BITS - number.max(!number).leading_zeros()) as usize / 7 + 1;
        let coded = i128::from(number) ^ (((1 << bytes) - 1) << (7 * bytes));
        key.extend(&coded.to_be_bytes()[size_of::<i128>() - bytes..]);
    }
    key
}

/// The whole tensor, from parts that must cover each of its elements once.
pub(super) fn assemble(shape: Vec<usize>, parts: &[(&TensorSlice, Tensor)]) -> Result<Tensor> {
    let (_, first) = parts.first().ok_or_else(|| error!("it has no parts"))?;
    let total = shape.iter().try_fold(1_usize, |total, &size| total.checked_mul(size));
    let total = total.filter(|&total| total == parts.iter().map(|(_, part)| part.len()).sum());
    let total = total.ok_or_else(|| error!("its parts do not add up to the shape {shape:?}"))?;
    let width = first.dtype().size();
    let (mut data, mut is_written) = (vec![0; total * width], vec![false; total]);
    for (slice, part) in parts.iter().filter(|(_, part)| !part.is_empty()) {
        let starts: Vec<usize> = slice.extent.iter().map(|extent| extent.start as usize).collect();
        let inside = |axis: usize| starts[axis].checked_add(part.shape()[axis]).is_some_and(|end| end <= shape[axis]);
        let has_rank = starts.len() == shape.len() && part.shape().len() == shape.len();
        ensure!(has_rank && part.dtype() == first.dtype() && (0..shape.len()).all(inside), "a part does not fit it");
        let run = part.shape().last().copied().unwrap_or(1);
        for (row, bytes) in part.bytes().chunks(run * width).enumerate() {
            let (mut rest, mut stride, mut position) = (row * run, 1, 0);
            for axis in (0..shape.len()).rev() {
                position += (starts[axis] + rest % part.shape()[axis]) * stride;
                rest /= part.shape()[axis];
                stride *= shape[axis];
            }
            ensure!(!is_written[position..][..run].contains(&true), "its parts overlap");
            is_written[position..][..run].fill(true);
            data[position * width..][..bytes.len()].copy_from_slice(bytes);
        }
    }
    Tensor::from_bytes(first.dtype(), shape, data.into())
}

/// The part that `RestoreV2` asks for with a text such as `10 4 5,5:-`: the whole shape, and a start and a length for
/// each axis, or `-` for all of it.
pub(crate) fn requested_spans(request: &[u8], shape: &[usize]) -> Result<Vec<Span>> {
    let request = String::from_utf8_lossy(request);
    let span = |(extent, &size): (&str, &usize)| match extent.split_once(',') {
        Some((start, length)) => Some(Span::new(start.parse::<usize>().ok()?, length.parse::<usize>().ok()?)),
        None => (extent == "-").then(|| Span::new(0, size)),
    };
    let spans = request.rsplit_once(' ').and_then(|(_, extents)| extents.split(':').zip(shape).map(span).collect());
    spans.ok_or_else(|| error!("{request:?} is no part of a tensor of shape {shape:?}"))
}
