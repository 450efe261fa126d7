//! Reading and writing runs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rusqlite::{Row, params};
use stoker_model::{
    EarlyStop, Input, LaunchKey, Plan, Recipe, Run, RunEvent, RunId, RunKey, State, Status,
    StoredRun, Value,
};

use crate::Result;
use crate::database::{Store, Transaction, json, read_id};

const SELECT: &str =
    "SELECT key, id, experiment, recipe, params, seed, status, lineage, inputs FROM runs";

/// What the runs of one reading have in common, so that it is in memory once.
#[derive(Default)]
struct Shared {
    recipes: HashMap<i64, Arc<Recipe>>,
    texts: HashSet<Arc<str>>,
    /// The inputs of the run that was read before.
    inputs: Option<Arc<[Input]>>,
}

impl Shared {
    fn intern(&mut self, run: &mut Run) {
        use indexmap::map::MutableKeys;

        let mut share = |text: &mut Arc<str>| match self.texts.get(text) {
            Some(known) => *text = known.clone(),
            None => _ = self.texts.insert(text.clone()),
        };
        share(&mut run.experiment);
        for (key, value) in run.params.iter_mut2() {
            share(key);
            if let Value::Number(text) | Value::Text(text) | Value::Template(text) = value {
                share(text);
            }
        }
        run.params.shrink_to_fit();
        if run.inputs != self.inputs {
            self.inputs = run.inputs.take();
        }
        run.inputs = self.inputs.clone();
    }
}

impl Store {
    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<StoredRun>> {
        self.runs_after(0)
    }

    /// The runs that were added after this one, oldest first.
    pub fn runs_after(&self, key: RunKey) -> Result<Vec<StoredRun>> {
        let mut shared = Shared::default();
        self.query(&format!("{SELECT} WHERE key > ? ORDER BY key"), [key], |row| {
            self.read_run(row, &mut shared)
        })
    }

    /// The runs after key `after` that are in an experiment, whichever name they were last asked for under.
    pub fn runs_of(&self, experiment: &str, after: RunKey) -> Result<Vec<StoredRun>> {
        let sql = format!(
            "{SELECT} WHERE key > ?2 AND (experiment = ?1 \
             OR EXISTS (SELECT 1 FROM aliases WHERE run = key AND aliases.experiment = ?1)) ORDER BY key"
        );
        let mut shared = Shared::default();
        self.query(&sql, params![experiment, after], |row| self.read_run(row, &mut shared))
    }

    /// These runs, in this order, leaving out any that were removed.
    pub fn runs_with_keys(&self, keys: &[RunKey]) -> Result<Vec<StoredRun>> {
        let sql = format!("{SELECT} WHERE key IN (SELECT value FROM json_each(?))");
        let mut shared = Shared::default();
        let mut runs = self
            .query(&sql, [serde_json::to_string(keys)?], |row| self.read_run(row, &mut shared))?;
        let order: HashMap<RunKey, usize> = keys.iter().copied().zip(0..).collect();
        runs.sort_by_cached_key(|stored| order[&stored.key]);
        Ok(runs)
    }

    fn read_run(&self, row: &Row, shared: &mut Shared) -> Result<StoredRun> {
        let recipe_key: i64 = row.get(3)?;
        let recipe = match shared.recipes.get(&recipe_key) {
            Some(recipe) => recipe.clone(),
            None => {
                let sql = "SELECT body FROM recipes WHERE key = ?";
                let body = self.query(sql, [recipe_key], |row| json(row, 0))?.pop();
                let recipe: Arc<Recipe> = body.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
                shared.recipes.insert(recipe_key, recipe.clone());
                recipe
            }
        };
        let mut run = Run {
            id: read_id(row, 1)?,
            experiment: row.get(2)?,
            recipe,
            params: json(row, 4)?,
            seed: row.get(5)?,
            parent: json(row, 7)?,
            inputs: json(row, 8)?,
        };
        self.layout().paths().localise(&mut run);
        shared.intern(&mut run);
        Ok(StoredRun { key: row.get(0)?, run: run.into(), status: json(row, 6)? })
    }

