//! Keeping a study's history up to date with the store, and with its running runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use stoker_backend::Result;
use stoker_host::now_ms;
use stoker_metrics::{announced_length, goal_curve, output};
use stoker_model::{
    Curve, EarlyStop, LaunchKey, Number, Outcome, Params, Run, RunKey, State, StopCause, StoredRun,
    Study,
};
use stoker_plan::{Design, Sweep};
use stoker_results::{PointKey, Points};
use stoker_search::{Fate, History, Trial};
use stoker_store::{Store, StoreError};
use stoker_version::Versions;

use crate::metrics::{live, refresh_metrics, series};

pub struct StudyReader {
    pub study: Study,
    pub design: Design,
    pub groups: IndexMap<PointKey, Group>,
    pub members: BTreeMap<RunKey, Member>,
    /// The newest run of its name that has been read, and how far the store's changes have.
    pub newest: RunKey,
    mark: i64,
    points: Points,
    /// The newest run of a search for each point and seed that has `inputs`.
    newest_with_inputs: HashMap<(usize, PointKey, Option<u64>), RunKey>,
}

/// The runs that are compared with each other.
#[derive(Default)]
pub struct Group {
    /// Its position among the design's groups.
    pub position: usize,
    /// What tells it from the others.
    pub label: Params,
    pub history: History,
    /// In a search that comes after other runs: its first run for each of their seeds.
    pub firsts: Vec<Arc<Run>>,
}

pub struct Member {
    pub stored: StoredRun,
    pub group: usize,
    pub point: Params,
    /// Its result is of another version, or lies outside the search's ranges. So it judges no other run.
    pub is_guide: bool,
    /// The length that it prints.
    total: Option<f64>,
    /// The GPU time of its attempts that have ended.
    ended_cost: Duration,
    /// `cost` and `latest_step` are what the history was last told.
    pub cost: Duration,
    pub latest_step: Option<f64>,
}

impl StudyReader {
    pub fn new(store: &Store, sweep: &Sweep, study: Study) -> Result<Self> {
        let design = sweep.design(&study)?;
        let known = if design.searches_from_others() { 0 } else { design.groups.len() };
        let group =
            |position| Group { position, label: design.label(position), ..Group::default() };
        let groups = (0..known).map(|at| (design.key_of_group(at), group(at))).collect();
        let (members, newest, points, newest_with_inputs) = Default::default();
        let mark = store.change_mark()?;
        Ok(Self { study, design, groups, members, newest, mark, points, newest_with_inputs })
    }

    /// `also` are runs that may have got its name since they were stored. Tells whether any run has changed.
    pub fn refresh(
        &mut self,
        store: &Store,
        also: impl IntoIterator<Item = RunKey>,
    ) -> Result<bool> {
        let changes = store.changes_since(&mut self.mark, self.members.keys().copied())?;
        let mut keys = BTreeSet::from_iter(changes);
        keys.retain(|key| self.members.contains_key(key));
        keys.extend(also);
        let mut news = store.runs_with_keys(&Vec::from_iter(keys.iter().copied()))?;
        for key in keys.difference(&news.iter().map(|stored| stored.key).collect()) {
            self.forget(*key);
        }
        let added = store.runs_of(&self.study.experiment, self.newest)?;
        self.newest = added.last().map_or(self.newest, |last| last.key);
        news.extend(added.into_iter().filter(|own| !keys.contains(&own.key)));

        // This takes from a run the numbers that may be another's.
        let (mut ended, open): (Vec<_>, Vec<_>) =
            news.into_iter().partition(|own| own.status.state().has_ended());
        refresh_metrics(store, &mut ended)?;
        let mut news = [ended, open].concat();
        news.sort_by_key(|stored| stored.key);
        let has_changed = !keys.is_empty() || !news.is_empty();
        let mut versions = Versions::new(store);
        for stored in news {
            let is_outdated = stored.status.state().has_ended()
                && self.is_outdated(store, &mut versions, &stored)?;
            self.take_in(store, stored, is_outdated)?;
        }

        for key in Vec::from_iter(self.running().map(|member| member.stored.key)) {
            // It is missing for a moment, as it is being written and at the run's end.
            if let Some(curve) =
                live(store.layout(), &self.members[&key].stored).and_then(|own| own.curve)
            {
                self.tell(store, key, curve);
            }
        }
        Ok(has_changed)
    }

    /// Without the guides.
    pub fn current(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.values().filter(|member| !member.is_guide)
    }

    pub fn running(&self) -> impl Iterator<Item = &Member> {
        self.current().filter(|member| member.stored.status.state() == State::Running)
    }

    /// Whether a run has read other sources or data than the study's own runs do.
    fn is_outdated(
        &self,
        store: &Store,
        versions: &mut Versions,
        stored: &StoredRun,
    ) -> Result<bool> {
        let recipe = self.design.recipe_for(&stored.run);
        let own = recipe.frozen.as_ref().map(|code| &code.snapshot);
        if store.code(stored.key, &stored.status)?.is_none_or(|code| own == Some(&code.snapshot)) {
            return Ok(false);
        }
        let now = Run { recipe: recipe.clone().into(), ..Run::clone(&stored.run) };
        Ok(!versions.changes(stored, &now)?.0.is_empty())
    }

    /// Turns a value so that lower is better, as the history wants it.
    fn orient(&self, value: f64) -> f64 {
        self.design.recipe().metrics.goal.as_ref().map_or(value, |goal| goal.orient(value))
    }

    fn forget(&mut self, key: RunKey) {
        self.members.remove(&key).inspect(|gone| self.groups[gone.group].history.forget(key));
    }

