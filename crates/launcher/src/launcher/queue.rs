//! Keeping each back end's queue in step with the store.

use std::sync::Arc;

use stoker_model::{Hold, LaunchKey, Recipe, RunKey, State, Status};

use super::Launcher;
use crate::action::{Action, AttemptCommand, Command, Report};
use crate::attempts::OwnAttempt;
use crate::event::Batch;
use crate::runs::Entry;

impl Launcher {
    pub(super) fn add(
        &mut self,
        launch: LaunchKey,
        Batch { mut runs, unmade, parents, slots }: Batch,
    ) {
        let sources = &mut self.launch(launch).sources;
        for unmade in unmade {
            match unmade.parent.map(|id| parents.get(&id)) {
                None => {
                    let slots = slots[&unmade.position];
                    sources.add_search(unmade, slots);
                }
                Some(Some((parent, status))) => sources.add_follow_up(unmade, *parent, status),
                Some(None) => {}
            }
        }
        runs.retain(|stored| {
            if let Some(position) = self.runs.reopen(stored) {
                self.launch(launch).sources.add_run(&stored.run.experiment, position);
                self.change(stored.key, Some(stored.status.clone()));
            }
            let parent = stored.run.parent.as_ref().and_then(|parent| parents.get(&parent.id));
            let position = self.runs.add(launch, stored.clone(), parent);
            let Some(position) = position else { return false };
            self.launch(launch).sources.add_run(&stored.run.experiment, position);
            self.requeue(position);
            true
        });
        self.report(Report::Added(runs));
        self.hold_broken();
    }

    pub(super) fn change(&mut self, run: RunKey, status: Option<Status>) {
        for launch in self.launches.values_mut() {
            launch.sources.update_parent(run, status.as_ref());
        }
        for child in self.runs.update_parent(run, status.as_ref()) {
            self.requeue(child);
        }
        let before = self.runs.position(run).map(|position| &self.runs[position].stored.status);
        let revision = before.map(Status::revision);
        let was_running = before.is_some_and(|before| before.state() == State::Running);
        let was_behind_breaker = matches!(before.and_then(Status::hold), Some(Hold::Breaker(_)));
        let Some(position) = self.runs.update(run, status) else { return };
        let launch = self.runs[position].launch;
        let stored = self.runs[position].stored.clone();
        let status = &stored.status;
        self.report(Report::Changed(run, status.clone()));

        if status.usage().is_some() && status.outcome().is_some() {
            self.tell_executor(launch, AttemptCommand::Learn(stored.clone()));
        }
        if status.state().has_ended() {
            self.launches.values_mut().for_each(|launch| launch.sources.wake_searches());
        }
        // A child in Slurm's queue can wait on its parent's job, once that has a number.
        if status.task().is_some() {
            self.wake_all();
        }
        if status.state().has_ended()
            && self.attempts.get(run).is_some_and(OwnAttempt::is_out_of_reach)
        {
            self.release(run);
        }
        self.requeue(position);

        if revision != Some(status.revision()) {
            self.actions.push(Action::ReadRecipe(run));
        }
        self.observe(launch, &stored, was_behind_breaker);
        if was_running && status.is_free() {
            self.hold_broken();
        }
    }

    /// Takes the limits, and the code of a later `run`. The rest of the recipe may be for another
    /// launcher's environment.
    pub(super) fn amend(&mut self, run: RunKey, new: &Recipe) {
        let Some(position) = self.runs.position(run) else { return };
        let own = Arc::make_mut(&mut self.runs[position].stored.run);
        let Recipe { priority, memory_mib, timeout, retries, frozen, wiring, .. } = new.clone();
        let old = Recipe::clone(&own.recipe);
        own.recipe =
            Recipe { priority, memory_mib, timeout, retries, frozen, wiring, ..old }.into();
        self.requeue(position);
    }

    /// Offers a run to its back end as it now stands, or takes the offer back.
    pub(super) fn requeue(&mut self, position: usize) {
        let Entry { launch, is_open, is_offered, ref stored, .. } = self.runs[position];
        // A back end whose jobs begin the attempts also makes them wait for their parents.
        let is_held = self.launches[&launch].owns_attempts && self.runs.is_held_by_parent(position);
        let may_start = is_open
            && stored.status.is_free()
            && !is_held
            && self.attempts.get(stored.key).is_none();
        let command = match (may_start, is_offered) {
            (true, _) => Command::Offer { position, run: stored.clone() },
            (false, true) => Command::Retract(stored.key),
            (false, false) => return,
        };
        self.runs[position].is_offered = may_start;
        self.launch(launch).may_start = true;
        self.command(launch, command);
    }

    /// Leaves these queued runs, and all after them, to a later launcher.
    pub(super) fn set_aside(&mut self, is_meant: impl Fn(&Entry) -> bool) {
        let (meant, all) = self
            .runs
            .set_aside(|entry| is_meant(entry) && self.attempts.get(entry.stored.key).is_none());
        all.into_iter().for_each(|position| self.requeue(position));
        for &position in &meant {
            let (launch, run) =
                (self.runs[position].launch, self.runs[position].stored.run.clone());
            self.launch(launch).sources.set_aside(&run.experiment, true);
        }
    }
}
