//! The code that commands have frozen since a launch began.
//!
//! The newest command decides a run's code. So a launch that makes runs as it goes never puts its own
//! code back in the place of that.

use std::collections::HashSet;

use stoker_backend::Result;
use stoker_model::{LaunchKey, Recipe, Run, RunKey, StoredRun};
use stoker_plan::Sweep;
use stoker_query::{StudyReader, sweeps_after};
use stoker_store::Store;

use crate::overtaken::Overtaken;

pub struct LaterCode {
    launch: LaunchKey,
    snapshots: HashSet<String>,
    /// The launch's own runs, which have had its code until another gave them theirs.
    own: HashSet<RunKey>,
}

impl LaterCode {
    pub fn since(store: &Store, launch: LaunchKey) -> Result<Self> {
        let sweeps = sweeps_after(store, launch)?;
        let recipes = sweeps.iter().flat_map(Sweep::recipes);
        let snapshots =
            HashSet::from_iter(recipes.filter_map(|own| Some(own.snapshot()?.to_owned())));
        let own = if sweeps.is_empty() { Vec::new() } else { store.request(launch)? };
        Ok(Self { launch, snapshots, own: own.into_iter().collect() })
    }

    /// The stored runs that have later code than these would give them.
    pub fn among(&self, store: &Store, planned: &[Run]) -> Result<Vec<StoredRun>> {
        let mut later = Vec::new();
        for run in planned.iter().filter(|_| !self.snapshots.is_empty()) {
            let stored = store.runs_with_keys(&store.keys_of([run.id].into_iter())?)?;
            later.extend(stored.into_iter().filter(|own| self.is_in(own, &run.recipe)));
        }
        Ok(later)
    }

    /// Whether a run of a study, or one that it proposes, has a result of later code with an edit that
    /// matters. The study's further results would then be out of date from the start.
    pub fn has_replaced(
        &self,
        store: &Store,
        StudyReader { study, design, .. }: &StudyReader,
        proposed: &[Run],
    ) -> Result<bool> {
        if self.snapshots.is_empty() {
            return Ok(false);
        }
        let mut runs =
            [store.runs_of(&study.experiment, 0)?, self.among(store, proposed)?].concat();
        runs.retain(|own| {
            self.is_in(own, design.recipe_for(&own.run))
                && design.locate(&study.setup, &own.run).is_some()
        });
        for own in &mut runs {
            let recipe = design.recipe_for(&own.run).clone().into();
            own.run = Run { recipe, ..Run::clone(&own.run) }.into();
        }
        Ok(!Overtaken::among(store, &runs)?.keys().is_empty())
    }

    fn is_in(&self, stored: &StoredRun, own: &Recipe) -> bool {
        let snapshot = stored.run.recipe.snapshot();
        // An old result may have the very code that a later command compares with.
        let is_asked_since =
            stored.status.queued_by() > self.launch || self.own.contains(&stored.key);
        is_asked_since
            && snapshot != own.snapshot()
            && snapshot.is_some_and(|name| self.snapshots.contains(name))
    }
}
