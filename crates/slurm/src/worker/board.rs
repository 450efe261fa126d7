//! A pool's runs, as one worker sees them in the folders.
//!
//! What it sees may be out of date, above all on NFS. That does no harm, since only one worker can
//! create an attempt's `started` file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{fs, io};

use stoker_backend::Result;
use stoker_host::Context;
use stoker_model::{Cause, Presence, RunId, SlurmJob, State};
use stoker_store::{Layout, SubmissionFolder};

use crate::task::TaskSpec;
use crate::{account, output};

pub struct Board {
    layout: Layout,
    folder: SubmissionFolder,
    worker: SlurmJob,
    /// The runs that have not ended, by their index, each with its status as last seen.
    open: BTreeMap<u32, TaskSpec>,
    /// The indices that have been read, whatever has become of their runs.
    known: HashSet<u32>,
}

impl Board {
    pub fn new(layout: &Layout, folder: &SubmissionFolder, worker: &SlurmJob) -> Self {
        let (layout, folder, worker) = (layout.clone(), folder.clone(), worker.clone());
        Self { layout, folder, worker, open: BTreeMap::new(), known: HashSet::new() }
    }

    pub fn get(&self, index: u32) -> Option<&TaskSpec> {
        self.open.get(&index)
    }

    /// Reads the specs that are new, and the folders of all runs that have not ended. Returns their indices.
    pub fn read(&mut self) -> Result<Vec<u32>> {
        let names = fs::read_dir(&self.folder.0).at(&self.folder.0)?.flatten();
        let listed = names.filter_map(|own| SubmissionFolder::index_of(own.file_name().to_str()?));
        for index in Vec::from_iter(listed.filter(|index| !self.known.contains(index))) {
            // It may have been revoked this very moment.
            let Ok(json) = fs::read(self.folder.spec(index)) else { continue };
            let spec = serde_json::from_slice(&json).map_err(io::Error::from);
            self.open.insert(index, spec.at(&self.folder.spec(index))?);
            self.known.insert(index);
        }
        let indices = Vec::from_iter(self.open.keys().copied());
        indices.iter().try_for_each(|&index| self.read_one(index))?;
        Ok(indices)
    }

    pub fn read_one(&mut self, index: u32) -> Result<()> {
        let Self { layout, folder, worker, open, .. } = self;
        let Some(spec) = open.get_mut(&index) else { return Ok(()) };
        let is_own = spec.replay(layout, &worker.token, |attempt, status| {
            let job = status.placement().and_then(|placement| placement.job.as_ref());
            match job
                .filter(|job| job.id == worker.id && job.worker_restarts < worker.worker_restarts)
            {
                // Slurm has requeued this job, and without a word if its node died.
                Some(earlier) => {
                    let cause = output::cause(folder, earlier, 0).or(Some(Cause::NodeFailure));
                    account::settle(attempt, earlier, Presence::Gone(cause))
                }
                None => Ok(attempt.account()?),
            }
        })?;
        let state = spec.status.state();
        let is_revoked = || matches!(folder.spec(index).try_exists(), Ok(false));
        if !is_own || state.has_ended() || is_revoked() {
            open.remove(&index);
        }
        Ok(())
    }

    /// The runs in one of these states whose parent has finished.
    pub fn ready(&self, states: &[State]) -> Result<BTreeSet<u32>> {
        let unended: HashSet<RunId> = self.open.values().map(|spec| spec.run.id).collect();
        let mut ready = BTreeSet::new();
        for (&index, spec) in
            self.open.iter().filter(|(_, own)| states.contains(&own.status.state()))
        {
            let is_held =
                spec.run.parent.as_ref().is_some_and(|parent| unended.contains(&parent.id));
            if !is_held && spec.parent_has_finished(&self.layout)? {
                ready.insert(index);
            }
        }
        Ok(ready)
    }

    /// The open attempts of other workers: each one's run, number and job.
    pub fn elsewhere(&self) -> Vec<(RunId, u32, SlurmJob)> {
        let running = self.open.values().filter(|spec| spec.status.state() == State::Running);
        let attempts = running.filter_map(|TaskSpec { run, status, .. }| {
            Some((run.id, status.latest(), *status.placement()?.job.clone()?))
        });
        attempts.filter(|(_, _, job)| job.id != self.worker.id).collect()
    }
}
