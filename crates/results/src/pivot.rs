//! The main table of a paper: some parameters down the side, and others across the top.

use std::collections::HashMap;

use indexmap::IndexMap;
use stoker_model::{Key, Number, Params};

use crate::figures::Mark;
use crate::point::Seed;
use crate::row::{Column, Measure, Row};
use crate::sequential::seeds_needed;
use crate::statistics::{BySeed, Difference, Statistic};
use crate::table::Results;
use crate::tuning::spelling;
use crate::verdict::Finding;

pub struct Pivot<'a> {
    pub results: &'a Results,
    pub row_keys: &'a [Key],
    /// Each row's values, with one of its points.
    pub rows: Vec<(Params, &'a Row)>,
    pub columns: Vec<PivotColumn<'a>>,
    /// Its rows are data sets, so the cells of a row are rivals, and not those of a column.
    pub is_marked_by_row: bool,
    /// A metric whose cells have too few seeds for any test, and how many that takes.
    pub seeds_needed: Option<(&'a Column, usize)>,
}

pub struct PivotColumn<'a> {
    /// `None` for the mean of the others.
    pub params: Option<Params>,
    pub metric: &'a Column,
    pub cells: Vec<Entry<'a>>,
}

#[derive(Default)]
pub struct Entry<'a> {
    /// `None` in the column of means, and where no such run was made.
    pub point: Option<&'a Row>,
    /// A point without a rank has none, since its numbers may be only the lucky ones.
    pub statistic: Option<Statistic>,
    pub mark: Option<Mark>,
    pub difference: Option<Difference>,
}

impl<'a> Pivot<'a> {
    /// `results` must be a [main table](Results::main_table). It gets its named metrics.
    pub fn of(results: &'a Results, has_mean: bool) -> Self {
        let (row_keys, column_keys) = results.keys.split_at(results.row_keys);
        let groups = results.groups(row_keys);
        let row_of = groups.iter().enumerate();
        let row_of = row_of.flat_map(|(at, (_, rows))| rows.iter().map(move |own| (own.place, at)));
        let row_of = HashMap::<_, _>::from_iter(row_of);
        let rows = Vec::from_iter(groups.iter().map(|(params, rows)| (params.clone(), rows[0])));
        let data = results.data_keys();
        let is_marked_by_row = data.iter().any(|key| row_keys.contains(key));
        let columns = Vec::new();
        let mut pivot =
            Self { results, row_keys, rows, columns, is_marked_by_row, seeds_needed: None };

        let metrics = results.metrics.iter().take(results.named_metrics.max(1));
        let mut grid = Vec::new();
        for (params, own) in results.groups(column_keys) {
            let mut points = vec![None; groups.len()];
            own.into_iter().for_each(|row| points[row_of[&row.place]] = Some(row));
            for metric in metrics.clone() {
                let mut cells = pivot.entries(&points, metric);
                cells.iter_mut().zip(&points).for_each(|(cell, point)| cell.point = *point);
                pivot.columns.push(PivotColumn { params: Some(params.clone()), metric, cells });
            }
            grid.push(points);
        }
        if is_marked_by_row {
            pivot.mark_rows(&data);
        }
        for metric in metrics.filter(|_| has_mean) {
            let means = pivot.means(&grid, metric);
            let cells = pivot.entries(&Vec::from_iter(means.iter().map(Option::as_ref)), metric);
            pivot.columns.push(PivotColumn { params: None, metric, cells });
        }
        pivot
    }

    /// In a row, the cells of one metric on the same data are rivals.
    fn mark_rows(&mut self, data: &[Key]) {
        let mut contests = IndexMap::<_, Vec<usize>>::new();
        for (at, PivotColumn { params, metric, .. }) in self.columns.iter().enumerate() {
            let value = |key| params.as_ref()?.get(key).map(spelling);
            contests.entry((*metric, Vec::from_iter(data.iter().map(value)))).or_default().push(at);
        }
        for ((metric, _), columns) in contests {
            for row in 0..self.rows.len() {
                let points =
                    Vec::from_iter(columns.iter().map(|&at| self.columns[at].cells[row].point));
                for (&at, mark) in columns.iter().zip(self.marks(&points, metric)) {
                    self.columns[at].cells[row].mark = mark;
                }
            }
        }
    }

