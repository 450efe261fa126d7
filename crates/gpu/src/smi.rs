//! GPUs through `nvidia-smi`, for where the library cannot be loaded.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use stoker_host::machine;
use stoker_model::{Gpu, Memory, Mode};

use crate::listed::gpu_process;
use crate::reading::{DriverError, Fault, Reading};

const GPUS: &str = "--query-gpu=index,uuid,name,driver_version,memory.total,memory.free,\
                     memory.used,utilization.gpu,compute_mode,mig.mode.current";
const PROCESSES: &str = "--query-compute-apps=gpu_uuid,pid,used_memory";
/// Without persistence mode, waking eight GPUs takes several seconds.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_OUTPUT: u64 = 4 << 20;

pub fn read() -> Result<Reading, DriverError> {
    // Processes first: memory that a run takes in between then counts twice, rather than never.
    let (_, processes) = run(&[PROCESSES, "--format=csv"])?;
    let (status, output) = run(&[GPUS, "--format=csv"])?;
    let (mut reading, mut in_mig_mode) = parse_gpus(&output);
    if reading.gpus.is_empty() {
        const DRIVER_NOT_LOADED: i32 = 9;
        const VERSION_MISMATCH: i32 = 18;
        return match status {
            Some(0) => Ok(reading),
            _ if output.contains("No devices were found") => Ok(reading),
            Some(VERSION_MISMATCH) => Err(DriverError::Mismatch),
            Some(DRIVER_NOT_LOADED) => Err(DriverError::NotLoaded),
            _ => Err(DriverError::Broken(output.lines().next().unwrap_or("no answer").to_owned())),
        };
    }
    for row in rows(&processes) {
        let gpu = reading.gpus.iter_mut().find(|gpu| row.text("gpu_uuid") == Some(&gpu.uuid));
        if let Some((gpu, pid)) = gpu.zip(row.number("pid")) {
            // The header does not echo the field's name.
            let mib = row.number("used_gpu_memory").or(row.number("used_memory"));
            gpu.processes.push(gpu_process(pid, mib.map(u64::from)));
        }
    }
    if !in_mig_mode.is_empty() {
        reading.gpus.retain(|gpu| !in_mig_mode.contains(&gpu.index));
        reading.gpus.extend(parse_instances(&run(&["-L"])?.1));
        reading.gpus.sort_by_key(|gpu| (gpu.index, gpu.instance));
        in_mig_mode.retain(|&index| !reading.gpus.iter().any(|gpu| gpu.index == index));
        reading.faults.extend(in_mig_mode.into_iter().map(Fault::no_instances));
    }
    Ok(reading)
}

/// The exit code and the output, which is where `nvidia-smi` prints its errors too.
fn run(args: &[&str]) -> Result<(Option<i32>, String), DriverError> {
    let mut command = Command::new("nvidia-smi");
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        // An unreadable folder on PATH turns "not found" into "not permitted".
        ErrorKind::NotFound | ErrorKind::PermissionDenied => DriverError::Missing,
        _ => DriverError::Broken(format!("cannot start nvidia-smi: {error}")),
    })?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = stdout.take(MAX_OUTPUT).read_to_end(&mut bytes);
        _ = sender.send(bytes);
    });
    let Ok(bytes) = receiver.recv_timeout(PATIENCE) else {
        // A process stuck in the driver may never end, so it is not waited for here.
        _ = child.kill();
        std::thread::spawn(move || child.wait());
        return Err(DriverError::Broken("nvidia-smi gave no answer in 20 s".into()));
    };
    let status = child.wait().ok().and_then(|status| status.code());
    Ok((status, String::from_utf8_lossy(&bytes).into_owned()))
}

/// One line's cells, by their column's name without its unit.
struct Row(HashMap<String, String>);

impl Row {
    /// A bracketed cell such as `[N/A]` is unknown.
    fn text(&self, column: &str) -> Option<&String> {
        self.0.get(column).filter(|cell| !cell.starts_with('[') && *cell != "N/A")
    }

    fn number(&self, column: &str) -> Option<u32> {
        self.text(column)?.split_whitespace().next()?.parse().ok()
    }
}

fn rows(output: &str) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).quoting(false).trim(csv::Trim::All);
    let records = builder.from_reader(output.as_bytes()).into_records().flatten();
    // Warnings about single GPUs come between the lines, and even before the header.
    let mut records =
        records.skip_while(|record| !record.iter().any(|cell| cell.ends_with("uuid")));
    let header = records.next().unwrap_or_default();
    let names = || header.iter().map(|name| name.split(" [").next().unwrap_or(name).to_owned());
    let whole = records.filter(|record| record.len() == header.len());
    whole.map(|record| Row(names().zip(record.iter().map(str::to_owned)).collect())).collect()
}

