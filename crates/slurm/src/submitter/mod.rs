//! Handing runs to Slurm, as many as it takes.

mod arrays;
mod pools;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::time::{Duration, Instant};

use smart_default::SmartDefault;
use stoker_backend::Result;
use stoker_host::Context;
use stoker_model::{LaunchKey, Options, Problem, Run, RunKey, Status, StoredRun, Wait, count};
use stoker_store::{Store, StoreError, Submission, SubmissionFolder};

use super::commands::Site;
use super::task::TaskSpec;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(SmartDefault)]
pub struct Submitter {
    options: Options,
    site: Option<Site>,
    /// The size of the next array. A submit limit can be set in many places, and users may not read
    /// them all, so it is found by halving.
    #[default(usize::MAX)]
    size: usize,
    #[default(FIRST_PAUSE)]
    pause: Duration,
    /// When to try again, and why not before.
    back_off: Option<(Instant, Wait)>,
    /// For each pool, when it last got all the workers that it lacked, and how far its runs were.
    last_filled: HashMap<String, (Instant, usize)>,
}

/// What one turn did.
#[derive(Default)]
pub struct Submitted {
    /// Slurm's number of each new job, and its count of runs.
    pub jobs: Vec<(u64, usize)>,
    pub workers: Vec<u64>,
    /// Slurm's words, and the runs that they concern.
    pub refusals: Vec<(Problem, Vec<RunKey>)>,
    /// Another turn at once might do more.
    pub has_more: bool,
}

impl Submitted {
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let array = |(job, runs): &(u64, usize)| {
            format!("submitted job {job}, with {}", count(*runs, "run"))
        };
        let jobs = Vec::from_iter(self.workers.iter().map(u64::to_string)).join(", ");
        let workers = format!("submitted {}: job {jobs}", count(self.workers.len(), "worker"));
        self.jobs.iter().map(array).chain((!self.workers.is_empty()).then_some(workers))
    }
}

impl Submitter {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Until when it submits nothing, and why.
    pub fn pause(&self) -> Option<&(Instant, Wait)> {
        self.back_off.as_ref()
    }

    /// Hands over those of the runs that Slurm can take now, and sees that pools have their workers.
    pub fn submit(
        &mut self,
        store: &Store,
        launch: LaunchKey,
        keys: &[RunKey],
    ) -> Result<Submitted> {
        self.back_off.take_if(|(until, _)| Instant::now() >= *until);
        let free = store.runs_with_keys(keys)?.into_iter().filter(|own| own.status.is_free());
        let (pooled, single) = free.partition(|own| own.run.recipe.slurm.workers.is_some());
        let mut submitted = Submitted::default();
        self.submit_arrays(store, launch, single, &mut submitted)?;
        self.submit_pools(store, launch, pooled, &mut submitted)?;
        Ok(submitted)
    }

    fn is_backing_off(&self) -> bool {
        self.back_off.is_some()
    }

    /// `None` while it rests.
    fn site(&mut self) -> Option<Site> {
        if self.site.is_none() && !self.is_backing_off() {
            self.site =
                Site::read().map_err(|words| self.back_off(Wait::SlurmUnreached(words))).ok();
        }
        self.site.clone().filter(|_| !self.is_backing_off())
    }

    fn back_off(&mut self, reason: Wait) {
        self.back_off = Some((Instant::now() + self.pause, reason));
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }

    fn add_spec(
        &self,
        store: &Store,
        folder: &SubmissionFolder,
        index: u32,
        StoredRun { run, status, .. }: &StoredRun,
    ) -> Result<()> {
        let parent = store.parents_status(run)?.filter(|own| !own.has_finished());
        let spec = TaskSpec {
            run: run.clone(),
            status: status.clone(),
            options: self.options.clone(),
            parents_attempt: parent.map(|own| own.task().map_or(own.next(), |task| task.first)),
        };
        Ok(folder.add_spec(index, &spec).at(&folder.0).map_err(StoreError::from)?)
    }
}

fn new_submission(launch: LaunchKey, site: &Site) -> Submission {
    Submission {
        token: format!("{:016x}", fastrand::u64(..)),
        launch,
        uid: rustix::process::getuid().as_raw(),
        cluster: site.cluster.clone(),
        runs: Vec::new(),
        job: None,
        pool: None,
    }
}

/// Returns the script, locked. While this process or its sbatch holds the lock, a job that is not
/// in the queue may yet appear.
fn write_script(folder: &SubmissionFolder, script: &str) -> Result<File> {
    let write = || -> io::Result<File> {
        fs::create_dir_all(&folder.0)?;
        let mut file =
            File::options().read(true).write(true).create_new(true).open(folder.script())?;
        file.write_all(script.as_bytes())?;
        // Without working locks there is only the token, which leaves a moment open.
        _ = file.try_lock();
        file.rewind().map(|()| file)
    };
    Ok(write().at(&folder.0).map_err(StoreError::from)?)
}

/// Whether the runs still wait for the same attempts, so that their jobs can start from what was read.
fn are_unchanged(store: &Store, runs: &[&StoredRun]) -> Result<bool> {
    let turn = |status: &Status| (status.next(), status.replaced(), status.queued_by());
    for stored in runs {
        let now = store.status(stored.key)?;
        if !now.is_some_and(|now| now.is_free() && turn(&now) == turn(&stored.status)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn refusal(run: &Run, words: &str) -> Problem {
    Problem::new(
        format!("Slurm refused `{}`: {words}", run.experiment),
        "its runs stay queued; mend its `slurm` keys, which `stoker plan --on slurm` shows as a script",
    )
}