    /// The cells of one column.
    fn entries(&mut self, points: &[Option<&Row>], metric: &'a Column) -> Vec<Entry<'a>> {
        let marks = if self.is_marked_by_row {
            vec![None; points.len()]
        } else {
            self.marks(points, metric)
        };
        let entry = |(point, mark): (&Option<&Row>, _)| {
            let row = (*point)?;
            let statistic = self.results.measure(row, metric).map(|own| own.statistic);
            let difference = row.differences.get(metric).copied().filter(|_| statistic.is_some());
            Some(Entry { point: None, statistic, mark, difference })
        };
        points.iter().zip(marks).map(|own| entry(own).unwrap_or_default()).collect()
    }

    /// For points that are rivals. One that is clearly behind the best has none.
    fn marks(&mut self, points: &[Option<&Row>], metric: &'a Column) -> Vec<Option<Mark>> {
        let mut marks = vec![None; points.len()];
        let Some(goal) = self.results.direction(metric) else { return marks };
        let contestant = |at: usize| {
            let statistic = self.results.measure(points[at]?, metric)?.statistic;
            Some((at, points[at]?, statistic)).filter(|_| statistic.mean.0.is_finite())
        };
        let field = Vec::from_iter((0..points.len()).filter_map(contestant));
        let score = |own: &Statistic| goal.orient(own.mean.0);
        let leader = field.iter().min_by(|a, b| score(&a.2).total_cmp(&score(&b.2)));
        let Some(&(_, best, lead)) = leader.filter(|_| field.len() > 1) else { return marks };
        let comparisons = (field.len() - 1) * self.results.tries(best, metric);
        let has_won = self.has_won(best, metric);
        // A verdict over folds says nothing of a single one.
        let is_one_fold = self.results.fold_keys().iter().any(|key| best.params.contains_key(key));
        let is_beaten = |row: &Row| has_won && !is_one_fold && self.results.are_rivals(best, row);
        for &(at, row, statistic) in &field {
            marks[at] = match row.test(best, metric, comparisons) {
                _ if statistic.mean == lead.mean => Some(Mark::Best),
                _ if is_beaten(row) => None,
                Some(test) if goal.orient(test.mean) > 0.0 && test.is_clear() => None,
                Some(_) => Some(Mark::Unclear),
                None => Some(Mark::Untested),
            };
        }
        let needed = seeds_needed(comparisons);
        if !has_won
            && field.iter().all(|(.., own)| own.n < needed)
            && self.seeds_needed.is_none_or(|own| own.1 < needed)
        {
            self.seeds_needed = Some((metric, needed));
        }
        marks
    }

    /// Whether the verdict under the table says that this point beats all its rivals.
    fn has_won(&self, row: &Row, metric: &Column) -> bool {
        let Results { verdict, goal_column, .. } = self.results;
        let is_its = |(key, value)| row.setting(key) == Some(value);
        self.results.asks_for_verdict()
            && goal_column.as_ref() == Some(metric)
            && verdict
                .as_ref()
                .is_some_and(|own| own.finding == Finding::Better && own.best.iter().all(is_its))
    }

    /// For each row, a point that stands for its mean over all columns. A row with a gap has none.
    fn means(&self, grid: &[Vec<Option<&Row>>], metric: &Column) -> Vec<Option<Row>> {
        let mean = |at: usize| {
            let points = Option::<Vec<_>>::from_iter(grid.iter().map(|column| column[at]))?;
            let measures = points.iter().map(|row| self.results.measure(row, metric));
            let measure = mean_over(&Option::<Vec<_>>::from_iter(measures)?);
            let mut params = points[0].params.clone();
            params.extend(points[0].chosen.clone());
            params.retain(|key, value| points.iter().all(|row| row.setting(key) == Some(value)));
            Some(Row {
                params,
                rank: Some(1),
                finished: measure.statistic.n,
                metrics: [(metric.clone(), measure)].into_iter().collect(),
                tries: points.iter().map(|row| row.tries).max()?,
                is_baseline: points.iter().all(|row| row.is_baseline),
                first_open: points.iter().any(|row| row.open > 0).then_some(0),
                has_earlier_result: points.iter().any(|row| row.has_earlier_result),
                has_shared_gpu: points.iter().any(|row| row.has_shared_gpu),
                ..Row::default()
            })
        };
        let mut means = Vec::from_iter((0..self.rows.len()).map(mean));
        let baselines =
            Vec::from_iter(means.iter().flatten().filter(|own| own.is_baseline).cloned());
        if let [baseline] = &baselines[..] {
            for row in means.iter_mut().flatten().filter(|own| !own.is_baseline) {
                let comparisons = (self.rows.len() - 1) * self.results.tries(row, metric);
                let difference =
                    row.tested(baseline, metric, comparisons, self.results.asks_for_verdict());
                row.differences.extend(difference.map(|own| (metric.clone(), own)));
            }
        }
        means
    }
}

/// The mean of the cells as they are shown. It has a deviation only if all cells have the same seeds.
fn mean_over(measures: &[&Measure]) -> Measure {
    let values = measures.iter().map(|own| own.runs.iter().map(|(_, sample)| *sample).collect());
    let values = Vec::<BySeed>::from_iter(values);
    let of_seed = |seed: Seed| {
        let all = Option::<Vec<_>>::from_iter(values.iter().map(|own| own.at(seed)))?;
        Some((Some(seed), all.iter().sum::<f64>() / all.len() as f64))
    };
    let shared = BySeed::from_iter(values[0].0.iter().filter_map(|(seed, _)| of_seed((*seed)?)));
    let means = measures.iter().map(|own| own.statistic.mean.0);
    let n = measures.iter().map(|own| own.statistic.n).min().unwrap_or(0);
    let are_alike = measures.iter().all(|own| own.statistic.n == shared.0.len());
    let statistic = Statistic {
        mean: Number(means.sum::<f64>() / measures.len() as f64),
        std: shared.statistic().std.filter(|_| are_alike),
        n,
    };
    Measure { statistic, runs: shared.0.iter().map(|&sample| (0, sample)).collect() }
}
