//! Choosing runs by all that a user can say of them, their numbers included.

use std::collections::{BTreeSet, HashSet};
use std::iter::once;

use stoker_backend::Result;
use stoker_command::{Render, Setting};
use stoker_model::{
    Filter, Goal, Metric, MetricName, MetricSpec, Problem, RunKey, StoredRun, all_hold,
};
use stoker_results::Results;
use stoker_store::Store;
use stoker_version::Versions;

use crate::metrics::{read_as, refresh_metrics};
use crate::selector::Selector;
use crate::tables::{keep_rankable, ranked_tables};

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Its names, files and states. The filters come from `filters`.
    pub named: Selector,
    /// Conditions on parameters and on metrics, which only the store can tell apart.
    pub filters: Vec<Filter>,
    pub stale: bool,
    /// Only the runs of each experiment's best points.
    pub top: Option<usize>,
    /// `goal` and `select` replace the sweep's own, for this query only.
    pub goal: Option<Goal>,
    pub select: Option<Goal>,
}

impl Query {
    pub fn selector(&self, store: &Store) -> Result<Selector> {
        let (selector, of_metrics) = self.split_filters(store)?;
        let mut among = None;
        if self.stale || self.top.is_some() || !of_metrics.is_empty() {
            let runs = self.points_matching(store, &selector, &of_metrics)?.into_iter();
            let passing =
                runs.filter(|stored| all_hold(&of_metrics, |filter| passes(stored, filter)));
            let chosen = self.keep_stale(store, passing.collect())?;
            among = Some(chosen.iter().map(|stored| stored.key).collect());
        }
        Ok(Selector { states: self.named.states.clone(), among, ..selector })
    }

    /// The runs for tables, with their numbers. A state or a condition on a metric selects a point with
    /// all its seeds, since a mean over those that pass would hide the others.
    pub fn whole_points(&self, store: &Store) -> Result<Vec<StoredRun>> {
        let (selector, of_metrics) = self.split_filters(store)?;
        let mut runs = self.points_matching(store, &selector, &of_metrics)?;
        if self.top.is_none() && of_metrics.is_empty() {
            self.measure(store, &mut runs)?;
        }
        if !self.named.states.is_empty() {
            self.keep_points_with(store, &mut runs, |stored| {
                self.named.takes(stored.status.state())
            })?;
        }
        let runs = runs.into_iter().map(|own| own.earlier().unwrap_or(own));
        self.keep_stale(store, runs.collect())
    }

    /// A selector of all states with the filters on parameters, and the filters on metrics.
    fn split_filters(&self, store: &Store) -> Result<(Selector, Vec<Filter>)> {
        let mut selector = Selector { states: Vec::new(), ..self.named.clone() };
        let named = if self.filters.is_empty() { Vec::new() } else { selector.runs(store)? };
        let setting = Setting::preview(store.layout().runs_dir(), 1);
        let mut of_metrics = Vec::new();
        for filter in &self.filters {
            let values = named.iter().filter_map(|own| own.run.parameter(&filter.key, &setting));
            if &*filter.key == "seed" || values.clone().next().is_some() {
                selector.params.push(filter.clone().among(values));
            } else {
                of_metrics.push(filter.clone());
            }
        }
        Ok((selector, of_metrics))
    }

    /// All runs of the points that pass the filters on metrics and `top`. They have their numbers if
    /// either is given.
    fn points_matching(
        &self,
        store: &Store,
        selector: &Selector,
        of_metrics: &[Filter],
    ) -> Result<Vec<StoredRun>> {
        let mut runs = selector.runs(store)?;
        if self.top.is_some() || !of_metrics.is_empty() {
            self.measure(store, &mut runs)?;
        }
        if !of_metrics.is_empty() {
            check_keys(of_metrics, &runs, store)?;
            self.keep_points_with(store, &mut runs, |stored| {
                all_hold(of_metrics, |filter| passes(stored, filter))
            })?;
        }
        if let Some(count) = self.top {
            let mut all = ranked_tables(store, &runs, &|name| self.named.wants(name))?;
            keep_rankable(&mut all)?;
            let best =
                all.iter().flat_map(|results| Results::first_of(results.ranked_rows(), count));
            let best = HashSet::<&RunKey>::from_iter(best.flat_map(|row| &row.members));
            runs.retain(|stored| best.contains(&stored.key));
        }
        Ok(runs)
    }

