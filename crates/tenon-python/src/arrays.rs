//! Arrays cross the border as a name, NumPy's name for the type, a shape and bytes.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;
use tenon::Array;

use crate::job::exception;

pub(crate) type Given = Vec<(String, String, Vec<usize>, PyBackedBytes)>;
pub(crate) type Exported = Vec<(String, String, Vec<usize>, Py<PyByteArray>)>;

pub(crate) fn import(py: Python, given: Given) -> PyResult<Vec<(String, Array)>> {
    let array = |(name, type_name, shape, bytes): (String, String, Vec<usize>, PyBackedBytes)| {
        let data_type = type_name.parse().map_err(|cause| PyTypeError::new_err(format!("{name:?}: {cause}")))?;
        Ok((name, Array::from_bytes(data_type, &shape, bytes.to_vec()).map_err(|error| exception(py, &error))?))
    };
    given.into_iter().map(array).collect()
}

pub(crate) fn export(py: Python, arrays: &[(String, Array)]) -> Exported {
    let parts = |(name, array): &(String, Array)| {
        let bytes = PyByteArray::new(py, array.as_bytes()).unbind();
        (name.clone(), array.data_type().to_string(), array.shape().to_vec(), bytes)
    };
    arrays.iter().map(parts).collect()
}
