//! What `run`, `resume`, `rerun` and `wait` end with.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;
use std::sync::{Arc, PoisonError};

use serde_json::json;
use stoker_engine::Ending;
use stoker_model::{RunId, State, StoredRun, Unmade, count};
use stoker_query::Overview;
use stoker_results::{Arrangement, Results};
use stoker_store::Store;

use super::label::Labels;
use super::output::print;
use super::overview;
use super::results::{self, Format};
use super::table::Table;
use super::tally::Tally;
use super::text::{WARNINGS, state_style, warn};

const FAILURES_SHOWN: usize = 10;
const ROWS_SHOWN: usize = 30;
/// As `timeout` exits.
const TIMED_OUT: u8 = 124;

/// Prints the results and how the runs stand, and gives the exit code for that. `wanted` names
/// further experiments that share some of these runs. `printed` gets a copy.
pub fn conclude(
    store: &Store,
    Ending { runs, unmade, signal, has_timed_out }: &mut Ending,
    wanted: &dyn Fn(&str) -> bool,
    as_json: bool,
    printed: impl FnOnce(&[StoredRun], &str),
) -> ExitCode {
    let (all, overviews) = tables(store, runs, wanted).unwrap_or_else(|error| {
        warn(&error.into());
        Default::default()
    });
    let lacks_goal = lacks_goal(&all);
    results::warn(all.iter().filter(|results| as_json || results.metrics.is_empty()));
    results::offer_names(store.layout(), &all, runs);
    let experiments =
        Vec::from_iter(all.iter().filter(|_| as_json).map(results::experiment_record));
    let mut text = render(all, &overviews);
    let tally = Tally::of(runs);
    let labels = Labels::new(runs.iter().map(|stored| &*stored.run));
    let mut failed = runs.iter().filter(|stored| stored.status.state() == State::Failed).peekable();
    if let Some(first) = failed.peek().map(|stored| stored.run.id) {
        let mut table = Table::new(["ID", "EXPERIMENT", "STATE", "PARAMETERS", "REASON"]);
        for StoredRun { run, status, .. } in failed.take(FAILURES_SHOWN) {
            let state = Table::styled(status.state().name(), state_style(status.state()));
            let reason = status.explanation().unwrap_or_default();
            let [id, experiment] = [run.id.as_str(), &run.experiment].map(Into::into);
            table.push([id, experiment, state, labels.of(run).into(), reason.into()]);
        }
        text += &format!(
            "{}`stoker ls --state failed` lists the failures; `stoker logs {first}` shows one\n",
            table.render()
        );
    }
    text += &format!("{}: {}\n", count(runs.len(), "run"), tally.describe());
    printed(runs, &text);
    // The runs' fate decides the exit code, even if nobody is left to read of it.
    _ = (!as_json).then(|| print(text));
    let mut explained = HashSet::new();
    let failed = runs.iter().filter(|stored| stored.status.state() == State::Failed);
    for first in failed.filter(|stored| explained.insert(&stored.run.experiment)) {
        if let Some(problem) = stoker_query::rejection(store.layout(), first) {
            warn(&problem);
        }
    }
    let in_slurm =
        runs.iter().filter(|own| own.status.task().is_some() && !own.status.state().has_ended());
    if let left @ 1.. = in_slurm.count() {
        let left = count(left, "run");
        note!("Slurm goes on with {left}: `stoker wait` follows, `stoker cancel` stops");
    }
    tell_of_unmade(unmade);
    let has_unmade = !unmade.is_empty();
    if *has_timed_out {
        note!("the time is up, and the runs go on");
    } else if runs.iter().any(|stored| stored.status.hold().is_some()) {
        note!("`stoker resume` releases the held runs, and goes on");
    } else if runs.iter().any(|stored| stored.status.is_free()) || has_unmade {
        note!("`stoker resume`, or the same `stoker run`, goes on with the queued runs");
    }
    let is_done = !has_unmade && runs.iter().all(|own| own.status.is_done());
    if as_json {
        _ = print(format!("{}\n", record(runs, is_done, experiments)));
    }
    match *signal {
        Some(signal) => (128 + signal as u8).into(),
        None if *has_timed_out => TIMED_OUT.into(),
        None => u8::from(!is_done || lacks_goal).into(),
    }
}

