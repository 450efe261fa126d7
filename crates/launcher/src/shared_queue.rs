//! A queue with no database, from which several launchers take runs: that of a pool of Slurm workers.
//!
//! A launcher works out each run's status from the run's attempt folders, and takes a run by winning
//! its `started` file. What it reads may be stale, which costs a lost race and nothing more.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stoker_model::{
    Account, Begun, Evidence, LaunchKey, Run, RunEvent, RunKey, StartedAttempt, State, Status,
    StoredRun, Verdict,
};

use crate::event::{Batch, Event};

/// Brings `status` up to the attempts of the submission with this `token`, and tells whether the run
/// is still that submission's. `account` gives the end of an attempt, if it has ended.
pub fn replay<Folder: Evidence, E: From<Folder::Error>>(
    run: &Run,
    status: &mut Status,
    token: &str,
    folder: impl Fn(u32) -> Folder,
    account: impl Fn(&Folder, &Status) -> Result<Option<Account>, E>,
) -> Result<bool, E> {
    loop {
        if status.state() == State::Queued {
            let started = match folder(status.next()).begun()? {
                None => return Ok(true),
                Some(Begun::By(started)) => started,
                Some(Begun::Void) => return Ok(false),
            };
            let (placement, code) = started.in_job.unwrap_or_default();
            if placement.job.as_ref().is_none_or(|job| job.token != token) {
                return Ok(false);
            }
            status.update(RunEvent::Began(StartedAttempt::new(placement, &code, started.began_ms)));
        }
        if status.state() != State::Running {
            return Ok(true);
        }
        let number = status.latest();
        let Some(account) = account(&folder(number), status)? else { return Ok(true) };
        // The user has asked for the stop, and only the database knows what comes after it.
        if account.outcome.verdict == Verdict::Stopped && !account.circumstances.stopped_unasked {
            return Ok(false);
        }
        if let Some(usage) = account.usage.clone() {
            status.update(RunEvent::Measured { number, usage });
        }
        status.update(RunEvent::Ended(account.into_end(run, number)));
    }
}

/// Turns what one launcher reads of the queue into its events.
#[derive(Default)]
pub struct SharedQueue {
    /// The runs that the launcher has been told of.
    added: HashSet<RunKey>,
    /// The number of each run's newest attempt that is known to have begun, whatever a stale folder says.
    taken: HashMap<RunKey, u32>,
    /// The runs that it leaves to other launchers.
    dropped: HashSet<RunKey>,
}

impl SharedQueue {
    pub const LAUNCH: LaunchKey = 0;

    /// Call it when this launcher has won an attempt, has lost it, or can never start it.
    pub fn mark_taken(&mut self, run: RunKey, number: u32) {
        self.taken.insert(run, number);
    }

    pub fn drop_run(&mut self, run: RunKey) -> Event {
        self.dropped.insert(run);
        Event::Changed(run, None)
    }

    /// Whether the launcher has yet to hear of a run whose next attempt it might take.
    pub fn is_new(&self, run: RunKey, status: &Status) -> bool {
        !self.added.contains(&run) && self.taken.get(&run) != Some(&status.next())
    }

    pub fn add(&mut self, key: RunKey, run: Arc<Run>, status: Status) -> Event {
        self.added.insert(key);
        Event::Added(
            Self::LAUNCH,
            Batch { runs: vec![StoredRun { key, run, status }], ..Batch::default() },
        )
    }

    /// `status` is `None` for a run that has ended, or has left the queue.
    pub fn update(&self, run: RunKey, mut status: Option<Status>) -> Option<Event> {
        if let Some(status) = &mut status
            && self.taken.get(&run).is_some_and(|&taken| taken >= status.next())
        {
            status.update(RunEvent::Began(StartedAttempt::default()));
        }
        (self.added.contains(&run) && !self.dropped.contains(&run))
            .then_some(Event::Changed(run, status))
    }
}
