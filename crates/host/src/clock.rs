//! The clocks of this machine.

use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

/// The time since boot: one clock for all users, which never jumps.
pub fn uptime() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}

/// The processor time that this thread has used.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Milliseconds since 1970. This clock can jump.
pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
