//! The sorted table that indexes a checkpoint, in LevelDB's
//! [format](https://github.com/google/leveldb/blob/main/doc/table_format.md).

use std::ops::Range;

use prost::encoding::decode_varint;
use tenon_ir::{Error, Result, ensure, error};

const FOOTER_BYTES: usize = 48;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
/// Blocks are compressed and keys share their beginnings, so without a bound a small file could spell out gigabytes.
const MAX_TABLE_BYTES: usize = 256 << 20;
const UNCOMPRESSED: u8 = 0;
const SNAPPY: u8 = 1;

pub(super) type Record = (Vec<u8>, Vec<u8>);

/// Every key with its value.
pub(super) fn records(file: &[u8]) -> Result<Vec<Record>> {
    ensure!(file.len() >= FOOTER_BYTES && file.ends_with(&MAGIC.to_le_bytes()), "it does not end as a table does");
    let mut footer = &file[file.len() - FOOTER_BYTES..];
    let (_filters, index) = (handle(&mut footer)?, handle(&mut footer)?);
    let mut records = Vec::new();
    let (mut read_to, mut size) = (0, 0);
    for (_, value) in block(file, index, &mut size)? {
        let range = handle(&mut value.as_slice())?;
        ensure!(range.start >= read_to, "its blocks overlap");
        read_to = range.end;
        records.extend(block(file, range, &mut size)?);
    }
    Ok(records)
}

/// CRC-32C as it is stored: rotated and offset, so that data that holds checksums has a sound one itself.
pub(super) fn checksum(data: &[u8]) -> u32 {
    crc32c::crc32c(data).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn number(data: &mut &[u8]) -> Result<usize> {
    let number = decode_varint(data).ok().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| error!("a length is malformed"))
}

fn handle(data: &mut &[u8]) -> Result<Range<usize>> {
    let (start, len) = (number(data)?, number(data)?);
    Ok(start..start.saturating_add(len))
}

/// `size` counts the bytes that the table has taken so far.
fn block(file: &[u8], range: Range<usize>, size: &mut usize) -> Result<Vec<Record>> {
    // One byte for the compression and four for the checksum follow the contents.
    let stored = file.get(range.start..range.end.saturating_add(5)).ok_or_else(cut_short)?;
    let (checked, expected) = stored.split_last_chunk().ok_or_else(cut_short)?;
    ensure!(checksum(checked) == u32::from_le_bytes(*expected), "a block's checksum is wrong");
    let (&compression, contents) = checked.split_last().ok_or_else(cut_short)?;
    match compression {
        UNCOMPRESSED => parse(contents, size),
        SNAPPY if snap::raw::decompress_len(contents).is_ok_and(|len| len <= MAX_TABLE_BYTES) => {
            parse(&snap::raw::Decoder::new().decompress_vec(contents).map_err(|cause| error!("{cause}"))?, size)
        }
        _ => Err(error!("a block's compression is not valid")),
    }
}

fn cut_short() -> Error {
    error!("a block is cut short")
}

fn parse(contents: &[u8], size: &mut usize) -> Result<Vec<Record>> {
    // The offsets at the end serve binary search.
    let (rest, offsets) = contents.split_last_chunk().ok_or_else(cut_short)?;
    let len = rest.len().checked_sub((u32::from_le_bytes(*offsets) as usize).saturating_mul(4));
    let mut data = &rest[..len.ok_or_else(cut_short)?];
    let (mut key, mut records) = (Vec::new(), Vec::new());
    while !data.is_empty() {
        let (shared, added, value_len) = (number(&mut data)?, number(&mut data)?, number(&mut data)?);
        ensure!(shared <= key.len(), "a key is malformed");
        key.truncate(shared);
        key.extend(data.split_off(..added).ok_or_else(cut_short)?);
        *size = size.saturating_add(size_of::<Record>() + key.len()).saturating_add(value_len);
        ensure!(*size <= MAX_TABLE_BYTES, "it holds more than the limit of {} MiB", MAX_TABLE_BYTES >> 20);
        records.push((key.clone(), data.split_off(..value_len).ok_or_else(cut_short)?.to_vec()));
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The key `ab`, the key `ac` that shares its first letter, and no offsets.
    const CONTENTS: &[u8] = b"\x00\x02\x01abx\x01\x01\x01cy\0\0\0\0";

    #[test]
    fn a_block_reads_the_same_compressed() {
        let compressed = snap::raw::Encoder::new().compress_vec(CONTENTS).unwrap();
        for (contents, compression) in [(CONTENTS, UNCOMPRESSED), (&compressed, SNAPPY)] {
            let mut file = [contents, &[compression]].concat();
            file.extend(checksum(&file).to_le_bytes());
            let records = block(&file, 0..contents.len(), &mut 0).unwrap();
            assert_eq!(records, [(b"ab".to_vec(), b"x".to_vec()), (b"ac".to_vec(), b"y".to_vec())]);
        }
    }
}
