//! Runs that have been handed to Slurm. Stored as JSON: new fields need a default.

use serde::{Deserialize, Serialize};
use stoker_model::{LaunchKey, Reason, RunEvent, RunKey, Task};

use crate::Result;
use crate::database::{Store, Transaction, json};

/// One job array, one plain job for a single run, or one pool of workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    /// Names its folder, and is in the job's comment.
    pub token: String,
    pub launch: LaunchKey,
    /// Only this user on this cluster is sure to see the job.
    pub uid: u32,
    pub cluster: String,
    /// The runs, by their index in the array.
    pub runs: Vec<RunKey>,
    /// Slurm's number, once its answer is recorded.
    pub job: Option<u64>,
    /// A pool has several jobs in place of `job`, and is given more runs as its launch makes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
}

/// The workers that share a submission's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    /// A digest of what each asks of Slurm.
    pub resources: String,
    /// How many it may have. One that was cancelled, or could not begin, is not replaced.
    pub most: u32,
    /// The workers' jobs that are not known to have ended.
    pub jobs: Vec<u64>,
    pub has_had_jobs: bool,
    /// sbatch has been called for another, and has not said whether there is one.
    pub is_in_doubt: bool,
    /// Why the last to end was not replaced.
    pub fault: Option<Reason>,
}

impl Pool {
    /// It gets no more workers then, and gives back the runs that are left.
    pub fn is_over(&self) -> bool {
        self.jobs.is_empty() && !self.is_in_doubt
    }
}

impl Submission {
    /// Slurm's name for a task, like `12_3`.
    pub fn task_id(&self, index: u32) -> Option<String> {
        self.job
            .map(|job| if self.runs.len() > 1 { format!("{job}_{index}") } else { job.to_string() })
    }
}

impl Store {
    /// Oldest first, so parents come before their children.
    pub fn submissions(&self) -> Result<Vec<Submission>> {
        self.query("SELECT body FROM submissions ORDER BY key", [], |row| json(row, 0))
    }

    pub fn submission(&self, token: &str) -> Result<Option<Submission>> {
        let sql = "SELECT body FROM submissions WHERE token = ?";
        Ok(self.query(sql, [token], |row| json(row, 0))?.pop())
    }
}

impl Transaction<'_> {
    pub fn open_submission(&self, submission: &Submission) -> Result<()> {
        let columns = [&submission.token, &serde_json::to_string(submission)?];
        self.execute("INSERT INTO submissions (token, body) VALUES (?, ?)", columns).map(drop)
    }

    pub fn save_submission(&self, submission: &Submission) -> Result<()> {
        let columns = [&serde_json::to_string(submission)?, &submission.token];
        self.execute("UPDATE submissions SET body = ? WHERE token = ?", columns).map(drop)
    }

    /// Changes a pool as it now stands, since its launcher and any command write to it. `None` if
    /// it has been closed.
    pub fn change_pool<T>(
        &self,
        token: &str,
        change: impl FnOnce(&mut Pool) -> T,
    ) -> Result<Option<T>> {
        let Some(mut submission) = self.submission(token)? else { return Ok(None) };
        let answer = submission.pool.as_mut().map(change);
        self.save_submission(&submission).map(|()| answer)
    }

    /// Lets the launch that goes on with another's runs submit workers for them, if it is this user's.
    pub fn hand_on_pools(&self, from: LaunchKey, to: LaunchKey) -> Result<()> {
        let uid = rustix::process::getuid().as_raw();
        let own =
            self.submissions()?.into_iter().filter(|own| (own.launch, own.uid) == (from, uid));
        own.filter(|own| own.pool.is_some())
            .try_for_each(|own| self.save_submission(&Submission { launch: to, ..own }))
    }

    /// Records Slurm's number, in the submission and in its runs.
    pub fn accept_submission(&self, submission: &mut Submission, job: u64) -> Result<()> {
        submission.job = Some(job);
        self.save_submission(submission)?;
        self.change_tasks(submission, |task| {
            RunEvent::TaskChanged(Task { id: submission.task_id(task.index), ..task.clone() })
        })
    }

    /// Forgets a submission, and takes back the runs that it still has.
    pub fn close_submission(&self, submission: &Submission) -> Result<()> {
        self.execute("DELETE FROM submissions WHERE token = ?", [&submission.token])?;
        self.change_tasks(submission, |_| RunEvent::TakenBack { is_voided: false })
    }

    fn change_tasks(
        &self,
        submission: &Submission,
        change: impl Fn(&Task) -> RunEvent,
    ) -> Result<()> {
        for &key in &submission.runs {
            if let Some(status) = self.status(key)?
                && let Some(task) = status.task().filter(|task| task.token == submission.token)
            {
                self.apply(key, change(task))?;
            }
        }
        Ok(())
    }
}
