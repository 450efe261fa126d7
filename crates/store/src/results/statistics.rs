//! Means over seeds, and how sure a difference between two of them is.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use stoker_model::Number;

const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Statistic {
    /// NaN if any value is.
    pub mean: Number,
    /// The sample standard deviation, which one value does not have.
    pub std: Option<Number>,
    pub n: usize,
}

impl Statistic {
    pub(crate) fn of(values: &[f64]) -> Self {
        let n = values.len();
        // From the first value, so that equal values have exactly that mean, and no deviation.
        let origin = Some(values[0]).filter(|first| first.is_finite()).unwrap_or(0.0);
        let mean = origin + values.iter().map(|value| value - origin).sum::<f64>() / n as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean: Number(mean),
            std: (n > 1).then(|| Number((squares / (n - 1) as f64).sqrt())),
            n,
        }
    }
}

/// A run's seed and its value.
pub type Sample = (Option<u64>, f64);

/// One mean less another. Its JSON is public.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub mean: Number,
    /// The 95% interval, which takes two values on each side.
    pub interval: Option<[Number; 2]>,
    /// How many seeds both sides have, if the difference is over those alone. Otherwise it is Welch's.
    pub pairs: Option<usize>,
}

impl Difference {
    pub fn of(own: &[Sample], baseline: &[Sample]) -> Option<Self> {
        let seeded = by_seed(own).zip(by_seed(baseline));
        let pairs = seeded.iter().flat_map(|(own, baseline)| {
            own.iter().filter_map(|(seed, value)| Some(value - baseline.get(seed)?))
        });
        let pairs = Vec::from_iter(pairs);
        if let [_, _, ..] = pairs[..] {
            let paired = Statistic::of(&pairs);
            // Differences that vary only by rounding, in as few as 32 bits, agree.
            let largest = own.iter().chain(baseline).map(|own| own.1.abs()).fold(0.0, f64::max);
            let varies = paired.std.is_some_and(|std| std.0 > largest * f64::from(f32::EPSILON));
            let interval = interval(paired.mean.0, &[paired]).filter(|_| varies);
            return Some(Self { mean: paired.mean, interval, pairs: Some(pairs.len()) });
        }
        let statistic = |samples: &[Sample]| {
            let values = match by_seed(samples) {
                Some(means) => Vec::from_iter(means.into_values()),
                None => Vec::from_iter(samples.iter().map(|(_, value)| *value)),
            };
            (!values.is_empty()).then(|| Statistic::of(&values))
        };
        let sides = [statistic(own)?, statistic(baseline)?];
        let mean = sides[0].mean.0 - sides[1].mean.0;
        Some(Self { mean: Number(mean), interval: interval(mean, &sides), pairs: None })
    }

    /// Whether chance is no likely cause of it.
    pub fn is_clear(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low.0 > 0.0 || high.0 < 0.0)
    }
}

/// Runs that share a seed are not independent, so each seed counts once. `None` if a run has none.
fn by_seed(samples: &[Sample]) -> Option<BTreeMap<u64, f64>> {
    let mut seeds: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
    for (seed, value) in samples {
        seeds.entry((*seed)?).or_default().push(*value);
    }
    Some(seeds.into_iter().map(|(seed, values)| (seed, Statistic::of(&values).mean.0)).collect())
}

/// With Welch's degrees of freedom, which for one sample are the usual n − 1.
fn interval(centre: f64, samples: &[Statistic]) -> Option<[Number; 2]> {
    let (mut variance, mut spread) = (0.0, 0.0);
    for Statistic { std, n, .. } in samples {
        let own = (*std)?.0.powi(2) / *n as f64;
        variance += own;
        spread += own.powi(2) / (n - 1) as f64;
    }
    // Seeds that all agree say nothing of how far off they may be.
    let distribution = StudentsT::new(0.0, 1.0, variance.powi(2) / spread).ok()?;
    let reach = distribution.inverse_cdf((1.0 + CONFIDENCE) / 2.0) * variance.sqrt();
    reach.is_finite().then_some([Number(centre - reach), Number(centre + reach)])
}
