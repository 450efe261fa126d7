//! From a run that may start to an attempt that has.

use std::mem;

use stoker_model::{
    Code, LaunchKey, Placement, Problem, RunKey, State, Status, Stop, StoredRun, count,
};

use super::{Launch, Launcher};
use crate::action::{Action, AttemptCommand, Command, Report};
use crate::attempts::{OwnAttempt, Stage};
use crate::runs::Entry;
use crate::sources::Need;

impl Launcher {
    /// Asks for new runs and for room, or else tells why runs wait.
    pub(super) fn advance(&mut self) {
        if !self.is_winding_down() && self.suspects.is_empty() {
            for key in Vec::from_iter(self.launches.keys().copied()) {
                self.ask_for_runs(key);
                if !self.attempts.hold_up(key) && mem::take(&mut self.launch(key).may_start) {
                    self.command(key, Command::Dispatch { most: self.vacancies(key) });
                    // One launch at a time, since what it places counts against the next.
                    return;
                }
            }
        }
        self.publish_waits();
    }

    fn ask_for_runs(&mut self, key: LaunchKey) {
        let Self { launches, runs, attempts, actions, .. } = self;
        let Some(Launch { sources, owns_attempts, .. }) = launches.get_mut(&key) else {
            return;
        };
        let need = |position: usize| {
            let Entry { stored, is_open, .. } = &runs[position];
            match stored.status.state() {
                _ if !is_open => Need::Ended,
                _ if stored.status.hold().is_some() => Need::Room,
                // A job that waits in Slurm's queue says nothing of the next one's chances.
                _ if !*owns_attempts || attempts.get(stored.key).is_some() => Need::Slot,
                State::Queued => Need::Room,
                _ => Need::Nothing,
            }
        };
        actions.extend(sources.take_due(need).into_iter().map(|due| Action::MakeRuns(key, due)));
    }

    /// The limits that all launches share. Each back end keeps those of its own options.
    fn vacancies(&self, launch: LaunchKey) -> usize {
        let is_on_terminal = |launch| self.launches[&launch].options.debug;
        if is_on_terminal(launch) {
            return usize::from(self.attempts.count(|own| is_on_terminal(own.launch)) == 0);
        }
        self.ceiling.map_or(usize::MAX, |most| most.saturating_sub(self.attempts.count(|_| true)))
    }

    pub(super) fn identify(&mut self, launch: LaunchKey, run: RunKey, placement: Box<Placement>) {
        let position = self.runs.position(run).expect("only offered runs are placed");
        self.runs[position].is_offered = false;
        self.attempts.insert(run, launch, position, Stage::Placed(placement));
        if self.interrupt.is_some() {
            return self.release(run);
        }
        self.actions.push(Action::Identify(run, self.runs[position].stored.run.clone()));
    }

    pub(super) fn commit(&mut self, run: RunKey, code: Box<Code>) {
        let Some(OwnAttempt { launch, stage, .. }) = self.attempts.get_mut(run) else { return };
        match mem::replace(stage, Stage::Committing(code.clone())) {
            Stage::Placed(placement) => {
                self.actions.push(Action::Begin { launch: *launch, run, placement, code })
            }
            other => *stage = other,
        }
    }

    pub(super) fn postpone(&mut self, run: RunKey, problem: Problem) {
        let Some(company) = self.attempts.get(run).map(|attempt| attempt.company) else { return };
        self.release(run);
        if !self.throttle(company) {
            self.give_up(problem);
        }
    }

    pub(super) fn start(&mut self, run: RunKey, status: Option<Status>) {
        let (Some(attempt), Some(status)) = (self.attempts.get_mut(run), status) else {
            // Another launcher was first, or the run was cancelled meanwhile.
            return self.release(run);
        };
        let running = Stage::Running { number: status.latest(), is_adopted: false, stall: None };
        let Stage::Committing(code) = mem::replace(&mut attempt.stage, running) else {
            unreachable!("only an attempt that is being committed can begin");
        };
        let launch = attempt.launch;
        let stored =
            StoredRun { status: status.clone(), ..self.runs[attempt.position].stored.clone() };
        self.tell_executor(launch, AttemptCommand::Start(stored, code));
        if self.interrupt.is_some() {
            self.tell_executor(launch, AttemptCommand::Stop(run, Stop::Gently(None)));
        }
        self.change(run, Some(status));
    }

    pub(super) fn release(&mut self, run: RunKey) {
        if let Some(launch) = self.attempts.get(run).map(|attempt| attempt.launch) {
            self.tell_executor(launch, AttemptCommand::Release(run));
            self.wake_all();
            self.forget_attempt(run);
        }
    }

    /// Halves the attempts at once, after the host has refused something to one of `company`.
    /// Tells whether there can be fewer.
    pub(super) fn throttle(&mut self, company: usize) -> bool {
        let most = company / 2;
        if most > 0 && self.ceiling.is_none_or(|ceiling| most < ceiling) {
            self.ceiling = Some(most);
            let runs = count(most, "run");
            self.report(Report::Note(format!(
                "the host is short of processes, open files or memory, so it gets {runs} at a time"
            )));
        }
        most > 0
    }

    /// The host will not start even one run, which is no run's fault.
    pub(super) fn give_up(&mut self, problem: Problem) {
        self.has_given_up = true;
        self.report(Report::Warning(problem));
    }
}