    pub fn status(&self, key: RunKey) -> Result<Option<Status>> {
        Ok(self.query("SELECT status FROM runs WHERE key = ?", [key], |row| json(row, 0))?.pop())
    }

    pub fn has_succeeded(&self, experiment: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM runs WHERE experiment = ? AND status ->> 'state' = 'succeeded' LIMIT 1";
        Ok(!self.query(sql, [experiment], |_| Ok(()))?.is_empty())
    }

    /// The runs that have ended without a success, that wait for another try after a failure, or that
    /// have a number that is not finite.
    pub fn troubled_runs(&self) -> Result<Vec<StoredRun>> {
        let sql = format!(
            "{SELECT} WHERE status ->> 'state' != 'succeeded' AND status ->> 'cause' NOT NULL \
                   OR status ->> 'state' = 'failed' OR status ->> 'state' = 'queued' AND status ->> 'outcome' NOT NULL \
                   OR EXISTS (SELECT 1 FROM json_each(status, '$.metrics.values') WHERE type = 'text')"
        );
        let mut shared = Shared::default();
        self.query(&sql, [], |row| self.read_run(row, &mut shared))
    }

    /// The key of the run that was added last, or 0.
    pub fn newest_key(&self) -> Result<RunKey> {
        Ok(self.query("SELECT coalesce(max(key), 0) FROM runs", [], |row| Ok(row.get(0)?))?[0])
    }

    /// Of those that are in the store.
    pub fn keys_of(&self, ids: impl Iterator<Item = RunId>) -> Result<Vec<RunKey>> {
        let sql = "SELECT key FROM runs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY key";
        self.query(sql, [serde_json::to_string(&Vec::from_iter(ids))?], |row| Ok(row.get(0)?))
    }

    pub fn keys(&self) -> Result<Vec<RunKey>> {
        self.query("SELECT key FROM runs", [], |row| Ok(row.get(0)?))
    }

    /// The ids of the runs that have succeeded, were stopped early, or were cancelled for good.
    pub fn done_ids(&self) -> Result<HashSet<RunId>> {
        let sql = "SELECT id FROM runs WHERE status ->> 'state' IN ('succeeded', 'stopped') \
                   OR status ->> 'cause' = 'dropped'";
        Ok(self.query(sql, [], |row| read_id(row, 0))?.into_iter().collect())
    }

    /// The ids of the cancelled runs that their sweep would ask for again.
    pub fn cancelled_ids(&self) -> Result<HashSet<RunId>> {
        let sql = "SELECT id FROM runs WHERE status ->> 'state' = 'cancelled' \
                   AND status ->> 'cause' IS NOT 'dropped'";
        Ok(self.query(sql, [], |row| read_id(row, 0))?.into_iter().collect())
    }

    /// Each run of an experiment that has a result, with the launch that has last asked for it and the
    /// name of its version.
    pub fn origins_of_results(
        &self,
        experiment: &str,
    ) -> Result<Vec<(RunKey, LaunchKey, Option<String>)>> {
        let sql = "SELECT key, coalesce(status ->> 'queued_by', 0), status ->> '$.outcome.version' FROM runs \
                   WHERE experiment = ? AND status ->> 'state' IN ('succeeded', 'stopped')";
        self.query(sql, [experiment], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }

    /// Why a run was asked for, oldest first.
    pub fn notes(&self, run: RunKey) -> Result<Vec<String>> {
        self.query("SELECT text FROM notes WHERE run = ? ORDER BY rowid", [run], |row| {
            Ok(row.get(0)?)
        })
    }

    /// All the experiments that a run is in.
    pub fn experiments_of(&self, run: RunKey) -> Result<Vec<Arc<str>>> {
        let sql = "SELECT experiment FROM runs WHERE key = ?1 UNION SELECT experiment FROM aliases WHERE run = ?1";
        self.query(sql, [run], |row| Ok(row.get(0)?))
    }

    /// All the experiments of each run that has several.
    pub fn experiments_of_shared_runs(&self) -> Result<HashMap<RunKey, Vec<Arc<str>>>> {
        let sql = "SELECT run, experiment FROM aliases UNION SELECT key, experiment FROM runs WHERE key IN (SELECT run FROM aliases)";
        let mut shared: HashMap<RunKey, Vec<Arc<str>>> = HashMap::new();
        for (run, experiment) in self.query(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))? {
            shared.entry(run).or_default().push(experiment);
        }
        Ok(shared)
    }
}

