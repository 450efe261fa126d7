//! Doing what the launcher has decided.

use std::mem;
use std::sync::Arc;

use stoker_backend::{AnyBackend, Result};
use stoker_launcher::{Action, AttemptCommand, Command, Event, OpenAttempt, Report};
use stoker_model::{Code, Hold, LaunchKey, Run, RunEvent, RunKey};
use stoker_store::Transaction;

use super::EventLoop;
use crate::making::MakerSchedule;

impl EventLoop<'_> {
    pub(super) fn act(&mut self, action: Action) -> Result<()> {
        let store = self.store;
        match action {
            Action::Backend(launch, Command::Offer { position, run }) => {
                self.backend(launch).offer(position, run)
            }
            Action::Backend(launch, Command::Retract(run)) => self.backend(launch).retract(run),
            Action::Backend(launch, Command::Dispatch { most }) => {
                let updates = match self.backend(launch) {
                    AnyBackend::Executor(executor) => executor.place(store, launch, most)?,
                    AnyBackend::Cluster(cluster) => cluster.submit(launch)?,
                };
                self.events
                    .extend(updates.into_iter().map(|update| Event::Backend(launch, update)));
            }
            Action::Executor(launch, command) => {
                if let AttemptCommand::Start(..) = command {
                    self.makers.entry(launch).and_modify(MakerSchedule::hurry);
                }
                let AnyBackend::Executor(executor) = self.backend(launch) else {
                    unreachable!("a launch on a cluster owns no attempts");
                };
                executor.execute(command)?;
            }
            Action::Identify(key, run) => self.identify(key, run)?,
            Action::Begin { .. }
            | Action::RecordUsage { .. }
            | Action::Record(..)
            | Action::RecordWaits(..) => self.writes.push(action),
            Action::Survey => self.survey()?,
            Action::Adopt(launch, attempt) => {
                if store.write(|store| store.adopt(&attempt, launch))? {
                    self.events.push_back(Event::Adopted(attempt));
                }
            }
            Action::AskHasSucceeded(experiment) => {
                let has_succeeded = store.has_succeeded(&experiment)?;
                self.events.push_back(Event::HasSucceeded(experiment, has_succeeded));
            }
            Action::ReadRecipe(run) => {
                let stored = store.runs_with_keys(&[run])?.pop();
                self.events
                    .extend(stored.map(|stored| Event::Amended(run, stored.run.recipe.clone())));
            }
            Action::Hold(runs, cause) => {
                let held = || RunEvent::Held(Hold::Breaker(cause.clone()));
                store.write_each(&runs, |store, &run| store.apply(run, held()).map(drop))?;
                for &run in &runs {
                    self.events.push_back(Event::Changed(run, store.status(run)?));
                }
                self.recovery.take_back(store, &runs)?;
            }
            Action::MakeRuns(launch, due) => self.schedule(launch).questions.push(due),
            Action::Report(report) => (self.report)(report),
        }
        Ok(())
    }

    pub(super) fn backend(&mut self, launch: LaunchKey) -> &mut AnyBackend {
        self.backends.get_mut(&launch).expect("each launch has a back end")
    }

    pub(super) fn schedule(&mut self, launch: LaunchKey) -> &mut MakerSchedule {
        self.makers.get_mut(&launch).expect("a launch with unmade runs has a maker")
    }

    /// Writes to the store all that the launcher has asked for. Tells whether there was anything.
    pub(super) fn commit(&mut self) -> Result<bool> {
        let has_writes = !self.writes.is_empty();
        while !self.writes.is_empty() {
            let writes = mem::take(&mut self.writes);
            let answers: Vec<_> = self.store.write(|store| {
                writes.into_iter().map(|action| self.write(store, action)).collect::<Result<_>>()
            })?;
            self.events.extend(answers.into_iter().flatten());
            self.handle_events()?;
        }
        Ok(has_writes)
    }

    /// At once if it is quick to see that nothing has changed. Otherwise on the background thread.
    fn identify(&mut self, key: RunKey, run: Arc<Run>) -> Result<()> {
        let at_hand = self.provenance.try_lock().ok().and_then(|mut own| own.code_at_hand(&run));
        if let Some(code) = at_hand {
            return self.identified(key, code);
        }
        let provenance = self.provenance.clone();
        self.code_thread
            .start(move || (key, provenance.lock().expect("a panic ends the launcher").code(&run)));
        Ok(())
    }

    pub(super) fn identified(&mut self, run: RunKey, code: Result<Code>) -> Result<()> {
        // If that thread is at it again, its next answer brings the warning.
        if let Some(warning) = self.provenance.try_lock().ok().and_then(|mut own| own.warning()) {
            (self.report)(Report::Warning(warning));
        }
        self.events.push_back(match code {
            Err(error) if error.is_host_limit() => Event::NotIdentified(run, error.into()),
            code => Event::Identified(run, code?.into()),
        });
        Ok(())
    }

    fn survey(&mut self) -> Result<()> {
        let waits = Vec::from_iter(self.recovery.keep_up(self.store)?);
        let mut open = Vec::new();
        for attempt in self.store.open_attempts()? {
            let owner = self.store.launch(attempt.owner)?;
            open.push(OpenAttempt { attempt, liveness: owner.liveness(), owner: owner.launcher });
        }
        self.events.push_back(Event::Surveyed(open, waits));
        Ok(())
    }

    /// Returns the event that answers the action, if one does.
    fn write(&self, store: &Transaction, action: Action) -> Result<Option<Event>> {
        match action {
            Action::Begin { launch, run, placement, code } => {
                let may_begin = matches!(&self.backends[&launch], AnyBackend::Executor(own) if own.may_begin(store, run)?);
                let begin = || store.begin_attempt(run, launch, *placement, &code);
                let status = may_begin.then(begin).transpose()?.flatten();
                return Ok(Some(Event::Began(run, status)));
            }
            Action::Record(run, mut end) => {
                // The launcher may hear of a failure before it hears of a `set` that came first.
                if !end.outcome.verdict.is_finish()
                    && let Some(stored) = store.runs_with_keys(&[run])?.pop()
                {
                    end.allowed_retries = stored.run.recipe.retries;
                }
                store.end_attempt(run, *end)?;
                return Ok(Some(Event::Recorded(run)));
            }
            Action::RecordUsage { run, number, usage } => store.set_usage(run, number, *usage)?,
            Action::RecordWaits(launch, waits) => store.set_waits(launch, &waits)?,
            other => unreachable!("`{other}` is no write"),
        }
        Ok(None)
    }
}
