//! The series of a table's rows, for figures and for the report.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use stoker_metrics::RunMetrics;
use stoker_model::{RunKey, State, Status, StoredRun};
use stoker_plot::Curve;
use stoker_results::{Column, Results, Row};
use stoker_store::Layout;

pub type Runs<'a> = HashMap<RunKey, &'a StoredRun>;

/// The series of each seed of one row.
pub struct Seeds(Vec<RunMetrics>);

impl Seeds {
    /// The runs that have finished, as in the table. Where none has, those that are running, or else
    /// all. A running run is never averaged with one that has ended.
    pub fn of(row: &Row, runs: &Runs, layout: &Layout) -> Self {
        let members = row.members.iter().map(|key| runs[key]);
        let tests: [fn(&Status) -> bool; 2] =
            [Status::has_finished, |status| status.state() == State::Running];
        let test =
            tests.into_iter().find(|test| members.clone().any(|stored| test(&stored.status)));
        let counted = members.filter(|stored| test.is_none_or(|test| test(&stored.status)));
        Self(counted.map(|stored| stoker_query::series(layout, stored)).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn lacks_steps(&self, metric: &Column) -> bool {
        self.0
            .iter()
            .filter_map(|own| own.series.get(&*metric.metric.name))
            .any(|own| !own.has_steps)
    }

    /// Whether one seed has ended long before another, which cuts their mean curve short.
    pub fn are_uneven(&self, metric: &Column) -> bool {
        const EVEN_ENOUGH: f64 = 0.9;
        let series = self.0.iter().filter_map(|own| own.series.get(&*metric.metric.name));
        let ends = series.filter_map(|own| Some(own.points.last()?.0));
        ends.minmax().into_option().is_some_and(|(first, last)| first < EVEN_ENOUGH * last)
    }

    /// Over the steps, or over the series `x`. It gets about `most` points.
    pub fn curve(&self, x: Option<&Column>, y: &Column, most: usize) -> Option<Curve> {
        let of_seed = |own: &RunMetrics| {
            let points = |column: &Column| {
                let series = own.series.get(&*column.metric.name)?;
                Some(Vec::from_iter(series.points.iter().map(|point| (point.0, point.1.0))))
            };
            match x {
                Some(x) => {
                    let (xs, ys) = (points(x)?, points(y)?);
                    // Without steps, only equal counts tell which values belong together.
                    let has_steps = !self.lacks_steps(x) && !self.lacks_steps(y);
                    (has_steps || xs.len() == ys.len()).then(|| Curve::over(&xs, &ys))
                }
                None => points(y),
            }
        };
        Curve::of(&Vec::from_iter(self.0.iter().filter_map(of_seed)), most)
    }
}

/// The table knows only the metrics of runs that have finished, but the others have curves too.
pub fn add_unfinished_metrics(results: &mut Results, runs: &Runs) {
    let members = results.rows.iter().flat_map(|row| &row.members);
    let summaries = members.filter_map(|key| runs[key].status.metrics());
    let names = BTreeSet::from_iter(summaries.flat_map(|own| own.values.keys()));
    let mut columns = BTreeSet::from_iter(names.into_iter().cloned().map(Column::from));
    results.metrics.iter().for_each(|known| _ = columns.remove(known));
    results.metrics.extend(columns);
}
