//! Reading the cards and the store into the board. Of the store only the changes are read, and of
//! runs' files only those of the runs on the screen.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use stoker_claim::Machine;
use stoker_engine::slurm::Tracker;
use stoker_gpu::Room;
use stoker_metrics::Harvest;
use stoker_store::{Layout, RunKey, State, Store, StoredRun, now_ms};

use super::board::{Board, Card, Entry, Trend};
use crate::failure::Result;
use crate::record::Recorder;
use crate::ui::Labels;

const LOG_BYTES: u64 = 32 << 10;
/// Of a running run's output, for its trend.
const RECENT_BYTES: u64 = 64 << 10;
const TREND_POINTS: usize = 48;

pub struct Sampler {
    layout: Layout,
    store: Option<Store>,
    /// When the database was last written, as of opening it.
    modified: Option<SystemTime>,
    mark: i64,
    tracker: Tracker,
    machine: Machine,
    /// What each trend was read from: the attempt, whether it had ended, and its files' sizes.
    trends: HashMap<RunKey, (u32, bool, [u64; 2])>,
}

impl Sampler {
    pub fn new(layout: &Layout) -> Self {
        let (tracker, machine, trends) = Default::default();
        Self {
            layout: layout.clone(),
            store: None,
            modified: None,
            mark: 0,
            tracker,
            machine,
            trends,
        }
    }

    /// What cannot be read is told on the board, and tried again next time.
    pub fn sample(&mut self, board: &mut Board) {
        board.store_trouble = self.read_store(board).err().map(|failure| failure.message());
        board.card_trouble =
            self.read_cards(board).unwrap_or_else(|failure| Some(failure.message()));
        board.now_ms = now_ms();
    }

    fn read_cards(&mut self, board: &mut Board) -> Result<Option<String>> {
        let mut before = std::mem::take(&mut board.cards);
        let reading = self.machine.read()?.clone();
        if reading.cards.is_empty() {
            return Ok(reading.faults.first().map(ToString::to_string));
        }
        let bookings = self.machine.ledger().glance()?.bookings;
        let (uid, mut used) = (rustix::process::geteuid().as_raw(), HashMap::new());
        for room in reading.cards.into_iter().map(|card| Room::new(card, &bookings)) {
            let known = before.iter().position(|card| card.uuid == room.card.uuid);
            let mut card = known.map_or_else(Card::default, |at| before.swap_remove(at));
            card.update(&room, uid);
            board.cards.push(card);
            used.extend(room.shares.into_iter().map(|share| (share.name, share.used_mib)));
        }
        for entry in
            board.runs.iter_mut().filter(|entry| entry.stored.status.state == State::Running)
        {
            let booking =
                entry.stored.status.placement.as_ref().and_then(|own| own.booking.as_ref());
            entry.used_mib = booking.and_then(|(_, name)| *used.get(name)?);
        }
        Ok(reading.faults.first().map(ToString::to_string))
    }

