//! From runs to a table for each experiment.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use stoker_model::{
    CODE, Key, MetricName, MetricSpec, Params, Reason, Run, RunKey, SEED, State, StoredRun, Value,
    WORKING, is_counter, is_held_out,
};

use crate::caveat::Caveat;
use crate::checkpoints::{Group, split_by_checkpoint};
use crate::checks;
use crate::ending::{LastSteps, LostParents};
use crate::file_order::place_rows;
use crate::ignored::{copies, ignored_parameter};
use crate::point::{Point, PointKey, Points, Seed, defining_params};
use crate::row::{Column, NoRank, Row, Searched, Surroundings};
use crate::table::Results;
use crate::versions::{Generations, VersionsOfRuns};

/// What tables are made of, besides their runs.
#[derive(Default)]
pub struct Scope<'a> {
    /// The further experiments in whose tables a run is, besides its own.
    pub shared: HashMap<RunKey, Vec<Arc<str>>>,
    /// Runs that may have gone wrong, selected or not. One may be a lost seed of a row's parents.
    pub troubled: &'a [StoredRun],
    /// Each seed of a point gets a row of its own.
    pub splits_seeds: bool,
    pub versions: VersionsOfRuns,
    /// The runs of each experiment's search, as that was last asked for.
    pub searches: HashMap<Arc<str>, HashMap<RunKey, Searched>>,
}

/// The runs must have their metrics.
pub fn tables<'a>(runs: impl IntoIterator<Item = &'a StoredRun>, scope: &Scope) -> Vec<Results> {
    let mut experiments: IndexMap<&Arc<str>, Vec<&StoredRun>> = IndexMap::new();
    let never_to_run = [Reason::ParentReplaced, Reason::Parent(State::Stopped)];
    for stored in runs {
        if stored.status.reason().is_none_or(|reason| !never_to_run.contains(reason)) {
            let own = &stored.run.experiment;
            let others =
                scope.shared.get(&stored.key).into_iter().flatten().filter(|name| *name != own);
            [own]
                .into_iter()
                .chain(others)
                .for_each(|name| experiments.entry(name).or_default().push(stored));
        }
    }
    let lost_parents = LostParents::among(scope.troubled);
    experiments.into_iter().map(|(name, runs)| table(name, runs, scope, &lost_parents)).collect()
}

