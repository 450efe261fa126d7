//! The tables of stored runs.

use stoker_backend::Result;
use stoker_model::{Key, Problem, StoredRun};
use stoker_results::{Results, Scope};
use stoker_store::Store;

use crate::versions::mark_versions;

/// A table for each experiment. A run is also in the tables of those of its other experiments that
/// are `wanted`. The runs must have their metrics.
pub fn tables(
    store: &Store,
    runs: &[StoredRun],
    wanted: &dyn Fn(&str) -> bool,
    by: &[Key],
) -> Result<Vec<Results>> {
    let mut all = ranked_tables(store, runs, wanted, by)?;
    mark_versions(store, runs, &mut all)?;
    Ok(all)
}

/// Like [`tables`], but quicker, since the rows are not marked with their code.
pub fn ranked_tables(
    store: &Store,
    runs: &[StoredRun],
    wanted: &dyn Fn(&str) -> bool,
    by: &[Key],
) -> Result<Vec<Results>> {
    let mut shared = store.experiments_of_shared_runs()?;
    shared.values_mut().for_each(|names| names.retain(|name| wanted(name)));
    let has_parents = runs.iter().any(|stored| stored.run.parent.is_some());
    let unsuccessful = &if has_parents { store.unsuccessful()? } else { Vec::new() };
    Ok(stoker_results::tables(runs, &Scope { shared, unsuccessful, by }))
}

/// Leaves out the tables without a goal, and fails if that is all of them.
pub fn keep_rankable(all: &mut Vec<Results>) -> Result<(), Problem> {
    if all.iter().all(|results| results.goal.is_none()) {
        all.iter().try_for_each(|results| results.best(1).map(drop))?;
    }
    all.retain(|results| results.goal.is_some());
    Ok(())
}
