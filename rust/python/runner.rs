//! Runs core work without the GIL, while signals and progress are still served.

use numpy::{Element, IntoPyArray};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::runtime::instruction_set;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::{Error, Result};

/// Work with a lower cost uses one thread, since it ends before more could start. A unit of cost is
/// a few nanoseconds.
const MIN_COST_FOR_THREADS: usize = 100_000;
/// One thread's work with a lower cost is too brief to need signals, and runs on the calling
/// thread.
const MIN_COST_FOR_SIGNALS: usize = 5_000_000;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::Infinite { .. } | Error::Missing { .. } => {
                PyValueError::new_err(error.to_string())
            }
            Error::Threads(_) => PyRuntimeError::new_err(error.to_string()),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// The name of the instruction set that the kernels run on.
#[pyfunction]
pub fn simd_level() -> PyResult<&'static str> {
    Ok(instruction_set::name(instruction_set::from_environment()?))
}

#[pyfunction]
pub fn take_largest_unguarded() -> usize {
    memory::take_largest_unguarded()
}

/// Runs brief work without the GIL, on the calling thread.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> Result<T> {
    py.detach(|| memory::catch(work))
}

/// A long list for Python. numpy builds it, since PyO3 panics if Python has no memory for an item.
pub fn to_list<T: Element>(
    py: Python<'_>,
    items: impl Iterator<Item = T>,
) -> PyResult<Bound<'_, PyAny>> {
    memory::catch(|| items.guarded_collect())?.into_pyarray(py).call_method0("tolist")
}

/// Keeps the exception of a Python callback for the caller to raise, and ends the core's work.
pub fn cancel(failure: &mut Option<PyErr>, error: PyErr) -> Error {
    *failure = Some(error);
    Error::Cancelled
}

/// Runs `work` without the GIL. `cost` is a rough count of its inner steps. `runner` is the
/// package's `Runner`, which gives the number of threads, shows progress, and words the errors that
/// name a column.
pub fn execute<T: Send>(
    runner: &Bound<'_, PyAny>,
    cost: usize,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> PyResult<T> {
    let (py, level) = (runner.py(), instruction_set::from_environment()?);
    let mut interruption = None;
    let threads = if cost < MIN_COST_FOR_THREADS {
        1
    } else {
        runner.call_method0(intern!(py, "threads"))?.extract()?
    };
    let job = Job::new(threads, level);
    let result = if threads == 1 && cost < MIN_COST_FOR_SIGNALS {
        detached(py, || work(&job)).flatten()
    } else {
        let runner = runner.as_unbound();
        let poll = |steps: usize| {
            let served = Python::attach(|py| {
                py.check_signals()?;
                runner.call_method1(py, intern!(py, "report"), (steps,)).map(drop)
            });
            interruption = served.err();
            interruption.is_none()
        };
        let result = detached(py, || job.run(|| work(&job), poll)).flatten();
        runner.call_method0(py, intern!(py, "finish"))?;
        result
    };
    match (interruption, result) {
        (Some(error), _) => Err(error),
        (None, Err(Error::Infinite { column })) => {
            Err(PyErr::from_value(runner.call_method1("infinity_error", (column,))?))
        }
        (None, Err(Error::Missing { column })) => {
            Err(PyErr::from_value(runner.call_method1("missing_error", (column,))?))
        }
        (None, result) => Ok(result?),
    }
}
