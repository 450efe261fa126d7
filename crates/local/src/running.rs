//! One attempt of this launcher, from having room to its outcome.

use std::mem;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use stoker_backend::{Result, kill_survivors, presence};
use stoker_booking::Booked;
use stoker_host::{now_ms, process};
use stoker_model::{
    Evidence, Fate, GpuState, Outcome, Placement, Presence, Process, RunId, Stop, Usage, Verdict,
    Wait, fate,
};
use stoker_schedule::{Requirements, Start};
use stoker_store::AttemptFolder;
use stoker_supervisor::{AttemptSpec, Pool, Reply, Supervisor};

/// How soon killed orphans are looked for again.
const SOON: Duration = Duration::from_millis(10);

pub struct RunningAttempt {
    /// The scheduler's number for its run.
    pub position: usize,
    pub id: RunId,
    pub experiment: Arc<str>,
    pub number: u32,
    pub folder: AttemptFolder,
    pub placement: Placement,
    /// When this launcher started or adopted it.
    pub since: Instant,
    pub link: Link,
    /// What the launcher was last told of these.
    pub usage: Usage,
    pub stall: Option<Wait>,
}

/// How the launcher learns of the attempt's end.
pub enum Link {
    /// Its own supervisor will say.
    Own(Supervisor),
    /// A dead launcher's supervisor exits after it, which the descriptor tells where there is one.
    Adopted(Process, Option<OwnedFd>),
    /// It has to be looked at again at this time: it is new, or its orphans are being killed.
    LookAt(Instant),
    /// It is on this other host.
    Elsewhere(String),
}

impl RunningAttempt {
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match &self.link {
            Link::Own(supervisor) => Some(supervisor.descriptor()),
            Link::Adopted(_, notice) => notice.as_ref().map(AsFd::as_fd),
            Link::LookAt(_) | Link::Elsewhere(_) => None,
        }
    }

    pub fn next_look(&self) -> Option<Instant> {
        if let Link::LookAt(time) = self.link { Some(time) } else { None }
    }

    pub fn supervisor(&self) -> Option<Process> {
        match &self.link {
            Link::Own(supervisor) => Some(supervisor.process),
            Link::Adopted(supervisor, _) => Some(*supervisor),
            Link::LookAt(_) | Link::Elsewhere(_) => None,
        }
    }

    /// The name of its booking, if a live supervisor keeps that in the ledger.
    pub fn kept_booking(&self) -> Option<&str> {
        self.supervisor().and(self.placement.booking.as_ref()).map(|(_, name)| name.as_str())
    }

    pub fn has_outcome(&self) -> bool {
        self.folder.outcome().is_ok_and(|outcome| outcome.is_some())
    }

    /// Why its end cannot be seen.
    pub fn present_stall(&self) -> Option<Wait> {
        if let Link::Elsewhere(host) = &self.link {
            return Some(Wait::OtherHost(host.clone()));
        }
        let supervisor = process::stat(self.supervisor()?.pid)?;
        supervisor.is_suspended.then_some(Wait::SuspendedSupervisor(supervisor.process.pid))
    }

    pub fn stop(&self, stop: Stop) {
        if self.folder.request_stop(stop).is_ok() { self.wake() } else { self.signal(Signal::TERM) }
    }

    /// CONT only says "look": a signal that meant "stop" could hit the supervisor's next attempt.
    pub fn wake(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        self.supervisor().into_iter().for_each(|supervisor| process::signal(supervisor, signal));
    }

    /// Its outcome, if it has ended. Call it when the descriptor is ready, or if there is none.
    pub fn check(&mut self, pool: &mut Pool) -> Result<Option<Outcome>> {
        if let Link::Own(supervisor) =
            mem::replace(&mut self.link, Link::LookAt(Instant::now() + SOON))
        {
            match supervisor.reply() {
                Reply::Ready => pool.put_back(supervisor),
                Reply::Gone => pool.dismiss(supervisor),
                Reply::Failed(problem) => {
                    pool.dismiss(supervisor);
                    return Err(problem.into());
                }
            }
        }
        match fate(&self.folder, now_ms(), presence)? {
            Fate::Ended(outcome) | Fate::Closed(outcome) => {
                // A supervisor that ended by itself has released it.
                if matches!(outcome.verdict, Verdict::Lost | Verdict::Void) {
                    stoker_booking::release(&self.placement);
                }
                return Ok(Some(outcome));
            }
            Fate::Open(Presence::Supervised, started) => {
                let supervisor = started.supervisor.process;
                self.link = Link::Adopted(supervisor, process::end_notice(supervisor));
            }
            Fate::Open(Presence::Unknown, started) => {
                self.link = Link::Elsewhere(started.supervisor.host)
            }
            Fate::Open(_, started) => kill_survivors(&started),
        }
        Ok(None)
    }
}

/// A run with all it needs but a committed attempt.
pub struct Placed {
    pub start: Start,
    pub needs: Requirements,
    pub booked: Booked,
    pub supervisor: Supervisor,
    /// The GPUs as they were before its round.
    pub states: Rc<[GpuState]>,
    /// The launch's options have changed since.
    pub is_outdated: bool,
    /// The attempt that a Slurm worker has already won for this supervisor.
    pub claimed: Option<AttemptSpec>,
}
