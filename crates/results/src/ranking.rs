//! The one order of points.

use std::collections::HashMap;

use crate::point::{PointKey, Seed};
use crate::statistics::{BySeed, Sample, Statistic};

/// The estimates of the seeds' effects come closer with each round.
const ROUNDS: usize = 12;

/// What is known of one point's goal.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// The goal's values of the finished runs. Lower is better.
    pub(crate) values: BySeed,
    /// The seeds whose run has failed, or has finished without a value.
    lost: Vec<Option<Seed>>,
    has_diverged: bool,
    pub(crate) data_set: Option<PointKey>,
    pub(crate) has_folds: bool,
    /// Its values differ only from fold to fold.
    pub(crate) has_equal_seeds: bool,
}

impl Standing {
    /// A value that is NaN or infinite has diverged too.
    pub fn new(
        values: impl IntoIterator<Item = Sample>,
        lost: Vec<Option<Seed>>,
        has_diverged: bool,
    ) -> Self {
        let values = BySeed::from_iter(values);
        let has_diverged = has_diverged || values.0.iter().any(|(_, value)| !value.is_finite());
        Self { values, lost, has_diverged, ..Self::default() }
    }

    /// Over the finished seeds, if there are any.
    pub fn mean(&self) -> Option<f64> {
        (!self.values.0.is_empty()).then(|| self.values.statistic().mean.0)
    }

    fn has_seeds_of(&self, other: &Self) -> bool {
        self.values.0.iter().map(|own| own.0).eq(other.values.0.iter().map(|own| own.0))
    }
}

/// The positions of the points that have a rank, best first. Of two equal points the earlier leads.
///
/// A point that has lost a seed has no rank, since its other seeds are only the lucky ones. A seed
/// that has failed in all measured points of a data set counts against none. Each point is at least
/// as good as the next on the seeds that they share, and a point that beats all others in that way
/// is the first.
pub fn rank(points: &[Standing]) -> Vec<usize> {
    let mut data_sets = HashMap::<_, Vec<&Standing>>::new();
    let measured = Vec::from_iter(points.iter().filter(|own| !own.values.0.is_empty()));
    measured.iter().for_each(|point| data_sets.entry(point.data_set).or_default().push(point));
    // A lone point cannot show that the fault is the seed's.
    let everywhere = lost_by_all(&measured);
    let forgiven = HashMap::<_, _>::from_iter(data_sets.into_iter().map(|(data_set, own)| {
        (data_set, if own.len() > 1 { lost_by_all(&own) } else { everywhere.clone() })
    }));
    let has_rank = |Standing { values, lost, has_diverged, data_set, .. }: &Standing| {
        !values.0.is_empty()
            && !has_diverged
            && lost.iter().all(|seed| forgiven[data_set].contains(seed))
    };
    let mut order = Vec::from_iter((0..points.len()).filter(|&at| has_rank(&points[at])));

    let effects = seed_effects(&Vec::from_iter(order.iter().map(|&at| &points[at])));
    let scores = Vec::from_iter(points.iter().map(|point| score(point, &effects)));
    order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    // Comparisons on shared seeds can go round in a circle, which no sort allows. The scores decide
    // within such a circle.
    for next in 1..order.len() {
        for at in (1..=next).rev() {
            let (point, ahead) = (&points[order[at]], &points[order[at - 1]]);
            if point.has_seeds_of(ahead) || point.values.less(&ahead.values) >= 0.0 {
                break;
            }
            order.swap(at - 1, at);
        }
    }
    order
}

fn lost_by_all(points: &[&Standing]) -> Vec<Option<Seed>> {
    let mut seeds = points.first().map(|first| first.lost.clone()).unwrap_or_default();
    points.iter().for_each(|point| seeds.retain(|seed| point.lost.contains(seed)));
    seeds
}

/// The mean that a point would have if all its seeds were of usual difficulty.
fn score(point: &Standing, effects: &HashMap<Seed, f64>) -> f64 {
    let effect =
        |(seed, _): &Sample| seed.and_then(|seed| effects.get(&seed)).copied().unwrap_or(0.0);
    // Adding zero turns -0 into 0, so that the two tie.
    point.values.statistic().mean.0 - Statistic::of(point.values.0.iter().map(effect)).mean.0 + 0.0
}

/// How much worse than usual each seed makes a point. Medians keep one huge loss from deciding.
fn seed_effects(points: &[&Standing]) -> HashMap<Seed, f64> {
    let mut effects = HashMap::new();
    if points.iter().all(|point| point.has_seeds_of(points[0])) {
        return effects;
    }
    for _ in 0..ROUNDS {
        let mut residuals: HashMap<Seed, Vec<f64>> = HashMap::new();
        for point in points.iter().filter(|point| point.values.0.len() > 1) {
            let level = score(point, &effects);
            for (seed, value) in
                point.values.0.iter().filter_map(|(seed, value)| Some(((*seed)?, value)))
            {
                residuals.entry(seed).or_default().push(value - level);
            }
        }
        effects = residuals.into_iter().map(|(seed, own)| (seed, median(own))).collect();
    }
    effects
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(values: &[(u64, f64)], lost: &[u64]) -> Standing {
        let lost = lost.iter().map(|&seed| Some(Seed(seed))).collect();
        Standing::new(values.iter().map(|&(seed, value)| (Some(Seed(seed)), value)), lost, false)
    }

    #[test]
    fn a_lost_seed_costs_the_rank_unless_every_point_has_lost_it() {
        let (lucky, sound) = (point(&[(1, 0.1)], &[2]), point(&[(1, 0.5), (2, 0.5)], &[]));
        assert_eq!(rank(&[lucky.clone(), sound]), [1]);
        assert_eq!(rank(&[point(&[(1, 0.5)], &[2]), lucky.clone()]), [1, 0]);
        assert_eq!(rank(&[point(&[], &[1]), lucky.clone()]), [1]);
        assert_eq!(rank(&[point(&[(2, 0.5)], &[1]), lucky]), [0; 0]);
        assert_eq!(rank(&[point(&[(1, f64::NEG_INFINITY)], &[]), point(&[(1, 9.0)], &[])]), [1]);
    }

    #[test]
    fn each_point_beats_the_next_on_shared_seeds_and_one_that_beats_all_is_first() {
        let mut random = fastrand::Rng::with_seed(0);
        let mut misleading_means = 0;
        for _ in 0..5000 {
            let effects = [(); 5].map(|()| 3.0 * random.f64());
            let points = Vec::from_iter((0..random.usize(2..7)).map(|_| {
                let first = random.usize(..5);
                let seeds = Vec::from_iter((0..5).filter(|&seed| seed == first || random.bool()));
                let values = seeds.iter().map(|&seed| (seed as u64, effects[seed] + random.f64()));
                point(&Vec::from_iter(values), &[])
            }));
            let beats = |a: usize, b: usize| points[a].values.less(&points[b].values) < 0.0;
            let order = rank(&points);
            assert_eq!(order.len(), points.len());
            assert!(order.windows(2).all(|pair| beats(pair[0], pair[1])), "{points:?}");
            let beats_all = |&a: &usize| (0..points.len()).all(|b| a == b || beats(a, b));
            assert!((0..points.len()).find(beats_all).is_none_or(|best| best == order[0]));
            misleading_means +=
                usize::from(points.iter().any(|own| own.mean() < points[order[0]].mean()));
        }
        assert!(misleading_means > 500, "{misleading_means}");
    }
}
