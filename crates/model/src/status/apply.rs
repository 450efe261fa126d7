//! Everything that can happen to a run, and what each does to it.

use std::sync::Arc;

use compact_str::CompactString;

use super::life::{EndedAttempt, Hold, Life, Numbering, StartedAttempt, Status};
use super::reason::Reason;
use super::retry::{Circumstances, Failure, RetryCounts, Ruling};
use crate::keys::LaunchKey;
use crate::outcome::{Cause, Outcome, Verdict};
use crate::slurm::Task;
use crate::state::State;
use crate::summary::Summary;
use crate::usage::Usage;

#[derive(Clone, Debug, PartialEq)]
pub enum RunEvent {
    /// A launch asks for the run. With `rerun`, it starts afresh in an empty folder.
    Requested {
        launch: LaunchKey,
        rerun: bool,
    },
    /// It was stopped early for a reason that no longer holds, and goes on in its folder.
    Revived(LaunchKey),
    /// A launcher has committed an attempt.
    Began(StartedAttempt),
    Measured {
        number: u32,
        usage: Usage,
    },
    Ended(AttemptEnd),
    MetricsRead {
        number: u32,
        summary: Summary,
    },
    /// What its newest attempt has read has changed, and the user says that this does not matter.
    Kept {
        version: CompactString,
    },
    /// A launch has asked for its result, and so has gone back to its version.
    Reused(LaunchKey),
    Cancelled,
    /// It has ended without a result, and its sweep is not to ask for it again.
    Dropped,
    Held(Hold),
    Released,
    /// Its recipe has been changed.
    Amended,
    /// Its parent has ended in this state, which is not success.
    ParentEnded(State),
    /// Its parent is to be trained again, and may or may not make its checkpoint once more.
    ParentReplaced,
    /// A run that it comes after has a new result, so its own earlier result is of a model that is gone.
    AncestorFinished,
    /// Its files are about to be deleted.
    Removed,
    /// Slurm is given the run.
    Submitted(Task),
    /// More is known of the task that has it.
    TaskChanged(Task),
    /// Its job has begun an attempt, which no launcher could have refused.
    BeganInJob(StartedAttempt),
    /// Slurm has it no longer. `is_voided` says that its next number was given up to make sure.
    TakenBack {
        is_voided: bool,
    },
    /// Its job ended without beginning it, and another job would do no better.
    GivenUp(Reason),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptEnd {
    pub number: u32,
    pub outcome: Outcome,
    pub circumstances: Circumstances,
    /// The run's `retries` key.
    pub allowed_retries: u32,
}

impl Status {
    /// The status after `event`, or `None` if the event means nothing in this state. That is usual:
    /// several processes may report one event, or report it late.
    pub fn apply(&self, event: RunEvent) -> Option<Self> {
        let last = || self.last().cloned();
        let with_life = |life| Self { life, ..self.clone() };
        let has_task = self.task.is_some();
        let with_hold = |hold: Option<Hold>| Self { hold: hold.map(Arc::new), ..self.clone() };
        let mut next = match (event, self.state()) {
            (RunEvent::Requested { launch, rerun }, _) => self.request(launch, rerun)?,
            (RunEvent::Revived(launch), State::Stopped) if !has_task => Self {
                queued_by: launch,
                retries: RetryCounts::default(),
                ..with_life(Life::Queued { reason: None, last: last() })
            },

            (RunEvent::Began(attempt), _) if self.is_free() => self.begin(attempt),
            (RunEvent::BeganInJob(_), State::Running | State::Succeeded | State::Stopped) => {
                return None;
            }
            (RunEvent::BeganInJob(attempt), _) if has_task => self.begin(attempt),
            (RunEvent::Ended(end), _) if end.number == self.latest() => self.end(end)?,

            (RunEvent::Measured { number, usage }, _) => {
                self.amend(number, |attempt| attempt.usage = Some(usage.into()))?
            }
            (RunEvent::MetricsRead { number, summary }, _) => {
                self.amend(number, |attempt| attempt.metrics = Some(summary))?
            }

            (RunEvent::Reused(queued_by), State::Succeeded | State::Stopped) => {
                Self { queued_by, ..self.clone() }
            }
            (RunEvent::Kept { version }, _) => {
                let mut next = self.clone();
                Arc::make_mut(next.last_mut()?).outcome.version = Some(version);
                next
            }

            (RunEvent::Cancelled, State::Queued) => {
                with_life(Life::Cancelled { reason: Reason::Cancelled, last: last() })
            }
            (RunEvent::Cancelled, State::Running) => with_life(Life::Running {
                attempt: self.attempt()?.clone().into(),
                is_cancelling: true,
            }),
            (RunEvent::Dropped, State::Cancelled | State::Failed | State::Skipped)
                if !self.is_spared() =>
            {
                with_life(Life::Cancelled { reason: Reason::Dropped, last: last() })
            }
            (RunEvent::Held(Hold::Paused), State::Queued | State::Running) if !self.is_paused() => {
                with_hold(Some(Hold::Paused))
            }
            (RunEvent::Held(hold), State::Queued) if self.hold.is_none() => with_hold(Some(hold)),
            (RunEvent::Released, _) if self.hold.is_some() => with_hold(None),
            (RunEvent::Amended, State::Queued | State::Running) => {
                Self { revision: self.revision.wrapping_add(1), ..self.clone() }
            }
            (RunEvent::ParentEnded(state), State::Queued) => {
                with_life(Life::Skipped { reason: Reason::Parent(state), last: last() })
            }
            (RunEvent::ParentReplaced, State::Queued) if !has_task => {
                with_life(Life::Skipped { reason: Reason::ParentReplaced, last: last() })
            }
            (RunEvent::AncestorFinished, _) if self.earlier.is_some() => {
                let previous = self.earlier.as_deref().map(Self::without_past);
                Self { earlier: None, previous, ..self.clone() }
            }
            (RunEvent::Removed, state) if state.has_ended() => Self {
                earlier: None,
                ..with_life(Life::Cancelled { reason: Reason::PartlyRemoved, last: last() })
            },

            (RunEvent::Submitted(task), _) if self.is_free() => {
                Self { task: Some(task.into()), ..self.clone() }
            }
            (RunEvent::TaskChanged(task), _) if has_task => {
                Self { task: Some(task.into()), ..self.clone() }
            }
            (RunEvent::TakenBack { is_voided }, _) if has_task => {
                let voided = if is_voided { self.next() } else { self.numbering.voided };
                Self {
                    task: None,
                    numbering: Numbering { voided, ..self.numbering },
                    ..self.clone()
                }
            }
            (RunEvent::GivenUp(reason), State::Queued) => with_life(match reason {
                Reason::JobCancelled | Reason::JobVanished { .. } => {
                    Life::Cancelled { reason, last: last() }
                }
                _ => Life::Failed { reason, last: last() },
            }),

            _ => return None,
        };
        if next.state().has_ended() {
            next.hold = None;
        }
        Some(next)
    }