    fn keep_points_with(
        &self,
        store: &Store,
        runs: &mut Vec<StoredRun>,
        test: impl Fn(&StoredRun) -> bool,
    ) -> Result<()> {
        let passing =
            HashSet::<RunKey>::from_iter(runs.iter().filter(|own| test(own)).map(|own| own.key));
        let all = ranked_tables(store, runs.iter(), &|name| self.named.wants(name))?;
        let rows = all.iter().flat_map(|results| &results.rows);
        let in_rows = HashSet::<&RunKey>::from_iter(
            rows.filter(|row| row.members.iter().any(|key| passing.contains(key)))
                .flat_map(|row| &row.members),
        );
        runs.retain(|stored| passing.contains(&stored.key) || in_rows.contains(&stored.key));
        Ok(())
    }

    fn keep_stale(&self, store: &Store, runs: Vec<StoredRun>) -> Result<Vec<StoredRun>> {
        if !self.stale {
            return Ok(runs);
        }
        let mut versions = Versions::new(store);
        let keep = |stored: StoredRun| Ok(versions.is_stale(&stored)?.then_some(stored));
        runs.into_iter().map(keep).filter_map(Result::transpose).collect()
    }

    /// Gives runs their numbers, by this query's goal and `select`.
    pub fn measure(&self, store: &Store, runs: &mut [StoredRun]) -> Result<()> {
        refresh_metrics(store, runs)?;
        for stored in runs.iter_mut().filter(|_| self.goal.is_some() || self.select.is_some()) {
            let spec = self.applied_to(&stored.run.recipe.metrics);
            read_as(store.layout(), stored, spec);
        }
        Ok(())
    }

    fn applied_to(&self, own: &MetricSpec) -> MetricSpec {
        let select = self.select.clone().or(own.select.clone());
        let own_goal = own.goal.clone().filter(|_| own.goal != own.select);
        let mut metrics = own.metrics.clone();
        // The sweep's own goal is still looked for.
        for name in
            own.names().filter(|name| !own.metrics.iter().any(|metric| metric.name == *name))
        {
            metrics.push(Metric::named(name));
        }
        MetricSpec {
            goal: self.goal.clone().or(own_goal).or(select.clone()),
            select,
            metrics,
            ..own.clone()
        }
    }
}

fn passes(stored: &StoredRun, filter: &Filter) -> bool {
    let standing = stored.standing();
    let value = standing.status.metrics().and_then(|summary| summary.value(&filter.key));
    value.is_some_and(|value| filter.test.passes_metric(value.0))
}

/// A metric that a sweep names counts, although no run has a value for it yet.
fn check_keys(filters: &[Filter], selected: &[StoredRun], store: &Store) -> Result<()> {
    let names_in = |runs: &[StoredRun]| {
        let mut names = BTreeSet::new();
        for StoredRun { run, status, .. } in runs {
            names.extend(
                status.metrics().iter().flat_map(|own| own.values.keys()).map(ToString::to_string),
            );
            names.extend(run.recipe.metrics.names().map(Into::into));
            names.extend(run.all_params().keys().map(ToString::to_string));
        }
        names
    };
    let unknown = |names: &BTreeSet<String>| {
        let known = Vec::from_iter(names.iter().map(|name| MetricName::parse(name)));
        let is_known =
            |key: &str| known.iter().any(|own| MetricName::meant(key, once(own)).is_some());
        filters.iter().find(|filter| !is_known(&filter.key))
    };
    let mut names = names_in(selected);
    if unknown(&names).is_some() {
        names.extend(names_in(&store.runs()?));
    }
    let problem = |filter: &Filter| {
        Problem::unknown("parameter or metric", &filter.key, names.iter().map(String::as_str))
    };
    unknown(&names).map_or(Ok(()), |filter| Err(problem(filter).into()))
}
