//! Freeing disk: the large files of runs that have ended go, and their numbers and logs stay.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use stoker_backend::Result;
use stoker_host::Context;
use stoker_model::{Problem, RunId, RunKey, StoredRun};
use stoker_query::{Query, Selector, ranked_tables};
use stoker_results::{Results, Row};
use stoker_store::{Layout, Store};

use crate::large_files::large_files;
use crate::needs::{Need, Needs};
use crate::room;

/// Below the usual limit on open files.
const FILES_AT_ONCE: usize = 256;

/// What is to be deleted, and what is spared.
pub struct Cleaning<'a> {
    /// Each run that has large files, with their sizes.
    pub to_delete: Vec<(&'a StoredRun, Vec<(PathBuf, u64)>)>,
    pub best: usize,
    pub needed: Vec<Need>,
    selector: Selector,
}

impl<'a> Cleaning<'a> {
    /// `runs` are those that `selector` has selected, and `query` has made that.
    pub fn plan(
        store: &Store,
        query: &Query,
        mut selector: Selector,
        runs: &'a [StoredRun],
        keep_top: Option<usize>,
    ) -> Result<Self> {
        let best = keep_top.map(|count| worth_keeping(store, query, runs, count));
        let best = best.transpose()?.unwrap_or_default();
        let (among_best, others): (Vec<_>, Vec<_>) = (runs.iter())
            .map(|stored| (stored, large_files(store.layout(), stored)))
            .filter(|(_, files)| !files.is_empty())
            .partition(|(stored, _)| best.contains(&stored.run.id));
        // Sparing the best is a condition too.
        if keep_top.is_some() {
            selector.among = Some(others.iter().map(|(stored, _)| stored.key).collect());
        }
        let needs = Needs::new(store, &selector)?;
        let (mut to_delete, mut needed) = (Vec::new(), Vec::new());
        for (stored, files) in others {
            match needs.of(store, stored)? {
                Some(need) => needed.push(need),
                None => to_delete.push((stored, files)),
            }
        }
        Ok(Self { to_delete, best: among_best.len(), needed, selector })
    }

    /// Returns the bytes that it has deleted. A run that has come into use since the plan is spared.
    pub fn carry_out(&self, layout: &Layout) -> Result<u64> {
        let runs = self.to_delete.iter().map(|(stored, _)| *stored);
        let store = room::open_to_delete(layout, &self.selector, runs)?;
        let mut needs = Needs::new(&store, &self.selector)?;
        let mut freed = 0;
        let batches = self
            .to_delete
            .iter()
            .flat_map(|(stored, files)| files.chunks(FILES_AT_ONCE).map(move |own| (stored, own)));
        for (stored, files) in batches {
            // A file's blocks are freed when it is closed, which takes long and so waits for the lock's end.
            let held = Vec::from_iter(files.iter().map(|(path, _)| File::open(path)));
            let mut deleted = Vec::new();
            let result = store.write(|store| -> Result<_> {
                needs.refresh(store)?;
                let is_free =
                    room::is_unchanged(store, stored)? && needs.of(store, stored)?.is_none();
                let files = if is_free { files } else { &[] };
                for file @ (path, _) in files {
                    match fs::remove_file(path) {
                        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                        other => other.at(path)?,
                    }
                    deleted.push(file);
                }
                Ok(())
            });
            drop(held);
            // Afterwards, since the disk may have been full.
            layout.record_cleaned(stored.run.id, deleted.iter().map(|(path, _)| path.as_path()))?;
            result?;
            freed += deleted.iter().map(|(_, bytes)| bytes).sum::<u64>();
        }
        layout.keep_reserve();
        Ok(freed)
    }
}

/// The best points, those that may yet prove best, and all that they come after. A data set
/// without a best point keeps all of its own.
fn worth_keeping(
    store: &Store,
    query: &Query,
    selected: &[StoredRun],
    count: usize,
) -> Result<HashSet<RunId>> {
    // Ranked by the selected runs alone, a best point could lose some of its seeds.
    let mut runs = store.runs()?;
    query.measure(store, &mut runs)?;
    let all = ranked_tables(store, &runs, &|_| true)?;
    // What a sweep file makes today has a best point of its own, even if older points were better.
    let files = &query.named.files;
    let made = runs.iter().filter(|own| files.values().any(|keys| keys.contains(&own.key)));
    let of_files = ranked_tables(store, made, &|name| files.contains_key(name))?;
    let open = HashSet::<RunKey>::from_iter(
        runs.iter().filter(|own| !own.status.state().has_ended()).map(|own| own.key),
    );
    let is_open = |row: &&Row| row.members.iter().any(|key| open.contains(key));
    let with_ancestors = |keys: &HashSet<&RunKey>| -> HashSet<RunId> {
        let chosen = runs.iter().filter(|own| keys.contains(&own.key));
        chosen.flat_map(|own| own.run.lineage()).collect()
    };
    let mut keys = HashSet::new();
    for results in all.iter().chain(&of_files).filter(|results| results.goal.is_some()) {
        // An open point may yet lose its place, so it takes none from a point that is complete.
        let complete = Results::first_of(results.ranked_rows().filter(|row| !is_open(row)), count);
        keys.extend(
            complete.chain(results.rows.iter().filter(is_open)).flat_map(|row| &row.members),
        );
        // The edit that has made a better result out of date may yet be undone.
        keys.extend(results.best_of_all_versions(count).flat_map(|row| &row.members));
        keys.extend(results.data_sets_without_best().flatten().flat_map(|row| &row.members));
    }
    let ranked = all.iter().filter(|results| results.ranked_rows().next().is_some());
    let ranked = HashSet::<&RunKey>::from_iter(
        ranked.flat_map(|results| &results.rows).flat_map(|row| &row.members),
    );
    let judged = with_ancestors(&ranked);
    if let Some(unjudged) =
        selected.iter().find(|own| own.status.has_finished() && !judged.contains(&own.run.id))
    {
        for results in all.iter().filter(|results| results.experiment == unjudged.run.experiment) {
            let unknown = |problem: Problem| Problem {
                message: format!("{}; nothing was deleted", problem.message),
                ..problem
            };
            results.best(count).map(drop).map_err(unknown)?;
        }
    }
    Ok(with_ancestors(&keys))
}
