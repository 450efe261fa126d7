//! The HTML report. Its rows and curves are worked out here, and travel as JSON. The page's script
//! filters and draws them, and never makes markup of text.

mod experiment;
mod main_table;
mod sources;
mod study;
mod timeline;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use stoker_host::{Context, now_ms};
use stoker_metrics::output;
use stoker_model::{RunId, State, StoredRun, count};
use stoker_results::Arrangement;
use stoker_secrets::Masker;
use stoker_store::Store;

use self::experiment::{Allowance, Experiment};
use self::sources::{Sources, text};
use self::timeline::Timeline;
use crate::curves::add_unfinished_metrics;
use crate::failure::Result;
use crate::ui;
use crate::ui::{Labels, Tally, overview};

const HEAD: &str = include_str!("page/head.html");
const MOST_FAILURES: usize = 100;
const LAST_LINES: usize = 15;

#[derive(Serialize)]
struct Report {
    version: &'static str,
    made_ms: u64,
    summary: String,
    experiments: Vec<Experiment>,
    timeline: Timeline,
    failures: Vec<Failure>,
    more_failures: usize,
}

#[derive(Serialize)]
struct Failure {
    id: RunId,
    label: String,
    reason: String,
    lines: Vec<String>,
}

/// The runs must have their metrics.
pub fn page(store: &Store, runs: &[StoredRun], wanted: &dyn Fn(&str) -> bool) -> Result<String> {
    let attempts = runs.iter().map(|stored| Ok((stored.key, store.attempts(stored.key)?)));
    let notes = runs.iter().map(|stored| Ok((stored.key, store.notes(stored.key)?)));
    let sources = Sources {
        store,
        runs: runs.iter().map(|stored| (stored.key, stored)).collect(),
        attempts: attempts.collect::<Result<_>>()?,
        notes: notes.collect::<Result<_>>()?,
        labels: Labels::new(runs.iter().map(|stored| &*stored.run)),
    };
    let mut results = stoker_query::tables(store, runs, wanted, false)?;
    let overviews = overview::of_tables(store, &mut results)?;
    let mut results = Arrangement::for_reading(results);
    results.iter_mut().for_each(|own| add_unfinished_metrics(own, &sources.runs));
    let allowance = Allowance::among(&results);
    let mut failed = runs.iter().filter(|stored| stored.status.state() == State::Failed);
    let experiment = |results| Experiment::of(results, &overviews, &sources, allowance);
    let report = Report {
        version: env!("CARGO_PKG_VERSION"),
        made_ms: now_ms(),
        summary: format!("{}: {}", count(runs.len(), "run"), Tally::of(runs).describe()),
        experiments: results.into_iter().map(experiment).collect(),
        timeline: Timeline::of(&sources),
        failures: failed.by_ref().take(MOST_FAILURES).map(|own| failure(own, &sources)).collect(),
        more_failures: failed.count(),
    };
    let mut json = serde_json::to_value(&report).doing("write JSON")?;
    mask_texts(
        &mut json,
        &ui::masker_of(
            runs.iter().unique_by(|own| Arc::as_ptr(&own.run.recipe)).map(|own| &*own.run),
        ),
    );
    // In JSON a `<` can only be inside a string, and without one nothing can end the script.
    let json = json.to_string().replace('<', "\\u003c");
    let body = include_str!("page/body.html");
    let scripts = [
        include_str!(concat!(env!("OUT_DIR"), "/plotly.js")),
        include_str!("page/common.js"),
        include_str!("page/table.js"),
        include_str!("page/plots.js"),
        include_str!("page/study.js"),
        include_str!("page/timeline.js"),
        include_str!("page/main.js"),
    ];
    Ok(format!(
        "{HEAD}<style>\n{}</style>\n{body}<script type=\"application/json\" id=\"data\">{json}</script>\n{}",
        include_str!("page/style.css"),
        scripts.map(|script| format!("<script>\n{script}</script>\n")).concat()
    ))
}

/// One pass over all the page's texts, so that no part of it can forget to mask its own.
fn mask_texts(json: &mut serde_json::Value, masker: &Masker) {
    match json {
        serde_json::Value::String(text) => *text = masker.text(text).into_owned(),
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| mask_texts(item, masker))
        }
        serde_json::Value::Object(fields) => {
            fields.values_mut().for_each(|field| mask_texts(field, masker))
        }
        _ => {}
    }
}

/// Whether a file is a page that stoker has written.
pub fn is_page(path: &Path) -> bool {
    let mut start = vec![0; HEAD.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == HEAD.as_bytes()
}

fn failure(stored @ StoredRun { run, status, .. }: &StoredRun, sources: &Sources) -> Failure {
    // Before a long line is cut, which could leave the start of a secret.
    let tail = output::tail(&sources.store.layout().shown_log(stored));
    let tail = ui::masker_of([&**run].into_iter()).text(&tail).into_owned();
    let lines = output::last_lines_of(&tail, LAST_LINES).into_iter();
    Failure {
        id: run.id,
        label: sources.label(stored),
        reason: text(&status.explanation().unwrap_or_default()),
        lines: lines.map(|line| text(&line.replace('\t', "    "))).collect(),
    }
}
