//! What a search runs next: a new point, another seed of a good one, or nothing.

use serde::{Deserialize, Serialize};
use stoker_model::{Params, Value};

use crate::budget::{Budget, Cost};
use crate::history::{Fate, History};
use crate::proposal::Proposer;
use crate::space::{Cube, Space};

/// The best one of this many points gets further seeds.
const POINTS_A_FAVOURITE: usize = 8;
/// Among fewer points, to be the best means little.
const POINTS_BEFORE_SEEDS: usize = 6;
/// A point that costs four times as much must promise twice the gain.
const MOST_THRIFT: f64 = 0.5;

/// Stored as JSON: new fields need a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub space: Space,
    pub count: Option<usize>,
    pub budget: Option<Budget>,
    pub seed: u64,
    /// The values that the trainer has by itself, or that `params` gives.
    pub start: Params,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Run {
        point: Params,
        seed: Option<u64>,
    },
    /// That depends on runs which have yet to end.
    Wait,
    Done(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Count,
    Budget,
    /// Every point has been tried.
    Space,
}

impl Search {
    /// `fixed` are the parameters that all its runs share. Each point starts with the first of `seeds`.
    pub fn ask(
        &self,
        history: &History,
        fixed: &Params,
        seeds: &[u64],
        is_allowed: &dyn Fn(&Params) -> bool,
    ) -> Next {
        let is_open = history.trials().any(|trial| trial.fate == Fate::Open);
        let costs =
            history.trials().map(|own| Cost { time: own.cost, is_open: own.fate == Fate::Open });
        if self.budget.is_some_and(|budget| budget.runs_left(costs) == 0) {
            return if is_open { Next::Wait } else { Next::Done(Limit::Budget) };
        }
        let has_all = self.count.is_some_and(|count| history.count() >= count);
        let repeat = (seeds.len() > 1).then(|| self.repeat(history, seeds)).flatten();
        if !has_all && (repeat.is_none() || history.count() < POINTS_BEFORE_SEEDS) {
            let stream = blake3::hash(format!("{} {}", self.seed, history.count()).as_bytes());
            let mut rng = fastrand::Rng::with_seed(u64::from_le_bytes(std::array::from_fn(|at| {
                stream.as_bytes()[at]
            })));
            let cube = &Cube::new(&self.space, fixed);
            let proposer =
                Proposer { cube, history, start: &self.start, thrift: self.thrift(history) };
            if let Some(point) = proposer.propose(is_allowed, &mut rng) {
                return Next::Run { point, seed: seeds.first().copied() };
            }
        }
        match repeat {
            Some(answer) => answer,
            None if is_open && seeds.len() > 1 => Next::Wait,
            None => Next::Done(if has_all { Limit::Count } else { Limit::Space }),
        }
    }

    /// Where time is the limit, cheap points show the way at first. Towards the end only the result counts.
    fn thrift(&self, history: &History) -> f64 {
        match self.budget {
            Some(Budget::Time(time)) => {
                MOST_THRIFT * (1.0 - history.cost().div_duration_f64(time)).max(0.0)
            }
            _ => 0.0,
        }
    }

    /// The first point, and then draws from the whole space.
    pub fn samples<'a>(&'a self, fixed: &'a Params) -> impl Iterator<Item = Params> + 'a {
        let cube = Cube::new(&self.space, fixed);
        let mut rng = fastrand::Rng::with_seed(self.seed);
        [cube.start(&self.start)]
            .into_iter()
            .chain(std::iter::repeat_with(move || cube.point(&cube.draw(&mut rng))))
    }

    /// Whether a point is within the present ranges and choices.
    pub fn holds(&self, fixed: &Params, point: &Params) -> bool {
        Cube::new(&self.space, fixed).holds(point)
    }

    /// Whether a point is the user's own setting, in every parameter.
    pub fn is_own_setting(&self, point: &Params) -> bool {
        let is_same = |own: &Value, value: &Value| match own.as_f64().zip(value.as_f64()) {
            Some((own, value)) => own == value,
            None => own.canonical() == value.canonical(),
        };
        point.iter().all(|(key, value)| self.start.get(key).is_some_and(|own| is_same(own, value)))
    }

    /// The next seed of one of the best points. One at a time, since a point may drop out of the best.
    /// The user's own setting gets its seeds too, since the winner is measured against it.
    fn repeat(&self, history: &History, seeds: &[u64]) -> Option<Next> {
        let best = history.count().div_ceil(POINTS_A_FAVOURITE);
        let ranked = history.ranked().enumerate();
        let favourites = ranked.filter(|(at, own)| *at < best || self.is_own_setting(&own.params));
        favourites.filter(|(_, point)| !point.has(Fate::Open)).find_map(|(_, point)| {
            let is_new = |seed: &&u64| point.trials.values().all(|own| own.seed != Some(**seed));
            Some(Next::Run { point: point.params.clone(), seed: Some(*seeds.iter().find(is_new)?) })
        })
    }
}
