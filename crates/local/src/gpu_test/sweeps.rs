//! Whether a real launcher learns a probe's peak, and tries one again that has run out of memory.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::json;
use stoker_model::{Mode, Reason, State, Status};
use stoker_store::{Layout, Store};
use tempfile::TempDir;

use super::bench::{PATIENCE, TestedGpu, Trouble, compare, settle};
use super::probe::{PAUSE, PROBE, STEP_MIB};

/// The files that let a waiting probe ask for memory, and end.
const ASK: &str = "ask";
const GO: &str = "go";

/// `stoker run` in a folder and a store of its own, inside the bench's booking.
struct Sweep {
    launcher: Child,
    folder: TempDir,
    deadline: Instant,
}

impl TestedGpu {
    pub(super) fn check_peak(&mut self, footprint_mib: Option<u64>) {
        let result = match footprint_mib {
            Some(expected) => self.learn_peak(expected),
            None => Err(Trouble::Unknown("no peak can be learned on this GPU".to_owned())),
        };
        self.tell("peak", result);
    }

    fn learn_peak(&self, expected: u64) -> Result<String, Trouble> {
        let sweep = Sweep::start(
            self,
            json!({"cases": [{"steps": ["take", format!("await_file={GO}")]}]}),
        )?;
        let peak = |statuses: Vec<Status>| statuses.first()?.usage()?.peak_mib;
        sweep.wait_until(|statuses| statuses.iter().any(|own| own.attempts() > 0));
        settle(expected, self.deadline.min(Instant::now() + PATIENCE), || peak(sweep.statuses()));
        let learned = peak(sweep.finish()?).unwrap_or(0);
        compare("the learned peak is", Some(learned), expected, "")
    }

    pub(super) fn check_retry(&mut self) {
        let result = self.run_out();
        self.tell("retry", result);
    }

    /// One probe asks once for more than there is, which takes nothing. Another keeps it company,
    /// since only a run that has shared its GPU can be given more room.
    fn run_out(&self) -> Result<String, Trouble> {
        const MORE_THAN_ANY_MIB: u64 = 1 << 20;
        // Where the memory is the host's, the driver might try to find a little more than there is.
        let own_memory = self.gpu.memory.filter(|_| !self.gpu.is_unified);
        let too_much = own_memory.map_or(MORE_THAN_ANY_MIB, |memory| memory.total_mib + STEP_MIB);
        let greedy = [format!("await_file={ASK}"), format!("ask_once={too_much}")];
        let cases = json!([{"steps": greedy}, {"steps": [format!("await_file={GO}")]}]);
        let sweep = Sweep::start(self, json!({"cases": cases, "memory": STEP_MIB}))?;
        let running =
            |all: &[Status]| all.iter().filter(|own| own.state() == State::Running).count();
        let can_share = self.gpu.mode == Mode::Shared && self.gpu.memory.is_some();
        sweep.wait_until(|all| all.iter().any(|own| own.attempts() > 0));
        let until = Instant::now() + PATIENCE;
        sweep.wait_until(|all| running(all) == 2 || !can_share || Instant::now() > until);
        let has_company = running(&sweep.statuses()) == 2;
        sweep.signal(ASK);
        let has_asked = |own: &Status| own.state().has_ended() || own.retries().more_room.is_some();
        sweep.wait_until(|all| all.first().is_some_and(has_asked));
        let statuses = sweep.finish()?;
        let greedy = &statuses[0];
        let said = greedy.outcome().and_then(|outcome| outcome.error_line.as_deref());
        match (greedy.state(), greedy.reason()) {
            (State::Succeeded, _) if greedy.retries().more_room.is_some() => {
                Ok("a run that ran out of memory was tried again with more room".to_owned())
            }
            (State::Succeeded, _) => {
                let text = "the driver granted more than the GPU has, so an overbooked run turns slow";
                Err(if self.gpu.spills { Trouble::Unknown } else { Trouble::Wrong }(text.to_owned()))
            }
            (_, Some(Reason::OutOfMemory { .. })) if !has_company => Err(Trouble::Unknown(
                "running out of memory was seen; no second run could share the GPU, so there was no retry".to_owned(),
            )),
            _ => Err(Trouble::Wrong(format!("a run was not tried again after: {}", said.unwrap_or("no message")))),
        }
    }
}

impl Sweep {
    fn start(tested: &TestedGpu, mut experiment: serde_json::Value) -> Result<Self, Trouble> {
        let program = format!("/proc/{}/exe", std::process::id());
        experiment["command"] = json!([program, PROBE, "context", "{steps}"]);
        experiment["style"] = json!("none");
        let start = || {
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join("probes.json"), experiment.to_string())?;
            let mut command = tested.stoker();
            command.args(["run", "probes.json"]).current_dir(&folder);
            command.env("STOKER_DIR", folder.path().join(".stoker")).env_remove("STOKER_LOG");
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            command.spawn().map(|launcher| Self { launcher, folder, deadline: tested.deadline })
        };
        start()
            .map_err(|error| Trouble::Wrong(format!("no sweep could be started: {}", error.kind())))
    }

    /// None until the launcher has stored its runs.
    fn statuses(&self) -> Vec<Status> {
        let layout = Layout::at(&self.folder.path().join(".stoker")).ok();
        let runs = layout.and_then(|layout| Store::open(&layout).ok()??.runs().ok());
        runs.into_iter().flatten().map(|stored| stored.status).collect()
    }

    /// Gives up at the test's deadline.
    fn wait_until(&self, is_met: impl Fn(&[Status]) -> bool) {
        while !is_met(&self.statuses()) && Instant::now() < self.deadline {
            std::thread::sleep(PAUSE);
        }
    }

    /// If this fails, the probes do not end in time, which is reported.
    fn signal(&self, file: &str) {
        _ = std::fs::write(self.folder.path().join(file), "");
    }

    fn finish(self) -> Result<Vec<Status>, Trouble> {
        let have_ended =
            |all: &[Status]| !all.is_empty() && all.iter().all(|own| own.state().has_ended());
        self.signal(GO);
        self.wait_until(have_ended);
        let statuses = Some(self.statuses()).filter(|all| have_ended(all));
        statuses.ok_or_else(|| Trouble::Wrong("a sweep of probes did not end in time".to_owned()))
    }
}

impl Drop for Sweep {
    // TERM lets the launcher end its probes, before their folder is deleted.
    fn drop(&mut self) {
        const GRACE: Duration = Duration::from_secs(3);
        _ = rustix::process::kill_process(Pid::from_child(&self.launcher), Signal::TERM);
        let until = Instant::now() + GRACE;
        while matches!(self.launcher.try_wait(), Ok(None)) && Instant::now() < until {
            std::thread::sleep(PAUSE);
        }
    }
}
