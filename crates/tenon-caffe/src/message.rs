//! A protobuf message from either encoding, which remembers which of its fields were asked for.

use std::cell::Cell;

use bytes::{Buf, Bytes};
use prost::encoding::{WireType, decode_key, decode_varint};
use tenon_ir::{Error, Result, bail, ensure, error};
use tenon_prototext::{Field, FromText, Value};

/// A field's number in the binary encoding, and its name in text.
pub(crate) type Key = (u32, &'static str);

/// The number of a field that is read only from text.
pub(crate) const TEXT_ONLY: u32 = 0;

/// A single `dim`, `pad` or the like is a byte. This is far above what any network needs of them.
const MAX_PACKED_INTEGERS: usize = 1 << 16;

#[derive(Debug, Clone, Default)]
pub(crate) struct Message {
    entries: Vec<Entry>,
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    /// `None` in text. In binary, the field has no name, and whatever has a length is still a string.
    pub number: Option<u32>,
    pub field: Field,
    is_read: Cell<bool>,
}

fn refusal(error: impl std::fmt::Display) -> Error {
    Error::new(error.to_string())
}

impl Message {
    pub(crate) fn from_text(text: &[u8]) -> Result<Self> {
        tenon_prototext::parse(text).map(Self::of_tree).map_err(refusal)
    }

    fn of_tree(tree: tenon_prototext::Message) -> Self {
        Self { entries: tree.fields.into_iter().map(|field| Entry::new(None, field)).collect() }
    }

    /// Decodes one level. Nested messages and packed numbers share the file's memory until they are asked for.
    pub(crate) fn from_binary(mut bytes: Bytes) -> Result<Self> {
        let mut entries = Vec::new();
        while bytes.has_remaining() {
            let (number, wire_type) = decode_key(&mut bytes).map_err(refusal)?;
            let value = match wire_type {
                WireType::Varint => integer(&mut bytes)?,
                WireType::ThirtyTwoBit => Value::Float(bytes.try_get_f32_le().map_err(refusal)?.into()),
                WireType::SixtyFourBit => Value::Float(bytes.try_get_f64_le().map_err(refusal)?),
                WireType::LengthDelimited => {
                    let len = decode_varint(&mut bytes).map_err(refusal)?;
                    ensure!(len <= bytes.len() as u64, "field {number} has {len} bytes, and {} are left", bytes.len());
                    Value::String(bytes.split_to(len as usize))
                }
                WireType::StartGroup | WireType::EndGroup => {
                    bail!("field {number} is a group, which Caffe never writes")
                }
            };
            entries.push(Entry::new(Some(number), Field { name: String::new(), value, position: None }));
        }
        Ok(Self { entries })
    }

    /// Every occurrence of a field, which now counts as read.
    pub(crate) fn entries(&self, (number, name): Key) -> impl Iterator<Item = &Entry> {
        let is_it = move |entry: &&Entry| entry.number.map_or_else(|| entry.field.name == name, |own| own == number);
        self.entries.iter().filter(is_it).inspect(|entry| entry.mark_read())
    }

    /// In binary the last occurrence counts, and in text there must not be two.
    fn single(&self, key: Key) -> Result<Option<&Entry>> {
        match self.entries(key).collect::<Vec<_>>()[..] {
            [_, second, ..] if second.number.is_none() => Err(refusal(second.field.given_twice())),
            ref all => Ok(all.last().copied()),
        }
    }

    pub(crate) fn get<T: FromText>(&self, key: Key) -> Result<Option<T>> {
        self.single(key)?.map(|entry| T::from_field(&entry.named(key)).map_err(refusal)).transpose()
    }

    pub(crate) fn or<T: FromText>(&self, key: Key, default: T) -> Result<T> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    pub(crate) fn required<T: FromText>(&self, key: Key) -> Result<T> {
        self.get(key)?.ok_or_else(|| error!("`{}` is missing", key.1))
    }

    /// A repeated field that is never packed.
    pub(crate) fn list<T: FromText>(&self, key: Key) -> Result<Vec<T>> {
        self.entries(key).map(|entry| T::from_field(&entry.named(key)).map_err(refusal)).collect()
    }

    /// A repeated field of integers, packed or not.
    pub(crate) fn integers<T: FromText>(&self, key: Key) -> Result<Vec<T>> {
        let mut fields = Vec::new();
        for entry in self.entries(key) {
            let Some(mut packed) = entry.packed().cloned() else {
                fields.push(entry.named(key));
                continue;
            };
            ensure!(packed.len() <= MAX_PACKED_INTEGERS, "`{}` has too many values", key.1);
            while packed.has_remaining() {
                fields.push(Field { value: integer(&mut packed)?, ..entry.named(key) });
            }
        }
        fields.iter().map(|field| T::from_field(field).map_err(refusal)).collect()
    }

    /// The name of an enum's value. `names` are in the order of their numbers, which start at `first`.
    pub(crate) fn choice(&self, key: Key, first: i32, names: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(entry) = self.single(key)? else { return Ok(None) };
        let numbered: Vec<(&str, i32)> = names.iter().copied().zip(first..).collect();
        let number = entry.named(key).enum_number(&numbered).map_err(refusal)?;
        let name = names.iter().zip(first..).find(|(_, own)| *own == number).map(|(name, _)| *name);
        name.map(Some).ok_or_else(|| error!("{number} is not a value of `{}`", key.1))
    }

    /// A nested message, which is empty if it is left out.
    pub(crate) fn nested(&self, key: Key) -> Result<Self> {
        self.single(key)?.map_or(Ok(Self::default()), Entry::message)
    }

    pub(crate) fn messages(&self, key: Key) -> Result<Vec<Self>> {
        self.entries(key).map(Entry::message).collect()
    }

    /// Counts fields as read that do not change what a trained network computes.
    pub(crate) fn ignore(&self, keys: &[Key]) {
        keys.iter().flat_map(|&key| self.entries(key)).for_each(drop);
    }

    pub(crate) fn unread(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.is_read.get())
    }

    /// Fails if a field was never asked for.
    pub(crate) fn refuse_unread(&self) -> Result<()> {
        let Some(Entry { number, field, .. }) = self.unread().next() else { return Ok(()) };
        let name = number.map_or_else(|| format!("`{}`", field.name), |number| number.to_string());
        let error = refusal(field.error(format!("the field {name} is not supported, and might change the result")));
        Err(error.with_help("if it matters only in training, remove it from the .prototxt"))
    }
}

fn integer(bytes: &mut Bytes) -> Result<Value> {
    Ok(Value::Integer((decode_varint(bytes).map_err(refusal)? as i64).into()))
}

impl Entry {
    fn new(number: Option<u32>, field: Field) -> Self {
        Self { number, field, is_read: Cell::new(false) }
    }

    fn named(&self, (_, name): Key) -> Field {
        Field { name: name.into(), ..self.field.clone() }
    }

    pub(crate) fn mark_read(&self) {
        self.is_read.set(true);
    }

    /// The bytes of a binary field that has a length.
    pub(crate) fn packed(&self) -> Option<&Bytes> {
        if let (Some(_), Value::String(bytes)) = (self.number, &self.field.value) { Some(bytes) } else { None }
    }

    pub(crate) fn message(&self) -> Result<Message> {
        match self.packed() {
            Some(bytes) => Message::from_binary(bytes.clone()),
            None => self.field.message().cloned().map(Message::of_tree).map_err(refusal),
        }
    }
}
