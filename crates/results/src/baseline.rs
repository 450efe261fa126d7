//! Each row's difference from the row that it is compared against.

use std::collections::{BTreeSet, HashMap, HashSet};

use stoker_model::{CODE, DataKey, Filter, Key, Problem, Test, Value, all_hold};
use vecmap::VecMap;

use crate::row::{Column, NoRank, Row};
use crate::sequential::seeds_needed;
use crate::table::{EXPERIMENT, Results};
use crate::tuning::spelling;

/// A row of one of several tables.
type Address = (usize, usize);

/// A row's baseline passes the filters, and is its [counterpart](counterparts). If no row of a table
/// passes, it is the one in another table that is on the same data.
pub fn compare(all: &mut [Results], against: &[Filter]) -> Result<(), Problem> {
    let narrowed = |filter: &Filter| {
        let sets =
            all.iter().flat_map(|own| own.rows.iter().map(|row| &row.params).chain([&own.fixed]));
        filter.clone().among(sets.filter_map(|params| params.get(&filter.key).cloned()))
    };
    let against = &Vec::from_iter(against.iter().map(narrowed));
    let baselines: Vec<Vec<usize>> = all.iter().map(|results| passing(results, against)).collect();
    let everywhere = baselines
        .iter()
        .enumerate()
        .flat_map(|(table, rows)| rows.iter().map(move |row| (table, *row)));
    let everywhere = Vec::from_iter(everywhere);
    if everywhere.is_empty() {
        return Err(no_baseline(all, against));
    }
    let free = Vec::from_iter(against.iter().map(|filter| filter.key.clone()));
    let mut pairs = Vec::new();
    for (table, own) in baselines.iter().enumerate() {
        if own.is_empty() {
            pairs.extend(counterparts_elsewhere(all, table, &everywhere, &free));
        } else {
            let (_, found) = counterparts(&all[table], own, &free);
            pairs.extend(found.into_iter().map(|(row, other)| ((table, row), (table, other))));
        }
    }
    subtract(all, &baselines, &pairs);
    Ok(())
}

/// Each row with the one baseline that agrees with it in its data, and wherever the baselines
/// differ from each other, except in the `free` keys. Also returns the keys in which they must agree.
pub(crate) fn counterparts(
    results: &Results,
    baselines: &[usize],
    free: &[Key],
) -> (Vec<Key>, Vec<(usize, usize)>) {
    let value = |at: usize, key: &Key| results.rows[at].params.get(key).map(spelling);
    let differs =
        |key: &Key| baselines.iter().any(|&at| value(at, key) != value(baselines[0], key));
    let data = results.data_keys();
    // The effect of an edit shows only between points that differ in nothing else.
    let is_of_versions = !results.revisions.is_empty() && free.iter().all(|key| **key == *CODE);
    let must_agree =
        |key: &&Key| !free.contains(key) && (is_of_versions || data.contains(key) || differs(key));
    let keys = Vec::from_iter(results.keys.iter().filter(must_agree).cloned());
    let values = |at: usize| Vec::from_iter(keys.iter().map(|key| value(at, key)));
    let is_compared =
        |&at: &usize| !is_of_versions || results.rows[at].no_rank != Some(NoRank::Outdated);
    let pairs = pair((0..results.rows.len()).filter(is_compared), baselines, values);
    (keys, pairs)
}

fn counterparts_elsewhere(
    all: &[Results],
    table: usize,
    baselines: &[Address],
    free: &[Key],
) -> Vec<(Address, Address)> {
    let tables = BTreeSet::from_iter(baselines.iter().map(|own| own.0).chain([table]));
    let mut keys = Vec::from_iter(tables.iter().flat_map(|&own| all[own].data_keys()));
    let is_known =
        |key: &&Key| DataKey::of(key).is_some() && tables.iter().all(|&own| all[own].has_key(key));
    keys.extend(all[table].fixed.keys().filter(is_known).cloned());
    keys.retain(|key| !free.contains(key));
    let data = |(table, row): Address| {
        let value = |key| all[table].value(&all[table].rows[row], key).as_ref().map(spelling);
        Vec::from_iter(keys.iter().map(value))
    };
    let rows = (0..all[table].rows.len()).map(|row| (table, row));
    pair(rows, baselines, data)
}

