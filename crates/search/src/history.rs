//! All that is known of the runs that are compared with each other.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use indexmap::IndexMap;
use stoker_model::{Curve, Params, RunKey};
use stoker_results::{PointKey, Seed, Standing, rank};

use crate::length::{Clues, Lengths};
use crate::trajectory::{Clock, Trajectory, interval};

/// One run.
#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: Option<u64>,
    pub fate: Fate,
    pub curve: Curve,
    /// The GPU time that it has taken so far.
    pub cost: Duration,
    /// The length that it prints, as in `epoch 3/40`.
    pub total: Option<f64>,
}

/// A run, and its length in steps as far as that is known.
#[derive(derive_more::Deref)]
pub(crate) struct Timed {
    #[deref]
    trial: Trial,
    length: Cell<Option<f64>>,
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
    /// Worked out when it is first wanted after a change, which also gives each run its length.
    lengths: OnceCell<Lengths>,
    /// The runs that guide a search and are no results of it: those of an earlier version of the code, and
    /// those outside its present ranges.
    guides: Option<Box<History>>,
}

/// The runs that differ only in their seed.
pub(crate) struct Point {
    pub params: Params,
    pub trials: IndexMap<RunKey, Timed>,
}

impl History {
    /// Takes in a run, in place of what was told of it before. `params` are those that vary.
    pub fn tell(&mut self, run: RunKey, params: &Params, trial: Trial) {
        let new = || Point { params: params.clone(), trials: IndexMap::new() };
        self.points
            .entry(PointKey::of(&[params]))
            .or_insert_with(new)
            .trials
            .insert(run, Timed { trial, length: Cell::default() });
        self.lengths.take();
    }

    /// The same for a run that only guides.
    pub fn tell_guide(&mut self, run: RunKey, params: &Params, trial: Trial) {
        self.guides.get_or_insert_default().tell(run, params, trial);
    }

    pub(crate) fn guides(&self) -> Option<&Self> {
        self.guides.as_deref()
    }

    pub fn forget(&mut self, run: RunKey) {
        self.points.retain(|_, point| {
            point.trials.shift_remove(&run);
            !point.trials.is_empty()
        });
        self.lengths.take();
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
        self.timed().map(|own| &own.trial)
    }

    pub(crate) fn timed(&self) -> impl Iterator<Item = &Timed> + Clone {
        self.points().flat_map(|point| point.trials.values())
    }

    /// Each of their runs has its length, as far as that is known.
    pub(crate) fn points(&self) -> impl ExactSizeIterator<Item = &Point> + Clone {
        self.lengths();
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

    /// A run that has ended in NaN may have given up early, so it tells nothing of lengths.
    pub(crate) fn finished(&self) -> impl Iterator<Item = &Timed> + Clone {
        self.timed().filter(|own| own.is_whole())
    }

    pub(crate) fn lengths(&self) -> &Lengths {
        self.lengths.get_or_init(|| {
            let steps =
                |own: &Timed| Trajectory::new(&own.curve, Clock::Progress, 1.0, true).length();
            let points = self.points.values();
            let runs = points.flat_map(|point| point.trials.values().map(move |own| (point, own)));
            let runs = runs.filter(|(_, own)| !own.curve.points.is_empty()).map(|(point, own)| {
                (
                    own,
                    Clues {
                        params: &point.params,
                        total: own.total,
                        interval: interval(&own.curve),
                        steps_so_far: steps(own),
                    },
                )
            });
            // It takes three values to know the interval.
            let told = runs.clone().filter(|(own, _)| own.curve.points.len() > 2 || own.is_whole());
            let finished = told
                .clone()
                .filter(|(own, _)| own.is_whole())
                .map(|(own, clues)| (clues, steps(own)));
            let lengths =
                Lengths::learn(&Vec::from_iter(told.map(|own| own.1)), &Vec::from_iter(finished));
            runs.for_each(|(own, clues)| own.length.set(lengths.of(&clues)));
            lengths
        })
    }
}

impl Timed {
    pub fn length(&self) -> Option<f64> {
        self.length.get()
    }

    pub fn has_length(&self) -> bool {
        self.length.get().is_some()
    }

    /// A run of unknown length is taken to be as long as it has been so far.
    pub fn trajectory(&self, clock: Clock) -> Trajectory<'_> {
        let so_far = || self.curve.points.last().map_or(1.0, |last| last.0.max(1.0));
        Trajectory::new(
            &self.curve,
            clock,
            self.length.get().unwrap_or_else(so_far),
            self.is_final(),
        )
    }
}

impl Trial {
    fn is_whole(&self) -> bool {
        self.fate == Fate::Finished && self.latest().is_some_and(f64::is_finite)
    }

    pub(crate) fn is_final(&self) -> bool {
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
        let is_timed = |own: &Timed| clock == Clock::Values || own.has_length() || own.is_final();
        let trials = self.trials.values().filter(|trial| trial.counts() && is_timed(trial));
        mean(trials.filter_map(|trial| trial.trajectory(clock).at(time)))
            .filter(|_| !self.has_lost_seed())
    }

    /// The mean of its runs that have given all that they would.
    pub fn result(&self) -> Option<f64> {
        let ended = self.trials.values().filter(|trial| trial.is_final());
        mean(ended.filter_map(|own| own.latest())).filter(|_| !self.has_lost_seed())
    }

    fn standing(&self) -> Standing {
        let ended =
            || self.trials.values().filter(|trial| trial.is_final() || trial.fate == Fate::Failed);
        let value = |trial: &Timed| trial.latest().filter(|_| trial.is_final());
        let values = ended().filter_map(|trial| Some((trial.seed.map(Seed), value(trial)?)));
        let lost = ended().filter(|trial| value(trial).is_none()).map(|trial| trial.seed.map(Seed));
        Standing::new(values, lost.collect(), self.has(Fate::Diverged))
    }

    /// Whether it has a result, or may yet have one.
    pub fn is_alive(&self) -> bool {
        let is_sound =
            |own: &Timed| own.fate == Fate::Open && own.latest().is_some_and(f64::is_finite);
        self.result().is_some() || self.trials.values().any(is_sound)
    }

    pub fn has_lost_seed(&self) -> bool {
        let ends_badly =
            |own: &Timed| own.is_final() && own.latest().is_some_and(|last| !last.is_finite());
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
