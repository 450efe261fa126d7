//! Following runs that other processes run.

use std::collections::HashSet;
use std::mem;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use stoker_launcher::Report;
use stoker_model::{FollowUp, LaunchKey, RunId, RunKey, State, StoredRun, Study, Wait};
use stoker_store::{Selector, Store};

use crate::Result;
use crate::backends::Backends;
use crate::ending::Ending;
use crate::queue::Queue;

const POLL: Duration = Duration::from_millis(100);

pub struct Watch<'a> {
    store: &'a Store,
    selector: Selector,
    mark: i64,
    runs: IndexMap<RunKey, StoredRun>,
    /// Those of the whole store, as last read.
    follow_ups: Vec<(LaunchKey, FollowUp)>,
    /// The parents of all the follow-ups that it has waited for.
    parents: HashSet<RunId>,
    /// The unfinished searches that it waits for, and the newest run of the store when those were read.
    searches: Vec<(LaunchKey, Study)>,
    newest: RunKey,
}

impl<'a> Watch<'a> {
    pub fn new(store: &'a Store, selector: Selector) -> Result<Self> {
        // Before the runs, so that whatever is made meanwhile shows as a change.
        let mark = store.change_mark()?;
        let follow_ups = store.follow_ups()?;
        let searches = searches(store, &selector)?;
        let runs = store.select(&selector)??.into_iter().map(|own| (own.key, own)).collect();
        Ok(Self {
            store,
            selector,
            mark,
            runs,
            follow_ups,
            parents: HashSet::new(),
            searches,
            newest: 0,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.unmade().is_empty() && self.searches.is_empty()
    }

    /// The runs that it waits for, and that are yet to be made.
    pub fn follow_ups(&self) -> impl Iterator<Item = FollowUp> {
        self.unmade().into_iter().map(|(_, follow_up)| follow_up.clone())
    }

    /// Reports changes until all runs are made and have ended, or no process is left to do that.
    pub fn run(mut self, report: &mut dyn FnMut(Report)) -> Result<Ending> {
        report(Report::Added(self.runs.values().cloned().collect()));
        let mut backends = Backends::new(self.store.layout());
        let mut reported = Vec::new();
        loop {
            let began = Instant::now();
            self.store.check_in_place()?;
            self.parents.extend(Vec::from_iter(self.unmade().iter().map(|(_, own)| own.parent)));
            // Launchers first: all that one did before it left is then among the changes.
            let queue = Queue::read(self.store)?;
            let troubles = backends.keep_up(self.store)?;
            let has_changed = self.add_made_runs(report)? | self.follow_store(report)?;

            let mut waits = self.waits(&queue);
            let unmade = self.unmade();
            let is_running = self.runs.values().any(|own| own.status.state() == State::Running);
            let is_making = unmade.iter().any(|(launch, _)| queue.is_alive(*launch))
                || self.searches.iter().any(|(launch, _)| queue.is_alive(*launch));
            if !has_changed && !is_running && !is_making && waits.is_empty() {
                let follow_ups = self.follow_ups().collect();
                self.add_failed_parents()?;
                return Ok(Ending {
                    runs: self.runs.into_values().collect(),
                    follow_ups,
                    searches: self.searches.into_iter().map(|(_, search)| search).collect(),
                    signal: None,
                });
            }
            waits.extend(troubles);
            if waits != reported {
                reported.clone_from(&waits);
                report(Report::Waiting(waits));
            }
            std::thread::sleep(POLL.max(began.elapsed() * 20));
        }
    }

    /// A parent that has not succeeded stands for the runs that were never made after it.
    fn add_failed_parents(&mut self) -> Result<()> {
        let mut keys = Vec::new();
        for &parent in &self.parents {
            keys.extend(
                self.store
                    .find(parent)?
                    .filter(|(_, state)| *state != State::Succeeded)
                    .map(|(key, _)| key),
            );
        }
        keys.sort_unstable();
        self.runs.extend(self.store.runs_with_keys(&keys)?.into_iter().map(|own| (own.key, own)));
        Ok(())
    }

    fn unmade(&self) -> Vec<&(LaunchKey, FollowUp)> {
        let watched = std::cell::LazyCell::new(|| {
            self.runs.values().map(|own| own.run.id).collect::<HashSet<_>>()
        });
        self.follow_ups
            .iter()
            .filter(|(_, own)| self.selector.means(own, |id| watched.contains(&id)))
            .collect()
    }

    /// Tells whether any sweep may have made runs.
    fn add_made_runs(&mut self, report: &mut dyn FnMut(Report)) -> Result<bool> {
        let follow_ups = self.store.follow_ups()?;
        // Those of last time, since a search may have made its last run and ended in between.
        let searched = mem::replace(&mut self.searches, searches(self.store, &self.selector)?);
        let newer =
            if searched.is_empty() { Vec::new() } else { self.store.runs_after(self.newest)? };
        self.newest = newer.last().map_or(self.newest, |last| last.key);
        if mem::replace(&mut self.follow_ups, follow_ups) == self.follow_ups
            && newer.is_empty()
            && searched == self.searches
        {
            return Ok(false);
        }
        // An experiment whose parents have all failed is no longer known by its name.
        let mut made = self.store.select(&self.selector)?.unwrap_or_default();
        let is_searched = |name: &str| searched.iter().any(|(_, search)| search.leads_to(name));
        made.retain(|own| own.run.parent.is_some() || is_searched(&own.run.experiment));
        made.retain(|own| !self.runs.contains_key(&own.key));
        self.runs.extend(made.iter().map(|own| (own.key, own.clone())));
        report(Report::Added(made));
        Ok(true)
    }

    /// Tells whether any of its runs has changed.
    fn follow_store(&mut self, report: &mut dyn FnMut(Report)) -> Result<bool> {
        let mut has_changed = false;
        for key in self.store.changes_since(&mut self.mark, self.runs.keys().copied())? {
            if let Some(stored) = self.runs.get_mut(&key) {
                has_changed = true;
                stored.status =
                    self.store.status(key)?.unwrap_or_else(|| stored.status.as_removed());
                report(Report::Changed(key, stored.status.clone()));
            }
        }
        Ok(has_changed)
    }

    fn waits(&self, queue: &Queue) -> Vec<Wait> {
        let queued = self.runs.values().filter(|own| own.status.state() == State::Queued);
        // Each run in Slurm's queue has a reason of its own, and the next one's will do.
        let handed = queued.clone().find(|own| own.status.task().is_some());
        let meant = queued.filter(|own| own.status.task().is_none()).chain(handed);
        let mut waits: Vec<Wait> = meant.filter_map(|own| Some(queue.explain(own)?.wait)).collect();
        if !self.unmade().is_empty() || !self.searches.is_empty() {
            waits.extend(queue.suspended().into_iter().map(Wait::SuspendedLauncher));
        }
        Wait::distinct(waits)
    }
}

fn searches(store: &Store, selector: &Selector) -> Result<Vec<(LaunchKey, Study)>> {
    Ok(store.searches()?.into_iter().filter(|(_, own)| selector.means_search(own)).collect())
}
