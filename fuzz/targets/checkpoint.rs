//! The index of a checkpoint, beside a sound graph and sound data.
#![no_main]

use std::fs;

use prost::encoding::decode_varint;
use tenon_fuzz::{compile, fixture, scratch_file};

const FOOTER_BYTES: usize = 48;
const TRAILER_BYTES: usize = 5;

/// Makes the checksum of the first block right, without which no change to the entries would ever be parsed.
/// That block ends where the one that the footer names first begins.
fn seal(index: &mut [u8]) -> Option<()> {
    let mut footer = &index[index.len().checked_sub(FOOTER_BYTES)?..];
    let end = usize::try_from(decode_varint(&mut footer).ok()?).ok().filter(|&end| end >= TRAILER_BYTES)?;
    let (block, checksum) = index.get_mut(..end)?.split_last_chunk_mut()?;
    *checksum = crc32c::crc32c(block).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    Some(())
}

libfuzzer_sys::fuzz_target!(
    init: for name in ["saved_model.pb", "variables/variables.data-00000-of-00001"] {
        scratch_file(name, &fs::read(fixture("tf/saved_with_state/saved_model").join(name)).expect("a fixture"));
    },
    |data: &[u8]| {
        let mut index = data.to_vec();
        seal(&mut index);
        let path = scratch_file("variables/variables.index", &index);
        compile(&tenon::Source::file(path.ancestors().nth(2).expect("it is two folders deep")));
    }
);
