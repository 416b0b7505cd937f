//! Reading FlatBuffers, with every offset checked.

use std::cell::Cell;

use bytes::Bytes;
use tenon_ir::{Result, ensure, error};

use super::declare::Field;

/// Decodes the root table. Byte vectors share the file's memory.
pub(crate) fn decode<T: Field>(file: &Bytes) -> Result<T> {
    let budget = file.len().saturating_mul(64).clamp(1 << 20, 1 << 30);
    T::read(&Reader { file, budget: Cell::new(budget) }, 0)
}

pub(crate) struct Reader<'a> {
    file: &'a Bytes,
    /// The memory that decoding may still take. Offsets can share a target, so a small file can describe a huge tree.
    budget: Cell<usize>,
}

impl Reader<'_> {
    pub(super) fn bytes(&self, at: usize, len: usize) -> Result<&[u8]> {
        let bytes = self.file.get(at..).and_then(|rest| rest.get(..len));
        bytes.ok_or_else(|| error!("{len} bytes at offset {at} lie outside the file, which has {}", self.file.len()))
    }

    pub(super) fn shared(&self, at: usize, len: usize) -> Result<Bytes> {
        Ok(self.file.slice_ref(self.bytes(at, len)?))
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        ensure!(bytes <= self.budget.get(), "the file describes far more than a file of its size can hold");
        self.budget.set(self.budget.get() - bytes);
        Ok(())
    }

    fn follow(&self, at: usize) -> Result<usize> {
        Ok(at.saturating_add(u32::read(self, at)? as usize))
    }

    /// The position of the first element of the vector that `at` points to, and the number of elements.
    pub(super) fn vector(&self, at: usize, width: usize) -> Result<(usize, usize)> {
        let header = self.follow(at)?;
        let len = u32::read(self, header)? as usize;
        self.bytes(header + 4, len.saturating_mul(width))?;
        Ok((header + 4, len))
    }

    /// The table that `at` points to.
    pub(crate) fn table(&self, at: usize) -> Result<Table<'_>> {
        let start = self.follow(at)?;
        let vtable = start.checked_add_signed((i32::read(self, start)? as isize).wrapping_neg());
        let vtable = vtable.ok_or_else(|| error!("the table at offset {start} points outside the file"))?;
        let len = usize::from(u16::read(self, vtable)?);
        Ok(Table { reader: self, start, slots: self.bytes(vtable + 4, len.saturating_sub(4))?.as_chunks().0 })
    }
}

pub(crate) struct Table<'a> {
    pub reader: &'a Reader<'a>,
    start: usize,
    slots: &'a [[u8; 2]],
}

impl Table<'_> {
    /// Where the field in a slot lies, if it is present.
    pub(crate) fn position(&self, slot: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.slots.get(slot)?);
        (offset != 0).then(|| self.start + usize::from(offset))
    }

    pub(crate) fn has_fields_from(&self, slot: usize) -> bool {
        self.slots.iter().skip(slot).any(|&offset| offset != [0, 0])
    }
}