fn table(
    experiment: &Arc<str>,
    mut runs: Vec<&StoredRun>,
    Scope { splits_seeds, versions, searches, .. }: &Scope,
    lost_parents: &LostParents,
) -> Results {
    let mut points = Points::default();
    let named = runs.iter().filter(|own| own.run.recipe.is_of_other_version());
    let revisions =
        IndexSet::<Key>::from_iter(named.flat_map(|own| own.run.recipe.revision.clone()));
    let mut groups = group(&runs, |run| {
        let mut point = points.of(run);
        if !revisions.is_empty() {
            let name = point.params.get(CODE).cloned().unwrap_or(Value::Text(WORKING.into()));
            point.params.shift_insert(0, CODE.into(), name);
        }
        let seed = run.seed.filter(|_| *splits_seeds);
        point.params.extend(seed.map(|seed| (SEED.into(), Value::integer(seed))));
        point
    });
    leave_out_mended(&mut groups, &mut runs);
    let mut generations = Generations::of(&runs, versions);
    if groups.iter_mut().map(|(_, own)| generations.drop_spare_seeds(own)).max() == Some(true) {
        let kept =
            HashSet::<RunKey>::from_iter(groups.iter().flat_map(|own| &own.1).map(|own| own.key));
        runs.retain(|own| kept.contains(&own.key));
        generations = Generations::of(&runs, versions);
    }
    let adds_seeds = runs.iter().any(|own| own.run.recipe.adds_seeds);
    let groups = groups.into_iter().flat_map(split_by_checkpoint);
    let (ages, groups): (Vec<_>, Vec<_>) = groups.flat_map(|own| generations.split(own)).unzip();
    // A shared run has the goal of the experiment that last asked for it.
    let newest = runs.iter().rfind(|own| own.run.experiment == *experiment).unwrap_or(&runs[0]);
    let spec = &newest.run.recipe.metrics;
    let surroundings = Surroundings {
        spec,
        last_steps: LastSteps::of(&runs),
        lost_parents,
        copies: copies(&groups),
    };

    let varying = |part: fn(&Point) -> &Params| {
        let spelling = |point, key: &Key| part(point).get(key).map(Value::canonical);
        let keys =
            IndexSet::<&Key>::from_iter(groups.iter().flat_map(|(point, _)| part(point).keys()));
        let varies = |key: &&Key| {
            let first = spelling(&groups[0].0, key);
            ***key == *CODE && !revisions.is_empty()
                || groups.iter().any(|(point, _)| spelling(point, key) != first)
        };
        Vec::from_iter(keys.into_iter().filter(varies).cloned())
    };
    let mut swept = varying(|point| &point.params);
    let keys =
        [swept.clone(), varying(|point| &point.setup), varying(|point| &point.passing)].concat();
    let mut fixed = groups[0].0.params.clone();
    fixed.retain(|key, _| !keys.contains(key));
    let mut setup = groups[0].0.setup.clone();
    setup.retain(|key, _| !keys.contains(key));
    let outline = &newest.run.recipe.outline;
    let won = outline.chosen.iter().filter_map(|key| Some((key.clone(), fixed.get(key)?.clone())));
    let won = Params::from_iter(won);
    let mut rows = Vec::from_iter(groups.iter().map(|(point, runs)| {
        let shown = point.entries().filter(|(key, _)| keys.contains(key));
        let params = shown.map(|(key, value)| (key.clone(), value.clone()));
        let row = Row::of(params.collect(), runs, &surroundings);
        Row { experiment: experiment.clone(), chosen: won.clone(), ..row }
    }));
    place_rows(&mut rows, &Vec::from_iter(groups.iter().map(|own| &own.0.params)), &swept, outline);
    mark_superseded(&mut rows, &groups, &surroundings.copies);

    let (metrics, named_metrics) = columns(&rows, spec);
    for ((row, age), (_, runs)) in rows.iter_mut().zip(ages).zip(&groups) {
        row.code = Vec::from_iter(
            generations.label(&runs[0].run, age).filter(|_| row.not_done() < runs.len()),
        );
        row.searched = searches.get(experiment).and_then(|all| all.get(&runs[0].key)).copied();
        row.no_rank = match row.searched {
            _ if age > 0 => Some(NoRank::Outdated),
            Some(Searched { is_outside: true, .. }) => Some(NoRank::Outside),
            _ => row.no_rank,
        };
        row.mixes_versions =
            runs.iter().any(|own| versions.get(&own.key).is_some_and(|own| own.is_mixed()));
        row.change = metrics.first().and_then(|column| {
            let previous = Row::of_previous(runs, &surroundings)?;
            row.tested(&previous, column, groups.len(), adds_seeds)
        });
    }
    let is_goal =
        |column: &&Column| spec.goal.as_ref().is_some_and(|goal| column.metric.name == goal.metric);
    let mut results = Results {
        experiment: experiment.clone(),
        goal: spec.goal.clone(),
        goal_column: metrics[..named_metrics].iter().find(is_goal).cloned(),
        keys,
        fixed,
        setup,
        chosen: won.into_keys().collect(),
        metrics,
        named_metrics,
        rows,
        revisions: revisions.into_iter().collect(),
        adds_seeds,
        last_launch: runs.iter().map(|own| own.status.queued_by()).max().unwrap_or_default(),
        recipe: newest.run.recipe.clone(),
        outlines: [(experiment.clone(), outline.clone())].into(),
        version: generations.newest().into(),
        ..Results::default()
    };
    results.caveats = checks::caveats(&results, &groups, &newest.run);
    let has_copies = |row: &&Row| row.members.iter().any(|key| surroundings.copies.contains(key));
    if let rows @ 1.. = results.rows.iter().filter(has_copies).count() {
        results.caveats.push(Caveat::SeedIgnored { rows, all_rows: results.rows.len() });
    }
    swept.retain(|key| **key != *CODE || results.revisions.is_empty());
    results.caveats.extend(ignored_parameter(&swept, &results.rows));
    results.caveats.extend(generations.caveats());
    let last = runs.iter().max_by_key(|own| own.status.queued_by());
    if !results.revisions.is_empty() && last.is_some_and(|own| own.run.recipe.revision.is_none()) {
        results.caveats.push(Caveat::EarlierComparison { revisions: results.revisions.clone() });
    }
    results.assign_data_sets();
    results.put_in_order();
    results.caveats.extend(results.caveat_of_data_sets());
    results.compare_versions();
    results
}

