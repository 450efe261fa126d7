//! Cross-validation: to a setting, each fold is further seeds. So all folds share the setting with the
//! best mean over them. The best setting of each fold by itself would have that fold's luck.

use indexmap::IndexMap;
use stoker_model::{DataKey, Key, RunKey};

use crate::figures::Scale;
use crate::row::{Measure, Row};
use crate::statistics::{Sample, Statistic};
use crate::table::Results;

/// If seeds change no number on so many folds, they would change none on the others.
const EQUAL_FOLDS: usize = 3;

impl Results {
    /// Empty for a search, which tries other settings on each fold.
    pub(crate) fn fold_keys(&self) -> Vec<Key> {
        let is_fold = |key: &Key| {
            let mut values = self.rows.iter().filter_map(|row| row.params.get(key));
            values.all(|value| DataKey::is_fold(key, value))
        };
        let has_search = self.rows.iter().any(|row| row.searched.is_some());
        self.data_keys().into_iter().filter(|key| !has_search && is_fold(key)).collect()
    }

    /// A table with a row for each setting, if this one has folds. It has no metric but the goal.
    pub(crate) fn over_folds(&self) -> Option<Self> {
        let (mut table, _) = self.settings()?;
        table.put_in_order();
        Some(table)
    }

    /// The positions of the rows that have a rank, by the order of their settings.
    pub(crate) fn order_over_folds(&self) -> Option<Vec<usize>> {
        let (table, rows_of) = self.settings()?;
        let rows = table.order().into_iter().flat_map(|at| &rows_of[at]).copied();
        Some(rows.filter(|&at| self.goal_values(&self.rows[at]).is_some()).collect())
    }

    /// As a table spells it. Call it on the table [over the folds](Self::over_folds).
    pub(crate) fn best_mean(&self) -> Option<String> {
        let best = self.ranked_rows().next().filter(|_| self.data_keys().is_empty())?;
        let mean = self.goal_values(best)?.statistic.mean.0;
        Some(Scale::of([mean].into_iter(), None).spell(mean))
    }

    /// Also returns the positions of each setting's rows.
    fn settings(&self) -> Option<(Self, Vec<Vec<usize>>)> {
        let folds = Some(self.fold_keys()).filter(|own| !own.is_empty())?;
        let data = self.data_keys();
        // Such as the file that each fold validates on.
        let follows_data = |key: &Key| !self.varies_within(key, |row| Some(row.point(&data)));
        let is_kept =
            |key: &&Key| !folds.contains(key) && (data.contains(key) || !follows_data(key));
        let mut table = self.without_rows();
        table.keys.extend(self.keys.iter().filter(is_kept).cloned());

        let mut settings = IndexMap::<_, Vec<usize>>::new();
        for (at, row) in self.rows.iter().enumerate() {
            if row.is_current() {
                settings.entry(row.point(&table.keys)).or_default().push(at);
            }
        }
        for rows in settings.values() {
            let rows = Vec::from_iter(rows.iter().map(|&at| &self.rows[at]));
            let params = rows[0].values_of(&table.keys);
            table.rows.push(Row { params, ..self.joined(&rows, &folds) });
        }
        table.assign_data_sets();
        Some((table, settings.into_values().collect()))
    }

    /// One row for the folds of a setting. Each fold has the same weight, however many seeds it has.
    fn joined(&self, rows: &[&Row], folds: &[Key]) -> Row {
        let mut all = Row { experiment: rows[0].experiment.clone(), ..Row::default() };
        let measures = Vec::from_iter(rows.iter().filter_map(|row| self.goal_values(row)));
        let rounds = measures.iter().map(|own| own.originals().count()).min().unwrap_or(0);
        let repeated = Vec::from_iter(measures.iter().filter(|own| own.runs.len() > 1));
        all.has_equal_seeds = repeated.len() >= measures.len().min(EQUAL_FOLDS)
            && repeated.iter().all(|own| own.statistic.std.is_none_or(|std| std.0 == 0.0));
        let mut runs = Vec::new();
        for row in rows {
            let fold = row.point(folds);
            let values = self.goal_values(row);
            let taken = values.into_iter().flat_map(|own| own.stand_ins(rounds));
            runs.extend(
                taken.map(|(key, (seed, value))| (key, (Some(fold.with_seed(seed)), value))),
            );
            all.folds.extend(values.map(|_| fold));
            all.awaits_fold |= values.is_none() && row.open > 0;
            all.lost.extend(row.lost.iter().map(|&seed| Some(fold.with_seed(seed))));
            all.add_runs_of(row);
        }
        all.place = rows.iter().map(|row| row.place).min().unwrap_or_default();
        runs.sort_by_key(|(key, _)| *key);
        let column = self.goal_column.clone().filter(|_| !runs.is_empty());
        all.metrics.extend(column.map(|column| (column, Measure::over(runs))));
        all
    }

    fn goal_values<'r>(&self, row: &'r Row) -> Option<&'r Measure> {
        row.metrics.get(self.goal_column.as_ref()?).filter(|_| row.no_rank.is_none())
    }
}

impl Measure {
    /// Its first `count` runs, moved so that they have the mean of all.
    fn stand_ins(&self, count: usize) -> impl Iterator<Item = (RunKey, Sample)> {
        let first = move || self.originals().take(count);
        let shift = match self.originals().count() > count {
            true => self.statistic.mean.0 - Statistic::of(first().map(|own| own.1.1)).mean.0,
            false => 0.0,
        };
        first().map(move |&(key, (seed, value))| (key, (seed, value + shift)))
    }
}

impl Row {
    fn add_runs_of(&mut self, other: &Self) {
        self.members.extend(&other.members);
        self.finished += other.finished;
        self.failed += other.failed;
        self.diverged += other.diverged;
        self.stopped += other.stopped;
        self.lost_parents += other.lost_parents;
        self.open += other.open;
        self.no_rank = self.no_rank.or(other.no_rank);
        self.first_open = self.first_open.into_iter().chain(other.first_open).min();
        self.has_earlier_result |= other.has_earlier_result;
        self.has_shared_gpu |= other.has_shared_gpu;
    }
}