    /// [`Status::apply`] in place, for a copy in memory. Tells whether the event meant anything.
    pub fn update(&mut self, event: RunEvent) -> bool {
        self.apply(event).map(|next| *self = next).is_some()
    }

    /// How to count a run that has been removed from the store since this status was read.
    pub fn as_removed(&self) -> Self {
        let life = Life::Cancelled { reason: Reason::Cancelled, last: self.last().cloned() };
        Self { life, task: None, ..self.clone() }
    }

    fn request(&self, launch: LaunchKey, rerun: bool) -> Option<Self> {
        let state = self.state();
        let has_folder = self.latest() > self.replaced();
        if rerun && has_folder && state != State::Running && self.task.is_none() {
            let numbering = Numbering { attempts: 0, replaced: self.latest(), ..self.numbering };
            let queued_by = if state.has_ended() { launch } else { self.queued_by };
            let hold = self.hold.clone().filter(|_| self.is_paused());
            let finished = self.has_finished().then(|| Arc::new(self.clone()));
            let earlier = finished.or_else(|| self.earlier.clone());
            let revision = self.revision;
            return Some(Self { numbering, queued_by, hold, earlier, revision, ..Self::default() });
        }
        // Whoever runs the sweep again has mended it. A pause is the user's own word, and stays.
        if let Some(Hold::Breaker(_)) = self.hold() {
            return Some(Self { hold: None, ..self.clone() });
        }
        let is_dropped = self.reason() == Some(&Reason::Dropped) && !rerun;
        (state.has_ended() && !is_dropped && !matches!(state, State::Succeeded | State::Stopped))
            .then(|| Self {
                life: Life::Queued { reason: None, last: self.last().cloned() },
                retries: RetryCounts::default(),
                queued_by: launch,
                ..self.clone()
            })
    }

