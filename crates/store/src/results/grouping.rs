//! From runs to the rows of their points.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use stoker_model::{
    Goal, Key, MetricSpec, Params, Run, RunKey, State, StoredRun, Value, is_counter, is_held_out,
    nearest,
};

use super::doubts;
use super::statistics::{Sample, Statistic};
use super::table::{Measure, Results, Row};

/// Groups by the keys in `by`, or else by all that are not incidental. Placeholders are left
/// unfilled, so a value that is built from the seed or the run's folder is the same in all runs.
///
/// A run is in the table of its own experiment, and in those that `shared` names for it.
pub fn results(
    runs: &[StoredRun],
    shared: &HashMap<RunKey, Vec<Arc<str>>>,
    by: &[Key],
) -> Vec<Results> {
    let mut experiments: IndexMap<&Arc<str>, Vec<&StoredRun>> = IndexMap::new();
    for stored in runs {
        let own = &stored.run.experiment;
        let others = shared.get(&stored.key).into_iter().flatten().filter(|name| *name != own);
        [own]
            .into_iter()
            .chain(others)
            .for_each(|name| experiments.entry(name).or_default().push(stored));
    }
    experiments.values_mut().for_each(doubts::leave_out_mended);
    experiments.retain(|_, runs| !runs.is_empty());
    experiments.into_iter().map(|(name, runs)| summarise(name, &runs, by)).collect()
}

