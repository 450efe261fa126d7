//! Changing a queue, whether its launcher lives or not. What could not take effect is refused.

mod changes;
mod check;
mod loan;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use stoker_backend::Result;
use stoker_engine::Recovery;
use stoker_model::{Amendment, Problem, RunKey, State, StoredRun, count};
use stoker_query::Selector;
use stoker_store::Store;

pub use self::changes::Changes;
pub use self::loan::Loan;
use crate::presets::{change_presets, future_experiments};

pub struct Amended {
    pub runs: usize,
    /// Whose runs that are yet to be made have been changed too.
    pub unmade: BTreeSet<Arc<str>>,
    /// The experiments of the launches whose options have changed, selected or not.
    pub experiments: BTreeSet<Arc<str>>,
    pub notes: Vec<String>,
}

pub fn amend(store: &Store, selector: &Selector, changes: &Changes) -> Result<Amended> {
    let mut runs = selector.runs(store)?;
    runs.retain(|stored| !stored.status.state().has_ended());
    let meant = HashSet::<RunKey>::from_iter(runs.iter().map(|stored| stored.key));
    let unmade = future_experiments(store, selector)?;
    let mut launches = store.requests()?;
    launches.retain(|(launch, keys)| {
        keys.iter().any(|key| meant.contains(key))
            || unmade.iter().any(|(own, _)| *own == launch.key)
    });
    if runs.is_empty() && unmade.is_empty() {
        let hint = "a run that has ended gets its options from the next `stoker run`";
        return Err(Problem::new("no run that is meant is queued or running", hint).into());
    }
    let experiments = check::effects(store, &launches, &meant, changes)?;

    let amendment = changes.of_runs;
    let mut amended = Amended { runs: 0, unmade: BTreeSet::new(), experiments, notes: Vec::new() };
    if changes.is_of_launches() && launches.iter().any(|(launch, _)| launch.options.on_slurm) {
        amended
            .notes
            .push("the runs on Slurm keep their `--jobs`, and Slurm chooses their GPUs".to_owned());
    }
    launches.retain(|(launch, _)| changes.is_of_launches() && !launch.options.on_slurm);
    store.write_each(&launches, |store, (launch, _)| {
        store.set_options(launch.key, &changes.options_of(&store.launch(launch.key)?))
    })?;
    if amendment.is_empty() {
        return Ok(amended);
    }
    amended.unmade =
        change_presets(store, selector, |own| own.amendment = amendment.after(own.amendment))?;
    if !amended.unmade.is_empty() {
        runs = selector.runs(store)?;
    }
    let mut recipes = HashMap::new();
    store.write_each(&runs, |store, StoredRun { key, run, .. }| -> Result<()> {
        let recipe = match recipes.get(&Arc::as_ptr(&run.recipe)) {
            Some(&recipe) => recipe,
            None => store.keep_recipe(&amendment.applied_to(&run.recipe))?,
        };
        recipes.insert(Arc::as_ptr(&run.recipe), recipe);
        amended.runs += usize::from(store.amend(*key, recipe)?);
        Ok(())
    })?;
    amended.notes.extend(pass_on(store, &runs, amendment)?);
    Ok(amended)
}

/// Tells the attempts and the jobs that have the old values. Returns what the user should know.
fn pass_on(store: &Store, runs: &[StoredRun], amendment: Amendment) -> Result<Vec<String>> {
    let in_state = |state| runs.iter().filter(move |own| own.status.state() == state);
    let mut notes = Vec::new();
    if let Some(timeout) = amendment.timeout {
        for StoredRun { run, status, .. } in in_state(State::Running) {
            store.layout().attempt(run.id, status.latest()).request_timeout(timeout)?;
        }
    }
    let running = in_state(State::Running).count();
    if running > 0 && (amendment.priority.is_some() || amendment.memory_mib.is_some()) {
        notes.push(format!(
            "for the {} now running, priority and memory count from the next attempt",
            count(running, "run")
        ));
    }
    if in_state(State::Running).any(|own| own.status.task().is_some()) {
        notes.push("a Slurm job that is running keeps its own time limit, and the `retries` that it was given".to_owned());
    }
    let handed = Vec::from_iter(
        in_state(State::Queued).filter(|own| own.status.task().is_some()).map(|own| own.key),
    );
    if !handed.is_empty() {
        Recovery::default().take_back(store, &handed)?;
        let runs = count(handed.len(), "run");
        notes.push(format!("took {runs} back from Slurm, for a launcher to submit anew; without one, `stoker resume`"));
    }
    Ok(notes)
}
