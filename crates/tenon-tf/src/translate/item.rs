//! What flows along an edge of a TensorFlow graph.

use std::rc::Rc;

use bytes::Bytes;
use tenon_ir::{Builder, DType, Dim, Result, Shape, Value, error};

use super::failure::Failure;
use crate::ops::complex::Complex;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Item {
    Tensor(Value),
    List(List),
    Complex(Complex),
    /// A variable, by its name: a resource handle, or a TensorFlow 1 reference.
    Variable(Rc<str>),
    /// Constant strings, which name the tensors of a checkpoint.
    Strings(Rc<[Bytes]>),
    /// The handle of a TensorArray. Its elements travel along the `flow` edge, as a list.
    Array {
        grows: bool,
    },
    /// Something that could not be translated. It is a refusal only if an output needs it.
    Failed(Failure),
    /// On the side of a `Switch` that is not taken.
    Dead,
    /// Behind a `Switch` whose condition is known only at run time. The `Merge` at the end builds both sides.
    Guarded {
        condition: Value,
        side: bool,
    },
}

impl Item {
    pub(crate) fn tensor(&self) -> Result<Value> {
        let found = match self {
            Self::Tensor(value) => return Ok(*value),
            Self::List(_) | Self::Array { .. } => "a list of tensors",
            Self::Complex(_) => "complex numbers",
            Self::Variable(_) => "the handle of a variable",
            Self::Strings(_) => "strings",
            Self::Failed(_) => "something that cannot be compiled",
            Self::Dead | Self::Guarded { .. } => "a value from inside one branch of a condition",
        };
        Err(error!("expected a tensor of real numbers, and got {found}"))
    }

    pub(crate) fn failure(&self) -> Option<Failure> {
        if let Self::Failed(failure) = self { Some(*failure) } else { None }
    }
}

/// A TensorList or a TensorArray.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum List {
    /// All elements in one tensor, along its first axis.
    Stacked(Value),
    /// Nothing is written yet, so the elements are zeros. TensorFlow need not know their shape until then.
    Blank { dtype: DType, len: Dim, element: Option<Shape> },
}

impl List {
    pub(crate) fn len(&self, b: &Builder) -> Result<Dim> {
        match self {
            Self::Stacked(elements) => b.dim(*elements, 0),
            Self::Blank { len, .. } => Ok(len.clone()),
        }
    }

    /// The elements as one tensor. If the list is blank, each gets the shape `element`, or else the declared one.
    pub(crate) fn stacked(&self, b: &mut Builder, element: Option<&[Dim]>) -> Result<Value> {
        match self {
            Self::Stacked(elements) => Ok(*elements),
            Self::Blank { dtype, len, element: declared } => {
                let element = element.or(declared.as_ref().map(|shape| shape.as_slice()));
                let element =
                    element.ok_or_else(|| error!("a list is read before the shape of its elements is known"))?;
                b.full(*dtype, [std::slice::from_ref(len), element].concat(), 0)
            }
        }
    }
}
