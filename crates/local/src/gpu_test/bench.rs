//! The GPU under test, and what has been found of it.

use std::process::Command;
use std::time::{Duration, Instant};

use stoker_backend::Allocation;
use stoker_booking::{Booked, Machine};
use stoker_model::Gpu;

use super::probe::PAUSE;

/// How long a reading may take to show what has happened.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Drivers round up to blocks, and keep tables of their own.
const TOLERANCE_MIB: u64 = 128;

/// One check's result.
pub struct Finding {
    pub check: &'static str,
    pub result: Result<String, Trouble>,
}

pub enum Trouble {
    /// The driver does not do what stoker assumes.
    Wrong(String),
    /// It cannot be told on this machine, which stoker copes with.
    Unknown(String),
}

/// A booked GPU under test.
pub struct TestedGpu {
    pub gpu: Gpu,
    pub booked: Booked,
    pub machine: Machine,
    pub deadline: Instant,
    pub findings: Vec<Finding>,
}

impl TestedGpu {
    pub fn tell(&mut self, check: &'static str, result: Result<String, Trouble>) {
        self.findings.push(Finding { check, result });
    }

    /// This program, with the variables that a run would get.
    pub fn stoker(&self) -> Command {
        let mut command = Command::new("/proc/self/exe");
        command.envs(Allocation::booked(&self.booked, false, 1).variables(false).0);
        command
    }
}

/// Looks until the value is near `expected`, and returns the last one that it saw.
pub fn settle(
    expected: u64,
    deadline: Instant,
    mut look: impl FnMut() -> Option<u64>,
) -> Option<u64> {
    loop {
        let seen = look();
        if seen.is_some_and(|seen| is_near(seen, expected)) || Instant::now() >= deadline {
            return seen;
        }
        std::thread::sleep(PAUSE);
    }
}

fn is_near(mib: u64, expected: u64) -> bool {
    mib.abs_diff(expected) <= TOLERANCE_MIB
}

/// `seen` against `expected`, as "`what` N MiB", or else why nothing can be seen.
pub fn compare(
    what: &str,
    seen: Option<u64>,
    expected: u64,
    unseen: &str,
) -> Result<String, Trouble> {
    let seen = seen.ok_or_else(|| Trouble::Unknown(unseen.to_owned()))?;
    let text = format!("{what} {seen} MiB; expected {expected}");
    if is_near(seen, expected) { Ok(text) } else { Err(Trouble::Wrong(text)) }
}
