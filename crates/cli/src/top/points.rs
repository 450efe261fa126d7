//! The points of the experiment that the user most likely watches.

use std::sync::Arc;

use stoker_model::{State, StoredRun};
use stoker_results::{Results, Row, Scale};
use stoker_store::Store;

use super::board::{Entry, Point, Points};
use crate::failure::Result;

/// No screen has room for more.
const MOST_SHOWN: usize = 30;

/// That of the newest running run, or else of the newest run.
pub fn watched(runs: &[Entry]) -> Option<&Arc<str>> {
    let running = runs.iter().rfind(|entry| entry.stored.status.state() == State::Running);
    Some(&running.or(runs.last())?.stored.run.experiment)
}

/// `None` until a run has finished with a number, and where a mean would only repeat its run's line.
pub fn read(store: &Store, runs: &[Entry]) -> Result<Option<Points>> {
    let Some(name) = watched(runs) else { return Ok(None) };
    let own = runs.iter().map(|entry| &entry.stored).filter(|own| own.run.experiment == *name);
    let own = Vec::<StoredRun>::from_iter(own.cloned());
    let results = stoker_query::tables(store, &own, &|_| false, false)?.pop();
    Ok(results
        .filter(|own| own.rows.iter().any(|row| row.members.len() > 1))
        .as_ref()
        .and_then(of_table))
}

fn of_table(results: &Results) -> Option<Points> {
    let column = results.metrics.first()?;
    let statistic = |row: &Row| Some(row.metrics.get(column)?.statistic);
    let scale = Scale::of(results.rows.iter().filter_map(statistic).map(|own| own.mean.0), None);
    let point = |row: &Row| Point {
        label: Vec::from_iter(row.params.iter().map(|(key, value)| format!("{key}={value}")))
            .join(" "),
        mean: statistic(row).map_or("-".into(), |own| scale.spell(own.mean.0)),
        interval: statistic(row)
            .and_then(|own| own.interval())
            .map(|ends| ends.map(|end| scale.spell(end))),
        finished: row.finished,
        runs: row.members.len(),
        has_rank: row.no_rank.is_none(),
    };
    Some(Points {
        title: format!("{}: {column}", results.experiment),
        shown: results.rows.iter().take(MOST_SHOWN).map(point).collect(),
        count: results.rows.len(),
        verdict: results.verdict.as_ref().filter(|own| own.rival.is_some()).map(|own| own.line()),
    })
}
