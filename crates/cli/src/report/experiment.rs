//! One experiment's part of the report: its table, its curves, and the code that made them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use stoker_model::{Key, State, StoredRun, Value, count, rounded};
use stoker_plot::{Sample, Scale};
use stoker_query::Overview;
use stoker_results::{Column, Results, Roles};

use super::main_table::MainTable;
use super::sources::{Sources, text};
use super::study::Study;
use crate::curves::Seeds;
use crate::record::{self, Recorder};
use crate::ui::results::Look;
use crate::ui::{self, results};

/// The most points of all curves together. A point takes up to 35 bytes.
const ALL_POINTS: usize = 90_000;
const POINTS: std::ops::RangeInclusive<usize> = 40..=1000;
const ALL_ROWS: usize = 5000;
const MOST_METRICS: usize = 40;
const MOST_CURVES: usize = 12;
const MOST_RUNNING: usize = 32;
const MOST_COMMANDS: usize = 3;

/// What each experiment may take, so that the file stays small enough to mail.
#[derive(Clone, Copy)]
pub struct Allowance {
    rows: usize,
    /// The part of its rows, the best first, that get curves.
    curved: f64,
    points: usize,
}

impl Allowance {
    pub fn among(all: &[Results]) -> Self {
        let rows = (ALL_ROWS / all.len().max(1)).max(20);
        let curves =
            all.iter().map(|own| own.rows.len().min(rows) * own.metrics.len().min(MOST_CURVES));
        let curves = curves.sum::<usize>().max(1);
        let points = (ALL_POINTS / curves).clamp(*POINTS.start(), *POINTS.end());
        Self { rows, curved: ALL_POINTS as f64 / (points * curves) as f64, points }
    }
}

#[derive(Serialize)]
pub struct Experiment {
    name: String,
    /// Whether more of the first metric is better. None without a goal.
    maximise: Option<bool>,
    header: Vec<String>,
    keys: Vec<Parameter>,
    metrics: Vec<String>,
    /// The title of each data set, which gets plots of its own. Without data sets there is one, with no title.
    panels: Vec<String>,
    main_table: Option<MainTable>,
    rows: Vec<Row>,
    fixed: Vec<String>,
    notes: Vec<String>,
    caveats: Vec<String>,
    studies: Vec<Study>,
    commands: Vec<String>,
    /// Each version of the code, with its count of runs.
    commits: Vec<String>,
}

#[derive(Serialize)]
struct Parameter {
    name: String,
    scale: Scale,
    /// It tells the panels apart.
    is_facet: bool,
    /// The positions of the keys that give the colours, in a plot against this one.
    colors: Vec<usize>,
}

#[derive(Serialize)]
struct Row {
    cells: Vec<String>,
    label: String,
    /// A row without a rank is left out where plots show the best.
    rank: Option<usize>,
    panel: usize,
    /// The rows of one line have the same colour where they can. `stoker plot` shows the chosen ones.
    line: usize,
    is_chosen: bool,
    /// For each key, its text and its number.
    values: Vec<(String, Option<f64>)>,
    /// For each metric, its mean and its deviation.
    means: Vec<Option<f64>>,
    deviations: Vec<Option<f64>>,
    /// Each metric's curve, by the metric's position.
    curves: BTreeMap<usize, Curve>,
}

#[derive(Serialize)]
struct Curve {
    steps: Vec<f64>,
    mean: Vec<f64>,
    /// `low` and `high` are empty where the band would be no wider than the line.
    low: Vec<f64>,
    high: Vec<f64>,
}

