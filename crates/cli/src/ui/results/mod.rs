//! Results for a terminal, a spreadsheet, a README or a paper.

mod csv;
mod latex;
mod markdown;
pub mod pivot;
mod sheet;
mod terminal;

use serde_json::json;
use stoker_metrics::{offered_names, output};
use stoker_model::{Goal, Problem, State, StoredRun, Value, listed};
use stoker_results::{Caveat, Results, Row, Verdict};
use stoker_store::Layout;

pub use self::sheet::{Cell, Look, Sheet, remarks, sheet};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Markdown,
    Latex,
}

impl Format {
    /// CSV has unrounded numbers, and so is not made from a sheet.
    fn draw(self, sheet: &Sheet) -> String {
        match self {
            Self::Markdown => markdown::draw(sheet),
            Self::Latex => latex::draw(sheet),
            Self::Table | Self::Csv => terminal::draw(sheet),
        }
    }
}

pub fn render(all: &[Results], format: Format, look: Look) -> String {
    let each = |draw: &dyn Fn(&Results) -> String| Vec::from_iter(all.iter().map(draw)).join("\n");
    match format {
        Format::Table => each(&|results| terminal::render(results, look)),
        Format::Csv => csv::render(all),
        Format::Markdown | Format::Latex => each(&|results| format.draw(&sheet(results, look))),
    }
}

/// The public JSON of a row.
pub fn record(results: &Results, row: &Row) -> serde_json::Value {
    let metrics =
        row.metrics.iter().map(|(name, measure)| (name.to_string(), json!(measure.statistic)));
    json!({
        "experiment": row.experiment,
        "params": Value::object(&row.params),
        "chosen": Value::object(&row.chosen),
        "fixed": Value::object(&results.fixed),
        "rank": row.rank,
        "no_rank": row.no_rank,
        "runs": row.members.len(),
        "failed": row.failed,
        "stopped": row.stopped + row.diverged,
        "mixed_code": row.mixes_versions,
        "code": row.code,
        "change": row.change,
        "metrics": serde_json::Map::from_iter(metrics),
        "caveats": caveats(results),
    })
}

/// A row's JSON, with its differences if its table has a baseline.
pub fn compared_record(results: &Results, row: &Row, is_compared: bool) -> serde_json::Value {
    let mut record = record(results, row);
    if is_compared || !results.revisions.is_empty() {
        record["baseline"] = row.is_baseline.into();
        record["differences"] = json!(row.differences);
    }
    record
}

/// The public JSON of a whole table.
pub fn experiment_record(results: &Results) -> serde_json::Value {
    let rows = results.rows.iter().map(|row| compared_record(results, row, false));
    let mut record = json!({
        "experiment": results.experiment,
        "goal": results.goal.as_ref().map(Goal::to_string),
        "best": results.verdict.as_ref().map(|own| Value::object(&own.best)),
        "rows": Vec::from_iter(rows),
        "caveats": caveats(results),
    });
    add_verdict(&mut record, results.verdict.as_ref());
    record
}

/// A point without a verdict is not known to be better.
pub fn add_verdict(record: &mut serde_json::Value, verdict: Option<&Verdict>) {
    let rival = verdict.and_then(|own| own.rival.as_ref());
    record["verdict"] = verdict.map_or("unclear", Verdict::word).into();
    record["reason"] = verdict.map(Verdict::reason).into();
    record["fair_value"] = verdict.and_then(|own| own.fair_value).into();
    record["rival"] = json!(rival.map(|own| {
        json!({"params": Value::object(&own.params), "lead": own.lead, "interval": own.interval})
    }));
}

fn caveats(results: &Results) -> Vec<serde_json::Value> {
    let record = |caveat: &Caveat| {
        let message = caveat.message(&results.experiment);
        json!({"kind": caveat.kind(), "message": message, "hint": caveat.hint()})
    };
    results.caveats.iter().map(record).collect()
}

/// Repeats the warnings on standard error, where a table goes into a file or is not shown.
pub fn warn<'a>(all: impl IntoIterator<Item = &'a Results>) {
    for Results { experiment, caveats, .. } in all {
        let problems = caveats
            .iter()
            .filter_map(|own| Some(Problem::new(own.message(experiment), own.hint()?)));
        problems.for_each(|problem| super::text::warn(&problem));
    }
}

/// Tells the other caveats, for a format that has no place for them.
pub fn explain(all: &[Results]) {
    for Results { experiment, caveats, .. } in all {
        let notes = caveats.iter().filter(|own| own.hint().is_none());
        notes.for_each(|own| note!("{}", own.message(experiment)));
    }
}

/// For each experiment that has no metric at all, tells which names its output has numbers after.
pub fn offer_names(layout: &Layout, all: &[Results], runs: &[StoredRun]) {
    for results in all.iter().filter(|results| results.metrics.is_empty()) {
        let succeeded = runs.iter().filter(|stored| stored.status.state() == State::Succeeded);
        let mut own = succeeded.filter(|stored| stored.run.experiment == results.experiment);
        let Some(stored) = own.next_back() else { continue };
        let names = offered_names(&output::tail(&layout.main_log(stored)));
        let Some(first) = names.first() else { continue };
        let offered = listed(names.iter().map(|name| format!("`{name}`")));
        note!(
            "`{}` has no metrics, but its output has numbers after {offered}",
            results.experiment
        );
        note!("run it again with `--metric '{first}'`: finished runs are read, not repeated");
    }
}
