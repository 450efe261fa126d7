//! One point's row of a table.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_with::SerializeDisplay;
use stoker_model::{
    Goal, Key, MetricName, MetricSpec, Params, RunKey, StoredRun, Value, is_timing,
};
use vecmap::VecMap;

use crate::ending::{Ending, LastSteps, LostParents};
use crate::point::{PointKey, Seed};
use crate::ranking::Standing;
use crate::sequential::Comparison;
use crate::statistics::{BySeed, Difference, Sample, Statistic};

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub experiment: Arc<str>,
    /// The values that differ between the rows of its table.
    pub params: Params,
    /// The values with which it has won among the points that have its `params`.
    pub chosen: Params,
    /// In an ablation, what it changes in the base.
    pub changes: String,
    pub members: Vec<RunKey>,
    /// The runs whose numbers count.
    pub finished: usize,
    pub failed: usize,
    pub diverged: usize,
    /// The runs that were stopped because they were losing.
    pub stopped: usize,
    /// The seeds that have no result, because a run that they come after has failed or diverged.
    pub lost_parents: usize,
    /// The runs that are queued or running.
    pub open: usize,
    /// Its place from 1, in a table that has a goal.
    pub rank: Option<usize>,
    /// Why the row has no rank, although it has a value for the goal.
    pub no_rank: Option<NoRank>,
    pub searched: Option<Searched>,
    /// A file changed while one of its runs read it.
    pub mixes_versions: bool,
    /// Its version, where the table has several.
    pub code: Vec<String>,
    pub metrics: VecMap<Column, Measure>,
    /// Its first metric less what its runs had with the version before.
    pub change: Option<Difference>,
    pub is_baseline: bool,
    /// The row less its baseline, if it has been compared with one.
    pub differences: VecMap<Column, Difference>,
    /// Its position in the order of the file, which no other row of its table has.
    pub place: usize,
    pub(crate) is_base_case: bool,
    /// Set where its table has several.
    pub(crate) data_set: Option<PointKey>,
    /// In a row over several folds, those that have a value.
    pub(crate) folds: HashSet<PointKey>,
    /// One of its folds has open runs, and no value yet.
    pub(crate) awaits_fold: bool,
    /// Its values differ from fold to fold, and not with the seed.
    pub(crate) has_equal_seeds: bool,
    /// How many points it was chosen from.
    pub(crate) tries: usize,
    /// The seeds whose run has failed, or has finished without the goal.
    pub(crate) lost: Vec<Option<Seed>>,
    /// The oldest of its open runs.
    pub(crate) first_open: Option<RunKey>,
    /// One of its runs counts with the result that it had before a rerun.
    pub(crate) has_earlier_result: bool,
    /// One of its finished runs has shared a GPU.
    pub(crate) has_shared_gpu: bool,
}

/// Its JSON is public.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoRank {
    /// A seed has failed, diverged or given no value, so the others are only the lucky ones.
    LostSeeds,
    /// It had no seed, or ignored it, and another row has the same point with real seeds.
    Superseded,
    /// The table has results of a newer version.
    Outdated,
    /// Its search has been narrowed, and would not choose it now.
    Outside,
}

/// What a point is to its search.
#[derive(Clone, Copy, Debug)]
pub struct Searched {
    /// An experiment has one search for each point of its grid, and of the runs that it comes after.
    pub search: PointKey,
    pub is_outside: bool,
    /// It is what the trainer would do by itself.
    pub is_own_setting: bool,
}

/// A metric, as one way of reducing its series gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, SerializeDisplay)]
pub struct Column {
    pub metric: MetricName,
    /// The reduction in words, if it is not the table's own.
    pub reduction: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub statistic: Statistic,
    /// Each finished run that has the metric, with its seed and its value.
    pub(crate) runs: Box<[(RunKey, Sample)]>,
}

/// What a row needs to know of the rest of its table.
pub(crate) struct Surroundings<'a> {
    pub spec: &'a MetricSpec,
    pub last_steps: LastSteps,
    pub lost_parents: &'a LostParents,
    pub copies: HashSet<RunKey>,
}

