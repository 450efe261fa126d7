use std::cell::OnceCell;
use std::num::NonZeroUsize;

use stoker_model::{Filter, Goal, Key, SEED, State, StoredRun};
use stoker_operations::room::{self, Opened};
use stoker_plan::parse_filter;
use stoker_query::{Query, Selector};
use stoker_results::Results;
use stoker_store::Store;

use crate::failure::{Result, refuse};

const SELECTORS: &str = "Which runs";

#[derive(clap::Args, Default)]
pub struct SelectArgs {
    /// An id, a unique prefix of one, an experiment's name, or a sweep's file
    #[arg(value_name = "RUN")]
    names: Vec<String>,
    /// Only runs with such a parameter or metric: lr=1e-4,3e-4, model!=small, 'val_acc<0.7'
    #[arg(long = "where", value_name = "CONDITION", value_parser = parse_filter, help_heading = SELECTORS)]
    filters: Vec<Filter>,
    /// Only runs in this state: queued, running, succeeded, stopped, failed, cancelled or skipped
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', help_heading = SELECTORS)]
    states: Vec<State>,
    /// Only runs that have read something which has changed
    #[arg(long, help_heading = SELECTORS)]
    stale: bool,
    /// Only the runs of each experiment's N best points
    #[arg(long, value_name = "N", help_heading = SELECTORS)]
    pub top: Option<NonZeroUsize>,
    /// Every run of the store; `cancel`, `rerun`, `rm` and `clean` need this or a name
    #[arg(long, help_heading = SELECTORS)]
    pub all: bool,
    /// What is best, such as 'max accuracy' [default: the sweep's]
    #[arg(long, help_heading = SELECTORS)]
    goal: Option<Goal>,
    /// Take every metric at the step where this one is best [default: the sweep's]
    #[arg(long, value_name = "GOAL", help_heading = SELECTORS)]
    select: Option<Goal>,
    /// Kept, since a file takes long to plan.
    #[arg(skip)]
    query: OnceCell<Query>,
}

/// The nearest store, brought up to date. Where there is none, an empty one, and none is made.
pub fn open_store() -> Result<Store> {
    let Opened { store, is_behind } = room::open(&super::place::layout()?)?;
    if is_behind {
        note!("the store's disk is full, so a run that has ended may still be listed as running");
    }
    Ok(store)
}

impl SelectArgs {
    /// One id, or the name of an experiment that has one run.
    pub fn by_name(name: &str) -> Self {
        Self { names: vec![name.to_owned()], ..Self::default() }
    }

    pub fn query(&self, store: &Store) -> Result<&Query> {
        if let Some(query) = self.query.get() {
            return Ok(query);
        }
        let named = super::files::selector_of(&self.names, store)?;
        Ok(self.query.get_or_init(|| Query {
            named: Selector { states: self.states.clone(), ..named },
            filters: self.filters.clone(),
            stale: self.stale,
            top: self.top.map(Into::into),
            goal: self.goal.clone(),
            select: self.select.clone(),
        }))
    }

    pub fn selector(&self, store: &Store) -> Result<Selector> {
        Ok(self.query(store)?.selector(store)?)
    }

    /// The runs of the selected points, with their metrics.
    pub fn whole_points(&self, store: &Store) -> Result<Vec<StoredRun>> {
        Ok(self.query(store)?.whole_points(store)?)
    }

    /// Whether the user has said which experiments are meant.
    pub fn is_named(&self) -> bool {
        !self.names.is_empty()
    }

    /// A table for each experiment that is meant, of runs that are [whole points](Self::whole_points).
    /// With `seed` among the `keys`, each seed has a row.
    pub fn tables(&self, store: &Store, runs: &[StoredRun], keys: &[Key]) -> Result<Vec<Results>> {
        let (named, splits_seeds) =
            (&self.query(store)?.named, keys.iter().any(|key| **key == *SEED));
        let mut all = stoker_query::tables(store, runs, &|name| named.wants(name), splits_seeds)?;
        all.iter_mut().filter(|_| self.top.is_some()).for_each(Results::withhold_verdicts);
        Ok(all)
    }

    /// For commands that destroy: saying nothing does not mean everything.
    pub fn named(&self, store: &Store) -> Result<Selector> {
        let selector = self.selector(store)?;
        if selector.is_empty() && !self.all {
            return refuse(
                "no run was named",
                "give an id or an experiment's name, `--where`, `--state`, `--stale`, `--top` or `--all`",
            );
        }
        Ok(selector)
    }

    pub fn one(&self, store: &Store) -> Result<StoredRun> {
        let mut runs = self.selector(store)?.runs(store)?;
        match runs.len() {
            1 => Ok(runs.remove(0)),
            0 => refuse("no run matches", "`stoker ls` lists the runs of the nearest store"),
            count => refuse(
                format!("{count} runs match, and this command takes one"),
                format!("give an id, such as {}, or narrow it with `--where`", runs[0].run.id),
            ),
        }
    }
}
