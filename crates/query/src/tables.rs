//! The tables of stored runs.

use std::borrow::Cow;
use std::collections::HashMap;

use stoker_backend::Result;
use stoker_model::{Problem, StoredRun, masked};
use stoker_results::{Caveat, Results, Scope};
use stoker_secrets::Masker;
use stoker_store::Store;
use stoker_version::Versions;

use crate::changes::{borrowed_data, changes_between};
use crate::searches::latest_searches;
use crate::versions::versions_of;

/// A table for each experiment. A run is also in the tables of those of its other experiments that
/// are `wanted`. The runs must have their metrics.
pub fn tables(
    store: &Store,
    runs: &[StoredRun],
    wanted: &dyn Fn(&str) -> bool,
    splits_seeds: bool,
) -> Result<Vec<Results>> {
    let mut versions = Versions::new(store);
    let standing = Vec::from_iter(runs.iter().map(StoredRun::standing));
    let mut all = tabulate(store, &mut versions, &standing, wanted, splits_seeds)?;
    let masker = Masker::of_environment();
    let by_key = HashMap::<_, _>::from_iter(standing.iter().map(|own| (own.key, own)));
    for results in &mut all {
        let of_rows = results.rows.iter_mut().flat_map(|row| [&mut row.params, &mut row.chosen]);
        for params in of_rows.chain([&mut results.fixed, &mut results.setup]) {
            if let Cow::Owned(shown) = masked(params, &masker) {
                *params = shown;
            }
        }
        let ranked = results.ranked_rows().flat_map(|row| &row.members);
        let files = versions.edited_sources(ranked.map(|key| by_key[key].as_ref()))?;
        results.caveats.extend((!files.is_empty()).then_some(Caveat::CodeEdited { files }));
        results.verdict = results.judge();
        if let Some(verdict) = results.verdict.as_mut().filter(|_| !results.revisions.is_empty())
            && let Some(rival) = &verdict.rival
        {
            verdict.changes = changes_between(store, rival.runs)?;
            let own =
                Vec::from_iter(runs.iter().filter(|own| own.run.experiment == results.experiment));
            results.caveats.extend(borrowed_data(store, &own, rival.runs)?);
        }
    }
    Ok(all)
}

/// Like [`tables`], but not for showing, since no secret is masked.
pub fn ranked_tables<'a>(
    store: &Store,
    runs: impl IntoIterator<Item = &'a StoredRun>,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Results>> {
    let standing = Vec::from_iter(runs.into_iter().map(StoredRun::standing));
    tabulate(store, &mut Versions::new(store), &standing, wanted, false)
}

fn tabulate(
    store: &Store,
    versions: &mut Versions,
    runs: &[Cow<StoredRun>],
    wanted: &dyn Fn(&str) -> bool,
    splits_seeds: bool,
) -> Result<Vec<Results>> {
    let mut shared = store.experiments_of_shared_runs()?;
    shared.values_mut().for_each(|names| names.retain(|name| wanted(name)));
    let has_parents = runs.iter().any(|stored| stored.run.parent.is_some());
    let troubled = if has_parents { store.troubled_runs()? } else { Vec::new() };
    let troubled = &Vec::from_iter(troubled.into_iter().map(|own| own.earlier().unwrap_or(own)));
    let versions = versions_of(store, versions, runs.iter().map(AsRef::as_ref))?;
    let searches = latest_searches(store, &Vec::from_iter(runs.iter().map(AsRef::as_ref)))?;
    Ok(stoker_results::tables(
        runs.iter().map(AsRef::as_ref),
        &Scope { shared, troubled, splits_seeds, versions, searches },
    ))
}

/// Leaves out the tables without a goal, and fails if that is all of them.
pub fn keep_rankable(all: &mut Vec<Results>) -> Result<(), Problem> {
    if all.iter().all(|results| results.goal.is_none()) {
        all.iter().try_for_each(|results| results.best(1).map(drop))?;
    }
    all.retain(|results| results.goal.is_some());
    Ok(())
}