/// Each row that has exactly one baseline with the same `values`, other than itself.
fn pair<At: Copy + PartialEq>(
    rows: impl Iterator<Item = At>,
    baselines: &[At],
    values: impl Fn(At) -> Vec<Option<String>>,
) -> Vec<(At, At)> {
    let mut alike = HashMap::<_, Vec<At>>::new();
    baselines.iter().for_each(|&at| alike.entry(values(at)).or_default().push(at));
    let with_baseline = |at: At| match alike.get(&values(at))?[..] {
        [only] if only != at => Some((at, only)),
        _ => None,
    };
    rows.filter_map(with_baseline).collect()
}

/// Marks each table's `baselines`, and gives the first of each pair its difference from the second.
pub(crate) fn subtract(
    all: &mut [Results],
    baselines: &[Vec<usize>],
    pairs: &[(Address, Address)],
) {
    for (results, own) in all.iter_mut().zip(baselines) {
        results.forget_baselines();
        results.seeds_for_clarity = seeds_needed(pairs.len());
        own.iter().for_each(|&at| results.rows[at].is_baseline = true);
    }
    for &((table, index), (other_table, other)) in pairs {
        let (row, baseline) = (&all[table].rows[index], &all[other_table].rows[other]);
        // Beside a verdict, any other interval than that of its test would seem to contradict it.
        let adds_seeds = all[table].asks_for_verdict() || all[other_table].adds_seeds;
        let difference = |name: &Column| {
            let tries = all[table].tries(row, name).max(all[other_table].tries(baseline, name));
            Some((name.clone(), row.tested(baseline, name, pairs.len() * tries, adds_seeds)?))
        };
        all[table].rows[index].differences = row.metrics.keys().filter_map(difference).collect();
    }
}

impl Results {
    /// Compares each row with the first of the versions that its sweep names, if the table shows them.
    pub(crate) fn compare_versions(&mut self) {
        self.forget_baselines();
        if let Some(first) = self.revisions.first().cloned() {
            let baseline = Filter { key: CODE.into(), test: Test::OneOf(vec![Value::Text(first)]) };
            _ = compare(std::slice::from_mut(self), &[baseline]);
        }
    }

    fn forget_baselines(&mut self) {
        for row in &mut self.rows {
            (row.is_baseline, row.differences) = (false, VecMap::new());
        }
    }
}

fn passing(results: &Results, against: &[Filter]) -> Vec<usize> {
    let holds = |row: &Row, filter: &Filter| {
        results.value(row, &filter.key).is_some_and(|own| filter.test.passes_parameter(&own))
    };
    let passes = |index: &usize| all_hold(against, |filter| holds(&results.rows[*index], filter));
    // A whole experiment is represented by its best point on each data set.
    let is_whole = against.iter().all(|filter| &*filter.key == EXPERIMENT)
        && !results.keys.iter().any(|key| &**key == EXPERIMENT);
    let mut rows = Vec::from_iter((0..results.rows.len()).filter(passes));
    if is_whole && results.ranked_rows().next().is_some() {
        let mut seen = HashSet::new();
        rows.retain(|&at| {
            results.rows[at].rank.is_some() && seen.insert(results.rows[at].data_set)
        });
    }
    let is_current = |index: &usize| results.rows[*index].no_rank != Some(NoRank::Outdated);
    if rows.iter().any(is_current) {
        rows.retain(is_current);
    }
    rows
}

fn no_baseline(all: &[Results], against: &[Filter]) -> Problem {
    let keys = all.iter().flat_map(|results| results.keys.iter().chain(results.fixed.keys()));
    let keys = BTreeSet::from_iter(keys.map(|key: &Key| &**key).chain([EXPERIMENT]));
    match against.iter().find(|filter| !keys.contains(&*filter.key)) {
        Some(filter) => Problem::unknown("parameter", &filter.key, keys),
        None => Problem::new(
            "no row is the baseline that `--against` names",
            "give a value that `stoker results` shows, and select the baseline's runs too",
        ),
    }
}