    fn begin(&self, attempt: StartedAttempt) -> Self {
        let is_cancelling = self.state() == State::Cancelled;
        Self {
            life: Life::Running { attempt: attempt.into(), is_cancelling },
            numbering: Numbering {
                attempts: self.attempts() + 1,
                latest: self.next(),
                ..self.numbering
            },
            ..self.clone()
        }
    }

    fn end(&self, end: AttemptEnd) -> Option<Self> {
        let Life::Running { attempt, is_cancelling } = &self.life else { return None };
        let AttemptEnd { outcome, circumstances, allowed_retries, .. } = end;
        let mut next = self.clone();
        next.numbering.attempts -= u32::from(outcome.verdict == Verdict::Void);
        if let Some(task) = &mut next.task {
            Arc::make_mut(task).wait = None;
        }

        let ended = Arc::new(EndedAttempt { started: StartedAttempt::clone(attempt), outcome });
        let last = Some(ended.clone());
        let requeue = |reason| Life::Queued { reason, last: Some(ended.clone()) };
        next.life = match ended.outcome.verdict {
            _ if circumstances.superseded && !is_cancelling => requeue(None),
            Verdict::Succeeded => Life::Succeeded { last: ended },
            _ if *is_cancelling => Life::Cancelled { reason: Reason::Cancelled, last },
            Verdict::StoppedEarly(_) => Life::Stopped { last: ended },
            // It is the worker that was cancelled, and others may go on.
            Verdict::Slurm(Cause::Cancelled) if attempt.placement.is_in_worker() => {
                requeue(Some(Reason::Outcome))
            }
            Verdict::Slurm(Cause::Cancelled) => Life::Cancelled { reason: Reason::Outcome, last },
            Verdict::Slurm(Cause::Preempted | Cause::Requeued) => requeue(Some(Reason::Outcome)),
            Verdict::Stopped if !circumstances.stopped_unasked => {
                requeue(Some(Reason::Interrupted))
            }
            _ => {
                let failure = Failure {
                    placement: &attempt.placement,
                    usage: attempt.usage.as_deref(),
                    outcome: &ended.outcome,
                    circumstances,
                };
                match next.retries.count(&failure, allowed_retries) {
                    Ruling::Retry(reason) => requeue(Some(reason)),
                    Ruling::Fail(reason) => Life::Failed { reason, last },
                }
            }
        };
        if matches!(next.state(), State::Succeeded | State::Stopped)
            && let Some(earlier) = next.earlier.take()
        {
            next.previous = match earlier.version() == next.version() {
                true => earlier.previous.clone(),
                false => Some(earlier.without_past()),
            };
        }
        Some(next)
    }

    /// Adds to what is known of attempt `number`, if that is still the newest, or the earlier result.
    fn amend(&self, number: u32, change: impl FnOnce(&mut StartedAttempt)) -> Option<Self> {
        if let Some(earlier) = self.earlier.as_ref().filter(|own| own.latest() == number) {
            return Some(Self {
                earlier: Some(earlier.amend(number, change)?.into()),
                ..self.clone()
            });
        }
        let mut next = (number == self.latest()).then(|| self.clone())?;
        match &mut next.life {
            Life::Running { attempt, .. } => change(Arc::make_mut(attempt)),
            _ => change(&mut Arc::make_mut(next.last_mut()?).started),
        }
        Some(next)
    }

