//! Runs that other processes have, and telling why runs wait.

use std::mem;

use stoker_model::{Attempt, Liveness, RunKey, State, Stop, StoredRun, Wait, count};

use super::Launcher;
use crate::action::{Action, AttemptCommand, Report};
use crate::attempts::{OwnAttempt, Stage};
use crate::event::OpenAttempt;
use crate::runs::Entry;

impl Launcher {
    pub(super) fn tick(&mut self) {
        self.are_waits_due = true;
        let has_others = self.runs.active().any(|stored| self.attempts.get(stored.key).is_none());
        let has_jobs = self.launches.values().any(|launch| !launch.owns_attempts);
        if (has_others || has_jobs) && !self.is_winding_down() {
            self.actions.push(Action::Survey);
        } else {
            self.waits_for_others.clear();
        }
    }

    /// Adopts the attempts of its runs whose launcher is dead, and waits for the others.
    pub(super) fn look_after_others(&mut self, open: Vec<OpenAttempt>, mut waits: Vec<Wait>) {
        let mut orphans = 0;
        for OpenAttempt { attempt, liveness, owner } in open {
            let Some(entry) = self.runs.position(attempt.run).map(|position| &self.runs[position])
            else {
                continue;
            };
            let is_a_jobs = entry.stored.status.task().is_some() || attempt.placement.job.is_some();
            if !entry.is_open || is_a_jobs || self.attempts.get(attempt.run).is_some() {
                continue;
            }
            match (liveness, owner) {
                (Liveness::Dead, _) if self.launches[&entry.launch].owns_attempts => {
                    self.actions.push(Action::Adopt(entry.launch, attempt.into()));
                    orphans += 1;
                }
                (Liveness::Dead, _) | (_, None) => {}
                (Liveness::Elsewhere, Some(owner)) => waits.push(Wait::OtherHost(owner.host)),
                (_, Some(owner)) => {
                    let is_suspended = liveness == Liveness::Suspended;
                    waits.push(Wait::OtherLauncher { pid: owner.process.pid, is_suspended });
                }
            }
        }
        self.waits_for_others = waits;
        if orphans > 0 {
            self.report(Report::Note(format!(
                "adopted {} from a launcher that is gone",
                count(orphans, "attempt")
            )));
        }
    }

    pub(super) fn adopt(&mut self, attempt: Box<Attempt>) {
        let run = attempt.run;
        let position = self.runs.position(run).expect("only attempts of its own runs are adopted");
        let Entry { launch, ref stored, .. } = self.runs[position];
        let stored = stored.clone();
        let stage = Stage::Running { number: attempt.number, is_adopted: true, stall: None };
        self.attempts.insert(run, launch, position, stage);
        self.requeue(position);
        self.tell_executor(launch, AttemptCommand::Adopt { position, run: stored, attempt });
        if self.interrupt.is_some() {
            self.tell_executor(launch, AttemptCommand::Stop(run, Stop::Gently(None)));
        }
    }

    pub(super) fn stall(&mut self, run: RunKey, wait: Option<Wait>) {
        let Some(attempt) = self.attempts.get_mut(run) else { return };
        if let Stage::Running { stall, .. } = &mut attempt.stage {
            *stall = wait;
        }
        let is_wanted = self.interrupt.is_none() && self.runs[attempt.position].is_open;
        if attempt.is_out_of_reach() && !is_wanted {
            self.release(run);
        }
    }

    /// Tells the screen and the store why runs wait, where that has changed.
    pub(super) fn publish_waits(&mut self) {
        // A run that has its room would be shown as waiting for it.
        let is_starting =
            |own: &OwnAttempt| matches!(own.stage, Stage::Placed(_) | Stage::Committing(_));
        if self.is_finished()
            || self.attempts.count(is_starting) > 0
            || !mem::take(&mut self.are_waits_due)
        {
            return;
        }
        let mut waits = self.waits_for_others.clone();
        waits.extend(self.attempts.iter().filter_map(|(_, attempt)| match &attempt.stage {
            Stage::Running { stall, .. } => stall.clone(),
            _ => None,
        }));
        // Each run in Slurm's queue has a reason of its own, and the next one's will do.
        let is_queued = |stored: &&StoredRun| stored.status.state() == State::Queued;
        let next = self.runs.active().find(is_queued);
        waits.extend(next.and_then(|stored| stored.status.task()).map(Wait::in_slurm));
        waits.extend(self.runs.has_paused().then_some(Wait::Paused));
        for (&key, launch) in &mut self.launches {
            if launch.waits != launch.recorded_waits {
                launch.recorded_waits.clone_from(&launch.waits);
                self.actions.push(Action::RecordWaits(key, launch.waits.clone()));
            }
            waits.extend(launch.waits.values().cloned());
        }
        let waits = Wait::distinct(waits);
        if waits != self.reported_waits {
            self.reported_waits.clone_from(&waits);
            self.report(Report::Waiting(waits));
        }
    }
}
