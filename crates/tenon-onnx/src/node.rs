//! A node as an operator's function sees it. It keeps track of which inputs and attributes were read.

use std::cell::{Cell, RefCell};

use tenon_ir::{DType, Error, Result, Value, bail, ensure, error, resolve_axis};

use crate::element::ElementType;
use crate::proto::{ATTRIBUTE_TYPES, AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto};

/// What a name in a graph stands for.
#[derive(Debug, Clone)]
pub(crate) enum Entry {
    Tensor(Value),
    /// Integers narrower than a byte, each held in a byte.
    Packed(Value, ElementType),
    /// Labels that are strings, each held as its position among the classes. They can only be an output.
    ClassPositions(Value),
    /// A list whose length is known.
    Sequence(Vec<Value>),
    /// An optional that is empty, or an input that is left out.
    Absent,
}

impl Entry {
    pub(crate) fn tensor(&self) -> Result<Value> {
        match self {
            Self::Tensor(value) | Self::Packed(value, _) => Ok(*value),
            Self::Sequence(_) => Err(error!("expected a tensor, and got a sequence")
                .with_help("stack or concatenate the list in the model, and export it again")),
            Self::ClassPositions(_) => Err(error!("expected a tensor, and got labels that are strings")
                .with_help("give the classes numbers before you train and export the model")),
            Self::Absent => bail!("expected a tensor, and got nothing"),
        }
    }
}

pub(crate) fn tensors(entries: &[Entry]) -> Result<Vec<Value>> {
    entries.iter().map(Entry::tensor).collect()
}

pub(crate) fn entries(values: impl IntoIterator<Item = Value>) -> Vec<Entry> {
    values.into_iter().map(Entry::Tensor).collect()
}

/// An attribute's name, and its value. Inside a function the value may stand under another name, in the call.
pub(crate) type Attribute<'m> = (&'m str, &'m AttributeProto);

/// A type that attributes are read as.
pub(crate) trait FromAttribute<'m>: Sized {
    /// One of the names in [`ATTRIBUTE_TYPES`].
    const KIND: &'static str;

    fn read(attribute: &'m AttributeProto) -> Option<Self>;
}

