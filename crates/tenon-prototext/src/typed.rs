//! From the tree to Rust values.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Field, Result, Value, parse};

/// Reads a whole text as the message `T`.
pub fn from_text<T: FromText>(text: &[u8]) -> Result<T> {
    T::from_field(&Field { name: String::new(), value: Value::Message(parse(text)?), position: None })
}

/// The type of a struct field that text can fill. [`text_fields!`](crate::text_fields) implements it for messages.
pub trait FromText: Sized {
    const REPEATED: bool = false;

    fn from_field(field: &Field) -> Result<Self>;

    /// Takes one more occurrence of the field.
    fn merge_field(&mut self, field: &Field) -> Result<()> {
        *self = Self::from_field(field)?;
        Ok(())
    }
}

/// The type of a struct field that holds an enum's numbers.
pub trait EnumFromText: FromText {
    fn merge_enum(&mut self, field: &Field, names: &[(&str, i32)]) -> Result<()> {
        let number = Value::Integer(field.enum_number(names)?.into());
        self.merge_field(&Field { name: String::new(), value: number, position: field.position })
    }
}

impl EnumFromText for i32 {}
impl EnumFromText for Option<i32> {}
impl EnumFromText for Vec<i32> {}

/// Implements [`FromText`] for a struct with a `Default`, by listing its fields. Any other field is an error.
///
/// ```
/// #[derive(Default)]
/// struct Layer { name: String, kind: i32, sizes: Vec<i64> }
/// const KINDS: &[(&str, i32)] = &[("DENSE", 1), ("POOL", 2)];
/// tenon_prototext::text_fields!(Layer { name, kind = "type" in KINDS, sizes = "size"; ignored: comment });
///
/// let layer: Layer = tenon_prototext::from_text(b"name: 'a' type: POOL size: [2, 3] comment: 'b'")?;
/// assert_eq!((layer.name.as_str(), layer.kind, layer.sizes), ("a", 2, vec![2, 3]));
/// # Ok::<(), tenon_prototext::Error>(())
/// ```
#[macro_export]
macro_rules! text_fields {
    ($message:ty { $($member:ident $(= $name:literal)? $(in $enum:expr)?),* $(,)? $(; ignored: $($ignored:ident),+ $(,)?)? }) => {
        impl $crate::FromText for $message {
            fn from_field(outer: &$crate::Field) -> $crate::Result<Self> {
                fn is_repeated<T: $crate::FromText>(_: &T) -> bool {
                    T::REPEATED
                }
                let mut result = Self::default();
                let mut seen: Vec<&str> = Vec::new();
                for field in &outer.message()?.fields {
                    let repeated = match field.name.as_str() {
                        $(name if name == $crate::text_fields!(@name $member $($name)?) => {
                            $crate::text_fields!(@merge result.$member, field $(, $enum)?)?;
                            is_repeated(&result.$member)
                        })*
                        $($(stringify!($ignored))|+ => true,)?
                        _ => return Err(field.unknown()),
                    };
                    if !repeated {
                        if seen.contains(&field.name.as_str()) {
                            return Err(field.given_twice());
                        }
                        seen.push(&field.name);
                    }
                }
                Ok(result)
            }
        }
    };
    (@name $member:ident) => { stringify!($member).trim_start_matches("r#") };
    (@name $member:ident $name:literal) => { $name };
    (@merge $place:expr, $field:expr) => { $crate::FromText::merge_field(&mut $place, $field) };
    (@merge $place:expr, $field:expr, $enum:expr) => { $crate::EnumFromText::merge_enum(&mut $place, $field, $enum) };
}

macro_rules! integers_from_text {
    ($($integer:ty),*) => {$(
        impl FromText for $integer {
            fn from_field(field: &Field) -> Result<Self> {
                let number = match field.value {
                    Value::Integer(number) => Self::try_from(number).ok(),
                    _ => None,
                };
                number.ok_or_else(|| field.expected(&format!("an integer from {} to {}", Self::MIN, Self::MAX)))
            }
        }
    )*};
}
integers_from_text!(i32, i64, u32, u64);

impl FromText for f64 {
    fn from_field(field: &Field) -> Result<Self> {
        match &field.value {
            Value::Integer(number) => Ok(*number as f64),
            Value::Float(number) => Ok(*number),
            Value::Identifier(word) => word.parse().map_err(|_| field.expected("a number")),
            _ => Err(field.expected("a number")),
        }
    }
}

impl FromText for f32 {
    /// Through a double, as protobuf's own readers round it.
    fn from_field(field: &Field) -> Result<Self> {
        f64::from_field(field).map(|number| number as f32)
    }
}

impl FromText for bool {
    fn from_field(field: &Field) -> Result<Self> {
        let is = |word: &str, long: &str| word.eq_ignore_ascii_case(long) || word == &long[..1];
        match &field.value {
            Value::Integer(number @ (0 | 1)) => Ok(*number == 1),
            Value::Identifier(word) if is(word, "true") => Ok(true),
            Value::Identifier(word) if is(word, "false") => Ok(false),
            _ => Err(field.expected("`true` or `false`")),
        }
    }
}

impl FromText for Bytes {
    fn from_field(field: &Field) -> Result<Self> {
        match &field.value {
            Value::String(bytes) => Ok(bytes.clone()),
            _ => Err(field.expected("a string in quotes")),
        }
    }
}

impl FromText for String {
    fn from_field(field: &Field) -> Result<Self> {
        let bytes = Bytes::from_field(field)?;
        Self::from_utf8(bytes.into()).map_err(|_| field.error(format!("`{}` is not UTF-8", field.name)))
    }
}

impl<T: FromText> FromText for Box<T> {
    fn from_field(field: &Field) -> Result<Self> {
        T::from_field(field).map(Box::new)
    }
}

impl<T: FromText> FromText for Option<T> {
    fn from_field(field: &Field) -> Result<Self> {
        T::from_field(field).map(Some)
    }
}

impl<T: FromText> FromText for Vec<T> {
    const REPEATED: bool = true;

    fn from_field(field: &Field) -> Result<Self> {
        Ok(vec![T::from_field(field)?])
    }

    fn merge_field(&mut self, field: &Field) -> Result<()> {
        self.push(T::from_field(field)?);
        Ok(())
    }
}

impl<K: FromText + Default + Ord, V: FromText + Default> FromText for BTreeMap<K, V> {
    const REPEATED: bool = true;

    fn from_field(field: &Field) -> Result<Self> {
        let entry = field.message()?;
        if let Some(other) = entry.fields.iter().find(|field| field.name != "key" && field.name != "value") {
            return Err(other.unknown());
        }
        Ok(Self::from([(entry.optional("key")?.unwrap_or_default(), entry.optional("value")?.unwrap_or_default())]))
    }

    fn merge_field(&mut self, field: &Field) -> Result<()> {
        self.extend(Self::from_field(field)?);
        Ok(())
    }
}
