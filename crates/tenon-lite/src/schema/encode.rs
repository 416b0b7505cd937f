//! Writing FlatBuffers. Byte vectors follow the tables, so that weights go from their source to the output uncopied.

use std::collections::HashMap;
use std::io::{self, Write};

use bytes::Bytes;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

use super::declare::Field;

/// What the data of every byte vector is aligned to.
pub(super) const ALIGNMENT: usize = 16;
/// Shorter vectors are not worth looking up.
const MIN_SHARED_ITEMS: usize = 8;
const LENGTH_BYTES: usize = size_of::<u32>();

/// What a table or a vector holds for one field.
#[derive(Clone, Copy)]
pub(crate) enum Stored {
    Bits8(u8),
    Bits16(u16),
    Bits32(u32),
    Bits64(u64),
    Offset(WIPOffset<UnionWIPOffset>),
    /// A byte vector that starts so far past the end of the tables.
    Trailing(usize),
}

impl Stored {
    pub(super) fn is_scalar(self) -> bool {
        self.bits().is_some()
    }

    fn bits(self) -> Option<u64> {
        match self {
            Self::Bits8(bits) => Some(bits.into()),
            Self::Bits16(bits) => Some(bits.into()),
            Self::Bits32(bits) => Some(bits.into()),
            Self::Bits64(bits) => Some(bits),
            Self::Offset(_) | Self::Trailing(_) => None,
        }
    }

    fn width(self) -> usize {
        match self {
            Self::Bits8(_) => 1,
            Self::Bits16(_) => 2,
            Self::Bits32(_) | Self::Offset(_) | Self::Trailing(_) => 4,
            Self::Bits64(_) => 8,
        }
    }
}

#[derive(Default)]
pub(crate) struct Writer {
    builder: FlatBufferBuilder<'static>,
    trailing: Vec<Bytes>,
    trailing_len: usize,
    /// The vectors of numbers so far, by their width and their items.
    vectors: HashMap<(usize, Vec<u64>), Stored>,
}

/// Where the length of a byte vector goes, at or after `end`, for its data to be aligned.
fn length_position(end: usize) -> usize {
    (end + LENGTH_BYTES).next_multiple_of(ALIGNMENT) - LENGTH_BYTES
}

impl Writer {
    pub(super) fn string(&mut self, text: &str) -> Stored {
        Stored::Offset(self.builder.create_string(text).as_union_value())
    }

    pub(super) fn bytes(&mut self, bytes: &Bytes) -> Stored {
        let start = length_position(self.trailing_len);
        self.trailing_len = start + LENGTH_BYTES + bytes.len();
        self.trailing.push(bytes.clone());
        Stored::Trailing(start)
    }

    /// Equal vectors of numbers are stored once: zero points for each channel, and the scales of shared weights.
    pub(super) fn vector(&mut self, items: &[Stored], width: usize) -> Stored {
        let numbers: Option<Vec<u64>> = items.iter().map(|item| item.bits()).collect();
        let Some(numbers) = numbers.filter(|numbers| numbers.len() >= MIN_SHARED_ITEMS) else {
            return self.new_vector(items, width);
        };
        let key = (width, numbers);
        let stored = self.vectors.get(&key).copied().unwrap_or_else(|| self.new_vector(items, width));
        self.vectors.insert(key, stored);
        stored
    }

    fn new_vector(&mut self, items: &[Stored], width: usize) -> Stored {
        match width {
            1 => self.builder.start_vector::<u8>(items.len()),
            2 => self.builder.start_vector::<u16>(items.len()),
            4 => self.builder.start_vector::<u32>(items.len()),
            _ => self.builder.start_vector::<u64>(items.len()),
        }
        for &item in items.iter().rev() {
            match item {
                Stored::Bits8(bits) => _ = self.builder.push(bits),
                Stored::Bits16(bits) => _ = self.builder.push(bits),
                Stored::Bits32(bits) => _ = self.builder.push(bits),
                Stored::Bits64(bits) => _ = self.builder.push(bits),
                Stored::Offset(offset) => _ = self.builder.push(offset),
                Stored::Trailing(start) => _ = self.builder.push(self.offset_to_trailing(start)),
            }
        }
        Stored::Offset(self.builder.end_vector::<u32>(items.len()).as_union_value())
    }

    pub(crate) fn table(&mut self, mut fields: Vec<(u16, Stored)>) -> Stored {
        // Widest first leaves the least padding.
        fields.sort_by_key(|(_, field)| std::cmp::Reverse(field.width()));
        let table = self.builder.start_table();
        for (slot, field) in fields {
            let slot = field_index_to_field_offset(slot);
            match field {
                Stored::Bits8(bits) => self.builder.push_slot_always(slot, bits),
                Stored::Bits16(bits) => self.builder.push_slot_always(slot, bits),
                Stored::Bits32(bits) => self.builder.push_slot_always(slot, bits),
                Stored::Bits64(bits) => self.builder.push_slot_always(slot, bits),
                Stored::Offset(offset) => self.builder.push_slot_always(slot, offset),
                Stored::Trailing(start) => self.builder.push_slot_always(slot, self.offset_to_trailing(start)),
            }
        }
        Stored::Offset(self.builder.end_table(table).as_union_value())
    }

    /// The builder works backwards, so the next offset lies just before all that it has written.
    fn offset_to_trailing(&self, start: usize) -> u32 {
        (self.builder.unfinished_data().len().next_multiple_of(4) + 4 + start) as u32
    }
}

/// A whole FlatBuffer, ready to be written. It is valid only if it is shorter than 2 GiB.
pub(crate) struct Encoded {
    tables: Vec<u8>,
    trailing: Vec<Bytes>,
    trailing_len: usize,
}

impl Encoded {
    pub(crate) fn new(root: &impl Field, identifier: &[u8; 4]) -> Self {
        let mut writer = Writer::default();
        let Stored::Offset(root) = root.store(&mut writer) else { unreachable!("the root is a table") };
        // The header is padded so that the tables end, and the byte vectors start, on the alignment.
        let body = writer.builder.unfinished_data();
        let len = (8 + body.len()).next_multiple_of(ALIGNMENT);
        let mut tables = [(len as u32 - root.value()).to_le_bytes(), *identifier].concat();
        tables.resize(len - body.len(), 0);
        tables.extend_from_slice(body);
        Self { tables, trailing: writer.trailing, trailing_len: writer.trailing_len }
    }

    /// The bytes that [`Encoded::write`] writes.
    pub(crate) fn size(&self) -> usize {
        self.tables.len() + self.trailing_len
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.tables)?;
        let mut end = 0;
        for bytes in &self.trailing {
            let start = length_position(end);
            out.write_all(&[0; ALIGNMENT][..start - end])?;
            out.write_all(&(bytes.len() as u32).to_le_bytes())?;
            out.write_all(bytes)?;
            end = start + LENGTH_BYTES + bytes.len();
        }
        Ok(())
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        let mut bytes = Vec::with_capacity(self.size());
        self.write(&mut bytes).expect("writing to memory succeeds");
        bytes.into()
    }
}
