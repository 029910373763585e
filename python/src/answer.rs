//! A result that stays on the Rust side until its fields are wanted.

use std::any::Any;
use std::path::{Path, PathBuf};

use mixtime::report::{Format, Output, Report};
use mixtime::{Bounds, Devices, Exact, Part, Scan, Spectrum, Tv, Volume};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};

use crate::error::{exception, refusal};

/// [`Report`], as a trait object.
trait AnyReport: Any + Send + Sync {
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>>;
    fn text(&self) -> String;
    fn svg(&self) -> PyResult<Option<String>>;
    fn warnings(&self) -> Vec<String>;
    fn save(&self, path: &Path) -> mixtime::Result<()>;
}

impl<R: Report + Send + Sync + 'static> AnyReport for R {
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self)?)
    }

    fn text(&self) -> String {
        Report::text(self)
    }

    fn svg(&self) -> PyResult<Option<String>> {
        Ok(R::FORMATS.contains(&Format::Svg).then(|| Report::svg(self)).transpose()?)
    }

    fn warnings(&self) -> Vec<String> {
        Report::warnings(self).iter().map(|warning| warning.message.clone()).collect()
    }

    fn save(&self, path: &Path) -> mixtime::Result<()> {
        Output::create(path, R::FORMATS)?.save(self)
    }
}

#[pyclass(frozen, module = "mixtime._native")]
pub struct Answer(Box<dyn AnyReport>);

impl Answer {
    pub fn of(report: impl Report + Send + Sync + 'static) -> Self {
        Self(Box::new(report))
    }

    pub fn part(&self) -> PyResult<Part> {
        let part = (&*self.0 as &dyn Any).downcast_ref().cloned();
        part.ok_or_else(|| refusal("merge", "this is not a part from `tv_shard`"))
    }
}

#[pymethods]
impl Answer {
    /// The result of this kind that has these fields.
    #[new]
    fn new(kind: &str, fields: &Bound<PyAny>) -> PyResult<Self> {
        Ok(match kind {
            "Bounds" => Self::of(depythonize::<Bounds>(fields)?),
            "Devices" => Self::of(depythonize::<Devices>(fields)?),
            "Exact" => Self::of(depythonize::<Exact>(fields)?),
            "Part" => Self::of(depythonize::<Part>(fields)?),
            "Scan" => Self::of(depythonize::<Scan>(fields)?),
            "Spectrum" => Self::of(depythonize::<Spectrum>(fields)?),
            "Tv" => Self::of(depythonize::<Tv>(fields)?),
            "Volume" => Self::of(depythonize::<Volume>(fields)?),
            _ => return Err(refusal(kind, "this is no kind of result")),
        })
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.0.fields(py)
    }

    fn text(&self) -> String {
        self.0.text()
    }

    fn svg(&self) -> PyResult<Option<String>> {
        self.0.svg()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(&path)).map_err(exception)
    }
}