macro_rules! from_attribute {
    ($($ty:ty, $kind:literal, $read:expr;)+) => {$(
        impl<'m> FromAttribute<'m> for $ty {
            const KIND: &'static str = $kind;

            fn read(attribute: &'m AttributeProto) -> Option<Self> {
                let read: fn(&'m AttributeProto) -> Option<Self> = $read;
                read(attribute)
            }
        }
    )+};
}

/// Counts and sizes are at most the size of an axis, so that products of two cannot overflow.
fn size(number: i64) -> Option<usize> {
    usize::try_from(i32::try_from(number).ok()?).ok()
}

from_attribute! {
    f32, "FLOAT", |it| Some(it.f);
    i64, "INT", |it| Some(it.i);
    bool, "INT", |it| Some(it.i != 0);
    usize, "INT", |it| size(it.i);
    &'m str, "STRING", |it| str::from_utf8(&it.s).ok();
    &'m [f32], "FLOATS", |it| Some(&it.floats);
    &'m [i64], "INTS", |it| Some(&it.ints);
    Vec<usize>, "INTS", |it| it.ints.iter().copied().map(size).collect();
    Vec<&'m str>, "STRINGS", |it| it.strings.iter().map(|text| str::from_utf8(text).ok()).collect();
    &'m TensorProto, "TENSOR", |it| it.t.as_deref();
    &'m SparseTensorProto, "SPARSE_TENSOR", |it| it.sparse_tensor.as_deref();
    &'m GraphProto, "GRAPH", |it| it.g.as_deref();
}

pub(crate) struct Node<'m> {
    proto: &'m NodeProto,
    /// The version of the node's own domain.
    pub opset: i64,
    inputs: Vec<(Entry, Cell<bool>)>,
    attributes: Vec<(Attribute<'m>, Cell<bool>)>,
    warnings: RefCell<Vec<String>>,
}

impl<'m> Node<'m> {
    pub(crate) fn new(proto: &'m NodeProto, opset: i64, inputs: Vec<Entry>, attributes: Vec<Attribute<'m>>) -> Self {
        let inputs = inputs.into_iter().map(|input| (input, Cell::new(false))).collect();
        let attributes = attributes.into_iter().map(|attribute| (attribute, Cell::new(false))).collect();
        Self { proto, opset, inputs, attributes, warnings: RefCell::default() }
    }

    pub(crate) fn entry(&self, position: usize) -> &Entry {
        self.inputs.get(position).map_or(&Entry::Absent, |(entry, read)| {
            read.set(true);
            entry
        })
    }

    /// The inputs from `first` on.
    pub(crate) fn entries(&self, first: usize) -> Vec<Entry> {
        (first..self.inputs.len()).map(|position| self.entry(position).clone()).collect()
    }

    pub(crate) fn optional(&self, position: usize) -> Result<Option<Value>> {
        match self.entry(position) {
            Entry::Absent => Ok(None),
            entry => entry.tensor().map(Some).map_err(|error| error.context(format_args!("input {position}"))),
        }
    }

    pub(crate) fn input(&self, position: usize) -> Result<Value> {
        self.optional(position)?.ok_or_else(|| error!("input {position} is missing"))
    }

    /// The first `N` inputs.
    pub(crate) fn inputs<const N: usize>(&self) -> Result<[Value; N]> {
        let values = (0..N).map(|position| self.input(position)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|position| values[position]))
    }

    /// Every input of an operator that takes one or more.
    pub(crate) fn all_inputs(&self) -> Result<Vec<Value>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    pub(crate) fn output_count(&self) -> usize {
        self.proto.output.len()
    }

    /// Empty if the model leaves the output out.
    pub(crate) fn output_name(&self, position: usize) -> &'m str {
        self.proto.output.get(position).map_or("", String::as_str)
    }

    /// Whether the model names this output.
    pub(crate) fn wants(&self, position: usize) -> bool {
        !self.output_name(position).is_empty()
    }

    fn attribute(&self, name: &str) -> Option<&'m AttributeProto> {
        let ((_, attribute), read) = self.attributes.iter().find(|((own, _), _)| *own == name)?;
        read.set(true);
        Some(attribute)
    }

    pub(crate) fn get<T: FromAttribute<'m>>(&self, name: &str) -> Result<Option<T>> {
        let Some(attribute) = self.attribute(name) else { return Ok(None) };
        let kind = ATTRIBUTE_TYPES.iter().find(|(_, number)| *number == attribute.kind).map_or("?", |(kind, _)| kind);
        ensure!(kind == T::KIND, "the attribute {name:?} is of type {kind}, and must be of type {}", T::KIND);
        T::read(attribute).map(Some).ok_or_else(|| error!("the attribute {name:?} is negative, too large or damaged"))
    }

    pub(crate) fn required<T: FromAttribute<'m>>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| error!("the attribute {name:?} is missing"))
    }

    pub(crate) fn int(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub(crate) fn float(&self, name: &str, default: f32) -> Result<f32> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    /// A number of things, at least 1. Without a default it must be given.
    pub(crate) fn count(&self, name: &str, default: impl Into<Option<usize>>) -> Result<usize> {
        let count = match default.into() {
            Some(default) => self.get(name)?.unwrap_or(default),
            None => self.required(name)?,
        };
        ensure!(count > 0, "the attribute {name:?} must be at least 1");
        Ok(count)
    }

    /// The attribute `axis`, among `rank` axes.
    pub(crate) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        resolve_axis(self.int("axis", default)?, rank)
    }

    /// What a string attribute selects. The first choice is the default.
    pub(crate) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.get(name)?.filter(|word: &&str| !word.is_empty()).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let known: Vec<&str> = choices.iter().map(|(known, _)| *known).collect();
            error!("{name} = {word:?} is not supported").with_help(format!("use one of {}", known.join(", ")))
        })
    }

    /// The element type that an attribute names. The number 0 names none.
    pub(crate) fn element_type(&self, name: &str) -> Result<Option<ElementType>> {
        let element = self.get::<i64>(name)?.filter(|&number| number != 0).map(ElementType::from_number).transpose()?;
        element.and_then(ElementType::warning).into_iter().for_each(|warning| self.warn(warning));
        Ok(element)
    }

    /// The type that values of [`Node::element_type`] are computed in.
    pub(crate) fn dtype(&self, name: &str) -> Result<Option<DType>> {
        self.element_type(name)?.map(ElementType::computed_as).transpose()
    }

    /// Accepts attributes that cannot change the result, such as hints on precision or training.
    pub(crate) fn irrelevant(&self, names: &[&str]) {
        for name in names {
            self.attribute(name);
        }
    }

    /// Refuses the node if it has this input, which the operator's function cannot honour.
    pub(crate) fn refuse_input(&self, position: usize, what: &str) -> Result<()> {
        self.optional(position)?.map_or(Ok(()), |_| Err(unsupported(format_args!("the input {what}"))))
    }

    pub(crate) fn warn(&self, warning: impl Into<String>) {
        self.warnings.borrow_mut().push(warning.into());
    }

    /// The warnings, or a refusal if the operator's function left anything unread.
    pub(crate) fn finish(self) -> Result<Vec<String>> {
        // Before opset 6, this allowed a runtime to overwrite inputs.
        self.irrelevant(&["consumed_inputs"]);
        if let Some(((name, _), _)) = self.attributes.iter().find(|(_, read)| !read.get()) {
            return Err(unsupported(format_args!("the attribute {name:?} in opset {}", self.opset)));
        }
        match self.inputs.iter().position(|(entry, read)| !read.get() && !matches!(entry, Entry::Absent)) {
            Some(position) => Err(unsupported(format_args!("input {position} in opset {}", self.opset))),
            None => Ok(self.warnings.into_inner()),
        }
    }
}

/// The refusal of a variant of an operator.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> Error {
    error!("{what} is not supported").with_help("export the model without it").suggesting_cut()
}
