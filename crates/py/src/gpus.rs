//! GPUs and bookings.
//!
//! NVML is open only during a call or a wait, so a forked child never inherits it.

use std::collections::HashMap;
use std::sync::Mutex;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use stoker_booking::{Answer, Booked, BookingError, Machine, SingleBooker};
use stoker_gpu::{Allowed, Limit, Mask, MaskError};
use stoker_host::process;
use stoker_model::{GpuState, Mib, Selection};
use stoker_schedule::{Impossible, Requirements};

pyo3::create_exception!(
    stoker,
    NoGpuError,
    PyRuntimeError,
    "The GPUs that were asked for cannot be had."
);

fn unavailable(error: BookingError) -> PyErr {
    NoGpuError::new_err(format!("{error}\nhint: {}", error.hint()))
}

#[derive(IntoPyObject)]
pub struct Gpu {
    index: u32,
    uuid: String,
    name: String,
    total_mib: Option<u64>,
    free_mib: Option<u64>,
    booked_mib: u64,
    utilization: Option<u32>,
    /// Whether this process's mask shows it.
    visible: bool,
}

#[pyfunction]
pub fn gpus(py: Python<'_>) -> PyResult<Vec<Gpu>> {
    let read = || {
        let mut machine = Machine::default();
        let states = machine.survey()?;
        let allowed =
            Allowed::within(&Selection::default(), machine.last_reading(), Mask::inherited(), None)
                .unwrap_or_default();
        let gpu = |state @ GpuState { gpu, .. }: &GpuState| Gpu {
            booked_mib: state.booked_mib(),
            visible: allowed.uuids.contains(&gpu.uuid),
            total_mib: gpu.memory.map(|memory| memory.total_mib),
            free_mib: gpu.memory.map(|memory| memory.free_mib),
            index: gpu.index,
            uuid: gpu.uuid.clone(),
            name: gpu.name.clone(),
            utilization: gpu.utilization,
        };
        Ok(states.iter().map(gpu).collect())
    };
    py.detach(read).map_err(unavailable)
}

/// A wish for GPUs, which keeps its place in the line until it is closed.
#[pyclass(frozen)]
pub struct Request(Mutex<Option<SingleBooker>>);

#[pymethods]
impl Request {
    #[new]
    fn new(
        py: Python<'_>,
        count: u32,
        memory_mib: Option<u64>,
        exclude: Vec<String>,
        inherited: HashMap<String, String>,
        has_booked: bool,
    ) -> PyResult<Self> {
        let mut machine = Machine::default();
        if has_booked {
            machine.count_own_bookings();
        }
        let reading = py.detach(|| machine.read().cloned()).map_err(unavailable)?;
        let selection = Selection { devices: Vec::new(), exclude };
        let mask = Mask::from_variables(|name| inherited.get(name).cloned());
        let allowed =
            Allowed::within(&selection, &reading, mask, std::env::var(stoker_gpu::ALL_GPU).ok());
        let allowed = match allowed {
            Ok(allowed) => allowed,
            Err(_) if reading.gpus.is_empty() => Default::default(),
            Err(MaskError { choice, entry }) => {
                let message =
                    format!("{choice} names GPU `{entry}`, which this machine does not have");
                return Err(PyValueError::new_err(message));
            }
        };
        let needs =
            Requirements { gpus: count, declared_mib: memory_mib, ..Requirements::default() };
        let limits: String = allowed
            .limits
            .iter()
            .map(|limit| match limit {
                Limit::Choice { name, entries } => format!(", given {name} {}", entries.join(",")),
                other => format!(", given {other}"),
            })
            .collect();
        let cause = match needs
            .check(reading.gpus.iter().filter(|gpu| allowed.uuids.contains(&gpu.uuid)))
        {
            Ok(()) => {
                return Ok(Self(Some(SingleBooker::new(machine, allowed.uuids, needs)).into()));
            }
            Err(Impossible::TooFewGpus { .. }) if machine.driver_kind().is_none() => {
                "there is no NVIDIA driver and no AMD GPU".to_owned()
            }
            Err(Impossible::TooFewGpus { usable }) => format!("this machine has {usable}{limits}"),
            Err(Impossible::TooLittleMemory { largest_mib }) => {
                format!("there is room for at most {} on each{limits}", Mib(largest_mib))
            }
        };
        Err(NoGpuError::new_err(format!(
            "{} can never be booked: {cause}",
            stoker_model::count(count as usize, "GPU")
        )))
    }

    /// A lease, or else what is lacking and the seconds to wait before trying again.
    fn try_book(&self, py: Python<'_>) -> PyResult<(Option<Lease>, String, f64)> {
        let holder =
            process::current().map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let answer =
            py.detach(|| self.0.lock().ok()?.as_mut().map(|single| single.try_book(0, holder)));
        Ok(
            match answer
                .ok_or_else(|| PyValueError::new_err("the request is closed"))?
                .map_err(unavailable)?
            {
                Answer::Booked(booked) => (Some(Lease(*booked)), String::new(), 0.0),
                Answer::Wait(reason, pause) => (None, reason.explanation(), pause.as_secs_f64()),
            },
        )
    }

    fn close(&self) {
        _ = self.0.lock().map(|mut single| single.take());
    }
}

#[pyclass]
pub struct Lease(Booked);

#[pymethods]
impl Lease {
    #[getter]
    fn indices(&self) -> Vec<u32> {
        self.0.placement.gpus.iter().map(|gpu| gpu.index).collect()
    }

    #[getter]
    fn mask(&self) -> HashMap<&str, &String> {
        self.0.mask.0.iter().map(|(name, value)| (*name, value)).collect()
    }

    /// Ends the booking for every process that holds it.
    fn release(&mut self) {
        if self.0.lease.take().is_some() {
            stoker_booking::release(&self.0.placement);
        }
    }

    /// Lets go of this process's hold on the booking, and leaves the others'.
    fn forget(&mut self) {
        self.0.lease = None;
    }
}
