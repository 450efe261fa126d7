//! The results of an experiment, or of several: a row for each point.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use stoker_model::{
    Goal, Key, LaunchKey, MetricName, Outline, Params, Problem, Recipe, RunKey, Value, Version,
};

use crate::caveat::Caveat;
use crate::ranking::rank;
use crate::row::{Column, Measure, NoRank, Row};
use crate::verdict::Verdict;

/// The key whose values are the names of the experiments in a joined table.
pub const EXPERIMENT: &str = "experiment";

#[derive(Debug, Default)]
pub struct Results {
    pub experiment: Arc<str>,
    pub goal: Option<Goal>,
    /// The goal's column, unless no finished run has a value for it.
    pub goal_column: Option<Column>,
    /// The parameters that differ between rows, and those that do not.
    pub keys: Vec<Key>,
    pub fixed: Params,
    /// The command, the environment and the like, as far as all rows have the same.
    pub setup: Params,
    /// The keys of its rows' chosen values.
    pub chosen: Vec<Key>,
    /// Set in an ablation: the keys that a row has in common with its base, such as the data set.
    pub unchanged_keys: Option<Vec<Key>>,
    /// In the main table of a paper, so many of the first keys tell its rows apart, and the others its columns.
    pub row_keys: usize,
    /// How many seeds it takes for a difference from a baseline to be clear.
    pub seeds_for_clarity: usize,
    /// The metrics that the sweep names, with the goal first. Then the others, with counters last.
    pub metrics: Vec<Column>,
    pub named_metrics: usize,
    /// Best first. The rows without a rank come last.
    pub rows: Vec<Row>,
    /// How many more rows were [set apart](Self::set_stopped_apart).
    pub stopped_rows: usize,
    pub caveats: Vec<Caveat>,
    /// The versions of the code that it compares with the working tree.
    pub revisions: Vec<Key>,
    /// Its points have got their seeds by their results.
    pub adds_seeds: bool,
    /// Set for a table that is shown, before any row is left out.
    pub verdict: Option<Verdict>,
    /// The last launch that has queued one of its runs.
    pub last_launch: LaunchKey,
    /// That of its newest run.
    pub(crate) recipe: Arc<Recipe>,
    /// Each of its experiments, in the order of their file.
    pub(crate) outlines: IndexMap<Arc<str>, Arc<Outline>>,
    /// What its newest runs have read.
    pub(crate) version: Arc<Version>,
}

impl Results {
    pub fn has_experiment(&self, name: &str) -> bool {
        self.outlines.contains_key(name)
    }

    /// Which way a metric is better, if that is known.
    pub fn direction(&self, column: &Column) -> Option<Goal> {
        self.recipe.metrics.direction(&column.metric.name)
    }

