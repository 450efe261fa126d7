//! The best point for each value of some parameters, as when each method gets its own best rate.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use stoker_model::{CODE, Key, Params, Problem, Value};

use crate::caveat::Caveat;
use crate::ranking::rank;
use crate::row::{NoRank, Row};
use crate::table::{EXPERIMENT, Results};

/// The points among which one is chosen.
struct Field<'a> {
    params: Params,
    rivals: Vec<&'a Row>,
    /// Where the rivals only repeat the winners of another experiment, these have all that one's points.
    tried: Vec<&'a Row>,
}

impl Results {
    /// The main table of a paper. No cell may choose among versions or data sets, so those get rows and
    /// columns of their own. Without `rows` it has those that the file suggests.
    pub fn main_table(&self, rows: &[Key], columns: &[Key]) -> Result<Self, Problem> {
        let is_free = |key: &&Key| !rows.contains(key) && !columns.contains(key);
        let data = self.data_keys();
        let free = self.keys.iter().filter(is_free).filter(|key| !data.contains(key));
        let is_row = |key: &&Key| {
            ***key == *CODE && !self.revisions.is_empty()
                || rows.is_empty() && self.tells_methods_apart(key)
        };
        let rows = Vec::from_iter(free.filter(is_row).chain(rows).cloned());
        let keys =
            Vec::from_iter(rows.iter().chain(columns).chain(data.iter().filter(is_free)).cloned());
        Ok(Self { row_keys: rows.len(), ..self.best_by(&keys)? })
    }

    /// Whether a key is part of what a paper compares, where a number is mostly there to be tuned.
    pub(crate) fn tells_methods_apart(&self, key: &Key) -> bool {
        let mut values = self.rows.iter().filter_map(|row| row.params.get(key));
        self.is_case_key(key) || values.any(|own| own.as_f64().is_none()) && !key.starts_with('(')
    }

    /// A table with a row for each value of `keys`: the point that is best by the goal.
    pub(crate) fn best_by(&self, keys: &[Key]) -> Result<Self, Problem> {
        let mut left_out = IndexSet::new();
        let fields = self.groups(keys).into_iter();
        let fields =
            Vec::from_iter(fields.map(|(params, all)| self.field(params, all, &mut left_out)));
        if self.goal_column.is_none() && fields.iter().any(|own| own.rivals.len() > 1) {
            self.best(1).map(drop)?;
        }
        let others = self.keys.iter().chain(&self.chosen).filter(|key| !keys.contains(key));
        let mut table = self.without_rows();
        table.chosen = others.cloned().collect();
        table.keys = keys.to_vec();
        table.fixed.retain(|key, _| !keys.contains(key));
        table.caveats.retain(|own| !own.is_about_order());
        // With folds, the rows of other cells have had their part in a rank.
        let has_folds = !self.fold_keys().is_empty();
        let winners = Vec::from_iter(fields.iter().map(|Field { rivals, .. }| {
            let ranked = rivals.iter().copied().filter(|row| has_folds && row.rank.is_some());
            ranked.min_by_key(|row| row.rank).unwrap_or_else(|| self.winner(rivals))
        }));
        for (field, &winner) in fields.iter().zip(&winners) {
            let mut chosen = winner.params.clone();
            chosen.extend(winner.chosen.clone());
            chosen.retain(|key, _| !keys.contains(key));
            table.rows.push(Row {
                params: field.params.clone(),
                chosen,
                rank: None,
                tries: field.rivals.len(),
                place: table.rows.len(),
                ..winner.clone()
            });
        }
        table.caveats.extend(self.caveats_of_choice(&fields, &winners, &table.chosen));
        table.caveats.extend(left_out.into_iter().map(Caveat::LeftOut));
        table.put_in_order();
        table.compare_versions();
        Ok(table)
    }

    /// The rows by their values of `keys`, all in the order of the file.
    pub fn groups(&self, keys: &[Key]) -> Vec<(Params, Vec<&Row>)> {
        let mut groups = IndexMap::<_, (Params, Vec<&Row>)>::new();
        for row in self.rows_in_file_order() {
            let values = Vec::from_iter(keys.iter().map(|key| self.value(row, key)));
            let spelling = Vec::from_iter(values.iter().map(|own| own.as_ref().map(spelling)));
            let params =
                || keys.iter().zip(values).filter_map(|(key, own)| Some((key.clone(), own?)));
            groups.entry(spelling).or_insert_with(|| (params().collect(), Vec::new())).1.push(row);
        }
        groups.into_values().collect()
    }

