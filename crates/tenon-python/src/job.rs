//! Runs a job without holding the interpreter, and turns its end into Python's terms.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde::Serialize;
use tenon::Cancellation;
use tenon::cli::keywords::reworded;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// What the program's main thread has, and the limits on nesting are set for.
const STACK_BYTES: usize = 8 << 20;

/// Python hears Ctrl-C only on the calling thread, so that one listens while another works.
pub(crate) fn interruptible<T: Send>(
    py: Python,
    cancellation: &Cancellation,
    job: impl FnOnce() -> tenon::Result<T> + Send,
) -> PyResult<T> {
    let result = py.detach(|| {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            // The receiver is gone only after an interruption, when nobody wants the result.
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || drop(sender.send(job())))?;
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("the job panicked")),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| cancellation.cancel())?;
                    }
                }
            }
        })
    });
    result?.map_err(|error| exception(py, &error))
}

/// A `tenon.Error` with the command line's message, which names keywords in place of flags.
pub(crate) fn exception(py: Python, error: &tenon::Error) -> PyErr {
    let build = || {
        let (message, cause, help) =
            (reworded(&error.to_string()), reworded(error.cause()), error.help().map(reworded));
        let parts = (message, cause, error.node(), help, to_json(&error.mismatch())?);
        py.import("tenon._errors")?.call_method1("from_native", parts)
    };
    build().map_or_else(|failure| failure, PyErr::from_value)
}

pub(crate) fn to_json(report: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(report).map_err(|cause| PyRuntimeError::new_err(cause.to_string()))
}
