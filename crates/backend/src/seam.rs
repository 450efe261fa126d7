//! Where runs go. Every back end takes offers of runs, and is one of two kinds: an [`Executor`]
//! starts attempts for the launcher, and a [`Cluster`] has jobs that begin attempts by themselves.

use std::ops::{Deref, DerefMut};
use std::os::fd::BorrowedFd;
use std::time::Instant;

use stoker_launcher::{AttemptCommand, Update};
use stoker_model::{LaunchKey, Recipe, Run, RunKey, StoredRun};
use stoker_store::Store;

use crate::Result;

/// One value serves one launch. No method that the loop calls may wait for another machine.
pub trait Backend {
    /// Refuses runs that could never start here. Returns what the user should know, each note once.
    fn admit(&mut self, runs: &[&Run]) -> Result<Vec<String>>;

    /// The most runs of a search that it takes at once.
    fn slots_for_search(&mut self, recipe: &Recipe) -> Result<usize>;

    /// The run may start. Runs with lower positions go first, if all else is equal.
    fn offer(&mut self, position: usize, run: StoredRun);

    fn retract(&mut self, run: RunKey);

    /// What has happened since the last call.
    fn poll(&mut self, store: &Store) -> Result<Vec<Update>>;

    /// When [`Backend::poll`] will next have something to tell.
    fn wakeups(&self) -> Wakeups<'_>;
}

pub trait Executor: Backend {
    /// Finds room for at most this many of the offered runs.
    fn place(&mut self, store: &Store, launch: LaunchKey, most: usize) -> Result<Vec<Update>>;

    /// The last word on a placed run, under the store's lock.
    fn may_begin(&self, store: &Store, run: RunKey) -> Result<bool>;

    fn execute(&mut self, command: AttemptCommand) -> Result<()>;
}

pub trait Cluster: Backend {
    /// Submits a launch's first runs before its loop starts, so that the user sees a refusal although
    /// the launcher goes to the background.
    fn submit_first(
        &mut self,
        store: &Store,
        launch: LaunchKey,
        runs: &[StoredRun],
        note: &mut dyn FnMut(String),
    ) -> Result<()>;

    /// Starts to submit the offered runs.
    fn submit(&mut self, launch: LaunchKey) -> Result<Vec<Update>>;

    /// Gives back the jobs that it has kept for runs which its launch, now closed, might have made.
    fn leave(&mut self, store: &Store) -> Result<()>;
}

pub enum AnyBackend {
    Executor(Box<dyn Executor>),
    Cluster(Box<dyn Cluster>),
}

impl Deref for AnyBackend {
    type Target = dyn Backend;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Executor(executor) => &**executor,
            Self::Cluster(cluster) => &**cluster,
        }
    }
}

impl DerefMut for AnyBackend {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Executor(executor) => &mut **executor,
            Self::Cluster(cluster) => &mut **cluster,
        }
    }
}

/// The loop wakes as soon as a descriptor is readable, and at the latest by the deadline.
#[derive(Default)]
pub struct Wakeups<'a> {
    pub descriptors: Vec<BorrowedFd<'a>>,
    pub deadline: Option<Instant>,
}