/// The GPUs, and the indices of those in MIG mode.
fn parse_gpus(output: &str) -> (Reading, Vec<u32>) {
    let mut reading = Reading::default();
    let mut in_mig_mode = Vec::new();
    for line in output.lines().filter(|line| line.starts_with("Unable to")) {
        reading.faults.push(Fault { index: None, cause: line.trim().to_owned() });
    }
    for row in rows(output) {
        let is_lost =
            row.0.values().any(|cell| cell.contains("is lost") || cell.contains("reset]"));
        let (Some(index), Some(uuid), false) = (row.number("index"), row.text("uuid"), is_lost)
        else {
            reading.faults.push(Fault { index: row.number("index"), cause: "it is lost".into() });
            continue;
        };
        if row.text("mig.mode.current").is_some_and(|mode| mode == "Enabled") {
            in_mig_mode.push(index);
        }
        reading.driver_version = row.text("driver_version").cloned();
        let total = row.0.get("memory.total").map(String::as_str);
        let is_unified = matches!(total, Some("[N/A]" | "[Not Supported]"));
        reading.gpus.push(Gpu {
            index,
            uuid: uuid.clone(),
            name: row.text("name").map_or("unknown".into(), Clone::clone),
            memory: if is_unified { machine::memory() } else { memory(&row) },
            is_unified,
            utilization: row.number("utilization.gpu"),
            mode: match row.text("compute_mode").map(String::as_str) {
                Some("Exclusive_Process" | "Exclusive_Thread") => Mode::Exclusive,
                Some("Prohibited") => Mode::Prohibited,
                _ => Mode::Shared,
            },
            ..Gpu::default()
        });
    }
    (reading, in_mig_mode)
}

fn memory(row: &Row) -> Option<Memory> {
    let mib = |column| row.number(column).map(u64::from);
    let [total, free, used] = ["memory.total", "memory.free", "memory.used"].map(mib);
    Some(Memory { total_mib: total?, free_mib: free?, used_mib: used? })
}

/// The MIG instances in `nvidia-smi -L`, which says nothing of their memory.
fn parse_instances(listing: &str) -> Vec<Gpu> {
    let mut gpu: Option<(u32, &str)> = None;
    let mut instances = Vec::new();
    for line in listing.lines() {
        let Some((head, uuid)) = line.trim().split_once(" (UUID: ") else { continue };
        if let Some((index, name)) =
            head.strip_prefix("GPU ").and_then(|rest| rest.split_once(": "))
        {
            gpu = index.parse().ok().map(|index| (index, name));
        } else if let (Some((index, name)), ["MIG", profile, "Device", slot]) =
            (gpu, &head.split_whitespace().collect::<Vec<_>>()[..])
        {
            instances.push(Gpu {
                index,
                instance: Some(slot.trim_end_matches(':').parse().unwrap_or_default()),
                uuid: uuid.trim_end_matches(')').to_owned(),
                name: format!("{name} MIG {profile}"),
                ..Gpu::default()
            });
        }
    }
    instances
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_found_by_name_and_bracketed_cells_are_unknown() {
        let (reading, in_mig_mode) = parse_gpus(
            "Unable to determine the device handle for GPU3: Unknown Error\r\n\
             memory.free [MiB], uuid, utilization.gpu [%], index, memory.used [MiB], \
             memory.total [MiB], compute_mode, mig.mode.current\r\n\
             7571 MiB, GPU-a, [N/A], 0, 214 MiB, 8192 MiB, Exclusive_Process, [N/A]\r\n\
             [Insufficient Permissions], GPU-b, 7 %, 1, 0 MiB, 8192 MiB, Default, Enabled\r\n\
             [GPU is lost], GPU-c, 0 %, 2, 0 MiB, 8192 MiB, Default, [N/A]\r\n",
        );
        let [first, second] = &reading.gpus[..] else { panic!("{reading:?}") };
        assert_eq!(first.memory, Some(Memory { total_mib: 8192, free_mib: 7571, used_mib: 214 }));
        assert_eq!((first.utilization, first.mode), (None, Mode::Exclusive));
        assert_eq!((second.memory, second.utilization, in_mig_mode), (None, Some(7), vec![1]));
        assert_eq!(
            reading.faults.iter().map(|fault| fault.index).collect::<Vec<_>>(),
            [None, Some(2)]
        );
    }

    #[test]
    fn no_output_upsets_it() {
        let samples = [
            "Unable to read GPU3\nindex, uuid, name, memory.total [MiB], memory.free [MiB], memory.used [MiB], \
             utilization.gpu [%], mig.mode.current\n0, GPU-a, L4, 8192 MiB, 7571 MiB, 214 MiB, 7 %, [N/A]\n",
            "GPU 1: NVIDIA H100 (UUID: GPU-b)\n  MIG 3g.40gb     Device  0: (UUID: MIG-c)\n",
        ];
        stoker_fuzz::fuzz(&samples, |bytes| {
            let output = String::from_utf8_lossy(bytes);
            let gpus = parse_gpus(&output).0.gpus.into_iter().chain(parse_instances(&output));
            let states: Vec<_> = gpus.map(|gpu| stoker_model::GpuState::new(gpu, &[])).collect();
            assert!(states.iter().all(|state| state.others_load <= 100));
            !states.is_empty()
        });
    }

    #[test]
    fn instances_are_read_from_the_listing() {
        let instances = parse_instances(
            "GPU 0: NVIDIA L4 (UUID: GPU-a)\nGPU 1: NVIDIA H100 (UUID: GPU-b)\n  \
             MIG 3g.40gb     Device  0: (UUID: MIG-c)\n  MIG 1g.10gb     Device  1: (UUID: MIG-d)\n",
        );
        let found: Vec<_> = instances.iter().map(|gpu| (gpu.label(), gpu.mask_entry())).collect();
        assert_eq!(found, [("1:0".into(), "MIG-c".into()), ("1:1".into(), "MIG-d".into())]);
        assert_eq!(instances[1].name, "NVIDIA H100 MIG 1g.10gb");
    }
}