impl Experiment {
    pub(super) fn of(
        mut results: Results,
        overviews: &[Arc<Overview>],
        sources: &Sources,
        allowance: Allowance,
    ) -> Self {
        let members = results.rows.iter().flat_map(|row| &row.members);
        let runs: Vec<&StoredRun> = members.map(|key| sources.runs[key]).collect();
        let reasons: BTreeSet<&String> =
            runs.iter().flat_map(|stored| &sources.notes[&stored.key]).collect();
        let mut notes: Vec<_> =
            reasons.into_iter().map(|reason| format!("Note: {reason}")).collect();
        let running = runs.iter().filter_map(|stored| Some((stored, record::latest(stored)?)));
        for (StoredRun { run, .. }, latest) in running.take(MOST_RUNNING) {
            let (name, latest) = (sources.labels.in_full(run), ui::latest(latest));
            notes.push(format!("Running: {name} is at {latest}."));
        }
        let mut cut = |what: &str, all: usize, kept: usize| {
            let what = what.replace('N', &kept.to_string());
            let note = format!("This page has {what} of {all}; `stoker results` has all.");
            notes.extend((all > kept).then_some(note));
            all.min(kept)
        };
        let roles = results.roles(Roles::default());
        let main_table = MainTable::of(&results, &roles);
        let lines = results.lines(&roles).map(|(own, _)| own.rows).unwrap_or_default();
        let chosen =
            HashSet::<_>::from_iter(lines.into_iter().map(|row| (row.experiment, row.members)));
        let is_chosen = |row: &stoker_results::Row| {
            chosen.contains(&(row.experiment.clone(), row.members.clone()))
        };
        let (kept, mut position) =
            (cut("the best N rows", results.rows.len(), allowance.rows), 0..);
        results.rows.retain(|row| position.next() < Some(kept) || is_chosen(row));
        results.metrics.truncate(cut("the first N metrics", results.metrics.len(), MOST_METRICS));
        let plotted = cut("curves for the first N metrics", results.metrics.len(), MOST_CURVES);
        let affordable = (results.rows.len() as f64 * allowance.curved).ceil() as usize;
        let curved = cut("curves for the best N rows", results.rows.len(), affordable);

        let sheet = results::sheet(&results, Look::default());
        let (panels, lines) = (results.groups(&roles.facet), results.groups(&roles.color));
        let [panel_of, line_of] = [&panels, &lines].map(|groups| {
            let groups = groups.iter().enumerate();
            HashMap::<_, _>::from_iter(
                groups.flat_map(|(at, own)| own.1.iter().map(move |row| (row.place, at))),
            )
        });
        let row = |(position, (row, cells)): (usize, (&stoker_results::Row, &Vec<_>))| {
            let value = |key| {
                let value = row.params.get(key);
                (text(&value.map_or("-".into(), Value::text)), value.and_then(Value::as_f64))
            };
            let statistics =
                results.metrics.iter().map(|name| Some(row.metrics.get(name)?.statistic));
            let is_chosen = is_chosen(row);
            let names =
                &results.metrics[..if position < curved || is_chosen { plotted } else { 0 }];
            Row {
                cells: cells.iter().map(|cell| text(&ToString::to_string(cell))).collect(),
                label: text(&label(row, &roles).unwrap_or_else(|| results.experiment.to_string())),
                rank: row.rank,
                panel: panel_of[&row.place],
                line: line_of[&row.place],
                is_chosen,
                values: results.keys.iter().map(value).collect(),
                means: statistics.clone().map(|own| Some(own?.mean.0)).collect(),
                deviations: statistics.map(|own| Some(rounded(own?.std?.0))).collect(),
                curves: curves(row, names, sources, allowance.points),
            }
        };
        let rows =
            Vec::from_iter(results.shown_rows().into_iter().zip(&sheet.rows).enumerate().map(row));
        let parameter = |(at, key): (usize, &Key)| {
            let facet = roles.facet.clone();
            let colors =
                results.roles(Roles { x: Some(key.clone()), facet, ..Roles::default() }).color;
            Parameter {
                name: text(key),
                scale: Scale::of(rows.iter().map(|row| row.values[at].1)),
                is_facet: roles.facet.contains(key),
                colors: (0..results.keys.len())
                    .filter(|&at| colors.contains(&results.keys[at]))
                    .collect(),
            }
        };
        let goal = results.goal.as_ref().filter(|goal| {
            results.metrics.first().is_some_and(|first| first.metric.name == goal.metric)
        });
        Self {
            name: text(&results.experiment),
            maximise: goal.map(|goal| goal.maximise),
            header: sheet.header.iter().map(|title| text(title)).collect(),
            keys: results.keys.iter().enumerate().map(parameter).collect(),
            metrics: results.metrics.iter().map(|name| text(&name.to_string())).collect(),
            panels: panels.iter().map(|(params, _)| text(&params.values().join(" "))).collect(),
            main_table,
            rows,
            fixed: results.fixed.iter().map(|(key, own)| text(&format!("{key}={own}"))).collect(),
            notes: notes.iter().map(|note| text(note)).collect(),
            caveats: sheet.notes.iter().map(|note| text(note)).collect(),
            studies: (overviews.iter().filter(|own| results.has_experiment(&own.experiment)))
                .map(|own| Study::of(own))
                .collect(),
            commands: commands(&runs, sources),
            commits: commits(&runs, sources),
        }
    }
}

