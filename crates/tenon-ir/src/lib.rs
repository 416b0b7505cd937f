//! The one IR that tenon uses from import to export.
//!
//! A [`Module`] has a [`Model`] for each entry point. That names the inputs and outputs of a [`Graph`]:
//! a pure SSA list of [`Node`]s in the order of execution. Graphs are
//! never edited in place. Importers and passes both make them with a [`Builder`], which infers types and folds
//! constants as it goes.

mod builder;
mod dim;
mod error;
pub mod expr;
mod graph;
mod infer;
mod keywords;
pub mod limits;
mod model;
mod module;
pub mod op;
mod origin;
pub mod permutation;
mod quant;
mod scope;
mod shape;
mod sign;
mod tensor;
mod text;
mod types;
mod verify;

pub use builder::{Builder, Evaluate, Operand, Rule, Site};
pub use bytes::Bytes;
pub use dim::{Dim, DimOp, DimView, Polynomial, Symbol};
pub use error::{Error, Result};
pub use graph::{Graph, Node, NodeId, Value, Values};
pub use half::f16;
pub use infer::infer;
pub use model::{DEFAULT_SIGNATURE, Model, Port, State};
pub use module::{Contents, Module};
pub use op::Op;
pub use origin::Origin;
pub use quant::{Affine, Blocks, Quant};
pub use shape::{Shape, resolve_axis};
pub use tensor::{Scalar, Tensor};
pub use types::{DType, Element, Type};
