//! Freeing disk: the large files of runs that have ended go, and their numbers and logs stay.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use stoker_backend::Result;
use stoker_host::Context;
use stoker_metrics::Logger;
use stoker_model::{Problem, Recipe, Run, RunId, RunKey, StoredRun, count};
use stoker_query::{Query, ranked_tables};
use stoker_results::Row;
use stoker_store::{Layout, Store};
use walkdir::WalkDir;

/// A smaller file is not worth the risk.
pub const LARGE_BYTES: u64 = 1 << 20;
const KEPT_EXTENSIONS: [&str; 9] =
    ["log", "txt", "out", "err", "csv", "tsv", "json", "jsonl", "yaml"];
/// Below the usual limit on open files.
const FILES_AT_ONCE: usize = 256;

/// What is to be deleted, and what is spared.
#[derive(Default)]
pub struct Cleaning<'a> {
    /// Each run that has large files, with their sizes.
    pub to_delete: Vec<(&'a StoredRun, Vec<(PathBuf, u64)>)>,
    pub best: usize,
    pub needed: usize,
    in_use: InUse,
}

impl<'a> Cleaning<'a> {
    /// `runs` are those that `query` has selected.
    pub fn plan(
        store: &Store,
        query: &Query,
        runs: &'a [StoredRun],
        keep_top: Option<usize>,
    ) -> Result<Self> {
        let best = keep_top.map(|count| worth_keeping(store, query, runs, count));
        let best = best.transpose()?.unwrap_or_default();
        let mut cleaning = Self::default();
        cleaning.in_use.refresh(store)?;
        for stored in runs {
            let files = large_files(store.layout(), stored);
            match stored.run.id {
                _ if files.is_empty() => {}
                id if cleaning.in_use.has(store, id)? => cleaning.needed += 1,
                id if best.contains(&id) => cleaning.best += 1,
                _ => cleaning.to_delete.push((stored, files)),
            }
        }
        Ok(cleaning)
    }

