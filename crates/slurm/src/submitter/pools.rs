//! Handing runs to pools of workers, and submitting as many workers as those runs can use.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Seek;
use std::time::Instant;

use stoker_backend::Result;
use stoker_host::Context;
use stoker_local::RECALLED;
use stoker_model::{Cause, LaunchKey, RunEvent, State, Status, StoredRun, Task, Verdict, Wait};
use stoker_store::{Pool, Store, Submission};

use super::{
    FIRST_PAUSE, LONGEST_PAUSE, Submitted, Submitter, are_unchanged, new_submission, refusal,
    write_script,
};
use crate::commands::{self, Answer};
use crate::groups::{Group, group};
use crate::pool::expects_runs;
use crate::script::job_gpus;
use crate::worker::Sizes;

impl Submitter {
    pub(super) fn submit_pools(
        &mut self,
        store: &Store,
        launch: LaunchKey,
        free: Vec<StoredRun>,
        submitted: &mut Submitted,
    ) -> Result<()> {
        let mut opened = Vec::new();
        let runs = free.iter().map(|stored| (&*stored.run, None));
        for group in group(runs, &self.options, store.layout()) {
            let digest = group.resources.digest();
            let own = pools(store, launch)?.into_iter().find(|(_, pool)| pool.resources == digest);
            let own = own.map(|(submission, _)| submission.token);
            let runs = group.runs.iter().map(|&(position, _)| &free[position]);
            let ready = ready(store, runs, own.as_deref())?;
            let token = match own {
                _ if ready.is_empty() => continue,
                Some(token) => token,
                None => match self.open_pool(store, launch, &group)? {
                    Some((token, locked)) => {
                        opened.push((token.clone(), locked));
                        token
                    }
                    None => continue,
                },
            };
            submitted.has_more |= !self.hand(store, &token, &ready)?;
        }
        for (submission, pool) in pools(store, launch)? {
            if !free.is_empty() {
                let mark = store.layout().submission(&submission.token).open_mark();
                let is_open = expects_runs(store, launch)?;
                _ = if is_open { fs::write(mark, "") } else { fs::remove_file(mark) };
            }
            let locked = opened.extract_if(.., |(token, _)| *token == submission.token).next();
            self.submit_workers(
                store,
                &submission,
                &pool,
                locked.map(|(_, script)| script),
                submitted,
            )?;
        }
        Ok(())
    }

    /// Returns the new pool's token and its locked script, unless Slurm is to be left alone for now.
    fn open_pool(
        &mut self,
        store: &Store,
        launch: LaunchKey,
        group: &Group,
    ) -> Result<Option<(String, File)>> {
        let Some(site) = self.site() else { return Ok(None) };
        let pool = Pool {
            resources: group.resources.digest(),
            most: group.resources.workers.unwrap_or(1),
            is_in_doubt: true,
            ..Pool::default()
        };
        let submission = Submission { pool: Some(pool), ..new_submission(launch, &site) };
        let folder = store.layout().submission(&submission.token);
        let script = group.script(&group.runs, &self.options, &submission.token, &site);
        let locked = write_script(&folder, &script.render(&commands::own_program()?, &folder))?;
        fs::write(folder.settings(), serde_json::json!(self.options).to_string()).at(&folder.0)?;
        Sizes::new(&folder, "store").tell(&store.measurements(RECALLED)?).at(&folder.0)?;
        store.write(|store| store.open_submission(&submission))?;
        Ok(Some((submission.token, locked)))
    }

    /// Tells whether it did. Somebody else may have changed a run, or found the pool over.
    fn hand(&self, store: &Store, token: &str, runs: &[&StoredRun]) -> Result<bool> {
        let first_index = store.write(|store| -> Result<_> {
            let is_open = |own: &Submission| own.pool.as_ref().is_some_and(|pool| !pool.is_over());
            let Some(mut submission) = store.submission(token)?.filter(is_open) else {
                return Ok(None);
            };
            if !are_unchanged(store, runs)? {
                return Ok(None);
            }
            let first_index = submission.runs.len() as u32;
            for (index, StoredRun { key, status, .. }) in (first_index..).zip(runs.iter().copied())
            {
                let (token, first) = (token.to_owned(), status.next());
                let task = Task { token, index, first, is_pooled: true, ..Task::default() };
                store.apply(*key, RunEvent::Submitted(task))?;
                submission.runs.push(*key);
            }
            store.save_submission(&submission)?;
            Ok(Some(first_index))
        })?;
        let Some(first_index) = first_index else { return Ok(false) };
        // Only now, since a worker begins whatever it finds.
        let folder = store.layout().submission(token);
        for (index, stored) in (first_index..).zip(runs) {
            self.add_spec(store, &folder, index, stored)?;
        }
        Ok(true)
    }

