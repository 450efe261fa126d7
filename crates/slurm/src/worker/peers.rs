//! Finding out from Slurm which other workers are gone, so that their runs can be taken over.

use std::time::{Duration, Instant};

use stoker_backend::{Background, Result};
use stoker_model::{RunId, SlurmJob};
use stoker_store::Layout;

use crate::account;
use crate::listing::Listing;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type Attempts = Vec<(RunId, u32, SlurmJob)>;

pub struct Peers {
    layout: Layout,
    /// A controller that is down must not hold up the worker's own runs.
    thread: Background<Option<Listing>>,
    next_query: Instant,
    pause: Duration,
}

impl Peers {
    pub fn new(layout: &Layout) -> Result<Self> {
        let (next_query, pause) = (Instant::now(), FIRST_PAUSE);
        Ok(Self { layout: layout.clone(), thread: Background::new()?, next_query, pause })
    }

    /// Sees to these attempts in the background, unless Slurm has been asked only just now.
    pub fn check_soon(&mut self, attempts: Attempts) {
        self.thread.finished();
        let is_asking = self.thread.descriptor().is_some();
        if !attempts.is_empty() && !is_asking && Instant::now() >= self.next_query {
            self.next_query = Instant::now() + self.pause;
            self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
            let layout = self.layout.clone();
            self.thread.start(move || check(&layout, &attempts));
        }
    }

    pub fn check_now(&self, attempts: &Attempts) -> Option<Listing> {
        check(&self.layout, attempts)
    }
}

/// Closes those of the attempts whose job Slurm shows to be gone. Returns what Slurm has said.
fn check(layout: &Layout, attempts: &Attempts) -> Option<Listing> {
    let listing = Listing::read().ok()?;
    for (id, number, job) in attempts {
        // If this fails, the attempt stays open until the next check.
        _ = account::settle_by(layout, *id, *number, job, listing.presence(job, true));
    }
    Some(listing)
}