    /// An ablation must not pass for a setting. So the largest experiment counts, with the points of others
    /// that only have other values for what it tunes. A repeat with new seeds counts in place of them all.
    fn field<'a>(
        &self,
        params: Params,
        mut tried: Vec<&'a Row>,
        left_out: &mut IndexSet<[Arc<str>; 2]>,
    ) -> Field<'a> {
        if tried.iter().any(|row| row.is_current()) {
            tried.retain(|row| row.is_current());
        }
        let mut sizes = IndexMap::<Arc<str>, usize>::new();
        tried.iter().for_each(|row| *sizes.entry(row.experiment.clone()).or_default() += 1);
        let original = |name: &Arc<str>| {
            let outline = self.outlines.get(name).filter(|own| own.is_repeat);
            outline.and_then(|own| own.after.as_deref()).filter(|own| sizes.contains_key(*own))
        };
        let firsts = sizes.iter().filter(|(name, _)| original(name).is_none());
        let largest = firsts.rev().max_by_key(|(_, size)| **size).expect("it has rows").0;
        let own = Vec::from_iter(tried.iter().copied().filter(|row| row.experiment == *largest));
        let value = |row: &Row, key: &Key| row.params.get(key).map(spelling);
        let is_fixed = |key: &&Key| {
            sizes.len() > 1
                && ***key != *EXPERIMENT
                && own.iter().all(|row| value(row, key) == value(own[0], key))
        };
        let fixed = Vec::from_iter(self.keys.iter().filter(is_fixed));
        tried.retain(|row| fixed.iter().all(|key| value(row, key) == value(own[0], key)));
        let (repeats, firsts): (Vec<&Row>, Vec<&Row>) =
            tried.iter().partition(|row| original(&row.experiment).is_some());
        let has_result = |row: &&Row| row.not_done() < row.members.len();
        let rivals = if repeats.iter().any(has_result) { repeats } else { firsts };
        let others = sizes.keys().filter(|name| rivals.iter().all(|row| row.experiment != **name));
        left_out.extend(others.map(|name| [name.clone(), rivals[0].experiment.clone()]));
        Field { params, rivals, tried }
    }

    /// If none has a rank, the one that has come furthest stands for all.
    fn winner<'a>(&self, rivals: &[&'a Row]) -> &'a Row {
        let ranked =
            self.goal.as_ref().zip(self.goal_column.as_ref()).and_then(|(goal, column)| {
                let standings = rivals.iter().map(|row| row.standing(goal, column, |_| true));
                rank(&Vec::from_iter(standings)).first().map(|&at| rivals[at])
            });
        let furthest = || rivals.iter().copied().rev().max_by_key(|row| (row.finished, row.open));
        ranked.or_else(furthest).expect("a field has rows")
    }

    /// Whether a point would have won, had it not lost a seed.
    fn has_better_mean(&self, row: &Row, winner: &Row) -> bool {
        let mean = |row: &Row| {
            let (goal, column) = self.goal.as_ref().zip(self.goal_column.as_ref())?;
            Some(goal.orient(row.metrics.get(column)?.statistic.mean.0))
        };
        row.no_rank == Some(NoRank::LostSeeds)
            && mean(row).zip(mean(winner)).is_some_and(|(own, other)| own < other)
    }

    fn caveats_of_choice(&self, fields: &[Field], winners: &[&Row], others: &[Key]) -> Vec<Caveat> {
        let varies = |key: &&Key| {
            let value = |row: &Row| row.params.get(*key).map(spelling);
            let differs =
                |own: &Field| own.tried.iter().any(|row| value(row) != value(own.tried[0]));
            ***key != *EXPERIMENT && fields.iter().any(differs)
        };
        let tuned = Vec::from_iter(others.iter().filter(varies).cloned());
        let Some(goal) = self.goal.clone().filter(|_| !tuned.is_empty()) else { return Vec::new() };
        let mut edges = HashMap::<_, Vec<Params>>::new();
        let mut lost = Vec::new();
        for (field, winner) in fields.iter().zip(winners).filter(|(_, own)| own.finished > 0) {
            if let Some(rival) = field.rivals.iter().find(|own| self.has_better_mean(own, winner)) {
                lost.push(rival.params.clone());
                continue;
            }
            for key in &tuned {
                if let Some(is_upper) = edge(key, winner, &field.tried) {
                    edges.entry((key.clone(), is_upper)).or_default().push(field.params.clone());
                }
            }
        }
        let mut caveats = vec![Caveat::Tuned { goal, keys: tuned.clone() }];
        for (key, is_upper) in tuned.iter().flat_map(|key| [(key, false), (key, true)]) {
            let cells = edges.remove(&(key.clone(), is_upper));
            caveats.extend(cells.map(|cells| Caveat::EdgeOfGrid {
                key: key.clone(),
                is_upper,
                cells,
            }));
        }
        caveats.extend((!lost.is_empty()).then_some(Caveat::PassedOver { points: lost }));
        let rivals = || fields.iter().flat_map(|own| &own.rivals);
        let runs = rivals().map(|row| row.open).sum();
        caveats.extend((runs > 0).then_some(Caveat::NotDone { runs }));
        let points = rivals().filter(|row| row.stopped > 0 && row.searched.is_none()).count();
        caveats
            .extend((points > 0 && fields.len() > 1).then_some(Caveat::StoppedByOthers { points }));
        caveats
    }
}

/// Whether the winner has the highest of the tried numbers, or the lowest. Nothing lies below 0.
fn edge(key: &Key, winner: &Row, tried: &[&Row]) -> Option<bool> {
    let number = |row: &Row| row.params.get(key)?.as_f64();
    let search = |row: &Row| row.searched.map(|own| own.search);
    // A search has been free to go further within its range.
    let mut same_search = tried.iter().filter(|row| search(row) == search(winner));
    if search(winner).is_some() && same_search.any(|row| number(row) != number(winner)) {
        return None;
    }
    let (own, all) = (number(winner)?, tried.iter().filter_map(|row| number(row)));
    match (all.clone().any(|other| other < own), all.clone().any(|other| other > own)) {
        (true, false) => Some(true),
        (false, true) if own != 0.0 => Some(false),
        _ => None,
    }
}

/// Two experiments may write one number as `1` and as `1.0`.
pub(crate) fn spelling(value: &Value) -> String {
    let exact = value.as_f64().filter(|own| own.abs() < 2f64.powi(53));
    exact.map_or_else(|| value.canonical(), |own| own.to_string())
}
