//! Attempts that end, by themselves or because the launcher is interrupted.

use stoker_model::{AttemptEnd, Outcome, Problem, RunKey, Stop, Symptom, Usage, Verdict};

use super::Launcher;
use crate::action::{Action, AttemptCommand, Report};
use crate::attempts::{OwnAttempt, Stage};
use crate::event::{Finished, Interrupt};

impl Launcher {
    pub(super) fn record_usage(&mut self, run: RunKey, usage: Usage) {
        if let Some(&Stage::Running { number, .. }) = self.attempts.get(run).map(|own| &own.stage) {
            self.actions.push(Action::RecordUsage { run, number, usage: usage.into() });
        }
    }

    pub(super) fn record_finished(&mut self, run: RunKey, finished: Finished) {
        let Finished { outcome, mut circumstances, usage } = finished;
        let Some(&OwnAttempt { stage: Stage::Running { number, .. }, position, company, .. }) =
            self.attempts.get(run)
        else {
            return;
        };
        if let Some(usage) = usage {
            self.record_usage(run, usage);
        }
        circumstances.stopped_unasked &= self.interrupt.is_none();
        if outcome.symptom == Some(Symptom::HostLimit) {
            circumstances.throttled = self.meet_host_limit(company, &outcome);
        }

        // After a plain success the next run need not wait, so both can share one commit.
        let is_awaited = self.runs.has_children(run)
            || self.launches.values().any(|launch| launch.sources.has_parent(run));
        let may_change_queue = outcome.verdict != Verdict::Succeeded || is_awaited;
        if let Some(attempt) = self.attempts.get_mut(run) {
            attempt.stage = Stage::Recording { may_change_queue };
        }
        let allowed_retries = self.runs[position].stored.run.recipe.retries;
        self.actions.push(Action::Record(
            run,
            AttemptEnd { number, outcome, circumstances, allowed_retries }.into(),
        ));
        self.wake_all();
    }

    /// Tells whether the run is spared a failure. One that meets the limit all by itself is not.
    fn meet_host_limit(&mut self, company: usize, outcome: &Outcome) -> bool {
        if self.throttle(company) {
            return true;
        }
        let has_not_started = matches!(outcome.verdict, Verdict::NotStarted(_));
        if has_not_started {
            let hint =
                "the runs stay queued; raise the limits (`ulimit -a`), or end other processes";
            self.give_up(Problem::new(format!("the host allows no run: {outcome}"), hint));
        }
        has_not_started
    }

    /// Any other supervisor finds the request by itself, a little later.
    pub(super) fn stop_losing(&mut self, run: RunKey) {
        if let Some(&OwnAttempt { launch, stage: Stage::Running { .. }, .. }) =
            self.attempts.get(run)
        {
            self.tell_executor(launch, AttemptCommand::Wake(run));
        }
    }

    pub(super) fn forget_attempt(&mut self, run: RunKey) {
        if let Some(attempt) = self.attempts.remove(run) {
            self.requeue(attempt.position);
        }
    }

    pub(super) fn wind_down(&mut self, interrupt: Interrupt) {
        // Only runs on the terminal go with it.
        if interrupt == Interrupt::HangUp && !self.launches.values().any(|own| own.options.debug) {
            return;
        }
        let is_repeated = self.interrupt.is_some();
        self.interrupt.get_or_insert(interrupt);
        for launch in Vec::from_iter(self.launches.keys().copied()) {
            self.tell_executor(launch, AttemptCommand::Close);
        }

        let mut running = Vec::new();
        let mut unwanted = Vec::new();
        let mut have_all_had_it = true;
        for (run, attempt) in self.attempts.iter() {
            match attempt.stage {
                Stage::Placed(_) => unwanted.push(run),
                Stage::Running { .. } if attempt.is_out_of_reach() => unwanted.push(run),
                Stage::Running { is_adopted, .. } => {
                    // A run on the terminal has had the Ctrl-C itself, and pdb must survive it.
                    let is_on_terminal =
                        self.launches[&attempt.launch].options.debug && !is_adopted;
                    have_all_had_it &= is_on_terminal && interrupt == Interrupt::CtrlC;
                    running.push((attempt.launch, run));
                }
                Stage::Committing(_) | Stage::Recording { .. } => {}
            }
        }
        unwanted.into_iter().for_each(|run| self.release(run));
        if have_all_had_it {
            return;
        }

        // `timeout` and service managers send TERM twice, so only a person's Ctrl-C is a second one.
        let is_urgent = is_repeated && interrupt == Interrupt::CtrlC;
        let stop = if is_urgent { Stop::Now } else { Stop::Gently(None) };
        running
            .into_iter()
            .for_each(|(launch, run)| self.tell_executor(launch, AttemptCommand::Stop(run, stop)));
        if !is_repeated {
            let text = "stopping the running attempts; Ctrl-C again kills them at once";
            self.report(Report::Note(text.to_owned()));
        }
    }
}
