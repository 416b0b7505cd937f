//! The macros that declare tables, enums and unions, and the types that their fields may have.
//!
//! A `Vec` or a `String` is always written, since runtimes follow many of them unchecked. To leave one out, declare
//! it as an `Option`. Empty `Bytes` are left out.

use bytes::Bytes;
use tenon_ir::Result;

pub(crate) use super::decode::{Reader, Table};
pub(crate) use super::encode::{Stored, Writer};

/// A value that a table or a vector can hold.
pub(crate) trait Field: Sized + PartialEq {
    /// The bytes that it takes there. All but scalars are offsets.
    const WIDTH: usize = 4;

    fn read(reader: &Reader, at: usize) -> Result<Self>;
    fn store(&self, writer: &mut Writer) -> Stored;

    fn is_left_out(&self) -> bool {
        false
    }
}

/// A member of a table: a field, an optional field, or a union, which takes two slots.
pub(crate) trait Member: Sized {
    fn get(table: &Table, slot: u16) -> Result<Option<Self>>;
    fn put(&self, default: &Self, slot: u16, writer: &mut Writer, fields: &mut Vec<(u16, Stored)>);
}

impl<T: Field> Member for T {
    fn get(table: &Table, slot: u16) -> Result<Option<Self>> {
        table.position(slot.into()).map(|at| T::read(table.reader, at)).transpose()
    }

    fn put(&self, default: &Self, slot: u16, writer: &mut Writer, fields: &mut Vec<(u16, Stored)>) {
        if !self.is_left_out() {
            let stored = self.store(writer);
            fields.extend((!stored.is_scalar() || self != default).then_some((slot, stored)));
        }
    }
}

impl<T: Field> Member for Option<T> {
    fn get(table: &Table, slot: u16) -> Result<Option<Self>> {
        Ok(T::get(table, slot)?.map(Some))
    }

    fn put(&self, _: &Self, slot: u16, writer: &mut Writer, fields: &mut Vec<(u16, Stored)>) {
        fields.extend(self.as_ref().map(|value| (slot, value.store(writer))));
    }
}

macro_rules! scalars {
    ($($scalar:ty => $stored:ident($bits:ty)),+) => {$(
        impl Field for $scalar {
            const WIDTH: usize = size_of::<Self>();

            fn read(reader: &Reader, at: usize) -> Result<Self> {
                Ok(Self::from_le_bytes(reader.bytes(at, Self::WIDTH)?.as_chunks().0[0]))
            }

            fn store(&self, _: &mut Writer) -> Stored {
                Stored::$stored(<$bits>::from_le_bytes(self.to_le_bytes()))
            }
        }
    )+};
}
scalars!(i8 => Bits8(u8), u8 => Bits8(u8), u16 => Bits16(u16), i32 => Bits32(u32), u32 => Bits32(u32),
    f32 => Bits32(u32), i64 => Bits64(u64), u64 => Bits64(u64));

impl Field for bool {
    const WIDTH: usize = 1;

    fn read(reader: &Reader, at: usize) -> Result<Self> {
        Ok(u8::read(reader, at)? != 0)
    }

    fn store(&self, _: &mut Writer) -> Stored {
        Stored::Bits8((*self).into())
    }
}

impl Field for String {
    fn read(reader: &Reader, at: usize) -> Result<Self> {
        let (start, len) = reader.vector(at, 1)?;
        reader.spend(len)?;
        Ok(String::from_utf8_lossy(reader.bytes(start, len)?).into_owned())
    }

    fn store(&self, writer: &mut Writer) -> Stored {
        writer.string(self)
    }
}

impl Field for Bytes {
    fn read(reader: &Reader, at: usize) -> Result<Self> {
        let (start, len) = reader.vector(at, 1)?;
        reader.shared(start, len)
    }

    fn store(&self, writer: &mut Writer) -> Stored {
        writer.bytes(self)
    }

    fn is_left_out(&self) -> bool {
        self.is_empty()
    }
}

impl<T: Field> Field for Vec<T> {
    fn read(reader: &Reader, at: usize) -> Result<Self> {
        let (start, len) = reader.vector(at, T::WIDTH)?;
        reader.spend(len.saturating_mul(size_of::<T>()))?;
        (0..len).map(|i| T::read(reader, start + i * T::WIDTH)).collect()
    }

    fn store(&self, writer: &mut Writer) -> Stored {
        let items: Vec<_> = self.iter().map(|item| item.store(writer)).collect();
        writer.vector(&items, T::WIDTH)
    }
}