    fn take_in(&mut self, store: &Store, stored: StoredRun, is_outdated: bool) -> Result<()> {
        let Some((group, mut point)) = self.design.locate(&self.study.setup, &stored.run) else {
            return Ok(());
        };
        let is_guide = is_outdated || !self.design.holds(&stored.run, &point);
        let group = self.group_of(&stored.run, group);
        if is_guide {
            self.forget(stored.key);
        }
        if self.design.search.is_none() {
            point = self.points.of(&stored.run).into_params();
        } else if stored.run.inputs.is_some() {
            // When its data changes, a search runs its points again, and their old results no longer count.
            let key = (group, PointKey::of(&[&point]), stored.run.seed);
            let earlier = self.newest_with_inputs.insert(key, stored.key);
            earlier
                .filter(|earlier| *earlier < stored.key)
                .into_iter()
                .for_each(|earlier| self.forget(earlier));
        }
        let attempts = store
            .attempts(stored.key)?
            .into_iter()
            .filter(|own| own.number > stored.status.replaced());
        let costs = attempts.filter_map(|own| {
            Some(own.outcome.as_ref().and_then(Outcome::took)? * stored.gpus_in(&own.placement))
        });
        let ended_cost = costs.sum();
        let curve =
            if stored.status.state().has_ended() { self.final_curve(store, &stored) } else { None };
        let key = stored.key;
        self.members.insert(
            key,
            Member {
                stored,
                group,
                point,
                is_guide,
                total: None,
                ended_cost,
                cost: ended_cost,
                latest_step: None,
            },
        );
        self.tell(store, key, curve.unwrap_or_default());
        Ok(())
    }

    /// A search that comes after other runs learns of its groups from its first runs.
    fn group_of(&mut self, run: &Arc<Run>, position: usize) -> usize {
        let entry = self.groups.entry(self.design.group_key_of(run, position));
        let at = entry.index();
        let group = entry.or_insert_with(|| {
            let mut label = run.parent.as_ref().map(|own| own.params.clone()).unwrap_or_default();
            label.retain(|key, _| !run.is_incidental(key));
            let searched = self.design.search.iter().flat_map(|own| own.space.keys());
            for key in searched {
                let value = label.shift_remove(key);
                label.extend(value.map(|value| (format!("parent.{key}").into(), value)));
            }
            label.extend(self.design.label(position));
            label.extend(self.design.data_set_of(run));
            Group { position, label, ..Group::default() }
        });
        if self.design.searches_from_others() && group.firsts.iter().all(|own| own.seed != run.seed)
        {
            group.firsts.push(run.clone());
        }
        at
    }

    /// That of a stopped run ends where it was judged, so that a search does not depend on timing.
    fn final_curve(&self, store: &Store, stored: &StoredRun) -> Option<Curve> {
        let all = series(store.layout(), stored).series;
        let mut curve = goal_curve(&self.design.recipe().metrics, |name| all.get(name), true)?;
        if let Some(stop) = stored.status.early_stop() {
            let goal = self.design.recipe().metrics.goal.as_ref()?;
            // Another metric may count its steps in another way.
            curve.points.retain(|point| point.0 <= stop.step || stop.metric != goal.metric);
        }
        Some(curve)
    }

    fn tell(&mut self, store: &Store, key: RunKey, mut curve: Curve) {
        curve.points.iter_mut().for_each(|point| point.1 = Number(self.orient(point.1.0)));
        let Some(member) = self.members.get_mut(&key) else { return };
        let StoredRun { run, status, .. } = &member.stored;
        if !curve.points.is_empty() && member.latest_step.is_none() {
            let first_piece = output::scan(&store.layout().main_log(&member.stored), |text| {
                ControlFlow::Break(announced_length(text))
            });
            member.total = first_piece.ok().flatten().flatten();
        }
        let fate = match (status.state(), status.early_stop()) {
            (State::Queued | State::Running, _) => Fate::Open,
            (State::Succeeded, _) => Fate::Finished,
            _ if member.stored.has_diverged() => Fate::Diverged,
            (_, Some(EarlyStop { cause: StopCause::Met(_) | StopCause::Reached(_), .. })) => {
                Fate::Halted
            }
            (State::Stopped, _) => Fate::Stopped,
            (State::Failed, _) => Fate::Failed,
            (State::Cancelled | State::Skipped, _) => Fate::Cancelled,
        };
        let present = status
            .age(now_ms())
            .zip(status.placement())
            .map(|(age, own)| age * member.stored.gpus_in(own));
        member.cost = member.ended_cost + present.unwrap_or_default();
        member.latest_step = curve.points.last().map(|last| last.0);
        let trial = Trial { seed: run.seed, fate, curve, cost: member.cost, total: member.total };
        let history = &mut self.groups[member.group].history;
        match member.is_guide {
            true => history.tell_guide(key, &member.point, trial),
            false => history.tell(key, &member.point, trial),
        }
    }
}

/// An empty one for a launch from before sweeps were stored.
pub fn stored_sweep(store: &Store, launch: LaunchKey) -> Result<Sweep> {
    let sweep = store.sweep(launch)?.map(|body| serde_json::from_str(&body));
    Ok(sweep.transpose().map_err(StoreError::from)?.unwrap_or_default())
}

/// The other sweeps that have been asked for since a launch began.
pub fn sweeps_after(store: &Store, launch: LaunchKey) -> Result<Vec<Sweep>> {
    let read = |body: &String| Ok(serde_json::from_str(body).map_err(StoreError::from)?);
    store.sweeps_after(launch)?.iter().map(read).collect()
}