impl Transaction<'_> {
    /// Adds a plan's new runs and queues its unfinished ones again. Returns the keys of all.
    pub fn add(&self, plan: &Plan, launch: LaunchKey, rerun: bool) -> Result<Vec<RunKey>> {
        let mut recipes: HashMap<*const Recipe, i64> = HashMap::new();

        let mut keys = Vec::with_capacity(plan.runs.len());
        let (mut requeued, mut replaced) = (Vec::new(), Vec::new());
        let removed_parents = self.removed_parents()?;
        let mut returned = Vec::new();
        for run in &plan.runs {
            let recipe = match recipes.get(&Arc::as_ptr(&run.recipe)) {
                Some(&recipe) => recipe,
                None => *recipes
                    .entry(Arc::as_ptr(&run.recipe))
                    .or_insert(self.keep_recipe(&run.recipe)?),
            };
            let run = self.layout().paths().as_stored(run);
            let params = serde_json::to_string(&run.params)?;
            let inputs = run.inputs.as_ref().map(serde_json::to_string).transpose()?;
            let lineage = run.parent.as_ref().map(serde_json::to_string).transpose()?;
            let sql = "SELECT key, experiment, recipe FROM runs WHERE id = ?";
            let known = self
                .query(sql, [run.id.as_str()], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?
                .pop();
            let Some((key, name, old_recipe)): Option<(RunKey, Arc<str>, i64)> = known else {
                let parent = run.parent.as_ref().map(|parent| parent.id.as_str());

                // After the database was rebuilt, attempts on disk would pass for the new ones.
                let on_disk = if rerun { self.layout().last_attempt(run.id, 0) } else { 0 };
                let fresh = serde_json::to_string(&Status::new(launch, on_disk))?;
                let sql = "INSERT INTO runs (id, experiment, recipe, params, seed, status, parent, lineage, inputs) \
                           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
                let Run { id, experiment, seed, .. } = &*run;
                let row = params![
                    id.as_str(),
                    experiment,
                    recipe,
                    params,
                    seed,
                    fresh,
                    parent,
                    lineage,
                    inputs
                ];
                self.execute(sql, row)?;
                let key = self.connection.last_insert_rowid();
                keys.push(key);
                returned.extend(removed_parents.contains(&run.id).then_some(run.id));
                continue;
            };
            let sql = "UPDATE runs SET experiment = ?, recipe = ?, params = ?, inputs = ?, lineage = ? WHERE key = ?";
            self.execute(sql, params![run.experiment, recipe, params, inputs, lineage, key])?;
            if name != run.experiment {
                self.add_alias(run.id, &name)?;
            }
            let status = self.status(key)?.unwrap_or_default();
            let Recipe { stop_if, is_studied, .. } = &*run.recipe;
            let lifted = status
                .early_stop()
                .filter(|stop| !stop.is_asked_for(&stop_if.conditions, *is_studied));
            // What came after a run that counted as finished is of a model that will be gone.
            let rerun = rerun
                || plan.outdated.contains(&run.id)
                || lifted.is_some_and(EarlyStop::is_finish);
            let event = if lifted.is_some() && !rerun {
                RunEvent::Revived(launch)
            } else {
                RunEvent::Requested { launch, rerun }
            };
            if self.apply(key, event)?.is_some() {
                if rerun { &mut replaced } else { &mut requeued }.push(key);
            }
            if recipe != old_recipe {
                // A launcher that has the run takes its new limits and code, also if it had seen it end.
                self.apply(key, RunEvent::Amended)?;
            }
            keys.push(key);
        }
        self.request_descendants(replaced, launch, true, &mut keys)?;
        self.request_descendants(requeued, launch, false, &mut keys)?;
        self.request_orphans(&returned, launch, &mut keys)?;
        if plan.runs.iter().any(|run| run.parent.is_some()) {
            self.skip_children_of_stopped()?;
        }
        plan.studies.iter().try_for_each(|study| self.add_study(launch, study))?;
        if let Some(note) = self.launch(launch)?.options.note {
            let sql = "INSERT OR IGNORE INTO notes (run, text) SELECT value, ? FROM json_each(?)";
            self.execute(sql, [note, serde_json::to_string(&keys)?])?;
        }
        plan.shared.iter().try_for_each(|(id, experiment)| self.add_alias(*id, experiment))?;
        plan.unmade.iter().try_for_each(|unmade| self.add_unmade(launch, unmade))?;
        Ok(keys)
    }

    /// Lets stopped runs go on. Returns them, with the runs that were skipped after them.
    pub fn revive(&self, keys: &[RunKey], launch: LaunchKey) -> Result<Vec<RunKey>> {
        let mut revived = Vec::new();
        for &key in keys {
            revived.extend(self.apply(key, RunEvent::Revived(launch))?.map(|_| key));
        }
        self.request_descendants(revived.clone(), launch, false, &mut revived)?;
        Ok(revived)
    }

    /// Gives a run another recipe, by a key from [`Self::keep_recipe`]. Tells whether the run had yet to end.
    pub fn amend(&self, key: RunKey, recipe: i64) -> Result<bool> {
        let is_unended = self.apply(key, RunEvent::Amended)?.is_some();
        if is_unended {
            self.execute("UPDATE runs SET recipe = ? WHERE key = ?", [recipe, key])?;
        }
        Ok(is_unended)
    }

    /// Leaves a shared run in these experiments only.
    pub fn set_experiments(&self, stored: &StoredRun, experiments: &[Arc<str>]) -> Result<()> {
        let sql = "UPDATE runs SET experiment = ?1 ->> 0 \
                   WHERE key = ?2 AND experiment NOT IN (SELECT value FROM json_each(?1))";
        self.execute(sql, params![serde_json::to_string(experiments)?, stored.key])?;
        self.execute("DELETE FROM aliases WHERE run = ?", [stored.key])?;
        self.execute("INSERT INTO changes (run) VALUES (?)", [stored.key])?;
        experiments.iter().try_for_each(|name| self.add_alias(stored.run.id, name))
    }

    fn add_alias(&self, id: RunId, experiment: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO aliases (experiment, run) \
                   SELECT ?1, key FROM runs WHERE id = ?2 AND experiment != ?1";
        self.execute(sql, [experiment, id.as_str()]).map(drop)
    }

    pub fn keep_recipe(&self, recipe: &Recipe) -> Result<i64> {
        let sql = "INSERT INTO recipes (body) VALUES (?) ON CONFLICT DO UPDATE SET key = key RETURNING key";
        let keys = self.query(sql, [serde_json::to_string(recipe)?], |row| Ok(row.get(0)?))?;
        Ok(keys[0])
    }

    /// The only way to change a run's status. Returns the new one, if the event changed anything.
    pub fn apply(&self, key: RunKey, event: RunEvent) -> Result<Option<Status>> {
        let is_end = matches!(event, RunEvent::Ended(_));
        let Some(status) = self.status(key)?.and_then(|status| status.apply(event)) else {
            return Ok(None);
        };
        self.execute(
            "UPDATE runs SET status = ? WHERE key = ?",
            params![serde_json::to_string(&status)?, key],
        )?;
        self.execute("INSERT INTO changes (run) VALUES (?)", [key])?;

        // In the same step as the parent's end, so that it needs no launcher.
        if status.state().has_ended() && !status.has_finished() {
            let state = if status.is_spared() { State::Stopped } else { status.state() };
            for (child, _) in self.children(key)? {
                self.apply(child, RunEvent::ParentEnded(state))?;
            }
        }
        if is_end && status.has_finished() {
            self.outdate_descendants(key)?;
        }
        Ok(Some(status))
    }

    /// Forgets a run. Its folders must be gone first, or the next run with its id would find them.
    pub fn forget(&self, key: RunKey) -> Result<()> {
        self.execute("DELETE FROM runs WHERE key = ?", [key])?;
        self.execute("INSERT INTO changes (run) VALUES (?)", [key]).map(drop)
    }
}