    /// A row's numbers, if they may go into a paper. Those of a row without a rank may be only the lucky ones.
    pub fn measure<'r>(&self, row: &'r Row, metric: &Column) -> Option<&'r Measure> {
        let counts = row.rank.is_some() || self.goal_column.is_none() && row.is_whole();
        row.metrics.get(metric).filter(|_| counts)
    }

    pub fn has_key(&self, key: &Key) -> bool {
        self.keys.contains(key) || self.fixed.contains_key(key) || **key == *EXPERIMENT
    }

    /// A row's value for any key that the table [has](Self::has_key).
    pub fn value(&self, row: &Row, key: &Key) -> Option<Value> {
        let own = row.params.get(key).or(self.fixed.get(key)).cloned();
        own.or_else(|| (**key == *EXPERIMENT).then(|| Value::Text(row.experiment.clone())))
    }

    pub(crate) fn rows_in_file_order(&self) -> Vec<&Row> {
        let mut rows = Vec::from_iter(&self.rows);
        rows.sort_by_key(|row| row.place);
        rows
    }

    /// An ablation is read in the order of its file, and any other table with the best row first.
    pub fn shown_rows(&self) -> Vec<&Row> {
        match self.unchanged_keys {
            Some(_) => self.rows_in_file_order(),
            None => self.rows.iter().collect(),
        }
    }

    /// How many points have had a try at a row's value. Only the goal has chosen among them.
    pub(crate) fn tries(&self, row: &Row, column: &Column) -> usize {
        if self.goal_column.as_ref() == Some(column) { row.tries.max(1) } else { 1 }
    }

    pub(crate) fn without_rows(&self) -> Self {
        Self {
            experiment: self.experiment.clone(),
            goal: self.goal.clone(),
            goal_column: self.goal_column.clone(),
            fixed: self.fixed.clone(),
            metrics: self.metrics.clone(),
            caveats: self.caveats.clone(),
            revisions: self.revisions.clone(),
            verdict: self.verdict.clone(),
            recipe: self.recipe.clone(),
            outlines: self.outlines.clone(),
            named_metrics: self.named_metrics,
            adds_seeds: self.adds_seeds,
            last_launch: self.last_launch,
            ..Self::default()
        }
    }

    /// Best first.
    pub fn ranked_rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().take_while(|row| row.rank.is_some())
    }

    /// The first `count` of these ranked rows. Where there are several searches or data sets, each has as many.
    pub fn first_of<'r>(
        rows: impl Iterator<Item = &'r Row>,
        count: usize,
    ) -> impl Iterator<Item = &'r Row> {
        let (mut all, mut taken) = (0, HashMap::<_, usize>::new());
        rows.filter(move |row| {
            all += 1;
            let own =
                row.field().map(|own| *taken.entry(own).and_modify(|own| *own += 1).or_insert(1));
            all <= count || own.is_some_and(|own| own <= count) && taken.len() > 1
        })
    }

    /// The `count` best rows, if those of earlier versions had a rank too.
    pub fn best_of_all_versions(&self, count: usize) -> impl Iterator<Item = &Row> {
        let goal = self.goal.as_ref().zip(self.goal_column.as_ref());
        let standings = goal.into_iter().flat_map(|(goal, column)| {
            self.rows.iter().map(|row| {
                row.standing(goal, column, |_| matches!(row.no_rank, None | Some(NoRank::Outdated)))
            })
        });
        let order = rank(&Vec::from_iter(standings));
        Self::first_of(order.into_iter().map(|at| &self.rows[at]), count)
    }

    /// The `count` best rows, or why there is none.
    pub fn best(&self, count: usize) -> Result<impl Iterator<Item = &Row>, Problem> {
        let name = &self.experiment;
        let (message, hint) = match &self.goal {
            _ if self.ranked_rows().next().is_some() => {
                return Ok(Self::first_of(self.ranked_rows(), count));
            }
            None => (
                format!("`{name}` has no goal, so no point is the best"),
                "say which is better, as in `--goal 'max accuracy'`",
            ),
            _ if self.rows.iter().any(|row| row.no_rank == Some(NoRank::LostSeeds)) => (
                format!("every point of `{name}` has lost a seed, so none is the best"),
                "run the sweep again to retry the failed runs, or leave seeds out with `--where seed!=N`",
            ),
            Some(goal) => (
                format!("no run of `{name}` has finished with a value for `{}`", goal.metric),
                "`stoker ls` lists the runs; if you mend the goal, finished runs are read anew, not repeated",
            ),
        };
        Err(Problem::new(message, hint))
    }

    /// The best point's mean, had only the `counted` runs finished.
    pub fn best_mean_among(&self, counted: impl Fn(RunKey) -> bool) -> Option<f64> {
        let (goal, column) = self.goal.as_ref().zip(self.goal_column.as_ref())?;
        let standings =
            Vec::from_iter(self.ranked_rows().map(|row| row.standing(goal, column, &counted)));
        Some(goal.orient(standings[*rank(&standings).first()?].mean()?))
    }

    /// The column that a user means by `typed`.
    pub fn column(&self, typed: &str) -> Option<&Column> {
        self.metrics.iter().find(|column| column.to_string() == typed).or_else(|| {
            let mut usual = self.metrics.iter().filter(|column| column.reduction.is_none());
            let meant = MetricName::meant(typed, usual.clone().map(|column| &column.metric))?;
            usual.find(|column| column.metric == *meant)
        })
    }

    /// Whether its sweep has asked which point is better, so that the answer belongs under it.
    pub fn asks_for_verdict(&self) -> bool {
        self.adds_seeds || !self.revisions.is_empty()
    }

    /// Whether runs have finished, and none has a value for the goal.
    pub fn lacks_goal(&self) -> bool {
        self.goal.is_some()
            && self.goal_column.is_none()
            && self.rows.iter().any(|row| row.finished > 0)
    }

    /// Most points of a search are stopped early, and on a screen they would bury the others.
    pub fn set_stopped_apart(&mut self) {
        let is_list = self.unchanged_keys.is_none();
        let is_stopped = |row: &mut Row| {
            is_list && row.tries == 0 && row.stopped + row.diverged == row.members.len()
        };
        self.stopped_rows += self.rows.extract_if(.., is_stopped).count();
    }

    /// For a table whose rows were picked by their results, which has made the lucky ones stand out.
    pub fn withhold_verdicts(&mut self) {
        self.verdict = None;
        let differences = self.rows.iter_mut().flat_map(|row| row.differences.values_mut());
        differences.for_each(|own| own.is_clear = false);
    }

    pub fn keep_best_and_baselines(&mut self, count: usize) {
        let best = Vec::from_iter(Self::first_of(self.ranked_rows(), count).map(|row| row.rank));
        self.rows.retain(|row| row.is_baseline || best.contains(&row.rank));
    }

    /// The positions of the rows that get a rank, best first.
    pub(crate) fn order(&self) -> Vec<usize> {
        let Some((goal, column)) = self.goal.as_ref().zip(self.goal_column.as_ref()) else {
            return Vec::new();
        };
        let standing = |row: &Row| row.standing(goal, column, |_| row.no_rank.is_none());
        self.order_over_folds()
            .unwrap_or_else(|| rank(&Vec::from_iter(self.rows.iter().map(standing))))
    }

    /// Ranks the rows that are not superseded, and puts all in order.
    pub(crate) fn put_in_order(&mut self) {
        let Some((goal, column)) = self.goal.as_ref().zip(self.goal_column.as_ref()) else {
            return;
        };
        let mean = |row: &Row| {
            let mean = row.metrics.get(column).map(|measure| goal.orient(measure.statistic.mean.0));
            mean.filter(|mean| mean.is_finite()).unwrap_or(f64::INFINITY)
        };
        let over_folds = self.over_folds();
        (1..).zip(self.order()).for_each(|(rank, at)| self.rows[at].rank = Some(rank));
        for row in self
            .rows
            .iter_mut()
            .filter(|row| row.rank.is_none() && row.metrics.contains_key(column))
        {
            row.no_rank.get_or_insert(NoRank::LostSeeds);
        }
        let place = |row: &Row| row.rank.unwrap_or(usize::MAX);
        self.rows.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| mean(a).total_cmp(&mean(b))));

        if let Some(settings) = over_folds {
            let (keys, best) = (self.fold_keys(), settings.best_mean());
            let is_ranked = self.ranked_rows().next().is_some();
            self.caveats.extend(is_ranked.then_some(Caveat::RankedOnFolds { keys, best }));
            let lucky = settings
                .caveats
                .into_iter()
                .rfind(|own| matches!(own, Caveat::LuckySurvivors { .. }));
            return self.caveats.extend(lucky);
        }
        let ranked = &self.rows[..self.ranked_rows().count()];
        if !ranked.is_sorted_by(|a, b| mean(a) <= mean(b)) {
            self.caveats.push(Caveat::RankedOnSharedSeeds);
        }
        let best = ranked.first().map_or(f64::INFINITY, mean);
        let lucky = self.rows.iter().find(|row| row.no_rank == Some(NoRank::LostSeeds));
        if let Some(row) = lucky.filter(|row| mean(row) < best) {
            self.caveats.push(Caveat::LuckySurvivors { point: row.params.clone() });
        }
    }
}
