//! A node as its operator sees it: operands, and attributes that are ticked off as they are read.

use std::cell::RefCell;

use tenon_ir::{DType, Error, Result, Value, bail, error};

use super::{Item, List, Scope};
use crate::graph::Vertex;
use crate::proto::{Attribute, DataType, NodeDef};

/// Attributes that repeat the operands' types and number, or that only steer TensorFlow's own runtime.
const WITHOUT_EFFECT: &[&str] = &[
    "T",
    "N",
    "U",
    "Index",
    "SrcT",
    "Ta",
    "Tb",
    "TI",
    "Taxis",
    "Tblock_shape",
    "Tcond",
    "Tcrops",
    "Tdim",
    "Tidx",
    "Tin",
    "Tindex",
    "Tindices",
    "Tk",
    "Tlen",
    "Tmultiples",
    "Tnumsegments",
    "Tpaddings",
    "Tparams",
    "Tperm",
    "Tshape",
    "Tshift",
    "T_threshold",
    "grad_a",
    "grad_b",
    "grad_x",
    "grad_y",
    "parallel_iterations",
    "use_cudnn_on_gpu",
    "use_locking",
    "validate_indices",
];

pub(crate) struct Node<'a> {
    scope: &'a Scope<'a>,
    vertex: &'a Vertex,
    pub items: Vec<Item>,
    read: RefCell<Vec<&'a str>>,
}

impl<'a> Node<'a> {
    pub(super) fn new(scope: &'a Scope<'a>, vertex: &'a Vertex, items: Vec<Item>) -> Self {
        Self { scope, vertex, items, read: RefCell::default() }
    }

    pub(crate) fn def(&self) -> &'a NodeDef {
        &self.vertex.def
    }

    pub(crate) fn op(&self) -> &'a str {
        self.vertex.op()
    }

    pub(crate) fn item(&self, position: usize) -> Result<&Item> {
        self.items.get(position).ok_or_else(|| error!("{} needs at least {} inputs", self.op(), position + 1))
    }

    pub(crate) fn input(&self, position: usize) -> Result<Value> {
        self.item(position)?.tensor()
    }

    /// All operands, however many.
    pub(crate) fn inputs(&self) -> Result<Vec<Value>> {
        self.items.iter().map(Item::tensor).collect()
    }

    /// All operands, which must be `N`.
    pub(crate) fn operands<const N: usize>(&self) -> Result<[Value; N]> {
        self.inputs()?.try_into().map_err(|_| error!("{} takes {N} inputs, and has {}", self.op(), self.items.len()))
    }

    pub(crate) fn list(&self, position: usize) -> Result<&List> {
        match self.item(position)? {
            Item::List(list) => Ok(list),
            _ => bail!("input {position} of {} is not a list of tensors", self.op()),
        }
    }

    /// The node that computes an operand, for operators that are part of a pattern.
    pub(crate) fn producer(&self, position: usize) -> Option<Node<'a>> {
        let endpoint = *self.vertex.inputs.get(position).filter(|&&endpoint| !self.scope.is_given(endpoint))?;
        let vertex = &self.scope.body[endpoint.node];
        Some(Self::new(self.scope, vertex, self.scope.items(&vertex.inputs).ok()?))
    }

    /// An attribute of the kind that `pick` takes, if the node has it.
    pub(crate) fn optional<T>(&self, name: &str, pick: impl Fn(&'a Attribute) -> Option<T>) -> Result<Option<T>> {
        let Some((name, attribute)) = self.def().attr.get_key_value(name) else { return Ok(None) };
        self.read.borrow_mut().push(name);
        pick(attribute).map(Some).ok_or_else(|| error!("the attribute {name:?} has the wrong kind of value"))
    }

    pub(crate) fn required<T>(&self, name: &str, pick: impl Fn(&'a Attribute) -> Option<T>) -> Result<T> {
        self.optional(name, pick)?.ok_or_else(|| error!("{} needs the attribute {name:?}", self.op()))
    }

    pub(crate) fn int(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.optional(name, |attribute| attribute.i)?.unwrap_or(default))
    }

    /// An integer that must be there, and be at least 1.
    pub(crate) fn count(&self, name: &str) -> Result<usize> {
        let count = self.required(name, |attribute| attribute.i)?;
        let valid = usize::try_from(count).ok().filter(|&count| count > 0);
        valid.ok_or_else(|| error!("the attribute {name:?} must be positive, and is {count}"))
    }

    /// A list of integers, which is empty if it is absent.
    pub(crate) fn ints(&self, name: &str) -> Result<&'a [i64]> {
        Ok(self.optional(name, |attribute| Some(attribute.list.as_ref()?.i.as_slice()))?.unwrap_or_default())
    }

    pub(crate) fn float(&self, name: &str, default: f32) -> Result<f32> {
        Ok(self.optional(name, |attribute| attribute.f)?.unwrap_or(default))
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.optional(name, |attribute| attribute.b)?.unwrap_or(default))
    }

    pub(crate) fn text(&self, name: &str, default: &'a str) -> Result<&'a str> {
        Ok(self.optional(name, |attribute| str::from_utf8(attribute.s.as_ref()?).ok())?.unwrap_or(default))
    }

    pub(crate) fn data_type(&self, name: &str) -> Result<DataType> {
        self.required(name, |attribute| attribute.data_type.map(DataType::new))
    }

    pub(crate) fn dtype(&self, name: &str, default: DType) -> Result<DType> {
        self.optional(name, |attribute| attribute.data_type.map(DataType::new))?.map_or(Ok(default), DataType::computed)
    }

    pub(crate) fn function(&self, name: &str) -> Result<&'a str> {
        self.required(name, |attribute| Some(attribute.func.as_ref()?.name.as_str()))
    }

    /// Ticks off attributes that cannot change this op's results.
    pub(crate) fn without_effect(&self, names: &[&'a str]) {
        self.read.borrow_mut().extend(names);
    }

    /// Refuses an attribute that the operator did not look at. Those that begin with `_` are annotations.
    pub(super) fn check_attributes(&self) -> Result<()> {
        let read = self.read.borrow();
        let is_handled = |name: &&str| name.starts_with('_') || read.contains(name) || WITHOUT_EFFECT.contains(name);
        match self.def().attr.keys().map(String::as_str).find(|name| !is_handled(name)) {
            Some(name) => Err(unsupported(format_args!("the attribute {name:?} of {}", self.op()))),
            None => Ok(()),
        }
    }
}

/// The refusal of a variant of an op.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> Error {
    error!("{what} is not supported").with_help("export the model without it")
}
