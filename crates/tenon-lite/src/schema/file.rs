//! A whole file: its identifier, and the buffers that lie past the 2 GiB that a FlatBuffer can span.

use std::io::{self, Write};

use bytes::Bytes;
use tenon_ir::{Result, error};

use super::encode::ALIGNMENT;
use super::{Buffer, Encoded, Model, decode};
use crate::Flavour;

const MAX_FLATBUFFER_BYTES: usize = i32::MAX as usize;

impl Flavour {
    fn identifier(self) -> &'static [u8; 4] {
        match self {
            Self::TfLite => b"TFL3",
            Self::Circle => b"CIR0",
        }
    }

    /// The number for [`Model::version`].
    pub(crate) fn version(self) -> u32 {
        match self {
            Self::TfLite => 3,
            Self::Circle => 0,
        }
    }

    /// The flavour that a file says it has.
    pub(crate) fn of(file: &[u8]) -> Option<Self> {
        [Self::TfLite, Self::Circle].into_iter().find(|flavour| file.get(4..8) == Some(flavour.identifier()))
    }
}

impl Model {
    /// Decodes a whole file, which checks every offset in it.
    pub(crate) fn read(file: &Bytes) -> Result<Self> {
        let mut model: Self = decode(file)?;
        for buffer in &mut model.buffers {
            fetch(file, buffer.offset, buffer.size, &mut buffer.data)?;
            (buffer.offset, buffer.size) = (0, 0);
        }
        for operator in model.subgraphs.iter_mut().flat_map(|subgraph| &mut subgraph.operators) {
            fetch(file, operator.custom_options_offset, operator.custom_options_size, &mut operator.custom_options)?;
        }
        Ok(model)
    }

    /// Writes the file, with the flavour's version and with every buffer aligned to 16 bytes. Gives its length.
    pub(crate) fn write(self, flavour: Flavour, out: &mut dyn Write) -> io::Result<usize> {
        self.write_within(MAX_FLATBUFFER_BYTES, flavour, out)
    }

    pub(super) fn write_within(mut self, limit: usize, flavour: Flavour, out: &mut dyn Write) -> io::Result<usize> {
        self.version = flavour.version();
        let whole = Encoded::new(&self, flavour.identifier());
        if whole.size() <= limit {
            let length = whole.size();
            return whole.write(out).map(|()| length);
        }

        let data: Vec<Bytes> = self.buffers.iter().map(|buffer| buffer.data.clone()).collect();
        let mut encode_with_data_after = |mut end: usize| {
            for (buffer, data) in self.buffers.iter_mut().zip(&data).filter(|(_, data)| !data.is_empty()) {
                let offset = end.next_multiple_of(ALIGNMENT);
                *buffer = Buffer { data: Bytes::new(), offset: offset as u64, size: data.len() as u64 };
                end = offset + data.len();
            }
            Encoded::new(&self, flavour.identifier())
        };
        // The size of the tables does not depend on the offsets in them.
        let mut end = encode_with_data_after(ALIGNMENT).size();
        encode_with_data_after(end).write(out)?;
        for data in data.iter().filter(|data| !data.is_empty()) {
            let offset = end.next_multiple_of(ALIGNMENT);
            out.write_all(&[0; ALIGNMENT][..offset - end])?;
            out.write_all(data)?;
            end = offset + data.len();
        }
        Ok(end)
    }
}

/// Fills in data that is given by its place in the file. The offsets 0 and 1 mean that it is not.
fn fetch(file: &Bytes, offset: u64, size: u64, data: &mut Bytes) -> Result<()> {
    if offset > 1 {
        let range = usize::try_from(offset).ok().zip(usize::try_from(size).ok());
        let bytes = range.and_then(|(offset, size)| file.get(offset..)?.get(..size));
        *data = file.slice_ref(bytes.ok_or_else(|| error!("{size} bytes at offset {offset} lie outside the file"))?);
    }
    Ok(())
}
