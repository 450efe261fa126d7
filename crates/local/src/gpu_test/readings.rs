//! Whether the mask and the driver's figures agree with what one process does.

use std::time::Instant;

use stoker_model::Gpu;

use super::bench::{PATIENCE, TestedGpu, Trouble, compare, settle};
use super::probe::{Probe, STEP_MIB};

const UNREADABLE: &str = "its memory cannot be read, so it takes one run at a time";
const UNLISTED: &str = "the driver does not show a process's memory, as in a container or on WSL, \
                        so only a run that is alone on its GPU is measured";

impl TestedGpu {
    /// Returns what a probe holds after one step, if that can be read. `None` if no probe can run.
    pub(super) fn check_readings(&mut self) -> Option<Option<u64>> {
        let idle = self.free_mib();
        let started = Probe::start(self.stoker(), &["uuids", "context", "take"], self.deadline);
        let mut probe = self.require("mask", started)?;
        let selected = probe.step().and_then(|uuids| self.check_mask(&uuids));
        // Another GPU than the booked one may be somebody's, and must not be touched.
        let selected = self.require("mask", selected)?;
        self.tell("mask", Ok(selected));

        let pid = probe.pid();
        self.require("memory", probe.step())?;
        let (free_before, own_before) = (self.free_mib(), self.process_mib(pid));
        self.require("memory", probe.step())?;
        let drop = self.change(free_before, STEP_MIB, |tested, before| {
            Some(before.saturating_sub(tested.free_mib()?))
        });
        self.tell("memory", compare("free memory fell by", drop, STEP_MIB, UNREADABLE));
        let growth = self.change(own_before, STEP_MIB, |tested, before| {
            Some(tested.process_mib(pid)?.saturating_sub(before))
        });
        self.tell("process", compare("its memory grew by", growth, STEP_MIB, UNLISTED));

        let footprint = idle.zip(self.free_mib()).map(|(idle, now)| idle.saturating_sub(now));
        std::mem::drop(probe);
        let kept =
            self.change(idle, 0, |tested, idle| Some(idle.saturating_sub(tested.free_mib()?)));
        self.tell("kill", compare("after kill -9 it still held", kept, 0, UNREADABLE));
        Some(footprint)
    }

    fn require<T>(&mut self, check: &'static str, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.tell(check, Err(Trouble::Wrong(cause)))).ok()
    }

    fn check_mask(&self, uuids: &str) -> Result<String, String> {
        let is_it = |gpu: &&Gpu| gpu.uuid.replace('-', "").ends_with(uuids);
        let found = self.machine.last_reading().gpus.iter().find(is_it);
        match (uuids.split_whitespace().count(), found) {
            (1, Some(gpu)) if gpu.uuid == self.gpu.uuid => {
                Ok("CUDA sees the booked GPU and no other".to_owned())
            }
            (1, Some(gpu)) => {
                Err(format!("CUDA sees GPU {} in place of the booked one", gpu.label()))
            }
            (1, None) => Err("CUDA sees a GPU that the driver does not list".to_owned()),
            (count, _) => Err(format!("CUDA sees {count} GPUs, where one is booked")),
        }
    }

    /// What `since` comes to give for a figure that was `before`, if there is such a figure.
    fn change(
        &mut self,
        before: Option<u64>,
        expected: u64,
        since: impl Fn(&mut Self, u64) -> Option<u64>,
    ) -> Option<u64> {
        let before = before?;
        settle(expected, self.deadline.min(Instant::now() + PATIENCE), || since(self, before))
    }

    fn read(&mut self) -> Option<&Gpu> {
        self.machine.read().ok()?.gpus.iter().find(|gpu| gpu.uuid == self.gpu.uuid)
    }

    fn free_mib(&mut self) -> Option<u64> {
        Some(self.read()?.memory?.free_mib)
    }

    fn process_mib(&mut self, pid: u32) -> Option<u64> {
        self.read()?.processes.iter().find(|listed| listed.pid == pid)?.mib
    }
}