    /// Submits the workers that a pool lacks. A new one comes with its locked script.
    fn submit_workers(
        &mut self,
        store: &Store,
        submission: &Submission,
        pool: &Pool,
        locked: Option<File>,
        submitted: &mut Submitted,
    ) -> Result<()> {
        let is_new = locked.is_some();
        let is_full = pool.jobs.len() >= pool.most as usize;
        if !is_new && (is_full || pool.is_in_doubt || self.is_backing_off()) {
            return Ok(());
        }
        let token = &submission.token;
        let folder = store.layout().submission(token);
        let runs = store.runs_with_keys(&submission.runs)?;
        let wanted = self.wanted(store, token, &runs)?.max(is_new.into()).min(pool.most as usize);
        let Some(StoredRun { run, .. }) = runs.first() else {
            return Ok(store.write(|store| store.close_submission(submission))?);
        };
        // Workers that leave without having begun anything are replaced only slowly.
        let steps = |status: &Status| {
            1 + status.latest() as usize + usize::from(status.state().has_ended())
        };
        let progress = runs.iter().map(|stored| steps(&stored.status)).sum();
        let is_fruitless =
            |&(when, then): &(Instant, _)| then == progress && when.elapsed() < LONGEST_PAUSE;
        if wanted <= pool.jobs.len() || self.last_filled.get(token).is_some_and(is_fruitless) {
            return Ok(());
        }
        let open = || File::options().read(true).write(true).open(folder.script());
        let mut script = locked.map_or_else(open, Ok).at(&folder.script())?;
        for count in pool.jobs.len()..wanted {
            _ = script.lock();
            let announce = |pool: &mut Pool| {
                pool.is_in_doubt = !pool.is_over();
                pool.is_in_doubt
            };
            if store.write(|store| store.change_pool(token, announce))? != Some(true) {
                break;
            }
            let input = script.rewind().and_then(|()| script.try_clone()).at(&folder.script())?;
            let answer = commands::sbatch(input, &folder);
            let is_refused = matches!(answer, Answer::Full(_) | Answer::Refused(_));
            if is_refused && count == 0 {
                store.write(|store| store.close_submission(submission))?;
                _ = fs::remove_dir_all(&folder.0);
            }
            store.write(|store| store.change_pool(token, |pool| note(pool, &answer)))?;
            match answer {
                Answer::Accepted(job) => {
                    submitted.workers.push(job);
                    self.pause = FIRST_PAUSE;
                    if count + 1 == wanted {
                        self.last_filled.insert(token.clone(), (Instant::now(), progress));
                    }
                    continue;
                }
                Answer::Full(words) | Answer::InDoubt { words, is_full: true } => {
                    self.back_off(Wait::SlurmFull(words))
                }
                Answer::InDoubt { words, .. } => self.back_off(Wait::SlurmUnreached(words)),
                Answer::Refused(words) if count == 0 => {
                    submitted.refusals.push((refusal(run, &words), submission.runs.clone()))
                }
                Answer::Refused(_) => {}
            }
            break;
        }
        Ok(())
    }

    /// Enough for each run that is running or could start to have its GPUs, if any run waits.
    fn wanted(&self, store: &Store, token: &str, runs: &[StoredRun]) -> Result<usize> {
        let folder = store.layout().submission(token);
        let (mut share, mut is_one_waiting) = (0.0, false);
        for StoredRun { run, status, .. } in runs {
            let Some(task) = status.task().filter(|task| task.token == token) else { continue };
            // Its worker's end may not be counted yet, and that one is not to be replaced.
            let was_cancelled = status.latest() >= task.first
                && status
                    .outcome()
                    .is_some_and(|own| own.verdict == Verdict::Slurm(Cause::Cancelled));
            let waits = status.state() == State::Queued
                && !was_cancelled
                && store.parents_status(run)?.is_none_or(|own| own.has_finished())
                && folder.refusal(task.index, status.next()).is_none();
            is_one_waiting |= waits;
            if waits || status.state() == State::Running {
                let all = job_gpus(&run.recipe, &self.options).max(1);
                share += f64::from(run.recipe.gpu_count(true).clamp(1, all)) / f64::from(all);
            }
        }
        // Thirds may add up to a little more than a whole.
        Ok(if is_one_waiting { (share - 1e-6).ceil() as usize } else { 0 })
    }
}

/// Takes in what sbatch has said of one more worker.
fn note(pool: &mut Pool, answer: &Answer) {
    pool.is_in_doubt = matches!(answer, Answer::InDoubt { .. });
    match answer {
        Answer::Accepted(job) => {
            pool.jobs.retain(|known| known != job);
            pool.jobs.push(*job);
            pool.has_had_jobs = true;
        }
        Answer::Refused(_) => pool.most = pool.jobs.len() as u32,
        Answer::Full(_) | Answer::InDoubt { .. } => {}
    }
}

/// The workers of another launch's pools have another environment.
fn pools(store: &Store, launch: LaunchKey) -> Result<Vec<(Submission, Pool)>> {
    let own = store.submissions()?.into_iter().filter(|own| own.launch == launch);
    let pools = own.filter_map(|own| own.pool.clone().map(|pool| (own, pool)));
    Ok(pools.filter(|(_, pool)| !pool.is_over()).collect())
}

/// A worker waits only for a parent of its own pool, which is the one with this `token`.
fn ready<'a>(
    store: &Store,
    runs: impl Iterator<Item = &'a StoredRun>,
    token: Option<&str>,
) -> Result<Vec<&'a StoredRun>> {
    let mut ids = HashSet::new();
    let mut ready = Vec::new();
    for stored in runs {
        let is_beside = stored.run.parent.as_ref().is_some_and(|parent| ids.contains(&parent.id));
        let is_ready = is_beside
            || store.parents_status(&stored.run)?.is_none_or(|parent| {
                parent.has_finished()
                    || parent.task().is_some_and(|task| Some(&*task.token) == token)
            });
        if is_ready {
            ids.insert(stored.run.id);
            ready.push(stored);
        }
    }
    Ok(ready)
}