impl Row {
    pub(crate) fn of(params: Params, runs: &[&StoredRun], table: &Surroundings) -> Self {
        let lost = table.lost_parents.of(runs);
        let members = runs.iter().map(|stored| stored.key).collect();
        let mut row = Self { params, members, lost_parents: lost.len(), lost, ..Self::default() };
        let mut columns: BTreeMap<Column, Vec<(RunKey, Sample)>> = BTreeMap::new();
        for stored @ StoredRun { key, run, status } in runs {
            let seed = Seed::of(run);
            row.has_earlier_result |= status.is_earlier();
            if !status.state().has_ended() || status.is_being_redone() {
                row.open += 1;
                row.first_open = Some(row.first_open.map_or(*key, |first| first.min(*key)));
            }
            match table.last_steps.ending(stored) {
                Ending::Finished => {
                    row.finished += 1;
                    row.has_shared_gpu |= status.has_shared_gpu();
                    let values = status.metrics().into_iter().flat_map(|summary| &summary.values);
                    let is_goal = |metric: &MetricName| {
                        table.spec.goal.as_ref().is_some_and(|goal| metric.name == goal.metric)
                    };
                    row.lost.extend(
                        (!values.clone().any(|(metric, _)| is_goal(metric))).then_some(seed),
                    );
                    for (metric, value) in values {
                        let column = Column::of(metric, &run.recipe.metrics, table.spec);
                        columns.entry(column).or_default().push((*key, (seed, value.0)));
                    }
                }
                Ending::Failed => {
                    row.failed += 1;
                    row.lost.push(seed);
                }
                Ending::Diverged => row.diverged += 1,
                Ending::Stopped => row.stopped += 1,
                Ending::NotDone => {}
            }
        }
        row.metrics =
            columns.into_iter().map(|(column, runs)| (column, Measure::of(runs, table))).collect();
        row
    }

    /// The row of the results that these runs had before, if they had any.
    pub(crate) fn of_previous(runs: &[&StoredRun], table: &Surroundings) -> Option<Self> {
        let previous = |own: &&StoredRun| {
            Some(StoredRun { status: own.status.previous()?.clone(), ..(*own).clone() })
        };
        let runs = Vec::from_iter(runs.iter().filter_map(previous));
        let version = runs.iter().max_by_key(|own| own.status.began_ms())?.status.version();
        let alike = Vec::from_iter(runs.iter().filter(|own| own.status.version() == version));
        Some(Self::of(Params::new(), &alike, table))
    }

    /// Its runs that are queued, running, cancelled or skipped.
    pub fn not_done(&self) -> usize {
        self.members.len() - self.finished - self.failed - self.diverged - self.stopped
    }

    /// How many folds its mean is over. Without folds it is 1.
    pub fn fold_count(&self) -> usize {
        self.folds.len().max(1)
    }

    /// Whether one of its numbers comes from this run.
    pub fn has_value_of(&self, run: RunKey) -> bool {
        self.metrics.values().flat_map(Measure::values).any(|(key, _)| key == run)
    }

    /// Whether it has a rank, or would have one if its runs had gone well.
    pub(crate) fn is_current(&self) -> bool {
        matches!(self.no_rank, None | Some(NoRank::LostSeeds))
    }

    /// Whether none of its runs has come to a bad end, and all are of the present code.
    pub(crate) fn is_whole(&self) -> bool {
        self.no_rank.is_none() && self.failed + self.diverged + self.lost_parents == 0
    }

    /// Runs that end first may differ from the others, as when a bad seed stops early. So a verdict
    /// counts a run only once all the older runs of its row have ended.
    pub(crate) fn is_settled(&self, run: RunKey) -> bool {
        self.first_open.is_none_or(|first| run < first)
    }

    /// Whether a column is a time or a speed that other runs have had a part in.
    pub(crate) fn is_disturbed(&self, column: &Column) -> bool {
        self.has_shared_gpu && is_timing(&column.metric.name)
    }

    fn values(&self, column: &Column, counted: impl Fn(RunKey) -> bool) -> Option<BySeed> {
        let runs = self.metrics.get(column)?.runs.iter();
        Some(runs.filter(|(key, _)| counted(*key)).map(|own| own.1).collect())
    }

    /// With the usual interval, and no word on whether it is clear.
    pub(crate) fn less(&self, other: &Self, column: &Column) -> Option<Difference> {
        Some(Difference::of(&self.values(column, |_| true)?, &other.values(column, |_| true)?))
    }

    /// One of so many `comparisons`. The usual interval does not hold for seeds that were added by
    /// their results, so if `adds_seeds` it has the interval of the test.
    pub(crate) fn tested(
        &self,
        other: &Self,
        column: &Column,
        comparisons: usize,
        adds_seeds: bool,
    ) -> Option<Difference> {
        let usual = self.less(other, column)?;
        let test = self.test(other, column, comparisons);
        Some(match test {
            Some(test) if adds_seeds => test.difference(),
            None if adds_seeds => Difference { interval: None, ..usual },
            _ => {
                let agrees = |test: Comparison| test.is_clear() && test.mean * usual.mean.0 > 0.0;
                Difference { is_clear: test.is_some_and(agrees), ..usual }
            }
        })
    }

