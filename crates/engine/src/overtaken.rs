//! Runs that were under way when their sweep was run again with other code.
//!
//! Only at its end is it known what a run has read, and so whether the edit has made it out of date.

use stoker_backend::Result;
use stoker_model::{Code, Plan, Recipe, Run, RunId, RunKey, State, StoredRun, count};
use stoker_query::refresh_metrics;
use stoker_store::{Store, Transaction};
use stoker_version::{Outdated, Versions};

use crate::backends::Recovery;

/// Runs whose last attempt has read other code than they are now asked for with.
pub struct Overtaken {
    runs: Vec<StoredRun>,
}

impl Overtaken {
    pub fn among<'r>(store: &Store, runs: impl IntoIterator<Item = &'r StoredRun>) -> Result<Self> {
        let (mut others, mut versions) = (Vec::new(), Versions::new(store));
        for stored in runs {
            if stored.status.state() != State::Cancelled
                && let Some(code) = other_code(store, stored)?
                && !differs_only_in_data(&mut versions, stored, code)?
            {
                others.push(stored.clone());
            }
        }
        if !others.is_empty() {
            let asked = Vec::from_iter(others.iter().map(|own| Run::clone(&own.run)));
            let outdated = Outdated::as_read(store, others.clone(), &asked)?.ids;
            others.retain(|own| outdated.contains(&own.run.id));
        }
        Ok(Self { runs: others })
    }

    pub fn keys(&self) -> Vec<RunKey> {
        self.runs.iter().map(|own| own.key).collect()
    }

    /// Queues them again, unless `--keep` has been given. Returns a note that says so.
    pub fn settle(mut self, store: &Store, recovery: &Recovery) -> Result<Option<String>> {
        if self.runs.is_empty() {
            return Ok(None);
        }
        let handed = Vec::from_iter(store.submissions()?.into_iter().flat_map(|own| own.runs));
        let mut handed = store.runs_with_keys(&handed)?;
        handed.retain(|own| self.runs.iter().any(|old| comes_from(&own.run, old.run.id)));
        recovery.take_back(store, &Vec::from_iter(handed.iter().map(|own| own.key)))?;
        // Their numbers stay to be compared with, and their files may not.
        refresh_metrics(store, &mut self.runs)?;
        let redone = store.write(|store| keep_or_redo(store, &self.keys()))?;
        Ok((redone > 0).then(|| {
            let runs = count(redone, "run");
            format!("{runs} had begun before your edit, and will be done again")
        }))
    }
}

/// A first look, which reads nothing from the store.
pub fn may_be_overtaken(StoredRun { run, status, .. }: &StoredRun) -> bool {
    let codes = status.attempt().zip(run.recipe.frozen.as_ref());
    codes.is_some_and(|(then, now)| {
        status.revision() > 0 || *then.code_fingerprint != *now.fingerprint
    })
}

/// The newest launch that has asked for a run decides. Returns how many are queued again.
fn keep_or_redo(store: &Transaction, keys: &[RunKey]) -> Result<usize> {
    let running = Vec::from_iter(store.open_attempts()?.iter().map(|attempt| attempt.run));
    let running = store.runs_with_keys(&running)?;
    let requests = store.requests()?;
    let mut redone = 0;
    // Another launcher may have seen to them meanwhile.
    for stored in Overtaken::among(store, &store.runs_with_keys(keys)?)?.runs {
        let Some((launch, _)) = requests.iter().rfind(|(_, runs)| runs.contains(&stored.key))
        else {
            continue;
        };
        let (id, runs) = (stored.run.id, vec![Run::clone(&stored.run)]);
        let is_in_use = running.iter().any(|own| comes_from(&own.run, id));
        if launch.options.keep_results {
            Outdated::among(store, &runs)?.keep(store)?;
        } else if stored.status.task().is_none() && !is_in_use {
            store.add(
                &Plan { runs, outdated: [id].into(), ..Plan::default() },
                launch.key,
                false,
            )?;
            redone += 1;
        }
    }
    Ok(redone)
}

/// That of a run's last attempt, if its next one would have another snapshot.
fn other_code(store: &Store, StoredRun { key, run, status }: &StoredRun) -> Result<Option<Code>> {
    let Some(frozen) = &run.recipe.frozen else { return Ok(None) };
    Ok(store.code(*key, status)?.filter(|code| code.snapshot != frozen.snapshot))
}

/// Whether a run would be just as out of date with the code that it has had. The next `run` sees to that.
fn differs_only_in_data(versions: &mut Versions, stored: &StoredRun, had: Code) -> Result<bool> {
    let recipe = Recipe { frozen: Some(had.into()), ..Recipe::clone(&stored.run.recipe) };
    let data =
        versions.changes(stored, &Run { recipe: recipe.into(), ..Run::clone(&stored.run) })?;
    Ok(!data.0.is_empty() && data == versions.changes(stored, &stored.run)?)
}

fn comes_from(run: &Run, id: RunId) -> bool {
    run.lineage().any(|own| own == id)
}