    /// Returns the bytes that it has deleted. A run that has come into use since the plan is spared.
    pub fn carry_out(&mut self, store: &Store) -> Result<u64> {
        let mut freed = 0;
        let batches = self
            .to_delete
            .iter()
            .flat_map(|(stored, files)| files.chunks(FILES_AT_ONCE).map(move |own| (stored, own)));
        for (StoredRun { key, run, status }, files) in batches {
            // A file's blocks are freed when it is closed, which takes long and so waits for the lock's end.
            let held = Vec::from_iter(files.iter().map(|(path, _)| File::open(path)));
            let mut deleted = Vec::new();
            let result = store.write(|store| -> Result<_> {
                let is_unchanged =
                    store.status(*key)?.is_some_and(|now| now.latest() == status.latest());
                self.in_use.refresh(store)?;
                let is_free = is_unchanged && !self.in_use.has(store, run.id)?;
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
            store
                .layout()
                .record_cleaned(run.id, deleted.iter().map(|(path, _)| path.as_path()))?;
            result?;
            freed += deleted.iter().map(|(_, bytes)| bytes).sum::<u64>();
        }
        Ok(freed)
    }
}

/// The best points, those that may yet prove best, and all that they come after.
fn worth_keeping(
    store: &Store,
    query: &Query,
    selected: &[StoredRun],
    count: usize,
) -> Result<HashSet<RunId>> {
    // Ranked by the selected runs alone, a best point could lose some of its seeds.
    let mut runs = store.runs()?;
    query.measure(store, &mut runs)?;
    let all = ranked_tables(store, &runs, &|_| true, &[])?;
    // What a sweep file makes today has a best point of its own, even if older points were better.
    let files = &query.named.files;
    let made = runs.iter().filter(|own| files.values().any(|keys| keys.contains(&own.key)));
    let made = Vec::from_iter(made.cloned());
    let of_files = ranked_tables(store, &made, &|name| files.contains_key(name), &[])?;
    let open = HashSet::<RunKey>::from_iter(
        runs.iter().filter(|own| !own.status.state().has_ended()).map(|own| own.key),
    );
    let is_open = |row: &&Row| row.members.iter().any(|key| open.contains(key));
    let with_ancestors = |keys: &HashSet<&RunKey>| -> HashSet<RunId> {
        let chosen = runs.iter().filter(|own| keys.contains(&own.key));
        chosen.flat_map(|own| lineage(&own.run)).collect()
    };
    let mut keys = HashSet::new();
    for results in all.iter().chain(&of_files).filter(|results| results.goal.is_some()) {
        // An open point may yet lose its place, so it takes none from a point that is complete.
        let complete = results.ranked_rows().filter(|row| !is_open(row)).take(count);
        keys.extend(
            complete.chain(results.rows.iter().filter(is_open)).flat_map(|row| &row.members),
        );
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

fn lineage(run: &Run) -> impl Iterator<Item = RunId> {
    run.ancestors().map(|parent| parent.id).chain([run.id])
}

/// The runs whose folder something unfinished may read.
#[derive(Default)]
struct InUse {
    runs: HashSet<RunId>,
    /// How far the store's runs and changes have been read.
    newest: RunKey,
    mark: Option<i64>,
}

impl InUse {
    /// Reads only what is new, since it is called under the store's lock.
    fn refresh(&mut self, store: &Store) -> Result<()> {
        let mut changed = match &mut self.mark {
            Some(mark) => store.runs_with_keys(&store.changes_since(mark, 1..=self.newest)?)?,
            None => {
                self.mark = Some(store.change_mark()?);
                Vec::new()
            }
        };
        changed.extend(store.runs_after(self.newest)?);
        self.newest = changed.iter().map(|stored| stored.key).fold(self.newest, RunKey::max);
        let unfinished = changed.iter().filter(|stored| !stored.status.state().has_ended());
        self.runs.extend(unfinished.flat_map(|stored| used_by(&stored.run)));
        Ok(())
    }

    fn has(&self, store: &Store, id: RunId) -> Result<bool> {
        Ok(self.runs.contains(&id) || store.waiting_experiment(id)?.is_some())
    }
}

/// The run, its ancestors, and any whose id stands in its command, parameters or inputs.
fn used_by(run: &Run) -> Vec<RunId> {
    let Recipe { command, env, resume, cwd, .. } = &*run.recipe;
    let text = serde_json::json!([run.params, command, env, resume, cwd, run.inputs]).to_string();
    let named =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.parse().ok());
    lineage(run).chain(named).collect()
}

/// Looks in the run's folder, and in those that `--rerun` has moved aside. Follows no links.
fn large_files(layout: &Layout, StoredRun { run, status, .. }: &StoredRun) -> Vec<(PathBuf, u64)> {
    let run_dir = layout.run_dir(run.id);
    let globs =
        run.recipe.metrics.files.iter().map(|glob| glob.strip_prefix("{run_dir}/").unwrap_or(glob));
    let holds_numbers = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        KEPT_EXTENSIONS.iter().any(|kept| extension.eq_ignore_ascii_case(kept))
            || Logger::of(path).is_some()
            || globs.clone().any(|glob| stoker_host::glob_matches(&run_dir, glob, path))
    };
    let replaced = (1..=status.replaced()).map(|number| layout.replaced_dir(run.id, number));
    let entries = [run_dir.clone()].into_iter().chain(replaced).flat_map(|folder| {
        WalkDir::new(folder).follow_root_links(false).sort_by_file_name().into_iter().flatten()
    });
    let files = entries.filter(|entry| entry.file_type().is_file() && !holds_numbers(entry.path()));
    let sized = files.filter_map(|file| Some((file.metadata().ok()?.len(), file.into_path())));
    sized.filter(|(bytes, _)| *bytes >= LARGE_BYTES).map(|(bytes, path)| (path, bytes)).collect()
}

/// A trainer may pass over a checkpoint that is missing, and start from nothing.
pub fn warning_of_cleaned<'a>(
    layout: &Layout,
    to_do: impl Iterator<Item = &'a StoredRun>,
) -> Option<Problem> {
    let mut cleaned = HashSet::<RunId>::from_iter(layout.cleaned_runs());
    let to_do = Vec::from_iter(to_do.take_while(|_| !cleaned.is_empty()));
    // These start in an empty folder, and make their files anew.
    for stored in to_do.iter().filter(|own| own.status.latest() == own.status.replaced()) {
        cleaned.remove(&stored.run.id);
    }
    let mut users = to_do.iter().filter_map(|stored| {
        let mut used = used_by(&stored.run).into_iter().filter(|id| cleaned.contains(id));
        Some((stored.run.id, used.find_map(|id| layout.cleaned(id))?))
    });
    let (first, cleaned) = users.next()?;
    let users = count(users.count() + 1, "run");
    let message =
        format!("{users}, such as {first}, may need files that are gone: {}", cleaned.describe());
    Some(Problem::new(message, cleaned.hint()))
}
