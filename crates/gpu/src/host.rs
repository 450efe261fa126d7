//! Facts about this Linux machine.

use std::fs;
use std::process::{Command, Stdio};

use crate::card::Memory;

pub fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The cores that affinity and the cgroup's quota leave this process.
pub fn usable_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The machine's RAM, counting as free what the kernel could reclaim.
pub fn memory() -> Option<Memory> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let (total_mib, free_mib) =
        (field(&info, "MemTotal:")? >> 10, field(&info, "MemAvailable:")? >> 10);
    Some(Memory { total_mib, free_mib, used_mib: total_mib.saturating_sub(free_mib) })
}

/// The number after `name` in one of the kernel's `name number` files.
pub(crate) fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next() == Some(name)).then(|| words.next()?.parse().ok())?)
}

/// Whether an NVIDIA GPU is on the PCI bus, with or without a driver.
pub fn has_nvidia_hardware() -> bool {
    fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(|device| {
        let read = |file| fs::read_to_string(device.path().join(file)).unwrap_or_default();
        read("vendor").trim() == "0x10de" && read("class").starts_with("0x03")
    })
}

/// A user's login name. `id` also knows the users of a network directory.
pub fn user_name(uid: u32) -> String {
    let uid = uid.to_string();
    let output = Command::new("id").args(["-nu", &uid]).stdin(Stdio::null()).output().ok();
    match output.filter(|output| output.status.success()) {
        Some(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        None => format!("user {uid}"),
    }
}
