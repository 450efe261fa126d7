//! All that is known of the runs that are compared with each other.

use std::time::Duration;

use indexmap::IndexMap;
use stoker_model::{Curve, Params, RunKey};
use stoker_results::{PointKey, Seed, Standing, rank};

use crate::trajectory::{Clock, Trajectory, interval, is_alike};

/// One run.
#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: Option<u64>,
    pub fate: Fate,
    pub curve: Curve,
    /// The GPU time that it has taken so far.
    pub cost: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// Queued or running.
    Open,
    Finished,
    /// It was losing. Its curve ends where that was judged.
    Stopped,
    /// It has levelled off or reached its aim, so its last value is all that it would have given.
    Halted,
    /// It was stopped at NaN, or beyond a bound.
    Diverged,
    Failed,
    Cancelled,
}

#[derive(Default)]
pub struct History {
    /// Oldest first.
    points: IndexMap<PointKey, Point>,
}

/// The runs that differ only in their seed.
pub(crate) struct Point {
    pub params: Params,
    pub trials: IndexMap<RunKey, Trial>,
}

impl History {
    /// Takes in a run, in place of what was told of it before. `params` are those that vary.
    pub fn tell(&mut self, run: RunKey, params: &Params, trial: Trial) {
        let new = || Point { params: params.clone(), trials: IndexMap::new() };
        self.points.entry(PointKey::of(&[params])).or_insert_with(new).trials.insert(run, trial);
    }

    pub fn forget(&mut self, run: RunKey) {
        self.points.retain(|_, point| {
            point.trials.shift_remove(&run);
            !point.trials.is_empty()
        });
    }

    /// A point that has been run twice with one seed, as by random draws, counts twice.
    pub fn count(&self) -> usize {
        let repeats = |point: &Point| {
            let first = point.trials[0].seed;
            point.trials.values().filter(|trial| trial.seed == first).count()
        };
        self.points().map(repeats).sum()
    }

    pub fn cost(&self) -> Duration {
        self.trials().map(|trial| trial.cost).sum()
    }

    pub fn trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.points().flat_map(|point| point.trials.values())
    }

    pub(crate) fn points(&self) -> impl ExactSizeIterator<Item = &Point> + Clone {
        self.points.values()
    }

    /// The points that have a rank, best first.
    pub(crate) fn ranked(&self) -> impl Iterator<Item = &Point> {
        let standings = Vec::from_iter(self.points().map(Point::standing));
        rank(&standings).into_iter().map(|at| &self.points[at])
    }

    pub(crate) fn has(&self, params: &Params) -> bool {
        self.points.contains_key(&PointKey::of(&[params]))
    }

    pub(crate) fn finished(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.trials().filter(|trial| trial.fate == Fate::Finished && !trial.curve.points.is_empty())
    }

    /// By values if the finished runs' lengths agree better in those than in steps.
    pub(crate) fn clock(&self) -> Clock {
        let spread = |clock| {
            let lengths = self.finished().map(|trial| trial.trajectory(clock).length().ln());
            let middle = mean(lengths.clone()).unwrap_or(0.0);
            mean(lengths.map(|length| (length - middle).abs())).unwrap_or(0.0)
        };
        let is_by_values =
            self.has_several_intervals() && spread(Clock::Values) < spread(Clock::Steps);
        if is_by_values { Clock::Values } else { Clock::Steps }
    }

    pub(crate) fn has_several_intervals(&self) -> bool {
        let mut intervals = self
            .finished()
            .filter(|own| own.curve.points.len() > 2)
            .map(|own| interval(&own.curve));
        intervals.next().is_some_and(|first| intervals.any(|other| !is_alike(first, other)))
    }
}

impl Trial {
    pub(crate) fn trajectory(&self, clock: Clock) -> Trajectory<'_> {
        Trajectory::new(&self.curve, clock, self.is_final())
    }

    fn is_final(&self) -> bool {
        matches!(self.fate, Fate::Finished | Fate::Halted)
    }

    fn latest(&self) -> Option<f64> {
        Some(self.curve.points.last()?.1.0)
    }

    /// A failed run's curve counts for nothing, since that run gives no result.
    pub(crate) fn counts(&self) -> bool {
        !matches!(self.fate, Fate::Failed | Fate::Cancelled)
    }
}

impl Point {
    /// The mean over its runs that have come this far. A point that has lost a seed is nobody's rival.
    pub fn at(&self, clock: Clock, time: f64) -> Option<f64> {
        let trials = self.trials.values().filter(|trial| trial.counts());
        mean(trials.filter_map(|trial| trial.trajectory(clock).at(time)))
            .filter(|_| !self.has_lost_seed())
    }

    /// The mean of its runs that have given all that they would.
    pub fn result(&self) -> Option<f64> {
        let ended = self.trials.values().filter(|trial| trial.is_final());
        mean(ended.filter_map(Trial::latest)).filter(|_| !self.has_lost_seed())
    }

    fn standing(&self) -> Standing {
        let ended =
            || self.trials.values().filter(|trial| trial.is_final() || trial.fate == Fate::Failed);
        let value = |trial: &Trial| trial.latest().filter(|_| trial.is_final());
        let values = ended().filter_map(|trial| Some((trial.seed.map(Seed), value(trial)?)));
        let lost = ended().filter(|trial| value(trial).is_none()).map(|trial| trial.seed.map(Seed));
        Standing::new(values, lost.collect(), self.has(Fate::Diverged))
    }

    /// Whether it has a result, or may yet have one.
    pub fn is_alive(&self) -> bool {
        let is_sound =
            |own: &Trial| own.fate == Fate::Open && own.latest().is_some_and(f64::is_finite);
        self.result().is_some() || self.trials.values().any(is_sound)
    }

    fn has_lost_seed(&self) -> bool {
        let ends_badly =
            |own: &Trial| own.is_final() && own.latest().is_some_and(|last| !last.is_finite());
        self.has(Fate::Diverged) || self.has(Fate::Failed) || self.trials.values().any(ends_badly)
    }

    pub fn has(&self, fate: Fate) -> bool {
        self.trials.values().any(|trial| trial.fate == fate)
    }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}
