//! Handing runs over as job arrays.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use stoker_backend::Result;
use stoker_host::Context;
use stoker_model::{LaunchKey, Run, RunEvent, StoredRun, Task, Wait};
use stoker_store::{Store, Submission, SubmissionFolder};

use super::{
    FIRST_PAUSE, Submitted, Submitter, are_unchanged, new_submission, refusal, write_script,
};
use crate::commands::{self, Answer, Site};
use crate::groups::{Group, group};

/// After this long, the launcher hears what has been submitted so far.
const TURN: Duration = Duration::from_secs(2);

impl Submitter {
    /// Hands over those of the free runs whose parent has succeeded or is in an array.
    pub(super) fn submit_arrays(
        &mut self,
        store: &Store,
        launch: LaunchKey,
        free: Vec<StoredRun>,
        submitted: &mut Submitted,
    ) -> Result<()> {
        let began = Instant::now();
        let ready = ready(store, free)?;
        let Some(site) = ready.first().and_then(|_| self.site()) else { return Ok(()) };
        let runs = ready.iter().map(|(stored, after)| (&*stored.run, after.clone()));
        for group in group(runs, &self.options, store.layout()) {
            let mut rest = &group.runs[..];
            while !rest.is_empty() {
                if self.is_backing_off() || began.elapsed() > TURN && submitted.has_more {
                    return Ok(());
                }
                let array = &rest[..rest.len().min(self.size).min(site.largest_array)];
                let stored: Vec<_> =
                    array.iter().map(|&(position, _)| &ready[position].0).collect();
                match self.submit_array(store, launch, &site, &group, array, &stored)? {
                    // Somebody else has changed one of the runs.
                    None => {
                        submitted.has_more = true;
                        return Ok(());
                    }
                    Some(Answer::Accepted(job)) => {
                        submitted.jobs.push((job, array.len()));
                        self.size = self.size.saturating_mul(2);
                        self.pause = FIRST_PAUSE;
                        // Its children can follow now.
                        submitted.has_more = true;
                    }
                    Some(Answer::Full(_)) if array.len() > 1 => {
                        self.size = array.len() / 2;
                        continue;
                    }
                    Some(Answer::Full(words) | Answer::InDoubt { words, is_full: true }) => {
                        self.size = array.len().div_ceil(2);
                        self.back_off(Wait::SlurmFull(words));
                    }
                    Some(Answer::InDoubt { words, .. }) => {
                        self.back_off(Wait::SlurmUnreached(words))
                    }
                    // The parent has ended meanwhile, as its folder will tell.
                    Some(Answer::Refused(words))
                        if group.after.is_some() && words.contains("dependency") =>
                    {
                        self.back_off(Wait::SlurmDependency(words));
                    }
                    Some(Answer::Refused(words)) => {
                        let keys = rest.iter().map(|&(position, _)| ready[position].0.key);
                        submitted.refusals.push((refusal(rest[0].1, &words), keys.collect()));
                        break;
                    }
                }
                rest = &rest[array.len()..];
            }
        }
        Ok(())
    }

    /// The submission is in the store before sbatch is called, so its job can always be found again.
    fn submit_array(
        &self,
        store: &Store,
        launch: LaunchKey,
        site: &Site,
        group: &Group,
        array: &[(usize, &Run)],
        runs: &[&StoredRun],
    ) -> Result<Option<Answer>> {
        let keys = runs.iter().map(|stored| stored.key).collect();
        let mut submission = Submission { runs: keys, ..new_submission(launch, site) };
        let folder = store.layout().submission(&submission.token);
        let script = group.script(array, &self.options, &submission.token, site);
        let text = script.render(&commands::own_program()?, &folder);
        let discard = || _ = fs::remove_dir_all(&folder.0);
        let locked = self.write(store, &folder, &text, runs).inspect_err(|_| discard())?;
        let handed = store.write(|store| -> Result<bool> {
            if !are_unchanged(store, runs)? {
                return Ok(false);
            }
            for (index, StoredRun { key, status, .. }) in (0..).zip(runs.iter().copied()) {
                let token = submission.token.clone();
                let after = group.after.clone();
                let task = Task { token, index, first: status.next(), after, ..Task::default() };
                store.apply(*key, RunEvent::Submitted(task))?;
            }
            store.open_submission(&submission)?;
            Ok(true)
        });
        if !handed.inspect_err(|_| discard())? {
            discard();
            return Ok(None);
        }
        let answer = commands::sbatch(locked.try_clone().at(&folder.script())?, &folder);
        match answer {
            Answer::Accepted(job) => {
                store.write(|store| store.accept_submission(&mut submission, job))?;
                // Whoever took a run back while sbatch was busy had no number to cancel its task by.
                let revoked = (0..runs.len() as u32).filter(|&index| !folder.spec(index).exists());
                let tasks = Vec::from_iter(revoked.filter_map(|index| submission.task_id(index)));
                commands::scancel(&["--state=PENDING"], &tasks, commands::SCANCEL_TIMEOUT);
            }
            Answer::InDoubt { .. } => {}
            Answer::Full(_) | Answer::Refused(_) => {
                store.write(|store| store.close_submission(&submission))?;
                discard();
            }
        }
        Ok(Some(answer))
    }

    /// Returns the script, locked.
    fn write(
        &self,
        store: &Store,
        folder: &SubmissionFolder,
        script: &str,
        runs: &[&StoredRun],
    ) -> Result<File> {
        let locked = write_script(folder, script)?;
        for (index, stored) in (0..).zip(runs) {
            self.add_spec(store, folder, index, stored)?;
        }
        Ok(locked)
    }
}

/// The runs that can be handed over, each with the task that it must wait for.
fn ready(store: &Store, free: Vec<StoredRun>) -> Result<Vec<(StoredRun, Option<String>)>> {
    let mut ready = Vec::new();
    for stored in free {
        let parent = store.parents_status(&stored.run)?.filter(|parent| !parent.has_finished());
        match parent.map(|parent| parent.task().and_then(|task| task.id.clone())) {
            None => ready.push((stored, None)),
            Some(id @ Some(_)) => ready.push((stored, id)),
            Some(None) => {}
        }
    }
    Ok(ready)
}
