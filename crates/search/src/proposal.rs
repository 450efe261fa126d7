//! Choosing a new point: spread out at first, and then where the most improvement is expected.

use fastrand::Rng;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};
use stoker_model::Params;

use crate::cost::Costs;
use crate::history::{Fate, History};
use crate::hunches::hunches;
use crate::model::Model;
use crate::scores::scores;
use crate::space::Cube;

/// The fewest points with a score that a model is fitted to.
const FIRST_POINTS: usize = 5;
/// So many of the best guides are tried again.
const GUIDES_TRIED: usize = 2;
/// Of this many draws, the one furthest from all earlier points is taken.
const SPREAD_DRAWS: usize = 8;
/// Ranks make tiny gains near the best point look large, so the model alone would never leave it.
const PROBE_EVERY: usize = 4;
const CANDIDATES: usize = 250;
const PARENTS: usize = 5;
/// How far each round of candidates strays from the best so far.
const REACHES: [f64; 3] = [0.3, 0.15, 0.05];
/// If this many draws for each known point give nothing new, one is left only by a chance in a billion.
const DRAWS_TO_GIVE_UP: usize = 21;
/// So many more are drawn, since `only_if` may allow only a small part of the space.
const DRAWS_FOR_ALLOWED: usize = 20_000;

type Scored = (Vec<f64>, f64);

pub struct Proposer<'a> {
    pub cube: &'a Cube<'a>,
    pub history: &'a History,
    /// The values of the user's own setting, as far as they are known.
    pub start: &'a Params,
    /// From 0 to 1: how much the expected gain of a point is weighed against its cost.
    pub thrift: f64,
}

impl Proposer<'_> {
    /// `None` if every point that `is_allowed` has been tried.
    pub fn propose(&self, is_allowed: &dyn Fn(&Params) -> bool, rng: &mut Rng) -> Option<Params> {
        let Self { cube, history, start, .. } = *self;
        let count = history.count();
        let is_own = |point: &Params| point.keys().all(|key| start.contains_key(key));
        let first = Some(cube.start(start)).filter(|point| count == 0 || is_own(point));
        let guides = history
            .guides()
            .filter(|_| count <= GUIDES_TRIED)
            .into_iter()
            .flat_map(History::ranked);
        let guides = guides.filter(|own| cube.holds(&own.params)).take(GUIDES_TRIED);
        let candidates = match (self.model(), self.start_places()) {
            (Some(model), _) if count.is_multiple_of(PROBE_EVERY) && count > 0 => {
                probes(cube, &model, rng)
            }
            (Some(model), _) => promising(cube, &model, &self.discount(), rng),
            (None, Some(start)) if count % 2 == 1 => {
                (0..SPREAD_DRAWS).map(|_| stray(cube, &start, REACHES[1], rng)).collect()
            }
            (None, _) => spread(cube, history, rng),
        };
        let draws = (0..DRAWS_TO_GIVE_UP * count + DRAWS_FOR_ALLOWED).map(|_| cube.draw(rng));
        let drawn = candidates.into_iter().chain(draws).map(|places| cube.point(&places));
        let mut points = first.into_iter().chain(guides.map(|own| own.params.clone())).chain(drawn);
        points.find(|point| !history.has(point) && is_allowed(point))
    }

    /// `None` if nothing is known of the user's own setting.
    fn start_places(&self) -> Option<Vec<f64>> {
        self.cube.places(&self.cube.start(self.start)).filter(|_| !self.start.is_empty())
    }

    /// `None` until there are enough points, of its own or of its guides.
    fn model(&self) -> Option<Model> {
        let Self { cube, history, .. } = *self;
        let earlier = history.guides().and_then(|history| Self { history, ..*self }.model());
        let (scored, pending) = placed(cube, history);
        if scored.len() < if earlier.is_some() { 2 } else { FIRST_POINTS } {
            return None;
        }
        let start = self.start_places().and_then(|start| {
            let own = scored.iter().find(|(places, _)| *places == start)?.1;
            let beaten = scored.iter().filter(|(_, score)| *score > own).count();
            Some((start, beaten as f64 / (scored.len() - 1) as f64))
        });
        let hunches = hunches(cube, scored.len(), start, earlier);
        Model::fit(cube, scored, pending, hunches)
    }

    /// What a place's expected gain is multiplied by, for its cost.
    fn discount(&self) -> impl Fn(&[f64]) -> f64 {
        let costs = (self.thrift > 0.0).then(|| Costs::learn(self.cube, self.history)).flatten();
        move |places| costs.as_ref().map_or(1.0, |own| own.of(places).powf(-self.thrift))
    }
}

