//! A call's keyword arguments. Each is taken once, and one that nothing takes is an error.

use std::str::FromStr;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tenon::Array;

use crate::arrays;

#[derive(FromPyObject)]
pub(crate) struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    /// `None` for an argument that is missing or is Python's `None`.
    pub(crate) fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.pop(name)?.map(|value| extract(name, &value)).transpose()
    }

    pub(crate) fn take_or_default<T: FromPyObjectOwned<'py> + Default>(&self, name: &str) -> PyResult<T> {
        Ok(self.take(name)?.unwrap_or_default())
    }

    /// An argument that is one of the command line's words.
    pub(crate) fn word<T: FromStr<Err = tenon::Error>>(&self, name: &str) -> PyResult<Option<T>> {
        self.take::<String>(name)?.map(|word| parse(name, &word)).transpose()
    }

    /// The items of a dict, in order.
    pub(crate) fn pairs<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Vec<(String, T)>> {
        self.take::<Bound<PyDict>>(name)?.map_or(Ok(Vec::new()), |dict| extract(name, dict.items().as_any()))
    }

    /// An argument that is one word for all ports, or a dict of words by port.
    pub(crate) fn words_by_port<T: FromStr<Err = tenon::Error>>(&self, name: &str) -> PyResult<ByPort<T>> {
        if self.0.get_item(name)?.is_some_and(|value| value.is_instance_of::<PyString>()) {
            return Ok((self.word(name)?, Vec::new()));
        }
        let named = self.pairs::<String>(name)?.into_iter().map(|(port, word)| Ok((port, parse(name, &word)?)));
        Ok((None, named.collect::<PyResult<_>>()?))
    }

    pub(crate) fn arrays(&self, name: &str) -> PyResult<Vec<(String, Array)>> {
        arrays::import(self.0.py(), self.take_or_default(name)?)
    }

    pub(crate) fn finish(self) -> PyResult<()> {
        match self.0.keys().iter().next() {
            Some(name) => Err(PyTypeError::new_err(format!("the option '{name}' is unknown, or has no effect here"))),
            None => Ok(()),
        }
    }

    fn pop(&self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(Some(self.0.call_method1("pop", (name, self.0.py().None()))?).filter(|value| !value.is_none()))
    }
}

/// A value for all ports, and values for named ones.
pub(crate) type ByPort<T> = (Option<T>, Vec<(String, T)>);

fn extract<'py, T: FromPyObjectOwned<'py>>(name: &str, value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract::<T>().map_err(|cause| PyTypeError::new_err(format!("{name}: {}", cause.into().value(value.py()))))
}

fn parse<T: FromStr<Err = tenon::Error>>(name: &str, word: &str) -> PyResult<T> {
    word.parse().map_err(|cause| PyValueError::new_err(format!("{name}: {cause}")))
}