/// Declares structs as `slot name: type = default`, where the default may be left out if it is the type's own.
macro_rules! tables {
    ($($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $slot:literal $field:ident: $type:ty $(= $default:expr)?),* $(,)?
    })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        pub(crate) struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::schema::declare::tables!(@default $($default)?),)* }
            }
        }

        const _: () = {
            use $crate::schema::declare::*;

            impl Declared for $name {
                const SLOTS: &[usize] = &[$($slot),*];
            }

            #[allow(unused_mut, unused_variables, reason = "a table may have no fields")]
            impl Field for $name {
                fn read(reader: &Reader, at: usize) -> tenon_ir::Result<Self> {
                    let (table, default) = (reader.table(at)?, Self::default());
                    Ok(Self { $($field: Member::get(&table, $slot)?.unwrap_or(default.$field),)* })
                }

                fn store(&self, writer: &mut Writer) -> Stored {
                    let (mut fields, default) = (Vec::new(), Self::default());
                    $(self.$field.put(&default.$field, $slot, writer, &mut fields);)*
                    writer.table(fields)
                }
            }
        };
    )+};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// A table that [`tables`] declared.
pub(crate) trait Declared {
    const SLOTS: &[usize];

    /// Whether the table at `at` has a field that a later version of the format added.
    fn has_unknown_fields(reader: &Reader, at: usize) -> Result<bool> {
        Ok(reader.table(at)?.has_fields_from(Self::SLOTS.last().map_or(0, |last| last + 1)))
    }
}

/// Declares enums that are stored as one byte. The first variant is the default, and has the value 0.
macro_rules! enums {
    ($($(#[$meta:meta])* $name:ident { $first:ident = 0 $(, $variant:ident = $value:literal)* $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub(crate) enum $name {
            #[default]
            $first = 0,
            $($variant = $value,)*
        }

        const _: () = {
            use $crate::schema::declare::{Field, Reader, Stored, Writer};

            impl Field for $name {
                const WIDTH: usize = 1;

                fn read(reader: &Reader, at: usize) -> tenon_ir::Result<Self> {
                    match i8::read(reader, at)? {
                        0 => Ok(Self::$first),
                        $($value => Ok(Self::$variant),)*
                        other => tenon_ir::bail!("{other} is not a known {}", stringify!($name)),
                    }
                }

                fn store(&self, writer: &mut Writer) -> Stored {
                    (*self as i8).store(writer)
                }
            }
        };
    )+};
}

/// Declares unions as `tag Variant(Table)`. In a table, a union is declared with the slot of its tag.
macro_rules! unions {
    ($($(#[$meta:meta])* $name:ident { $($tag:literal $variant:ident($type:ty)),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub(crate) enum $name {
            #[default]
            None,
            /// A table with fields that are not declared here. It is read, and never written.
            Unknown,
            $($variant($type),)+
        }

        $(
            impl From<$type> for $name {
                fn from(table: $type) -> Self {
                    Self::$variant(table)
                }
            }

            impl $crate::schema::declare::Variant<$name> for $type {
                fn of(union: &$name) -> Option<&Self> {
                    if let $name::$variant(table) = union { Some(table) } else { None }
                }
            }
        )+

        const _: () = {
            use $crate::schema::declare::{Declared, Field, Member, Stored, Table, Writer};

            impl Member for $name {
                fn get(table: &Table, slot: u16) -> tenon_ir::Result<Option<Self>> {
                    let (Some(tag), Some(at)) = (u8::get(table, slot)?, table.position(usize::from(slot) + 1)) else {
                        return Ok(None);
                    };
                    Ok(Some(match tag {
                        $($tag if !<$type>::has_unknown_fields(table.reader, at)? => {
                            Self::$variant(Field::read(table.reader, at)?)
                        })+
                        _ if tag != 0 && table.reader.table(at)?.has_fields_from(0) => Self::Unknown,
                        _ => Self::None,
                    }))
                }

                fn put(&self, _: &Self, slot: u16, writer: &mut Writer, fields: &mut Vec<(u16, Stored)>) {
                    let (tag, table) = match self {
                        Self::None | Self::Unknown => return,
                        $(Self::$variant(table) => ($tag, table.store(writer)),)+
                    };
                    fields.extend([(slot, Stored::Bits8(tag)), (slot + 1, table)]);
                }
            }
        };
    )+};
}

/// A table that the union `U` can hold.
pub(crate) trait Variant<U> {
    fn of(union: &U) -> Option<&Self>;
}

pub(crate) use {enums, tables, unions};
