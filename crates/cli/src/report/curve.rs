//! One metric of several seeds, as a thinned mean with a band from the lowest to the highest.

use serde::Serialize;
use stoker_metrics::{Point, Series};
use stoker_model::rounded;

#[derive(Debug, Default, Serialize)]
pub struct Curve {
    steps: Vec<f64>,
    mean: Vec<f64>,
    /// `low` and `high` are empty where the band would be no wider than the line.
    low: Vec<f64>,
    high: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Sample {
    step: f64,
    mean: f64,
    low: f64,
    high: f64,
}

impl Curve {
    /// With about `most` points. Seeds that log at other steps are joined by straight lines, and each
    /// counts only between its own first and last finite value.
    pub fn of(seeds: &[&Series], most: usize) -> Option<Self> {
        let seeds: Vec<Vec<Sample>> = seeds.iter().map(|series| by_step(&series.points)).collect();
        let telling = seeds.iter().flat_map(|samples| thin(samples, most));
        let mut steps: Vec<f64> = telling.map(|sample| sample.step).collect();
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        let across =
            |&step: &f64| combine(step, seeds.iter().filter_map(|samples| at(samples, step)));
        let samples = thin(&steps.iter().map(across).collect::<Vec<_>>(), most);

        let column = |part: fn(&Sample) -> f64| samples.iter().map(part).map(rounded).collect();
        let has_band = samples.iter().any(|sample| sample.low < sample.high);
        let band = has_band.then(|| (column(|own| own.low), column(|own| own.high)));
        let (low, high) = band.unwrap_or_default();
        let steps = samples.iter().map(|sample| sample.step).collect();
        (samples.len() > 1).then(|| Self { steps, mean: column(|own| own.mean), low, high })
    }
}

/// One sample for each step, in order, however many values the step has.
fn by_step(points: &[Point]) -> Vec<Sample> {
    let finite = points.iter().filter(|point| point.1.0.is_finite());
    let mut samples: Vec<_> = finite
        .map(|&Point(step, value)| Sample { step, mean: value.0, low: value.0, high: value.0 })
        .collect();
    samples.sort_by(|a, b| a.step.total_cmp(&b.step));
    let same_steps = samples.chunk_by(|a, b| a.step == b.step);
    same_steps.map(|same| combine(same[0].step, same.iter().copied())).collect()
}

fn combine(step: f64, samples: impl Iterator<Item = Sample>) -> Sample {
    let mut all = Sample { step, mean: 0.0, low: f64::MAX, high: f64::MIN };
    let mut count = 0.0;
    for Sample { mean, low, high, .. } in samples {
        count += 1.0;
        all.mean += (mean - all.mean) / count;
        (all.low, all.high) = (all.low.min(low), all.high.max(high));
    }
    all
}

fn at(samples: &[Sample], step: f64) -> Option<Sample> {
    let next = samples.partition_point(|sample| sample.step < step);
    let after = *samples.get(next)?;
    if after.step == step {
        return Some(after);
    }
    let before = samples[next.checked_sub(1)?];
    let mean = before.mean
        + (after.mean - before.mean) * (step - before.step) / (after.step - before.step);
    Some(Sample { step, mean, low: mean, high: mean })
}

/// Keeps the ends, and the lowest and the highest of each stretch, so that no spike is lost.
fn thin(samples: &[Sample], most: usize) -> Vec<Sample> {
    let (true, [first, inner @ .., last]) = (samples.len() > most, samples) else {
        return samples.to_vec();
    };
    let mut kept = vec![*first];
    for stretch in inner.chunks(inner.len().div_ceil(most / 2 - 1)) {
        let lowest = stretch.iter().min_by(|a, b| a.low.total_cmp(&b.low));
        let highest = stretch.iter().max_by(|a, b| a.high.total_cmp(&b.high));
        kept.extend(lowest.into_iter().chain(highest));
    }
    kept.push(*last);
    kept.sort_by(|a, b| a.step.total_cmp(&b.step));
    kept.dedup_by_key(|sample| sample.step);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(points: impl IntoIterator<Item = (u32, f64)>) -> Series {
        let mut series = Series::default();
        points.into_iter().for_each(|(step, value)| series.push(Some(step.into()), value));
        series
    }

    #[test]
    fn one_seeds_spike_survives_in_the_band_and_in_the_mean() {
        let seed = |spike: u32, height: f64| {
            series((0..10_000).map(|n| (n, if n == spike { height } else { 1.0 })))
        };
        let curve = Curve::of(&[&seed(1234, 9.0), &seed(7777, -9.0)], 40).unwrap();
        assert!(
            curve.steps.len() <= 40 && (curve.steps[0], curve.steps.last()) == (0.0, Some(&9999.0))
        );
        let at = |step| curve.steps.iter().position(|&own| own == step).unwrap();
        assert_eq!(
            (curve.mean[at(1234.0)], curve.high[at(1234.0)], curve.low[at(7777.0)]),
            (5.0, 9.0, -9.0)
        );
    }

    #[test]
    fn seeds_may_log_at_other_steps_stop_early_or_diverge() {
        let seeds =
            [series([(0, 0.0), (4, 4.0), (8, 8.0)]), series([(2, 4.0), (4, 6.0), (8, f64::NAN)])];
        let curve = Curve::of(&[&seeds[0], &seeds[1]], 40).unwrap();
        assert_eq!((curve.steps, curve.mean), (vec![0.0, 2.0, 4.0, 8.0], vec![0.0, 3.0, 5.0, 8.0]));
    }
}