/// The places with their scores, and those whose runs have yet to tell.
pub fn placed(cube: &Cube, history: &History) -> (Vec<Scored>, Vec<Vec<f64>>) {
    let (mut scored, mut pending) = (Vec::new(), Vec::new());
    for (point, score) in history.points().zip(scores(history)) {
        match (cube.places(&point.params), score) {
            (Some(places), Some(score)) => scored.push((places, score)),
            (Some(places), None) if point.has(Fate::Open) => pending.push(places),
            _ => {}
        }
    }
    (scored, pending)
}

fn spread(cube: &Cube, history: &History, rng: &mut Rng) -> Vec<Vec<f64>> {
    let known = Vec::from_iter(history.points().filter_map(|point| cube.places(&point.params)));
    let room = |places: &[f64]| {
        let distance =
            |other: &Vec<f64>| places.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum();
        known.iter().map(distance).fold(f64::INFINITY, f64::min)
    };
    let draws = (0..SPREAD_DRAWS).map(|_| cube.draw(rng));
    best_first(draws.map(|places| (room(&places), places)).collect())
}

/// Draws from the whole cube, and then ever nearer to the best points and the best candidates.
fn promising(
    cube: &Cube,
    model: &Model,
    discount: &dyn Fn(&[f64]) -> f64,
    rng: &mut Rng,
) -> Vec<Vec<f64>> {
    let bar = model.known().iter().map(|own| model.expected(own)).fold(f64::INFINITY, f64::min);
    let rate = |candidates: Vec<Vec<f64>>| {
        let gains = model.predict(&candidates).into_iter().map(|(expected, deviation)| {
            let lead = (bar - expected) / deviation;
            deviation * (lead * Normal::standard().cdf(lead) + Normal::standard().pdf(lead))
        });
        Vec::from_iter(
            gains.zip(candidates).map(|(gain, places)| (gain * discount(&places), places)),
        )
    };
    let mut rated = rate((0..CANDIDATES).map(|_| cube.draw(rng)).collect());
    for reach in REACHES {
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        let leaders = rated.iter().map(|(_, places)| places).take(PARENTS);
        let parents = Vec::from_iter(leaders.chain(model.known().iter().take(PARENTS)));
        let children = (0..CANDIDATES).map(|n| stray(cube, parents[n % parents.len()], reach, rng));
        rated.extend(rate(children.collect()));
    }
    best_first(rated)
}

/// Moves a few of the parameters.
fn stray(cube: &Cube, places: &[f64], reach: f64, rng: &mut Rng) -> Vec<f64> {
    let chance = (3.0 / places.len() as f64).min(0.7);
    let moved =
        places.iter().zip(&cube.dimensions).map(|(&place, dimension)| match dimension.count() {
            _ if rng.f64() > chance => place,
            _ if !dimension.is_ordered() => rng.f64(),
            count => {
                let reach = reach.max(count.map_or(0.0, |count| 0.5 / count));
                place + 2.0 * (rng.f64() - rng.f64()) * reach
            }
        });
    cube.snap(moved.collect())
}

fn best_first(mut rated: Vec<(f64, Vec<f64>)>) -> Vec<Vec<f64>> {
    rated.sort_by(|a, b| b.0.total_cmp(&a.0));
    rated.into_iter().map(|(_, places)| places).collect()
}

/// The best point with one parameter drawn anew, where the model knows least.
fn probes(cube: &Cube, model: &Model, rng: &mut Rng) -> Vec<Vec<f64>> {
    let probe = |_| {
        let mut places = model.known()[0].clone();
        if let Some(at) = rng.choice(0..places.len()) {
            places[at] = rng.f64();
        }
        cube.snap(places)
    };
    let candidates = Vec::from_iter((0..SPREAD_DRAWS).map(probe));
    best_first({
        let deviations = model.predict(&candidates).into_iter().map(|(_, deviation)| deviation);
        deviations.zip(candidates).collect()
    })
}
