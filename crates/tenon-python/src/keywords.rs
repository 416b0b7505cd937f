//! A call's model and keyword arguments, as the package hands them over.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tenon::Source;
use tenon::cli::keywords::{self, Mistake, Value};

use crate::job::exception;

#[derive(FromPyObject)]
pub(crate) enum Model {
    /// A name that tells the format, and the contents.
    Bytes(PathBuf, PyBackedBytes),
    File(PathBuf),
}

impl Model {
    pub(crate) fn into_source(self) -> Source {
        match self {
            Self::Bytes(name, contents) => Source::bytes(name, contents.to_vec()),
            Self::File(path) => Source::file(path),
        }
    }
}

#[derive(FromPyObject)]
pub(crate) enum Given {
    Flag(bool),
    One(OsString),
    Dict {
        #[pyo3(item)]
        items: Vec<OsString>,
    },
    List(Vec<OsString>),
}

pub(crate) type Keywords = Vec<(String, Given)>;

/// Applies one of the parsers in [`keywords`].
pub(crate) fn parse<T>(
    py: Python,
    model: Model,
    given: Keywords,
    parser: impl FnOnce(keywords::Model, keywords::Keywords) -> Result<T, Mistake>,
) -> PyResult<T> {
    let model = match model {
        Model::Bytes(name, contents) => (name, Some(contents.to_vec())),
        Model::File(path) => (path, None),
    };
    let value = |given| match given {
        Given::Flag(is_set) => Value::Flag(is_set),
        Given::One(text) => Value::One(text),
        Given::Dict { items } => Value::Dict(items),
        Given::List(items) => Value::List(items),
    };
    let keywords = given.into_iter().map(|(name, given)| (name, value(given))).collect();
    parser(model, keywords).map_err(|mistake| match mistake {
        Mistake::Type(message) => PyTypeError::new_err(message),
        Mistake::Value(message) => PyValueError::new_err(message),
        Mistake::Refused(error) => exception(py, &error),
    })
}