    fn read_store(&mut self, board: &mut Board) -> Result<()> {
        // A store that may not be written can only be read as it was when it was opened.
        let modified = fs::metadata(self.layout.database()).and_then(|own| own.modified()).ok();
        if self
            .store
            .as_ref()
            .is_none_or(|own| modified.is_none() || own.is_read_only() && modified != self.modified)
        {
            (self.store, self.modified) = (Store::open(&self.layout)?, modified);
            self.mark = self.store.as_ref().map_or(Ok(0), Store::change_mark)?;
            board.runs.clear();
            board.revision += 1;
        }
        let Some(store) = &self.store else { return Ok(()) };
        stoker_engine::keep_up(store, &mut self.tracker)?;

        let newest = board.runs.last().map_or(0, |entry| entry.stored.key);
        let mut news = store.runs_after(newest)?;
        let has_news = !news.is_empty();
        let mut removed = Vec::new();
        let changes: HashMap<_, _> = store.changes_since(&mut self.mark)?.into_iter().collect();
        for (key, status) in changes {
            match (position(&board.runs, key), status) {
                (Some(at), Some(status)) => {
                    news.push(StoredRun { status, ..board.runs[at].stored.clone() })
                }
                (None, Some(status)) => {
                    news.iter_mut()
                        .filter(|own| own.key == key)
                        .for_each(|own| own.status = status.clone());
                }
                (_, None) => removed.push(key),
            }
        }
        board.revision += u64::from(!news.is_empty() || !removed.is_empty());
        let (mut ended, others): (Vec<_>, Vec<_>) =
            news.into_iter().partition(|own| own.status.state.has_ended());
        let refreshed = stoker_engine::refresh_metrics(store, &mut ended);
        let mut fresh = Vec::new();
        for stored in ended.into_iter().chain(others) {
            match position(&board.runs, stored.key) {
                Some(at) => (board.runs[at].stored, board.runs[at].used_mib) = (stored, None),
                None => fresh.push(Entry::new(stored)),
            }
        }
        fresh.sort_by_key(|entry| entry.stored.key);
        board.runs.extend(fresh);
        removed.sort_unstable();
        board.runs.retain(|entry| removed.binary_search(&entry.stored.key).is_err());
        if has_news {
            let labels = Labels::new(board.runs.iter().map(|entry| &entry.stored.run));
            for Entry { stored: StoredRun { run, .. }, label, .. } in &mut board.runs {
                *label = format!("{} {}", run.experiment, labels.of(run));
            }
        }
        Ok(refreshed?)
    }

    /// Fills in what is too dear to read of every run. Both are positions among the board's runs.
    pub fn look_closer(&mut self, board: &mut Board, visible: &[usize], chosen: Option<usize>) {
        let Some(store) = &self.store else { return };
        let shown: Vec<StoredRun> =
            visible.iter().map(|&at| board.runs[at].stored.clone()).collect();
        let recorder = Recorder::new(store, &shown).ok();
        for (&at, stored @ StoredRun { key, run, status }) in visible.iter().zip(&shown) {
            let entry = &mut board.runs[at];
            entry.reason = recorder.as_ref().and_then(|recorder| recorder.reason(stored));
            let (folder, is_running) =
                (self.layout.attempt(run.id, status.latest), status.state == State::Running);
            let size = |path: &Path| {
                if is_running { fs::metadata(path).map_or(0, |own| own.len()) } else { 0 }
            };
            let source = (
                status.latest - status.replaced,
                !is_running,
                [size(&folder.log(0)), size(&folder.metrics())],
            );
            if self.trends.insert(*key, source) != Some(source)
                || entry.trend.is_none() && entry.metric().is_some()
            {
                let harvest = match is_running {
                    true => stoker_engine::recent_series(&self.layout, stored, RECENT_BYTES),
                    false => stoker_engine::series(&self.layout, stored),
                };
                entry.trend = trend(entry, &harvest);
            }
        }
        let log = chosen.map(|at| {
            let StoredRun { run, status, .. } = &board.runs[at].stored;
            self.layout.attempt(run.id, status.latest).log(status.telling_rank())
        });
        board.log = log.and_then(|path| last_lines(&path).ok()).unwrap_or_default();
    }
}

fn position(runs: &[Entry], key: RunKey) -> Option<usize> {
    runs.binary_search_by_key(&key, |entry| entry.stored.key).ok()
}

fn trend(entry: &Entry, Harvest { series, .. }: &Harvest) -> Option<Trend> {
    let name = entry.chief(series.keys())?;
    let points = &series[name].points;
    let count = points.len().min(TREND_POINTS);
    let values = (1..=count).map(|step| points[step * points.len() / count - 1].1.0);
    Some(Trend { name: name.clone(), values: values.collect() })
}

/// As they were written, escapes and all, but with only the last redraw of a progress bar.
fn last_lines(path: &Path) -> io::Result<Vec<String>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_BYTES)))?;
    file.take(LOG_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let drawn = |line: &str| {
        line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default().replace('\t', "    ")
    };
    Ok(text.lines().map(drawn).collect())
}
