//! The runs of a plan whose results, or checkpoints, come from something that has changed since.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use stoker_command::{Render, Setting};
use stoker_host::Context;
use stoker_model::{
    Edit, Outcome, Plan, Reason, Run, RunEvent, RunId, State, StoredRun, Version, is_timing,
};
use stoker_store::{Result, Store, Transaction};

use crate::shelf::Shelf;
use crate::source_names::SourceNames;
use crate::versions::Versions;

#[derive(Default)]
pub struct Outdated {
    /// Each with its version, and the present content of what has changed in that.
    changed: Vec<(StoredRun, Arc<Version>, Arc<Version>)>,
    /// Whether some are from before programs were read, and did not get what they would get now.
    pub is_rewired: bool,
    /// The goal of some, if it is a time or a speed that they measured beside other runs.
    pub disturbed_goal: Option<String>,
    /// Those, and the runs of the plan that come after them.
    pub ids: HashSet<RunId>,
    /// How many more are not done again, since the sweep chooses its runs anew.
    pub dropped: usize,
    /// How long the last attempts of all these took.
    pub work: Duration,
}

impl Outdated {
    /// Those of a plan, which loses the runs that only an earlier version has needed.
    pub fn of_plan(store: &Store, plan: &mut Plan) -> Result<Self> {
        let mut outdated = Self::among(store, &plan.runs)?;
        let dropped = plan.drop_optional(&outdated.ids);
        outdated.ids.retain(|id| !dropped.contains(id));
        Ok(Self { dropped: dropped.len(), ..outdated })
    }

    pub fn among(store: &Store, planned: &[Run]) -> Result<Self> {
        let keys = store.keys_of(planned.iter().map(|run| run.id))?;
        Self::as_read(store, store.runs_with_keys(&keys)?, planned)
    }

    /// It goes by `stored`, whatever has become of those runs since they were read.
    pub fn as_read(store: &Store, mut stored: Vec<StoredRun>, planned: &[Run]) -> Result<Self> {
        let by_id = HashMap::<RunId, &Run>::from_iter(planned.iter().map(|run| (run.id, run)));
        stored.retain(|StoredRun { status, .. }| {
            status.state() != State::Running
                && status.outcome().is_some()
                && status.reason() != Some(&Reason::Dropped)
        });
        let (mut versions, mut outdated) = (Versions::new(store), Self::default());
        let mut names = SourceNames::new(store.layout());
        for own in &stored {
            let planned = by_id[&own.run.id];
            if planned.recipe.revision.is_some()
                && let Some(code) = store.code(own.key, &own.status)?
                && names.are_alike(&code, planned) == Some(false)
            {
                outdated.ids.insert(own.run.id);
            }
            if lacked_wiring(&own.run, planned, store.layout().runs_dir()) {
                outdated.is_rewired = true;
                outdated.ids.insert(own.run.id);
            }
            let goal = planned.recipe.metrics.goal.as_ref();
            if let Some(goal) =
                goal.filter(|goal| own.status.has_shared_gpu() && is_timing(&goal.metric))
            {
                outdated.disturbed_goal = Some(goal.metric.clone());
                outdated.ids.insert(own.run.id);
            }
            let changes = versions.changes(own, planned)?;
            if let Some(version) =
                versions.of(own.key, &own.run, &own.status)?.filter(|_| !changes.0.is_empty())
            {
                outdated.ids.insert(own.run.id);
                outdated.changed.push((own.clone(), version, changes));
            }
        }
        // A run that is done again may prepare anew the data that the others have read.
        let experiments = HashSet::<_>::from_iter(
            outdated.changed.iter().map(|(own, ..)| own.run.experiment.clone()),
        );
        let mut missing = HashMap::new();
        for own in stored.iter().filter(|own| experiments.contains(&own.run.experiment)) {
            let Some(version) = versions.of(own.key, &own.run, &own.status)? else { continue };
            let gone = missing
                .entry(Arc::as_ptr(&version))
                .or_insert_with(|| Arc::new(versions.missing(&version)));
            if !gone.0.is_empty() && outdated.ids.insert(own.run.id) {
                outdated.changed.push((own.clone(), version, gone.clone()));
            }
        }
        let touched = Vec::from_iter(
            stored.iter().filter(|own| own.run.lineage().any(|id| outdated.ids.contains(&id))),
        );
        outdated.ids.extend(touched.iter().map(|own| own.run.id));
        outdated.work =
            touched.iter().filter_map(|own| own.status.outcome().and_then(Outcome::took)).sum();
        Ok(outdated)
    }

    /// The files and variables that have changed.
    pub fn names(&self) -> BTreeSet<&String> {
        let mut seen = HashSet::new();
        let distinct =
            self.changed.iter().filter(|(.., changes)| seen.insert(Arc::as_ptr(changes)));
        distinct.flat_map(|(.., changes)| changes.0.keys()).collect()
    }

    /// Makes the runs count as if they had read what is there now.
    pub fn keep(&self, store: &Transaction) -> Result<()> {
        let layout = store.layout();
        let mut names = HashMap::new();
        for (StoredRun { key, run, status }, version, changes) in &self.changed {
            if let Entry::Vacant(new) = names.entry(Arc::as_ptr(changes)) {
                let present =
                    Version(version.0.clone().into_iter().chain(changes.0.clone()).collect());
                let name = Shelf::of(layout).keep(&present).at(&layout.versions_dir())?;
                new.insert(name);
            }
            // Another launcher may have started it again meanwhile.
            if store.status(*key)?.is_some_and(|now| now.latest() == status.latest()) {
                store.apply(
                    *key,
                    RunEvent::Kept { version: names[&Arc::as_ptr(changes)].as_str().into() },
                )?;
            }
            if !status.is_done() {
                _ = File::create(layout.attempt(run.id, status.latest()).kept_mark());
            }
        }
        Ok(())
    }
}

/// Whether a run that was given its options blindly, or by a style, has missed a parameter, or has
/// had a fixed seed in place of its own.
fn lacked_wiring(stored: &Run, planned: &Run, runs_dir: &str) -> bool {
    let Some(wiring) = planned.recipe.wiring.as_ref() else { return false };
    if stored
        .recipe
        .wiring
        .as_ref()
        .is_some_and(|own| !own.inquiry.has_style || wiring.inquiry.has_style)
    {
        return false;
    }
    let seed = wiring.inquiry.seed.as_ref();
    let matters = |edit: &Edit| match edit.value.as_ref().map(|(key, _)| key) == seed {
        true => !edit.range.is_empty() && stored.recipe.wiring.is_none(),
        false => true,
    };
    let words = |run: &Run| {
        let mut unseeded = Run { recipe: run.recipe.clone(), ..planned.clone() };
        unseeded.params.retain(|key, _| Some(key) != seed);
        unseeded.render(&Setting::preview(runs_dir, 1)).ok().map(|own| own.argv)
    };
    let mut edits = wiring.files.iter().flat_map(|file| &file.edits);
    edits.any(|edit| edit.is_needed && matters(edit)) || words(stored) != words(planned)
}