    fn without_past(&self) -> Arc<Self> {
        Self { previous: None, ..self.clone() }.into()
    }

    fn last_mut(&mut self) -> Option<&mut Arc<EndedAttempt>> {
        match &mut self.life {
            Life::Running { .. } => None,
            Life::Succeeded { last } | Life::Stopped { last } => Some(last),
            Life::Queued { last, .. }
            | Life::Failed { last, .. }
            | Life::Cancelled { last, .. }
            | Life::Skipped { last, .. } => last.as_mut(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::life::{StartedAttempt, Status};
    use super::super::retry::Circumstances;
    use super::*;
    use crate::outcome::{Outcome, Symptom, Verdict};
    use crate::placement::Placement;
    use crate::slurm::Task;
    use crate::state::State;
    use crate::usage::Usage;

    fn begun(status: &Status, port: Option<u16>) -> Status {
        let placement = Placement { port, ..Placement::default() };
        status.apply(RunEvent::Began(StartedAttempt { placement, ..Default::default() })).unwrap()
    }

    fn end(number: u32, outcome: &Outcome) -> RunEvent {
        RunEvent::Ended(AttemptEnd {
            number,
            outcome: outcome.clone(),
            circumstances: Circumstances::default(),
            allowed_retries: 1,
        })
    }

    /// How many attempts a run with one retry gets, if all end alike.
    fn attempts(outcome: &Outcome, port: Option<u16>) -> u32 {
        let mut status = Status::default();
        while status.state() == State::Queued {
            status = begun(&status, port).apply(end(status.next(), outcome)).unwrap();
        }
        status.latest()
    }

    #[test]
    fn only_a_runs_own_failures_spend_retries_and_no_kind_is_endless() {
        let with = |symptom| Outcome { symptom: Some(symptom), ..Outcome::bare(Verdict::Exited) };
        assert_eq!(attempts(&Outcome::bare(Verdict::TimedOut), None), 2);
        assert_eq!(attempts(&with(Symptom::PortTaken), None), 2);
        assert_eq!(attempts(&with(Symptom::PortTaken), Some(1)), 5);
        assert_eq!(attempts(&with(Symptom::HostLimit), None), 2);
        assert_eq!(attempts(&Outcome::bare(Verdict::Lost), None), 26);
    }

    #[test]
    fn a_cancel_that_comes_too_late_does_not_undo_a_success() {
        for (verdict, state) in
            [(Verdict::Succeeded, State::Succeeded), (Verdict::Exited, State::Cancelled)]
        {
            let cancelling = begun(&Status::default(), None).apply(RunEvent::Cancelled).unwrap();
            let ended = cancelling.apply(end(1, &Outcome::bare(verdict))).unwrap();
            assert_eq!((ended.state(), ended.is_cancelling()), (state, false));
        }
    }

    #[test]
    fn news_of_an_earlier_attempt_changes_nothing() {
        let lost = end(1, &Outcome::bare(Verdict::Lost));
        let queued = begun(&Status::default(), None).apply(lost.clone()).unwrap();
        let second = begun(&queued, None);
        assert_eq!(queued.apply(lost.clone()), None);
        assert_eq!(second.apply(lost), None);
        assert_eq!(second.apply(RunEvent::Measured { number: 1, usage: Usage::default() }), None);
    }

    #[test]
    fn only_its_job_begins_a_run_that_slurm_has_and_a_cancel_is_remembered() {
        let submitted = Status::default().apply(RunEvent::Submitted(Task::default())).unwrap();
        assert_eq!(submitted.apply(RunEvent::Began(StartedAttempt::default())), None);
        let cancelled = submitted.apply(RunEvent::Cancelled).unwrap();
        assert!(
            cancelled
                .apply(RunEvent::BeganInJob(StartedAttempt::default()))
                .unwrap()
                .is_cancelling()
        );
    }
}
