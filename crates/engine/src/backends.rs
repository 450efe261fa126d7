//! The one place that knows which back ends there are.

use std::time::Duration;

use stoker_model::{Attempt, Options, RunId, RunKey, Stop, Wait};
use stoker_store::{Layout, Store};

use crate::Result;
use crate::backend::Backend;
use crate::local::LocalBackend;
use crate::slurm::SlurmBackend;

pub fn backend_for(options: &Options, layout: &Layout) -> Box<dyn Backend> {
    if options.on_slurm {
        Box::new(SlurmBackend::new(options, layout))
    } else {
        Box::new(LocalBackend::new(options, layout))
    }
}

/// One back end of each kind, for what concerns a whole store.
pub struct Backends([Box<dyn Backend>; 2]);

impl Backends {
    pub fn new(layout: &Layout) -> Self {
        Self(
            [true, false]
                .map(|on_slurm| backend_for(&Options { on_slurm, ..Options::default() }, layout)),
        )
    }

    /// Records what has happened while no launcher was watching, as every command does first.
    pub fn catch_up(&mut self, store: &Store) -> Result<()> {
        // A command should answer although a cluster is down. What is not known stays as it was.
        self.catch_up_within(store, Duration::from_secs(3)).map(drop)
    }

    /// The same for a loop, which must not wait. Returns what keeps it from knowing more.
    pub fn keep_up(&mut self, store: &Store) -> Result<Vec<Wait>> {
        self.catch_up_within(store, Duration::ZERO)
    }

    fn catch_up_within(&mut self, store: &Store, patience: Duration) -> Result<Vec<Wait>> {
        if store.is_read_only() {
            return Ok(Vec::new());
        }
        self.0
            .iter_mut()
            .filter_map(|backend| backend.catch_up(store, patience).transpose())
            .collect()
    }

    pub(crate) fn take_back(&mut self, store: &Store, runs: &[RunKey]) -> Result<()> {
        self.0.iter_mut().try_for_each(|backend| backend.take_back(store, runs))
    }

    /// Asks the attempts to stop, and waits for those that it can reach.
    pub(crate) fn see_off(
        &mut self,
        store: &Store,
        runs: &[RunKey],
        attempts: &[Attempt],
        stop: Stop,
    ) -> Result<Vec<(RunId, String)>> {
        for attempt in attempts {
            store.layout().attempt(attempt.id, attempt.number).request_stop(stop)?;
        }
        let mut unreached = Vec::new();
        // This machine first, where `--force` must act at once.
        for backend in self.0.iter_mut().rev() {
            unreached.extend(backend.see_off(store, runs, attempts, stop)?);
        }
        Ok(unreached)
    }
}