/// Its panel has the data set in its title.
fn label(row: &stoker_results::Row, roles: &Roles) -> Option<String> {
    let values = row.params.iter().filter(|(key, _)| !roles.facet.contains(key));
    let values = values.map(|(key, value)| format!("{key}={value}")).join(" ");
    [row.changes.clone(), values].into_iter().find(|own| !own.is_empty())
}

fn curves(
    row: &stoker_results::Row,
    names: &[Column],
    sources: &Sources,
    points: usize,
) -> BTreeMap<usize, Curve> {
    let seeds = LazyCell::new(|| Seeds::of(row, &sources.runs, sources.store.layout()));
    let curve = |(position, column): (usize, &Column)| {
        let samples = seeds.curve(None, column, points)?.0;
        let part = |part: fn(&Sample) -> f64| samples.iter().map(part).map(rounded).collect();
        let has_band = samples.iter().any(|own| own.low < own.high);
        let (low, high) =
            if has_band { (part(|own| own.low), part(|own| own.high)) } else { Default::default() };
        let steps = samples.iter().map(|own| own.x).collect();
        Some((position, Curve { steps, mean: part(|own| own.mean), low, high }))
    };
    names.iter().enumerate().filter_map(curve).collect()
}

/// One command line for each different command, from the best row that has it.
fn commands(runs: &[&StoredRun], sources: &Sources) -> Vec<String> {
    let mut firsts: Vec<&StoredRun> = Vec::new();
    let succeeded = runs.iter().filter(|stored| stored.status.state() == State::Succeeded);
    for stored in succeeded.chain(runs) {
        let is_new =
            firsts.iter().all(|first| first.run.recipe.command != stored.run.recipe.command);
        firsts.extend((is_new && firsts.len() < MOST_COMMANDS).then_some(stored));
    }
    let line = |stored: &StoredRun| {
        ui::masked_invocation(&stored.run, &Recorder::setting(sources.store.layout(), stored)).ok()
    };
    firsts.into_iter().filter_map(line).map(|own| ui::command_line(&own.argv)).collect()
}

fn commits(runs: &[&StoredRun], sources: &Sources) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for attempt in runs.iter().filter_map(|stored| sources.attempts[&stored.key].last()) {
        *counts.entry((&attempt.code.commit, attempt.code.diff.is_some())).or_default() += 1;
    }
    let describe = |((commit, has_diff), runs): ((&Option<String>, bool), usize)| {
        let changes = if has_diff { " with uncommitted changes" } else { "" };
        format!("{}{changes} ({})", commit.as_deref().unwrap_or("not in git"), count(runs, "run"))
    };
    counts.into_iter().map(describe).collect()
}
