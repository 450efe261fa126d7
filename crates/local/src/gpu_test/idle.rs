//! Finding and booking a GPU on which a test disturbs nobody.

use stoker_booking::{Answer, Booked, Machine, SingleBooker};
use stoker_gpu::Allowed;
use stoker_host::process;
use stoker_model::{Gpu, GpuState, Mib, Selection, Vendor};
use stoker_schedule::Requirements;

/// Above this, in percent, somebody is rendering.
const DESKTOP_LOAD: u32 = 25;
/// Twice the memory that a context and a probe's step take.
const NEEDED_MIB: u64 = 3072;

/// The last one, since a mask that is ignored would still select the first.
pub fn book_idle_gpu(machine: &mut Machine) -> Result<(Gpu, Booked), String> {
    // Their own words would name paths and users.
    let broken = |_| "the driver or the ledger does not work; `stoker doctor` says how".to_owned();
    let states = machine.survey().map_err(broken)?;
    let reading = machine.last_reading();
    if reading.vendor() == Vendor::Amd {
        return Err("this test calls NVIDIA's driver, and the GPUs here are AMD's".to_owned());
    }
    let allowed = Allowed::of(&Selection::default(), reading).unwrap_or_default().uuids;
    let is_idle = |state: &&GpuState| {
        let has_room = state.gpu.memory.is_none() || state.available_mib >= NEEDED_MIB;
        // Memory that is the host's always seems to be held by others.
        let is_computing = state.other_processes.iter().any(|other| !other.only_draws);
        let is_held = if state.gpu.is_unified { is_computing } else { state.has_other_compute() };
        let is_quiet = state.gpu.utilization.is_none_or(|load| load <= DESKTOP_LOAD);
        let is_unused = state.shares.is_empty() && !is_held && is_quiet;
        allowed.contains(&state.gpu.uuid) && is_unused && has_room
    };
    let none = || match allowed.len() {
        0 => "there is no GPU to use; `stoker doctor` says why".to_owned(),
        _ => format!(
            "no GPU is idle with {} free, and it disturbs none that is in use",
            Mib(NEEDED_MIB)
        ),
    };
    let gpu = states.iter().rfind(is_idle).ok_or_else(none)?.gpu.clone();
    let needs = Requirements { gpus: 1, exclusive: true, ..Requirements::default() };
    let holder = process::current().map_err(|_| "/proc cannot be read")?;
    let mut single = SingleBooker::new(Machine::default(), vec![gpu.uuid.clone()], needs);
    match single.try_book(0, holder).map_err(broken)? {
        Answer::Booked(booked) => Ok((gpu, *booked)),
        Answer::Wait(..) => Err(none()),
    }
}

pub fn describe(gpu: &Gpu, machine: &Machine) -> String {
    let reading = machine.last_reading();
    let size = gpu.memory.map_or("unknown memory".to_owned(), |own| Mib(own.total_mib).to_string());
    let driver = reading.driver_version.as_deref().unwrap_or("of unknown version");
    let source = machine.driver_kind().map(|kind| format!(" through {kind}")).unwrap_or_default();
    let wsl = if gpu.spills { " on WSL" } else { "" };
    let (label, count, name) = (gpu.label(), reading.gpus.len(), &gpu.name);
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "GPU {label} of {count}: {name}, {size}, driver {driver}{source}{wsl}, stoker {version}"
    )
}
