//! The one place that knows which back ends there are.

use std::time::Duration;

use stoker_backend::{AnyBackend, Result};
use stoker_local::LocalBackend;
use stoker_model::{Attempt, Options, RunId, RunKey, Stop, Wait};
use stoker_slurm::{SlurmBackend, Tracker};
use stoker_store::{Layout, Store};

pub fn backend_for(options: &Options, layout: &Layout) -> AnyBackend {
    match options.on_slurm {
        true => AnyBackend::Cluster(Box::new(SlurmBackend::new(options, layout))),
        false => AnyBackend::Executor(Box::new(LocalBackend::new(options, layout))),
    }
}

/// Sees to the runs that no launcher of this process watches, wherever they are.
#[derive(Default)]
pub struct Recovery(Tracker);

impl Recovery {
    /// A launcher's loop uses this one, which waits for no `scancel`.
    pub(crate) fn impatient() -> Self {
        Self(Tracker::impatient())
    }

    /// Records what has happened while no launcher was watching, as every command does first.
    pub fn catch_up(&mut self, store: &Store) -> Result<()> {
        // A command should answer although a cluster is down. What is not known stays as it was.
        self.catch_up_within(store, Duration::from_secs(3)).map(drop)
    }

    /// The same without waiting for an answer from Slurm. Returns what keeps it from knowing more.
    pub fn keep_up(&mut self, store: &Store) -> Result<Option<Wait>> {
        self.catch_up_within(store, Duration::ZERO)
    }

    fn catch_up_within(&mut self, store: &Store, patience: Duration) -> Result<Option<Wait>> {
        if !store.is_read_only() {
            self.0.step(store, patience)?;
            stoker_local::catch_up(store)?;
        }
        Ok(self.0.trouble().map(|words| Wait::SlurmUnreached(words.to_owned())))
    }

    /// Takes back those of the runs that a cluster has and has not begun. They stay queued.
    pub fn take_back(&self, store: &Store, runs: &[RunKey]) -> Result<()> {
        stoker_slurm::withdraw(store, runs, self.0.scancel_timeout)
    }

    /// Stops the open attempts of runs that have been cancelled or paused, and waits for their end.
    /// Returns those that it cannot reach, each with its host.
    pub fn stop(
        store: &Store,
        runs: &[RunKey],
        attempts: &[Attempt],
        stop: Stop,
    ) -> Result<Vec<(RunId, String)>> {
        let mut grace = Duration::ZERO;
        for attempt in attempts {
            store.layout().attempt(attempt.id, attempt.number).request_stop(stop)?;
            if attempt.placement.job.is_some() {
                grace = grace.max(store.launch(attempt.owner)?.options.grace);
            }
        }
        // This machine first, where `--force` must act at once.
        let unreached = stoker_local::wait_until_stopped(store, attempts, stop)?;
        stoker_slurm::wait_until_stopped(store, runs, stop, grace)?;
        Ok(unreached)
    }
}