fn point(run: &Run, by: &[Key], setup: &Params) -> Params {
    let all = run.all_params();
    if by.is_empty() {
        return all
            .iter()
            .filter(|(key, _)| !run.is_incidental(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .chain(setup.iter().map(|(key, value)| (key.clone(), value.clone())))
            .collect();
    }
    let value = |key: &Key| {
        all.get(key).cloned().or(run.seed.filter(|_| &**key == "seed").map(Value::integer))
    };
    by.iter().filter_map(|key| Some((key.clone(), value(key)?))).collect()
}

fn summarise(experiment: &Arc<str>, runs: &[&StoredRun], by: &[Key]) -> Results {
    let mut groups: IndexMap<blake3::Hash, (Arc<Params>, Vec<&StoredRun>)> = IndexMap::new();
    let mut notes = BTreeMap::new();
    let mut setups = HashMap::new();
    for &stored in runs {
        // Worked out once for all runs that share it, whose rows then share its texts.
        let run = &stored.run;
        let family = (Arc::as_ptr(&run.recipe), run.parent.as_ref().map(|parent| parent.id));
        let params = Arc::new(point(run, by, setups.entry(family).or_insert_with(|| run.setup())));
        groups
            .entry(blake3::hash(Value::canonical_map(&params).as_bytes()))
            .or_insert((params, Vec::new()))
            .1
            .push(stored);
        let summary = stored.status.metrics().filter(|_| stored.status.state() == State::Succeeded);
        summary
            .iter()
            .flat_map(|summary| &summary.notes)
            .for_each(|note| *notes.entry(note.clone()).or_default() += 1);
    }
    for (_, runs) in groups.values() {
        notes.extend(doubts::mixed_files(runs).map(|note| (note, runs.len())));
    }
    let equal_rows = doubts::rows_of_equal_seeds(groups.values().map(|(_, runs)| &runs[..]));
    let mut warnings = doubts::warnings(experiment, runs, equal_rows, groups.len());
    // A shared run has the goal of the experiment that last asked for it.
    let newest = runs.iter().rfind(|own| own.run.experiment == *experiment).unwrap_or(&runs[0]);
    let spec = &newest.run.recipe.metrics;
    let mut rows: Vec<Row> = groups
        .into_values()
        .map(|(params, runs)| row(Arc::unwrap_or_clone(params), &runs, spec))
        .collect();

    let all_keys: IndexSet<&Key> = rows.iter().flat_map(|row| row.params.keys()).collect();
    let spelling = |row: &Row, key: &Key| row.params.get(key).map(Value::canonical);
    let varies = |key: &&Key| {
        by.contains(key) || rows.iter().any(|row| spelling(row, key) != spelling(&rows[0], key))
    };
    let keys: Vec<Key> = all_keys.into_iter().filter(varies).cloned().collect();
    let mut fixed = rows[0].params.clone();
    fixed.retain(|key, _| !keys.contains(key));
    for row in &mut rows {
        row.params.retain(|key, _| !fixed.contains_key(key));
        row.params.shrink_to_fit();
    }
    fixed.retain(|key, _| !key.starts_with('('));

    let found: BTreeSet<&str> =
        rows.iter().flat_map(|row| row.metrics.keys()).map(String::as_str).collect();
    // Under `select`, what was written only once has this name.
    let column = |name: &str| {
        [name.to_owned(), format!("{name} (last)")].into_iter().find(|own| found.contains(&**own))
    };
    let mut metrics = IndexSet::<String>::from_iter(spec.names().filter_map(column));
    let named_metrics = metrics.len();
    let mut others = Vec::from_iter(found.iter().copied());
    others.sort_by_key(|name| (is_counter(name), !is_held_out(name)));
    metrics.extend(others.into_iter().map(str::to_owned));
    let goal = spec
        .goal
        .clone()
        .map(|goal| Goal { metric: column(&goal.metric).unwrap_or(goal.metric), ..goal });
    if let Some(goal) = &goal {
        let succeeded = rows.iter().map(|row| row.succeeded).sum();
        if !metrics.contains(&goal.metric) && succeeded > 0 {
            let near = nearest(&goal.metric, metrics.iter().map(String::as_str));
            let near = near.map(|name| format!("; `{name}` is")).unwrap_or_default();
            notes.insert(
                format!("the goal `{}` was not among the metrics{near}", goal.metric),
                succeeded,
            );
        }
        let rank = |row: &Row| row.rank(goal).unwrap_or(f64::NAN);
        rows.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    }
    let succeeded = rows.iter().map(|row| row.succeeded).sum();
    let is_goal = |name: &str| spec.goal.as_ref().is_some_and(|goal| goal.metric == name);
    let asked = spec.metrics.iter().filter(|own| own.pattern.is_none() && !is_goal(&own.name));
    // An evaluation often has the names of its training, from the top of the file.
    if succeeded > 0 && newest.run.parent.is_none() && spec.select.is_none() {
        let missing = asked.filter(|own| !metrics.contains(&own.name));
        notes.extend(missing.map(|own| (format!("`{}` was never found", own.name), succeeded)));
    }
    warnings.extend(doubts::ignored_parameter(experiment, &keys, &rows));
    let best = goal.as_ref().and_then(|goal| Some((goal, rows[0].rank(goal)?)));
    warnings.extend(doubts::of_stopped(experiment, runs, best));
    let succeeded = runs.iter().filter(|stored| stored.status.state() == State::Succeeded);
    let left_out =
        succeeded.filter_map(|stored| stored.status.metrics()).flat_map(|own| &own.left_out);
    Results {
        experiment: experiment.clone(),
        goal,
        select: spec.select.clone(),
        left_out: left_out.map(ToString::to_string).collect(),
        keys,
        fixed,
        metrics: metrics.into_iter().collect(),
        named_metrics,
        rows,
        stopped_rows: 0,
        notes,
        warnings,
        code_notes: Vec::new(),
    }
}

/// `spec` is the table's. A value that a run has reduced in another way gets a column of its own.
fn row(params: Params, runs: &[&StoredRun], spec: &MetricSpec) -> Row {
    let in_state = |state| runs.iter().filter(move |stored| stored.status.state() == state);
    let mut columns: BTreeMap<String, Vec<Sample>> = BTreeMap::new();
    for StoredRun { run, status, .. } in in_state(State::Succeeded) {
        let own = Some(&run.recipe.metrics).filter(|own| *own != spec);
        for (name, value) in status.metrics().iter().flat_map(|summary| &summary.values) {
            let reduction =
                own.filter(|_| !name.ends_with(" (last)")).map(|own| own.reduction(name));
            let column = match reduction.filter(|own| *own != spec.reduction(name)) {
                Some(reduction) => format!("{name} ({reduction})"),
                None => name.to_string(),
            };
            columns.entry(column).or_default().push((run.seed, value.0));
        }
    }
    let measure = |samples: Vec<Sample>| {
        let values = Vec::from_iter(samples.iter().map(|(_, value)| *value));
        Measure { statistic: Statistic::of(&values), samples: samples.into() }
    };
    Row {
        params,
        runs: runs.len(),
        members: runs.iter().map(|stored| stored.key).collect(),
        succeeded: in_state(State::Succeeded).count(),
        failed: in_state(State::Failed).count(),
        stopped: in_state(State::Stopped).count(),
        has_diverged: runs.iter().any(|own| own.has_diverged()),
        metrics: columns.into_iter().map(|(name, samples)| (name, measure(samples))).collect(),
        ..Row::default()
    }
}
