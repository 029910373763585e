//! The extension module `mixtime._native`: it turns Python's values into the library's, and back.
//! `_native.pyi` has its types, and the package beside it is what users call.

#![forbid(unsafe_code)]

mod answer;
mod call;
mod error;
mod options;
mod value;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{answer::Answer, call::Call};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
