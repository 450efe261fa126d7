//! GPUs through NVML, which is loaded at run time.

use std::collections::BTreeMap;
use std::sync::Arc;

use nvml_wrapper::enum_wrappers::device::{
    ComputeMode, P2pCapabilitiesIndex, P2pStatus, TopologyLevel,
};
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::struct_wrappers::device::ProcessInfo;
use nvml_wrapper::{Device, Nvml};
use stoker_host::machine;
use stoker_model::{Gpu, GpuProcess, Memory, Mode};

use crate::listed::gpu_process;
use crate::reading::{DriverError, Fault, Reading};

pub struct Library {
    nvml: Nvml,
    /// Each GPU's distances. They never change, and asking for them is slow.
    distances: Vec<Arc<[u8]>>,
}

pub fn open() -> Result<Library, DriverError> {
    let nvml = Nvml::init().map_err(failure)?;
    let gpus = 0..nvml.device_count().map_err(failure)?;
    let from =
        |one| gpus.clone().map(|other| distance(&nvml, one, other).unwrap_or(u8::MAX)).collect();
    Ok(Library { distances: gpus.clone().map(from).collect(), nvml })
}

fn distance(nvml: &Nvml, one: u32, other: u32) -> Result<u8, NvmlError> {
    let gpu = nvml.device_by_index(one)?;
    let peer = nvml.device_by_index(other)?;
    if one == other
        || matches!(gpu.p2p_status(&peer, P2pCapabilitiesIndex::NvLink), Ok(P2pStatus::Ok))
    {
        return Ok(0);
    }
    Ok(match gpu.topology_common_ancestor(peer)? {
        TopologyLevel::Internal => 1,
        TopologyLevel::Single => 2,
        TopologyLevel::Multiple => 3,
        TopologyLevel::HostBridge => 4,
        TopologyLevel::Node => 5,
        TopologyLevel::System => 6,
    })
}

fn failure(error: NvmlError) -> DriverError {
    match error {
        NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound => DriverError::Missing,
        NvmlError::DriverNotLoaded => DriverError::NotLoaded,
        NvmlError::LibRmVersionMismatch => DriverError::Mismatch,
        other => DriverError::Broken(other.to_string()),
    }
}

pub fn read(Library { nvml, distances }: &Library) -> Result<Reading, DriverError> {
    let mut reading =
        Reading { driver_version: nvml.sys_driver_version().ok(), ..Reading::default() };
    let lists_processes = !garbles_processes(&reading);
    for index in 0..nvml.device_count().map_err(failure)? {
        match nvml.device_by_index(index).and_then(|gpu| gpus_of(&gpu, index, lists_processes)) {
            Ok(gpus) if gpus.is_empty() => reading.faults.push(Fault::no_instances(index)),
            Ok(gpus) => {
                let distances = distances.get(index as usize).cloned().unwrap_or_default();
                reading.gpus.extend(
                    gpus.into_iter().map(|gpu| Gpu { distances: distances.clone(), ..gpu }),
                );
            }
            Err(error) => {
                reading.faults.push(Fault { index: Some(index), cause: error.to_string() })
            }
        }
    }
    Ok(reading)
}

/// Drivers 535.43 to 535.98 write longer process records than their header says, or none, and
/// would overrun the buffer that they are given.
pub fn garbles_processes(reading: &Reading) -> bool {
    let rest = reading.driver_version.as_deref().and_then(|own| own.strip_prefix("535."));
    let minor = rest.and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| minor < 104)
}

/// The GPU itself, or its instances if it is in MIG mode.
fn gpus_of(gpu: &Device, index: u32, lists_processes: bool) -> Result<Vec<Gpu>, NvmlError> {
    if !gpu.mig_mode().is_ok_and(|mode| mode.current == 1) {
        return Ok(vec![Gpu { index, ..describe(gpu, lists_processes)? }]);
    }
    let slots = 0..gpu.mig_device_count()?;
    let instances = slots.filter_map(|slot| {
        let gpu = describe(&gpu.mig_device_by_index(slot).ok()?, lists_processes).ok()?;
        Some(Gpu { index, instance: Some(slot), ..gpu })
    });
    Ok(instances.collect())
}

fn describe(device: &Device, lists_processes: bool) -> Result<Gpu, NvmlError> {
    let uuid = device.uuid()?;
    // Processes first: memory that a run takes in between then counts twice, rather than never.
    let processes = if lists_processes { processes(device) } else { Vec::new() };
    let info = device.memory_info();
    let is_unified = info
        .as_ref()
        .map_or_else(|error| matches!(error, NvmlError::NotSupported), |info| info.total == 0);
    let memory = match info {
        // GB10 and Jetson have no memory of their own, and use the host's.
        _ if is_unified => machine::memory(),
        Ok(info) => Some(Memory {
            total_mib: info.total >> 20,
            free_mib: info.free >> 20,
            used_mib: info.used >> 20,
        }),
        Err(NvmlError::GpuLost) => return Err(NvmlError::GpuLost),
        Err(_) => None,
    };
    Ok(Gpu {
        uuid,
        name: device.name().unwrap_or_else(|_| "unknown".into()),
        memory,
        is_unified,
        utilization: device.utilization_rates().ok().map(|rates| rates.gpu),
        mode: match device.compute_mode() {
            Ok(ComputeMode::ExclusiveProcess | ComputeMode::ExclusiveThread) => Mode::Exclusive,
            Ok(ComputeMode::Prohibited) => Mode::Prohibited,
            _ => Mode::Shared,
        },
        processes,
        ..Gpu::default()
    })
}

fn processes(device: &Device) -> Vec<GpuProcess> {
    let lists = [
        (listed(|| device.running_graphics_processes()), true),
        (listed(|| device.running_compute_processes()), false),
        (listed(|| device.mps_running_compute_processes()), false),
    ];
    // A process can be in several lists, with the same memory in each.
    let mut by_pid = BTreeMap::new();
    for (list, only_draws) in lists {
        for ProcessInfo { pid, used_gpu_memory, .. } in list {
            let mib = match used_gpu_memory {
                UsedGpuMemory::Used(bytes) => Some(bytes >> 20),
                UsedGpuMemory::Unavailable => None,
            };
            by_pid.insert(pid, GpuProcess { only_draws, ..gpu_process(pid, mib) });
        }
    }
    by_pid.into_values().collect()
}

/// The list can outgrow its buffer between the call that counts and the call that fills.
fn listed(list: impl Fn() -> Result<Vec<ProcessInfo>, NvmlError>) -> Vec<ProcessInfo> {
    let mut tries = std::iter::repeat_with(list).take(3);
    let settled = tries.find(|result| !matches!(result, Err(NvmlError::InsufficientSize(_))));
    settled.and_then(Result::ok).unwrap_or_default()
}
