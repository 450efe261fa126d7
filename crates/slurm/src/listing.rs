//! What `squeue` says of all this user's jobs.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use stoker_model::{Cause, Presence, SlurmJob};

use crate::commands;

pub const COMMENT_PREFIX: &str = "stoker:";

#[derive(Default)]
pub struct Listing {
    /// Each task's row, by its id.
    rows: HashMap<String, Row>,
    /// The numbers of the jobs that carry each token. Only a pool has several.
    jobs: HashMap<String, BTreeSet<u64>>,
}

pub struct Row {
    pub state: String,
    pub reason: String,
    token: Option<String>,
}

impl Listing {
    pub fn read() -> Result<Self, String> {
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        // By user, since asking for a job that is forgotten fails just as a dead controller does.
        let flags =
            [&user, "--all", "--states=all", "--array", "--noheader", "--format=%i|%T|%r|%k"];
        commands::call("squeue", flags, Duration::from_secs(120)).map(|text| Self::parse(&text))
    }

    fn parse(text: &str) -> Self {
        let mut listing = Self::default();
        for line in text.lines() {
            let [id, state, reason, comment] =
                line.splitn(4, '|').map(str::trim).collect::<Vec<_>>()[..]
            else {
                continue;
            };
            // A part of a heterogeneous job is listed as `12+1`, and knows itself as 13.
            let part = id.split_once('+').and_then(|(first, offset)| {
                Some((first.parse::<u64>().ok()? + offset.parse::<u64>().ok()?).to_string())
            });
            let id = part.as_deref().unwrap_or(id);
            // A site's plug-in may have added to the comment.
            let token = comment.split_once(COMMENT_PREFIX).map(|(_, rest)| {
                rest.chars().take_while(char::is_ascii_hexdigit).collect::<String>()
            });
            let job = id.split('_').next().and_then(|number| number.parse::<u64>().ok());
            if let Some((token, job)) = token.clone().zip(job) {
                listing.jobs.entry(token).or_default().insert(job);
            }
            listing
                .rows
                .insert(id.into(), Row { state: state.into(), reason: reason.into(), token });
        }
        listing
    }

    pub fn job_with(&self, token: &str) -> Option<u64> {
        self.jobs.get(token)?.first().copied()
    }

    /// The workers of a pool that have not ended.
    pub fn workers(&self, token: &str) -> impl Iterator<Item = (u64, &Row)> {
        let jobs = self.jobs.get(token).into_iter().flatten();
        jobs.filter_map(|&job| Some((job, self.row(&job.to_string())?)))
            .filter(|(_, row)| !row.has_ended())
    }

    /// What has become of the job that has an attempt. It `had_begun` that before Slurm was asked.
    pub fn presence(&self, job: &SlurmJob, had_begun: bool) -> Presence {
        match self.task(&job.id, &job.token) {
            // A worker may be newer than the listing.
            _ if job.worker_restarts.is_some() && !had_begun => Presence::Unknown,
            // It was requeued without a word or a signal, so its node has died.
            Some(row) if row.is_waiting() && had_begun => Presence::Gone(Some(Cause::NodeFailure)),
            Some(row) if !row.has_ended() => Presence::Supervised,
            row => Presence::Gone(row.and_then(Row::cause)),
        }
    }

    /// None if Slurm has forgotten it. Numbers start again when a controller loses its state.
    pub fn task(&self, id: &str, token: &str) -> Option<&Row> {
        self.row(id).filter(|row| row.token.as_ref().is_none_or(|own| own == token))
    }

    pub fn row(&self, id: &str) -> Option<&Row> {
        self.rows.get(id)
    }
}

impl Row {
    /// A state that is not known counts as alive.
    pub fn has_ended(&self) -> bool {
        self.cause().is_some() || matches!(&*self.state, "COMPLETED" | "FAILED")
    }

    pub fn is_waiting(&self) -> bool {
        matches!(&*self.state, "PENDING" | "REQUEUED" | "REQUEUE_HOLD")
    }

    /// Why Slurm ended it, if Slurm did.
    pub fn cause(&self) -> Option<Cause> {
        match &*self.state {
            "CANCELLED" => Some(Cause::Cancelled),
            "TIMEOUT" | "DEADLINE" => Some(Cause::TimeLimit),
            "OUT_OF_MEMORY" => Some(Cause::OutOfRam),
            "NODE_FAIL" | "BOOT_FAIL" => Some(Cause::NodeFailure),
            "PREEMPTED" => Some(Cause::Preempted),
            _ => None,
        }
    }
}
