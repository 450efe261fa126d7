//! Starting and adopting attempts, and seeing them end.

use std::mem;
use std::time::Instant;

use stoker_backend::{Allocation, Result, attempt_spec};
use stoker_launcher::{Finished, Update};
use stoker_model::{
    Attempt, Circumstances, Code, GpuState, MoreRoom, Options, Outcome, RunKey, StoredRun, Usage,
    Verdict,
};
use stoker_supervisor::AttemptSpec;

use crate::backend::LocalBackend;
use crate::measure::ending;
use crate::running::{Link, Placed, RunningAttempt};

impl LocalBackend {
    /// The run must be placed, and its status must have the new attempt.
    pub(crate) fn spec(&self, StoredRun { key, run, status }: &StoredRun) -> Result<AttemptSpec> {
        let Placed { needs, booked, .. } = &self.placed[key];
        let at_once = self.running.len() + self.placed.len();
        let cores = self.share_of_cores(booked.placement.gpus.len(), at_once);
        let is_alone = needs.exclusive || needs.more_room.is_some_and(MoreRoom::is_alone);
        let allocation = Allocation::booked(booked, !is_alone, cores);
        attempt_spec(run, status, &allocation, &self.layout, &self.options)
    }

    /// Hands a committed attempt to its supervisor.
    pub(crate) fn start(
        &mut self,
        stored @ StoredRun { key, run, status }: &StoredRun,
        code: Code,
    ) -> Result<()> {
        let spec = match self.placed.get_mut(key).and_then(|placed| placed.claimed.take()) {
            Some(spec) => spec,
            None => AttemptSpec { code: Some(code), ..self.spec(stored)? },
        };
        let Placed { start, needs, booked, supervisor, states, .. } =
            self.placed.remove(key).expect("only placed runs are started");
        if let Some(lease) = booked.lease.as_ref().filter(|_| needs.gpus > 0) {
            self.booker.scheduler.started(&start, run, needs, lease.name.clone(), &states);
        }
        supervisor.assign(&spec, booked.lease.as_ref());
        let attempt = RunningAttempt {
            position: start.run,
            id: run.id,
            experiment: run.experiment.clone(),
            number: status.latest(),
            folder: spec.folder,
            placement: booked.placement,
            since: Instant::now(),
            link: Link::Own(supervisor),
            usage: Usage::default(),
            stall: None,
        };
        self.watch(*key, attempt);
        Ok(())
    }

    /// The cores for one run, if as many run side by side as can be expected to.
    fn share_of_cores(&self, gpus: usize, at_once: usize) -> usize {
        let Options { jobs, max_gpus, debug, .. } = self.options;
        let usable = self.admission.allowed.uuids.len().min(max_gpus.unwrap_or(usize::MAX));
        let fitting = usable.checked_div(gpus).unwrap_or(self.cores);
        let most = if debug { 1 } else { jobs.unwrap_or(usize::MAX) };
        self.cores / fitting.min(most).min(self.size).max(at_once)
    }

    pub(crate) fn adopt(&mut self, position: usize, stored: &StoredRun, attempt: Attempt) {
        let Attempt { id, number, placement, usage, .. } = attempt;
        let usage = usage.unwrap_or_default();
        if let Some((_, booking)) = placement.booking.clone().filter(|_| !placement.gpus.is_empty())
        {
            let needs = self.needs(&stored.run, stored.status.retries().more_room);
            self.booker.scheduler.adopted(position, &stored.run, needs, booking, usage.clone());
        }
        let since = Instant::now();
        let folder = self.layout.attempt(id, number);
        let link = Link::LookAt(since);
        let experiment = stored.run.experiment.clone();
        let attempt = RunningAttempt {
            position,
            id,
            experiment,
            number,
            folder,
            placement,
            since,
            link,
            usage,
            stall: None,
        };
        self.watch(stored.key, attempt);
    }

    fn watch(&mut self, key: RunKey, attempt: RunningAttempt) {
        let is_on_gpus = !attempt.placement.gpus.is_empty();
        self.running.insert(key, attempt);
        if is_on_gpus {
            self.wants_polls = true;
            self.next_poll = self.next_poll.min(Instant::now() + self.poll_interval());
        }
    }

    /// Looks at the attempts that may have ended. Those that give no sign count if `is_due`.
    pub(crate) fn check_attempts(&mut self, is_due: bool) -> Result<Vec<Update>> {
        let descriptors: Vec<_> =
            self.running.values().filter_map(RunningAttempt::descriptor).collect();
        let mut ready = stoker_host::ready(&descriptors)?.into_iter();
        let mut updates = Vec::new();
        let mut ended = Vec::new();
        for (&key, attempt) in &mut self.running {
            let may_have_ended = match attempt.descriptor() {
                Some(_) => ready.next() == Some(true),
                None => attempt.next_look().map_or(is_due, |time| time <= Instant::now()),
            };
            if may_have_ended && let Some(outcome) = attempt.check(&mut self.pool)? {
                ended.push((key, outcome));
            } else if may_have_ended || is_due {
                let stall = attempt.present_stall();
                if mem::replace(&mut attempt.stall, stall.clone()) != stall {
                    updates.push(Update::Stalled(key, stall));
                }
            }
        }
        for (key, outcome) in ended {
            let attempt = self.running.remove(&key).expect("it has just been checked");
            let finished = self.finish(&attempt, outcome);
            updates.extend(
                finished.usage.as_ref().and_then(|usage| self.unbooked_gpus.warn(&attempt, usage)),
            );
            updates.push(Update::Ended(key, finished.into()));
        }
        Ok(updates)
    }

    /// Adds what else is known of an attempt's end, and what it was measured to use.
    fn finish(&mut self, attempt: &RunningAttempt, outcome: Outcome) -> Finished {
        let gpus = &attempt.placement.gpus;
        let may_blame_gpu = !gpus.is_empty() && outcome.verdict != Verdict::Succeeded;
        let states = (may_blame_gpu && self.machine.read().is_ok())
            .then(|| self.machine.states(&self.machine.ledger().glance().unwrap_or_default()));
        let is_one_gone = |states: &Vec<GpuState>| {
            gpus.iter().any(|placed| !states.iter().any(|state| state.gpu.uuid == placed.uuid))
        };
        let circumstances = Circumstances {
            gpu_lost: states.as_ref().is_some_and(is_one_gone),
            superseded: self.layout.attempt(attempt.id, attempt.number + 1).path().exists(),
            stopped_unasked: outcome.verdict == Verdict::Stopped
                && attempt.folder.requested_stop().is_none(),
            ..Circumstances::default()
        };
        let states = states.unwrap_or_default();
        let usage = self.booker.scheduler.ended(attempt.position, ending(&outcome), &states);
        Finished { outcome, circumstances, usage }
    }
}
