//! The jobs. Each runs on the engine's threads, without the GIL.

use std::path::PathBuf;

use mixtime::report::Report;
use mixtime::{Engine, Model, Part, Result, States, Status, read_draws};
use numpy::ndarray::{CowArray, IxDyn};
use numpy::{IntoPyArray, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::answer::Answer;
use crate::error::exception;
use crate::options::Options;
use crate::value::Given;

/// An engine with one call's progress.
#[pyclass(frozen, module = "mixtime._native")]
pub struct Call(Engine);

impl Call {
    fn run<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&Engine) -> Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| self.0.install(|| job(&self.0))).map_err(exception)
    }

    fn on_model<O: Send, R: Report + Send + Sync + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(&Model, &O, &Engine) -> Result<R> + Send,
        model: Given,
        options: O,
    ) -> PyResult<Answer> {
        self.run(py, move |engine| job(&Model::new(&model.spec()?)?, &options, engine))
            .map(Answer::of)
    }
}

#[pymethods]
impl Call {
    #[new]
    fn new(py: Python, options: Options) -> PyResult<Self> {
        let options = options.engine()?;
        py.detach(|| Engine::new(&options)).map(Self).map_err(exception)
    }

    /// Another call on the same threads and GPU.
    fn another(&self) -> Self {
        Self(self.0.with_fresh_progress())
    }

    fn status(&self) -> (&'static str, u64, u64) {
        let Status { stage, done, expected } = self.0.progress().status();
        (stage, done, expected)
    }

    fn cancel(&self) {
        self.0.progress().cancel();
    }

    fn tv(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        self.on_model(py, mixtime::tv, model, options.tv()?)
    }

    fn tv_shard(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        let shard = options.shard()?;
        let job =
            |model: &_, options: &_, engine: &_| mixtime::tv_shard(model, options, shard, engine);
        self.on_model(py, job, model, options.tv()?)
    }

    fn merge(&self, py: Python, parts: Vec<PartOrFile>) -> PyResult<Answer> {
        let read = |part| match part {
            PartOrFile::Part(answer) => answer.get().part(),
            PartOrFile::File(path) => py.detach(|| Part::read(path)).map_err(exception),
        };
        let parts = parts.into_iter().map(read).collect::<PyResult<Vec<_>>>()?;
        self.run(py, |engine| mixtime::merge(&parts, engine)).map(Answer::of)
    }

    fn tv_from_draws(
        &self,
        py: Python,
        draws: Draws,
        reference: Option<Draws>,
        options: Options,
    ) -> PyResult<Answer> {
        let (options, draws) = (options.draws()?, draws.array()?);
        let reference = reference.as_ref().map(Draws::array).transpose()?;
        let reference = reference.as_ref().map(|it| it.view());
        self.run(py, |_| mixtime::tv_from_draws(draws.view(), reference, &options)).map(Answer::of)
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        model: Given,
        options: Options,
    ) -> PyResult<Bound<'py, PyAny>> {
        let options = options.sample()?;
        let job = |engine: &_| mixtime::sample(&Model::new(&model.spec()?)?, &options, engine);
        Ok(match self.run(py, job)? {
            States::Spins(array) => array.into_pyarray(py).into_any(),
            States::Integers(array) => array.into_pyarray(py).into_any(),
            States::Reals(array) => array.into_pyarray(py).into_any(),
        })
    }

    fn exact(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        self.on_model(py, mixtime::exact, model, options.exact()?)
    }

    fn spectrum(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        self.on_model(py, mixtime::spectrum, model, options.spectrum()?)
    }

    fn bounds(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        self.on_model(py, mixtime::bounds, model, options.bounds()?)
    }

    fn scan(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        let options = options.scan()?;
        self.run(py, |engine| mixtime::scan(&model.spec()?, &options, engine)).map(Answer::of)
    }

    fn volume(&self, py: Python, model: Given, options: Options) -> PyResult<Answer> {
        let options = options.volume()?;
        let job = |engine: &_| {
            mixtime::volume(&Model::new(&model.spec()?.body_only())?, &options, engine)
        };
        self.run(py, job).map(Answer::of)
    }

    fn devices(&self, py: Python) -> PyResult<Answer> {
        self.run(py, |engine| Ok(engine.devices())).map(Answer::of)
    }
}

#[derive(FromPyObject)]
enum PartOrFile {
    Part(Py<Answer>),
    File(PathBuf),
}

#[derive(FromPyObject)]
enum Draws<'py> {
    Array(PyReadonlyArrayDyn<'py, f64>),
    File(PathBuf),
}

impl Draws<'_> {
    fn array(&self) -> PyResult<CowArray<'_, f64, IxDyn>> {
        match self {
            Self::Array(array) => Ok(array.as_array().into()),
            Self::File(path) => read_draws(path).map(Into::into).map_err(exception),
        }
    }
}
