//! What is too dear to read of every run: why it waits, its metric's course, and its log.

use std::path::Path;

use stoker_metrics::output;
use stoker_model::{Number, State};
use stoker_store::{Layout, Store};

use super::board::{Board, Entry, Trend};
use crate::record::Recorder;

const LOG_BYTES: u64 = 32 << 10;

/// `visible` and `chosen` are positions among the board's runs.
pub fn read(store: &Store, board: &mut Board, visible: &[usize], chosen: Option<usize>) {
    let recorder = Recorder::new(store).ok();
    for &at in visible {
        let entry = &mut board.runs[at];
        entry.reason = recorder.as_ref().and_then(|recorder| recorder.reason(&entry.stored));
        read_trend(store.layout(), entry);
    }
    let log = chosen.map(|at| store.layout().main_log(&board.runs[at].stored));
    board.log = log.map(|path| last_lines(&path)).unwrap_or_default();
}

/// For an order by the metric, in which the running runs move and those off the screen count too.
pub fn read_all_running(store: &Store, board: &mut Board) {
    let running =
        board.runs.iter_mut().filter(|entry| entry.stored.status.state() == State::Running);
    running.for_each(|entry| read_trend(store.layout(), entry));
    board.revision += 1;
}

fn read_trend(layout: &Layout, entry: &mut Entry) {
    let stored = &entry.stored;
    let plain = |values: Vec<Number>| values.into_iter().map(|value| value.0).collect();
    if stored.status.state() == State::Running {
        let told = stoker_query::live(layout, stored).and_then(|live| {
            let latest = live.summary.latest?;
            Some(Trend { name: latest.metric, values: plain(live.trend), step: latest.step })
        });
        entry.trend = told.or(entry.trend.take());
    } else if !std::mem::replace(&mut entry.is_trend_final, true) {
        let series = stoker_query::series(layout, stored).series;
        let main = stored.run.recipe.metrics.main_metric(series.keys().map(String::as_str));
        entry.trend = main.map(|name| Trend {
            name: name.to_owned(),
            values: plain(stoker_metrics::trend(&series[name])),
            step: None,
        });
    }
}

/// A log's last lines with their escapes, but with only the last redraw of a progress bar.
fn last_lines(path: &Path) -> Vec<String> {
    let drawn = |line: &str| {
        line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default().replace('\t', "    ")
    };
    String::from_utf8_lossy(&output::raw_tail(path, LOG_BYTES)).lines().map(drawn).collect()
}
