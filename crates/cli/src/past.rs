//! What the store says of a plan's runs: which are done, and how long the others should take.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use stoker_model::{Run, RunId, State, Status, count};
use stoker_query::Forecast;
use stoker_store::{Layout, Store};
use stoker_version::Outdated;

use crate::args::QueueArgs;
use crate::ui;

pub struct Past {
    statuses: HashMap<RunId, Status>,
    forecast: Forecast,
    outdated: HashSet<RunId>,
    is_rerun: bool,
}

fn has_result(status: &Status) -> bool {
    matches!(status.state(), State::Succeeded | State::Stopped)
}

impl Past {
    /// A plan can be for another machine, so a store that cannot be read only warns.
    pub fn read(layout: &Layout, planned: &[Run], queue: &QueueArgs) -> Self {
        let read = |store: Store| {
            Ok((
                store.runs()?,
                Outdated::among(&store, if queue.keep { &[] } else { planned })?.ids,
            ))
        };
        let found = Store::open(layout).and_then(|store| store.map(read).transpose());
        let (runs, outdated) =
            found.map_err(|error| ui::warn(&error.into())).ok().flatten().unwrap_or_default();
        let forecast = Forecast::new(&runs);
        Self {
            statuses: runs.into_iter().map(|own| (own.run.id, own.status)).collect(),
            forecast,
            outdated,
            is_rerun: queue.rerun,
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = RunId> {
        self.statuses.keys().copied()
    }

    /// `None` for a run that is new.
    pub fn state(&self, run: &Run) -> Option<State> {
        self.statuses.get(&run.id).map(Status::state)
    }

    fn is_to_do(&self, run: &Run) -> bool {
        self.is_rerun
            || self.outdated.contains(&run.id)
            || !self.statuses.get(&run.id).is_some_and(Status::is_done)
    }

    pub fn duration(&self, run: &Run) -> Option<Duration> {
        self.forecast.duration(run).filter(|_| self.is_to_do(run))
    }

    /// A comment after a run's command. In an empty store all are new, and get none.
    pub fn mark(&self, run: &Run) -> String {
        let word = match self.statuses.get(&run.id) {
            _ if self.statuses.is_empty() => return String::new(),
            _ if self.outdated.contains(&run.id) => "out of date",
            Some(status) if has_result(status) => "done",
            Some(status) if status.is_done() => "left out",
            Some(status) => status.state().name(),
            None => "new",
        };
        let time = self.duration(run).map(|time| format!(", about {}", ui::duration(time)));
        format!("  # {word}{}", time.unwrap_or_default())
    }

    pub fn summary(&self, runs: &[Run]) -> Option<String> {
        let to_do = Vec::from_iter(runs.iter().filter(|run| self.is_to_do(run)));
        let time: Option<Duration> = to_do.iter().map(|run| self.duration(run)).sum();
        let time = time
            .filter(|_| !to_do.is_empty())
            .map(|time| format!(", which take about {} one after another", ui::duration(time)));
        let is_done =
            |run: &&Run| !self.is_to_do(run) && self.statuses.get(&run.id).is_some_and(has_result);
        let (done, to_do) = (runs.iter().filter(is_done).count(), to_do.len());
        let left_out = Some(runs.len() - done - to_do).filter(|&runs| runs > 0);
        let left_out = left_out.map(|runs| format!(" {runs} left out,")).unwrap_or_default();
        let (done, time) = (count(done, "run"), time.unwrap_or_default());
        (!self.statuses.is_empty())
            .then(|| format!("{done} done,{left_out} and {to_do} to do{time}"))
    }
}
