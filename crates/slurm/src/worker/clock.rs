//! How much time a worker has left, and which runs that is enough for.

use std::time::{Duration, Instant};

use stoker_model::{Cause, Run, Status, Verdict};
use stoker_plan::parse_slurm_time;

use crate::commands;

/// The time that it takes to record the stopped runs, and to ask to be requeued.
const WIND_UP: Duration = Duration::from_secs(5);
/// A run that starts within this part of the worker's time has had as much as any worker gives.
const FRESH_PARTS: u32 = 10;

pub struct Clock {
    job: String,
    began: Instant,
    /// When its runs must be told to stop, and how long before the job's limit that is.
    stop: Option<(Instant, Duration)>,
}

impl Clock {
    /// Slurm is asked, since a partition may set the limit and `setup` has had its share.
    pub fn start(job: &str, grace: Duration) -> Self {
        let stop = time_left(job, Duration::from_secs(60)).map(|left| {
            let lead = (grace + WIND_UP).min(left / 4);
            (Instant::now() + left - lead, lead)
        });
        Self { job: job.to_owned(), began: Instant::now(), stop }
    }

    /// Slurm is asked once more, since a limit can be raised, and waits for a suspended job.
    pub fn has_run_out(&mut self) -> bool {
        let Some((stop, lead)) = self.stop.filter(|(stop, _)| Instant::now() >= *stop) else {
            return false;
        };
        let more = time_left(&self.job, WIND_UP / 2).filter(|left| *left > lead + WIND_UP);
        self.stop = Some((more.map_or(stop, |left| Instant::now() + left - lead), lead));
        more.is_none()
    }

    /// False if no limit is known.
    pub fn is_fresh(&self) -> bool {
        self.stop.is_some_and(|(stop, _)| self.began.elapsed() < (stop - self.began) / FRESH_PARTS)
    }

    /// Whether a worker that is no longer fresh has time for a run. `duration` is what like runs took.
    pub fn is_enough_for(
        &self,
        run: &Run,
        status: &Status,
        duration: impl FnOnce() -> Option<Duration>,
    ) -> bool {
        let Some((stop, _)) = self.stop.filter(|_| run.recipe.resume.is_empty()) else {
            return true;
        };
        // All that is known of such a run is that it is long.
        let was_cut =
            status.outcome().is_some_and(|own| own.verdict == Verdict::Slurm(Cause::TimeLimit));
        !was_cut
            && duration().is_none_or(|own| own <= stop.saturating_duration_since(Instant::now()))
    }
}

/// `None` also for a job without a limit.
fn time_left(job: &str, patience: Duration) -> Option<Duration> {
    let left = commands::call("squeue", ["--noheader", "--format=%L", "--jobs", job], patience);
    parse_slurm_time(left.ok()?.trim()).ok()
}