fn group<'a>(runs: &[&'a StoredRun], mut point_of: impl FnMut(&Run) -> Point) -> Vec<Group<'a>> {
    let mut groups: IndexMap<PointKey, Group> = IndexMap::new();
    for &stored in runs {
        let point = point_of(&stored.run);
        groups.entry(point.key()).or_insert((point, Vec::new())).1.push(stored);
    }
    groups.into_values().collect()
}

/// Leaves out a point of which no run has come to anything, once later launches have done all its
/// runs with another setup. That is what mending a command or its `env` leaves behind.
fn leave_out_mended(groups: &mut Vec<Group>, runs: &mut Vec<&StoredRun>) {
    let has_ended_badly =
        |own: &&StoredRun| own.status.state().has_ended() && !own.status.is_done();
    if !groups.iter().any(|(_, runs)| runs.iter().all(has_ended_badly)) {
        return;
    }
    let task = |run: &Run| (PointKey::of(&[&defining_params(run)]), run.seed);
    let done = runs.iter().filter(|own| own.status.has_finished());
    let done: HashMap<_, _> =
        done.map(|own| (task(&own.run), (own.key, own.status.queued_by()))).collect();
    let is_mended = |own: &&StoredRun| {
        let is_later = |&(key, launch): &(_, _)| key > own.key && launch > own.status.queued_by();
        has_ended_badly(own) && done.get(&task(&own.run)).is_some_and(is_later)
    };
    let mended = groups.extract_if(.., |(_, runs)| runs.iter().all(is_mended));
    let mended = HashSet::<RunKey>::from_iter(mended.flat_map(|(_, runs)| runs).map(|own| own.key));
    runs.retain(|own| !mended.contains(&own.key));
}

/// A first try without a seed, or with an ignored one, is one draw of a point that real seeds measure.
fn mark_superseded(rows: &mut [Row], groups: &[Group], copies: &HashSet<RunKey>) {
    if groups.iter().all(|(point, _)| point.passing == groups[0].0.passing) {
        return;
    }
    let key = |(point, _): &Group| PointKey::of(&[&point.params, &point.setup]);
    let has_real_seeds = |(_, runs): &Group| {
        runs.iter().all(|own| Seed::of(&own.run).is_some() && !copies.contains(&own.key))
    };
    let measured = rows
        .iter()
        .zip(groups)
        .filter(|(row, own)| row.not_done() < row.members.len() && has_real_seeds(own));
    let measured = HashSet::<_>::from_iter(measured.map(|(_, own)| key(own)));
    for (row, own) in rows.iter_mut().zip(groups) {
        if row.finished > 0 && !has_real_seeds(own) && measured.contains(&key(own)) {
            row.no_rank = Some(NoRank::Superseded);
        }
    }
}

/// All columns in their order, and how many of them the sweep names.
fn columns(rows: &[Row], spec: &MetricSpec) -> (Vec<Column>, usize) {
    let found = BTreeSet::from_iter(rows.iter().flat_map(|row| row.metrics.keys()));
    let named = spec.names().filter_map(|name| {
        let spellings =
            [false, true].map(|is_last| Column::from(MetricName { name: name.into(), is_last }));
        spellings.into_iter().find(|column| found.contains(column))
    });
    let mut columns = IndexSet::<Column>::from_iter(named);
    let named = columns.len();
    let mut others = Vec::from_iter(found.iter().copied().cloned());
    others.sort_by_key(|Column { metric, .. }| {
        (is_counter(&metric.name), !is_held_out(&metric.name))
    });
    columns.extend(others);
    (columns.into_iter().collect(), named)
}
