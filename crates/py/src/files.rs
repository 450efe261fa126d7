//! YAML and sizes.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt};
use stoker_model::Problem;
use stoker_plan::{Data, Source, load_data, units};

fn value_error(problem: Problem) -> PyErr {
    PyValueError::new_err(problem.to_string())
}

#[pyfunction]
pub fn parse_mib(text: &str) -> PyResult<u64> {
    units::parse_mib(text).map_err(value_error)
}

#[pyfunction]
pub fn load_yaml(
    py: Python<'_>,
    path: PathBuf,
    numbers_as_text: bool,
) -> PyResult<Bound<'_, PyAny>> {
    let data = py.detach(|| load_data(&Source::open(&path)?, numbers_as_text));
    convert(py, data.map_err(value_error)?)
}

fn convert(py: Python<'_>, data: Data) -> PyResult<Bound<'_, PyAny>> {
    match data {
        Data::Null => Ok(py.None().into_bound(py)),
        Data::Bool(flag) => flag.into_bound_py_any(py),
        Data::Integer(digits) => py.get_type::<PyInt>().call1((digits, 0)),
        Data::Float(number) => number.into_bound_py_any(py),
        Data::Text(text) => text.into_bound_py_any(py),
        Data::List(items) => {
            let items = items.into_iter().map(|item| convert(py, item));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Data::Map(entries) => {
            let map = PyDict::new(py);
            for (key, value) in entries {
                map.set_item(convert(py, key)?, convert(py, value)?)?;
            }
            Ok(map.into_any())
        }
    }
}
