//! Small integers packed into bytes or words, least significant first.

mod bitsandbytes;
mod gguf;

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("DequantizePacked", One(gguf::dequantize_packed)),
    ("Pack", One(pack)),
    ("Unpack", One(unpack)),
    ("com.microsoft:MatMulBnb4", One(bitsandbytes::product)),
];

/// The powers of `radix` below the `count`th, in the type of `like`.
fn powers(b: &mut Builder, like: Value, radix: i64, count: u32) -> Value {
    b.constant(Tensor::from_i64s(b.dtype(like), [count as usize], (0..count).map(|power| radix.pow(power))))
}

/// The first `count` digits of each number, along a new last axis.
fn digits(b: &mut Builder, numbers: Value, radix: i64, count: u32) -> Result<Value> {
    let (column, powers) = (b.unsqueeze(numbers, &[b.rank(numbers)])?, powers(b, numbers, radix, count));
    b.binary(Binary::FloorDiv, column, powers).and_then(|shifted| b.binary(Binary::FloorMod, shifted, radix))
}

/// Puts each element of the rows in the place of its `count` digits, and keeps the first `len` of each row.
fn spread(b: &mut Builder, rows: Value, radix: i64, count: u32, len: &Dim) -> Result<Value> {
    let digits = digits(b, rows, radix, count).and_then(|digits| b.merge_axes(digits, 1..3))?;
    b.slice_axis(digits, 1, 0, len)
}

/// Makes one number of each `count` digits in the rows, which are filled up with zeros.
fn gather_digits(b: &mut Builder, rows: Value, radix: i64, count: u32) -> Result<Value> {
    let (len, size) = (b.dim(rows, 1)?, Dim::from(count as usize));
    let groups = len.ceil_div(&size);
    let filled = b.pad_axis(rows, 1, [Dim::ZERO, &groups * &size - len])?;
    let (grouped, powers) = (b.replace_axes(filled, 1..2, &[groups, size])?, powers(b, rows, radix, count));
    b.mul(grouped, powers).and_then(|terms| b.reduce(Reduce::Sum, terms, &[2], false))
}

/// `group` codes below `radix` make one number of `width` bits.
struct Code {
    radix: i64,
    group: u32,
    width: u32,
}

/// Applies `convert` to the rows along the node's axis, in a type that holds a word and a group.
fn along_rows(
    b: &mut Builder,
    node: &Node,
    [word, result]: [DType; 2],
    convert: impl FnOnce(&mut Builder, Value, Code, u32) -> Result<Value>,
) -> Result<Value> {
    let (radix, group) = match (node.get::<i64>("bits")?, node.get("radix")?, node.get::<usize>("group_size")?) {
        (Some(bits @ 1..=8), None, None) => (1_i64 << bits, 1),
        (None, Some(radix @ 2..=256), Some(group @ 1..)) => (radix, group as u32),
        _ => bail!("it needs either bits from 1 to 8, or a radix from 2 to 256 and a group_size"),
    };
    let values = radix.checked_pow(group).ok_or_else(|| error!("a group of {group} codes does not fit 63 bits"))?;
    let code = Code { radix, group, width: (values - 1).ilog2() + 1 };
    ensure!(matches!(word, DType::U8 | DType::U32), "the words must be uint8 or uint32");

    let x = node.input(0)?;
    let (axis, last) = (node.axis(-1, b.rank(x))?, b.rank(x) - 1);
    let wide = b.cast(x, if word == DType::U8 && code.width < 31 { DType::I32 } else { DType::I64 })?;
    let moved = b.move_axis(wide, axis, last)?;
    let (outer, rows) = (b.shape(moved)[..last].to_vec(), b.merge_axes(moved, 0..last)?);
    let converted = convert(b, rows, code, 8 * word.size() as u32)?;
    let restored = b.replace_axes(converted, 0..1, &outer).and_then(|it| b.move_axis(it, last, axis))?;
    b.cast(restored, result)
}

fn pack(b: &mut Builder, node: &Node) -> Result<Value> {
    let word = node.dtype("output_type")?.unwrap_or(DType::U8);
    along_rows(b, node, [word; 2], |b, codes, code, word_bits| {
        let groups = gather_digits(b, codes, code.radix, code.group)?;
        let bits = spread(b, groups, 2, code.width, &(b.dim(groups, 1)? * code.width as usize))?;
        gather_digits(b, bits, 2, word_bits)
    })
}

fn unpack(b: &mut Builder, node: &Node) -> Result<Value> {
    let count = b.as_size(node.input(1)?)?;
    along_rows(b, node, [b.dtype(node.input(0)?), DType::U8], |b, words, code, word_bits| {
        // Every bit is decoded, so that only the last step depends on the count.
        let bits = spread(b, words, 2, word_bits, &(b.dim(words, 1)? * word_bits as usize))?;
        let groups = gather_digits(b, bits, 2, code.width)?;
        spread(b, groups, code.radix, code.group, &count)
    })
}
