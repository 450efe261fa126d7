//! Launchers that ran inside somebody's own job, on a host that cannot be asked about them.

use stoker_backend::Result;
use stoker_host::machine;
use stoker_model::{Cause, EnclosingJob, LaunchKey, Liveness, Presence, Started};
use stoker_store::Store;

use crate::account;
use crate::listing::{Listing, Row};

/// A launch whose fate only Slurm knows.
pub struct LaunchInJob {
    launch: LaunchKey,
    pub job: EnclosingJob,
}

/// This user's launches that ran inside a job on another host.
pub fn in_jobs(store: &Store) -> Result<Vec<LaunchInJob>> {
    let uid = rustix::process::getuid().as_raw();
    let launches = store.launches_in_jobs()?.into_iter();
    let elsewhere = launches.filter(|launch| launch.liveness() == Liveness::Elsewhere);
    let in_jobs =
        elsewhere.filter_map(|own| Some(LaunchInJob { launch: own.key, job: *own.launcher?.job? }));
    Ok(in_jobs.filter(|own| own.job.uid == uid).collect())
}

impl LaunchInJob {
    /// If its job is gone, ends its attempts and leaves its runs to the next launcher.
    pub fn close_if_gone(&self, store: &Store, listing: &Listing) -> Result<()> {
        let EnclosingJob { id, restarts, .. } = &self.job;
        let row = listing.row(id);
        // A job that was requeued runs its script again, under the same id.
        let is_predecessor =
            machine::slurm_job().is_some_and(|own| own.id == *id && own.restarts > *restarts);
        if !is_predecessor && row.is_some_and(|row| !row.has_ended() && !row.is_waiting()) {
            return Ok(());
        }
        // The job's limit, or its being cancelled, is no verdict on the runs that it happened to have.
        let cause = row.and_then(Row::cause);
        let cause = cause.filter(|cause| matches!(cause, Cause::NodeFailure | Cause::Preempted));
        let look = |started: &Started| match started.supervisor.job.as_deref() {
            Some(job) if *job == self.job => Presence::Gone(cause),
            _ => Presence::Unknown,
        };
        for attempt in store.open_attempts()? {
            if attempt.owner == self.launch && attempt.placement.job.is_none() {
                account::outcome(&store.layout().attempt(attempt.id, attempt.number), look)?;
            }
        }
        Ok(store.write(|store| store.close_launch(self.launch, &store.request(self.launch)?))?)
    }
}
