//! The library's errors as the package's exceptions.

use mixtime::Error;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::{PyErr, import_exception};

import_exception!(mixtime._errors, InputError);
import_exception!(mixtime._errors, DeviceError);
import_exception!(mixtime._errors, OutputError);
import_exception!(mixtime._errors, NumericalError);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Input { .. } | Error::Unsupported(_) => InputError::new_err(message),
        Error::Device(_) => DeviceError::new_err(message),
        Error::Output { .. } => OutputError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => NumericalError::new_err(message),
    }
}

/// A mistake in the input.
pub fn refusal(subject: &str, problem: impl std::fmt::Display) -> PyErr {
    exception(Error::input(subject, problem))
}