/// The public JSON of a sweep's end.
fn record(
    runs: &[StoredRun],
    is_done: bool,
    experiments: Vec<serde_json::Value>,
) -> serde_json::Value {
    let in_state = |state: State| runs.iter().filter(move |own| own.status.state() == state);
    let counts =
        State::ALL.iter().map(|&state| (state.name().to_owned(), in_state(state).count().into()));
    let failures = in_state(State::Failed).map(|StoredRun { run, status, .. }| {
        json!({"id": run.id, "experiment": run.experiment, "reason": status.explanation()})
    });
    let warnings = WARNINGS.lock().unwrap_or_else(PoisonError::into_inner);
    let warnings = warnings.iter().map(|own| json!({"message": own.message, "hint": own.hint}));
    json!({
        "done": is_done,
        "runs": serde_json::Map::from_iter(counts),
        "failures": Vec::from_iter(failures),
        "experiments": experiments,
        "warnings": Vec::from_iter(warnings),
    })
}

/// The top of a file may give all its experiments a goal that only the last one reports.
fn lacks_goal(all: &[Results]) -> bool {
    let is_reported =
        |own: &Results| all.iter().any(|other| other.goal == own.goal && !other.lacks_goal());
    !all.iter().filter(|own| own.lacks_goal()).all(is_reported)
}

/// Says which experiments have runs that are still to be made.
pub fn tell_of_unmade(unmade: &[Unmade]) {
    let mut parents: BTreeMap<&str, HashSet<RunId>> = BTreeMap::new();
    unmade.iter().for_each(|own| parents.entry(&own.experiment).or_default().extend(own.parent));
    for (name, parents) in parents {
        note!(
            "{}",
            match parents.len() {
                0 => format!("`{name}` has yet to make all its runs"),
                parents => format!(
                    "`{name}` has yet to get its runs, which follow {}",
                    count(parents, "parent")
                ),
            }
        );
    }
}

fn tables(
    store: &Store,
    runs: &mut [StoredRun],
    wanted: &dyn Fn(&str) -> bool,
) -> stoker_backend::Result<(Vec<Results>, Vec<Arc<Overview>>)> {
    if let Err(error) = stoker_query::refresh_metrics(store, runs) {
        warn(&error.into());
    }
    let names: HashSet<&str> = runs.iter().map(|stored| &*stored.run.experiment).collect();
    let mut all =
        stoker_query::tables(store, runs, &|name| names.contains(name) || wanted(name), false)?;
    let overviews = overview::of_tables(store, &mut all)?;
    Ok((all, overviews))
}

/// The best rows of each experiment that has any metric.
fn render(mut all: Vec<Results>, overviews: &[Arc<Overview>]) -> String {
    all.retain(|results| !results.metrics.is_empty());
    let mut all = Arrangement::for_reading(all);
    all.iter_mut().for_each(Results::set_stopped_apart);
    let cut = |own: &mut Results| own.rows.drain(ROWS_SHOWN.min(own.rows.len())..).count();
    let more = all.iter_mut().filter(|own| own.unchanged_keys.is_none()).map(cut).sum();
    let more = (more > 0).then(|| format!("`stoker results` has {} more\n", count(more, "row")));
    let gap = if all.is_empty() { "" } else { "\n" };
    let tables = results::render(&all, Format::Table, results::Look::default());
    let has_table =
        |own: &&Arc<Overview>| all.iter().any(|table| table.has_experiment(&own.experiment));
    let searches =
        overview::paragraphs(&Vec::from_iter(overviews.iter().filter(has_table).cloned()));
    format!("{gap}{tables}{}{searches}{gap}", more.unwrap_or_default())
}
