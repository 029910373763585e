//! The values of a model's keys, from what `_values.py` leaves of them.

use std::collections::BTreeMap;

use mixtime::{Result, Spec, Value};
use numpy::{PyArrayDyn, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString};

use crate::error::refusal;

/// Deeper than any key's value, and so a limit on the stack.
const MAX_DEPTH: usize = 8;

/// A model's name or file, and the keys that override the file's.
pub struct Given {
    model: String,
    keys: BTreeMap<String, Value>,
    /// The keys and parameters that the caller chose, and did not pass on from a result.
    chosen: Vec<String>,
}

impl FromPyObject<'_, '_> for Given {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (model, keys, chosen): (String, BTreeMap<String, Bound<PyAny>>, _) =
            object.extract()?;
        let read = |(key, object): (String, _)| value(&key, &object).map(|value| (key, value));
        Ok(Self { model, keys: keys.into_iter().map(read).collect::<PyResult<_>>()?, chosen })
    }
}

impl Given {
    pub fn chosen(&self) -> Vec<&str> {
        self.chosen.iter().map(String::as_str).collect()
    }

    pub fn spec(&self) -> Result<Spec> {
        let set = |spec: Spec, (key, value): (String, Value)| match value {
            Value::Table(params) if key == "params" => {
                params.into_iter().fold(spec, |spec, (name, value)| spec.with_param(&name, value))
            }
            value => spec.with(&key, value),
        };
        Ok(self.keys.clone().into_iter().fold(Spec::open(&self.model)?, set))
    }
}

pub fn value(key: &str, object: &Bound<PyAny>) -> PyResult<Value> {
    at_depth(key, object, 0)
}

fn at_depth(key: &str, object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let inner = |item: Bound<PyAny>| at_depth(key, &item, depth + 1);
    if depth > MAX_DEPTH {
        Err(refusal(key, format!("this is nested more than {MAX_DEPTH} deep")))
    } else if let Ok(switch) = object.cast::<PyBool>() {
        Ok(switch.is_true().into())
    } else if let Ok(text) = object.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if let Ok(list) = object.cast::<PyList>() {
        list.iter().map(inner).collect()
    } else if let Ok(table) = object.cast::<PyDict>() {
        let entries = table.iter().map(|(name, item)| Ok((name.to_string(), inner(item)?)));
        entries.collect::<PyResult<_>>().map(Value::Table)
    } else if let Ok(array) = object.cast::<PyArrayDyn<f64>>() {
        Ok(array.try_readonly()?.as_array().into())
    } else {
        object.extract().map(Value::Number).map_err(|_| {
            let kinds = "a number, text, a path, a list, an array, a sparse matrix or a table";
            refusal(key, format!("{} is not {kinds}", object.get_type()))
        })
    }
}
