//! A store in memory. Each method is one transaction.

use std::collections::BTreeSet;
use std::sync::Arc;

use stoker_launcher::{Batch, Reply};
use stoker_model::{
    Attempt, AttemptEnd, Code, LaunchKey, Liveness, Placement, Reason, RunEvent, RunId, RunKey,
    StartedAttempt, State, Status, StoredRun,
};

use crate::process::SLOTS;
use crate::sweep::Sweep;

#[derive(Default)]
pub struct Store {
    pub sweep: Sweep,
    pub runs: Vec<StoredRun>,
    pub open: Vec<Attempt>,
    pub changes: Vec<RunKey>,
    pub living: BTreeSet<LaunchKey>,
    pub suspended: BTreeSet<LaunchKey>,
    /// The finished runs that have read a file which has been edited since.
    pub outdated: BTreeSet<RunKey>,
    /// Those whose result a launch has just given up, for the host to hear of.
    pub replaced: Vec<RunKey>,
    /// The launches that have yet to make runs.
    makers: BTreeSet<LaunchKey>,
    launches: LaunchKey,
}

impl Store {
    pub fn get(&self, run: RunKey) -> Option<&StoredRun> {
        self.runs.get(run as usize - 1)
    }

    fn state(&self, run: RunKey) -> State {
        self.runs[run as usize - 1].status.state()
    }

    pub fn has_all_succeeded(&self) -> bool {
        self.runs.len() == self.sweep.size() as usize
            && self.runs.iter().all(|stored| stored.status.state() == State::Succeeded)
    }

    pub fn has_any_succeeded(&self) -> bool {
        self.runs.iter().any(|stored| stored.status.state() == State::Succeeded)
    }

    pub fn has_parent_succeeded(&self, run: RunKey) -> bool {
        self.sweep.parent_of(run).is_none_or(|parent| self.state(parent) == State::Succeeded)
    }

    pub fn apply(&mut self, run: RunKey, event: RunEvent) -> Option<Status> {
        let status = self.get(run)?.status.apply(event)?;
        self.runs[run as usize - 1].status = status.clone();
        self.changes.push(run);
        if status.state().has_ended()
            && status.state() != State::Succeeded
            && self.sweep == Sweep::Family
        {
            self.apply(run + 2, RunEvent::ParentEnded(status.state()));
        }
        Some(status)
    }

    pub fn liveness(&self, launch: LaunchKey) -> Liveness {
        match (self.living.contains(&launch), self.suspended.contains(&launch)) {
            (true, true) => Liveness::Suspended,
            (true, false) => Liveness::Alive,
            (false, _) => Liveness::Dead,
        }
    }

    pub fn raise_priority(&mut self, run: RunKey) {
        if self.apply(run, RunEvent::Amended).is_some() {
            let own = Arc::make_mut(&mut self.runs[run as usize - 1].run);
            Arc::make_mut(&mut own.recipe).priority += 1;
        }
    }

    /// As a launcher hears of it.
    pub fn status(&self, run: RunKey) -> Option<Status> {
        let status = &self.get(run)?.status;
        (status.reason() != Some(&Reason::PartlyRemoved)).then(|| status.clone())
    }

    fn request(&mut self, launch: LaunchKey, key: RunKey) -> StoredRun {
        if self.get(key).is_none() {
            let run = self.sweep.run(key);
            self.runs.push(StoredRun { key, run, status: Status::new(launch, 0) });
        }
        self.apply(key, RunEvent::Requested { launch, rerun: false });
        self.runs[key as usize - 1].clone()
    }

    /// As `stoker run` does it, or else as `stoker resume`.
    pub fn open_launch(&mut self, is_run: bool) -> (LaunchKey, Batch) {
        self.launches += 1;
        let launch = self.launches;
        self.living.insert(launch);
        let before = self.makers.len();
        self.makers.retain(|owner| self.living.contains(owner));
        if is_run && self.sweep.unmade().is_some() || self.makers.len() < before {
            self.makers.insert(launch);
        }
        // A search goes on from the runs that it has made.
        let known = if self.sweep == Sweep::Search { self.runs.len() as RunKey } else { 0 };
        let planned = self.sweep.planned().max(known);
        for run in std::mem::take(&mut self.outdated) {
            if !is_run || run > planned {
                self.outdated.insert(run);
            } else if self.state(run) == State::Succeeded {
                self.apply(run, RunEvent::Requested { launch, rerun: true });
                self.replaced.push(run);
            }
        }
        let runs = match is_run {
            true => (1..=planned).map(|run| self.request(launch, run)).collect(),
            false => {
                self.runs.iter().filter(|own| !own.status.state().has_ended()).cloned().collect()
            }
        };
        let unmade = Vec::from_iter(self.sweep.unmade().filter(|_| self.has_unmade(launch)));
        (launch, Batch { unmade, slots: [(0, SLOTS)].into(), ..self.batch(runs) })
    }

    fn batch(&self, runs: Vec<StoredRun>) -> Batch {
        let parents =
            self.runs.iter().take(2).map(|own| (own.run.id, (own.key, own.status.clone())));
        Batch { runs, parents: parents.collect(), ..Batch::default() }
    }

    pub fn has_unmade(&self, launch: LaunchKey) -> bool {
        let may_succeed =
            |run| matches!(self.state(run), State::Queued | State::Running | State::Succeeded);
        self.makers.contains(&launch)
            && self.sweep.parent_of(self.sweep.size()).is_none_or(may_succeed)
    }

    pub fn make_runs(&mut self, launch: LaunchKey) -> (Batch, Reply) {
        let (last, next) = (self.sweep.size(), self.runs.len() as RunKey + 1);
        if self.sweep == Sweep::Family {
            assert!(self.has_parent_succeeded(last), "its checkpoints are not final");
            let made = self.makers.remove(&launch).then(|| self.request(launch, last));
            return (self.batch(made.into_iter().collect()), Reply::Wait);
        }
        let reply = if next > last {
            self.makers.remove(&launch);
            Reply::Done
        } else if next == last && !self.runs.iter().all(|own| own.status.state().has_ended()) {
            Reply::Wait
        } else {
            self.request(launch, next);
            Reply::AskAgain
        };
        // The launcher also gets the runs that other launchers have made for the search.
        (self.batch(self.runs.clone()), reply)
    }

    pub fn begin(&mut self, run: RunKey, owner: LaunchKey) -> Option<Status> {
        assert!(self.has_parent_succeeded(run), "the launcher has not held run {run} back");
        let status = self.apply(run, RunEvent::Began(StartedAttempt::default()))?;
        assert!(!status.is_paused(), "run {run} has begun although it is paused");
        self.open.push(Attempt {
            run,
            id: RunId::default(),
            number: status.latest(),
            owner,
            placement: Placement::default(),
            code: Code::default(),
            usage: None,
            outcome: None,
        });
        Some(status)
    }

    pub fn end(&mut self, run: RunKey, end: AttemptEnd) {
        self.open.retain(|attempt| (attempt.run, attempt.number) != (run, end.number));
        self.apply(run, RunEvent::Ended(end));
    }

    pub fn adopt(&mut self, seen: &Attempt, launch: LaunchKey) -> bool {
        let attempt = self.open.iter_mut().find(|attempt| *attempt == seen);
        attempt.map(|attempt| attempt.owner = launch).is_some()
    }
}
