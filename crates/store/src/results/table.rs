//! One experiment's results: a row for each point.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stoker_model::{Goal, Key, Params, Problem, RunKey};
use vecmap::VecMap;

use super::statistics::{Difference, Sample, Statistic};

/// One experiment's results.
#[derive(Debug)]
pub struct Results {
    pub experiment: Arc<str>,
    pub goal: Option<Goal>,
    pub select: Option<Goal>,
    /// The metrics that some runs have no value for at the selected step.
    pub left_out: BTreeSet<String>,
    /// The parameters that differ between rows, and those that do not.
    pub keys: Vec<Key>,
    pub fixed: Params,
    /// Those that the sweep names, with the goal first. Then the others, with counters last.
    pub metrics: Vec<String>,
    pub named_metrics: usize,
    /// Best first.
    pub rows: Vec<Row>,
    /// How many more rows were [set apart](Self::set_stopped_apart).
    pub stopped_rows: usize,
    /// What went wrong in reading the numbers, each with the count of runs that it concerns.
    pub notes: BTreeMap<String, usize>,
    pub warnings: Vec<Problem>,
    /// In which files the versions of the code differ.
    pub code_notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Row {
    pub params: Params,
    pub runs: usize,
    pub members: Vec<RunKey>,
    pub succeeded: usize,
    pub failed: usize,
    /// Early. Their numbers are in no mean.
    pub stopped: usize,
    /// One of those went wrong, so the others are only the lucky ones, and the row has no rank.
    pub has_diverged: bool,
    /// Its runs did not all have the same code.
    pub mixes_versions: bool,
    /// Its versions of the code, where the table has several.
    pub code: Vec<String>,
    /// Over the runs that succeeded and have the metric.
    pub metrics: VecMap<String, Measure>,
    pub is_baseline: bool,
    /// From its baseline, if it has been [compared](crate::compare) with one.
    pub differences: VecMap<String, Difference>,
}

#[derive(Debug)]
pub struct Measure {
    pub statistic: Statistic,
    pub(crate) samples: Box<[Sample]>,
}

impl Results {
    /// The rows that have a value for the goal, best first.
    pub fn ranked_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows
            .iter()
            .take_while(|row| self.goal.as_ref().and_then(|goal| row.rank(goal)).is_some())
    }

    /// Most points of a search are stopped early, and on a screen they would bury the others.
    pub fn set_stopped_apart(&mut self) {
        self.stopped_rows += self.rows.extract_if(.., |row| row.stopped == row.runs).count();
    }

    pub fn keep_best_and_baselines(&mut self, count: usize) {
        let others = self.rows.split_off(self.ranked_rows().take(count).count());
        self.rows.extend(others.into_iter().filter(|row| row.is_baseline));
    }
}

impl Row {
    /// Its runs that are queued, running, cancelled or skipped.
    pub fn not_done(&self) -> usize {
        self.runs - self.succeeded - self.failed - self.stopped
    }

    /// Lower is better.
    pub(super) fn rank(&self, goal: &Goal) -> Option<f64> {
        let mean = self.metrics.get(&goal.metric)?.statistic.mean.0;
        Some(goal.orient(mean)).filter(|rank| !rank.is_nan() && !self.has_diverged)
    }
}
