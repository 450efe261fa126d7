//! Reading the store into the board: all of it once, and after that only the changes.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::thread::{self, JoinHandle};
use std::time::Instant;
use std::{fs, io};

use stoker_engine::Recovery;
use stoker_host::now_ms;
use stoker_model::{RunKey, StoredRun};
use stoker_query::Overviews;
use stoker_store::{Layout, Store};

use super::board::{Board, Entry};
use super::points;
use crate::failure::Result;
use crate::ui::Labels;

const STUDIES_SHOWN: usize = 3;

#[derive(Default)]
pub struct Sampler {
    layout: Layout,
    store: Option<Store>,
    /// The database's file, as of opening it.
    opened: Option<fs::Metadata>,
    mark: i64,
    recovery: Recovery,
    overviews: Overviews,
    first_read: Option<JoinHandle<FirstRead>>,
    /// The board's revision that its points are of, and when they may next be read.
    points_read: Option<(u64, Instant)>,
}

/// A board with the store's runs, and the sampler's `store`, `opened`, `mark` and `overviews` for it.
type FirstRead = (Board, Option<Store>, Option<fs::Metadata>, i64, Overviews);

impl Sampler {
    pub fn new(layout: &Layout) -> Self {
        Self { layout: layout.clone(), ..Self::default() }
    }

    /// A large store takes seconds to read, in which the keys must work.
    pub fn in_background(layout: &Layout) -> io::Result<Self> {
        let own = layout.clone();
        let read = move || {
            let (mut sampler, mut board) = (Self::new(&own), Board::default());
            sampler.sample(&mut board);
            (board, sampler.store, sampler.opened, sampler.mark, sampler.overviews)
        };
        Ok(Self { first_read: Some(thread::Builder::new().spawn(read)?), ..Self::new(layout) })
    }

    pub fn is_reading(&self) -> bool {
        self.first_read.is_some()
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    /// What cannot be read is told on the board, and tried again next time.
    pub fn sample(&mut self, board: &mut Board) {
        if let Some(thread) = self.first_read.take_if(|thread| thread.is_finished()) {
            let first;
            (first, self.store, self.opened, self.mark, self.overviews) =
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            (board.runs, board.studies, board.points) = (first.runs, first.studies, first.points);
            board.revision += 1;
        }
        board.is_unread = self.is_reading();
        if board.is_unread {
            return;
        }
        let read = self.open(board).and_then(|()| self.follow(board).and(self.read_points(board)));
        board.store_trouble = read.err().map(|failure| failure.message());
        board.now_ms = now_ms();
    }

    fn open(&mut self, board: &mut Board) -> Result<()> {
        let file = fs::metadata(self.layout.database()).ok();
        let is_current = match (&self.store, &self.opened, &file) {
            // One that may not be written can only be read as it was when it was opened.
            (Some(store), Some(then), Some(now)) => {
                then.ino() == now.ino()
                    && (!store.is_read_only() || then.modified().ok() == now.modified().ok())
            }
            _ => false,
        };
        if !is_current {
            self.store = Store::open(&self.layout)?;
            self.opened = file;
            self.mark = self.store.as_ref().map_or(Ok(0), Store::change_mark)?;
            self.overviews = Overviews::default();
            board.runs.clear();
            board.studies.clear();
            board.points = None;
            board.revision += 1;
        }
        Ok(())
    }

    fn follow(&mut self, board: &mut Board) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        // What can be read is shown, although a store that is full cannot be brought up to date.
        let kept_up = self.recovery.keep_up(store).map(drop);
        let newest = board.runs.last().map_or(0, |entry| entry.stored.key);
        let shown = board.runs.iter().map(|entry| entry.stored.key);
        let changes = store.changes_since(&mut self.mark, shown)?.into_iter();
        let changed: BTreeSet<RunKey> = changes.filter(|&key| key <= newest).collect();
        // Whole, since a later `run` may have changed a run's recipe too.
        let mut news = store.runs_with_keys(&Vec::from_iter(changed.iter().copied()))?;
        news.extend(store.runs_after(newest)?);
        if news.is_empty() && changed.is_empty() {
            return Ok(kept_up?);
        }
        let (mut ended, others): (Vec<_>, Vec<_>) =
            news.into_iter().partition(|own| own.status.state().has_ended());
        let refreshed = stoker_query::refresh_metrics(store, &mut ended);
        ended.extend(others);
        merge(board, changed, ended);
        let open = board.runs.iter().filter(|entry| !entry.stored.status.state().has_ended());
        let open =
            open.map(|entry| &entry.stored.run.experiment).chain(points::watched(&board.runs));
        let open = HashSet::<&str>::from_iter(open.map(|name| &**name));
        let is_shown = |name: &str| open.contains(name);
        board.studies = self.overviews.read(store, &is_shown)?;
        board.studies.drain(..board.studies.len().saturating_sub(STUDIES_SHOWN));
        Ok(kept_up.and(refreshed)?)
    }

    /// A large table takes long, in which the keys do not work. So it gets a small part of the time.
    fn read_points(&mut self, board: &mut Board) -> Result<()> {
        let began = Instant::now();
        let is_due = |(revision, next)| revision != board.revision && next <= began;
        if let Some(store) = self.store.as_ref().filter(|_| self.points_read.is_none_or(is_due)) {
            board.points = points::read(store, &board.runs)?;
            self.points_read = Some((board.revision, began + 20 * began.elapsed()));
        }
        Ok(())
    }
}

/// Those of the `changed` runs that are not among the `news` have been removed.
fn merge(board: &mut Board, mut changed: BTreeSet<RunKey>, news: Vec<StoredRun>) {
    let mut fresh = Vec::new();
    for stored in news {
        changed.remove(&stored.key);
        match board.runs.binary_search_by_key(&stored.key, |entry| entry.stored.key) {
            Ok(at) => board.runs[at].renew(stored),
            Err(_) => fresh.push(Entry::new(stored)),
        }
    }
    board.runs.retain(|entry| !changed.contains(&entry.stored.key));
    if !fresh.is_empty() {
        fresh.sort_by_key(|entry| entry.stored.key);
        board.runs.extend(fresh);
        let labels = Labels::new(board.runs.iter().map(|entry| &*entry.stored.run));
        board.runs.iter_mut().for_each(|entry| entry.label = labels.in_full(&entry.stored.run));
    }
    board.revision += 1;
}