    /// One of so many `comparisons`. `None` if the seeds allow no test.
    pub(crate) fn test(
        &self,
        other: &Self,
        column: &Column,
        comparisons: usize,
    ) -> Option<Comparison> {
        let settled = |row: &Self| row.values(column, |key| row.is_settled(key));
        let is_sound = |row: &Self| {
            row.no_rank != Some(NoRank::LostSeeds)
                && !row.has_earlier_result
                && !row.is_disturbed(column)
        };
        Comparison::of(&settled(self)?, &settled(other)?, comparisons)
            .filter(|_| is_sound(self) && is_sound(other))
    }

    /// The rows among which it can be the best: those of its search, or else of its data set.
    pub(crate) fn field(&self) -> Option<PointKey> {
        self.searched.map(|own| own.search).or(self.data_set)
    }

    pub fn values_of(&self, keys: &[Key]) -> Params {
        keys.iter().filter_map(|key| Some((key.clone(), self.params.get(key)?.clone()))).collect()
    }

    /// The value of a parameter that its table shows, or that it has been chosen with.
    pub(crate) fn setting(&self, key: &Key) -> Option<&Value> {
        self.params.get(key).or(self.chosen.get(key))
    }

    /// Equal for the rows that agree in these parameters.
    pub(crate) fn point(&self, keys: &[Key]) -> PointKey {
        PointKey::of(&[&self.values_of(keys)])
    }

    /// Where it stands by those of its finished runs that are `counted`.
    pub(crate) fn standing(
        &self,
        goal: &Goal,
        column: &Column,
        counted: impl Fn(RunKey) -> bool,
    ) -> Standing {
        let runs = self.metrics.get(column).into_iter().flat_map(|measure| &measure.runs);
        let values = runs
            .filter(|(key, _)| counted(*key))
            .map(|&(_, (seed, value))| (seed, goal.orient(value)));
        let mut standing = Standing::new(values, self.lost.clone(), self.diverged > 0);
        standing.data_set = self.data_set;
        (standing.has_folds, standing.has_equal_seeds) =
            (self.folds.len() > 1, self.has_equal_seeds);
        standing
    }
}

impl Measure {
    fn of(mut runs: Vec<(RunKey, Sample)>, table: &Surroundings) -> Self {
        let originals =
            Vec::from_iter(runs.iter().copied().filter(|(key, _)| !table.copies.contains(key)));
        let samples = originals.iter().map(|(_, sample)| *sample);
        let statistic = BySeed::from_iter(samples).statistic();
        // A row of nothing but copies has its one value for every seed, and can be paired on any.
        if originals.len() > 1 {
            runs = originals;
        }
        Self { statistic, runs: runs.into() }
    }

    pub(crate) fn over(runs: Vec<(RunKey, Sample)>) -> Self {
        Self {
            statistic: BySeed::from_iter(runs.iter().map(|own| own.1)).statistic(),
            runs: runs.into(),
        }
    }

    /// Runs that have ignored their seed, and so are copies of each other, count as one.
    pub(crate) fn originals(&self) -> impl Iterator<Item = &(RunKey, Sample)> + Clone {
        self.runs.iter().take(self.statistic.n.max(1))
    }

    /// Each run that it is over, with that run's value.
    pub fn values(&self) -> impl Iterator<Item = (RunKey, f64)> {
        self.runs.iter().map(|&(key, (_, value))| (key, value))
    }
}

impl Column {
    /// A value that a run has reduced in another way than its table gets a column of its own.
    fn of(metric: &MetricName, own: &MetricSpec, table: &MetricSpec) -> Self {
        let reduction = (own != table && !metric.is_last).then(|| own.reduction(&metric.name));
        let reduction = reduction.filter(|own| *own != table.reduction(&metric.name));
        Self { metric: metric.clone(), reduction: reduction.map(Into::into) }
    }
}

impl From<MetricName> for Column {
    fn from(metric: MetricName) -> Self {
        Self { metric, reduction: None }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metric.fmt(f)?;
        self.reduction.iter().try_for_each(|reduction| write!(f, " ({reduction})"))
    }
}
