//! One metric of several seeds, as a thinned mean with a band from the lowest to the highest.

use crate::figure::Sample;

#[derive(Debug, Default)]
pub struct Curve(pub Vec<Sample>);

impl Curve {
    /// Each seed is a list of steps with their values. The curve gets about `most` points. Seeds that log
    /// at other steps are joined by straight lines, and it spans only the steps that all seeds have reached,
    /// since a mean would leap where one drops out. `None` if there is no line to draw.
    pub fn of(seeds: &[Vec<(f64, f64)>], most: usize) -> Option<Self> {
        let seeds: Vec<Vec<Sample>> = seeds.iter().map(|points| by_step(points)).collect();
        let spans =
            seeds.iter().filter_map(|samples| Some((samples.first()?.x, samples.last()?.x)));
        let (first, last) = spans.reduce(|all, own| (all.0.max(own.0), all.1.min(own.1)))?;
        let telling = seeds.iter().flat_map(|samples| thin(samples, most));
        let mut steps: Vec<f64> = telling.map(|sample| sample.x).collect();
        steps.retain(|step| (first..=last).contains(step));
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        let across =
            |&step: &f64| combine(step, seeds.iter().filter_map(|samples| at(samples, step)));
        let samples = thin(&steps.iter().map(across).collect::<Vec<_>>(), most);
        (samples.len() > 1).then_some(Self(samples))
    }

    /// The points of one series over another, which has been logged at the same steps or between them.
    pub fn over(xs: &[(f64, f64)], ys: &[(f64, f64)]) -> Vec<(f64, f64)> {
        let xs = by_step(xs);
        ys.iter().filter_map(|&(step, y)| Some((at(&xs, step)?.mean, y))).collect()
    }
}

/// One sample for each step, in order, however many values the step has.
fn by_step(points: &[(f64, f64)]) -> Vec<Sample> {
    let finite = points.iter().filter(|point| point.1.is_finite());
    let mut samples: Vec<_> =
        finite.map(|&(x, value)| Sample { x, mean: value, low: value, high: value }).collect();
    samples.sort_by(|a, b| a.x.total_cmp(&b.x));
    let same_steps = samples.chunk_by(|a, b| a.x == b.x);
    same_steps.map(|same| combine(same[0].x, same.iter().copied())).collect()
}

fn combine(step: f64, samples: impl Iterator<Item = Sample>) -> Sample {
    let mut all = Sample { x: step, mean: 0.0, low: f64::MAX, high: f64::MIN };
    let mut count = 0.0;
    for Sample { mean, low, high, .. } in samples {
        count += 1.0;
        all.mean += (mean - all.mean) / count;
        (all.low, all.high) = (all.low.min(low), all.high.max(high));
    }
    all
}

fn at(samples: &[Sample], step: f64) -> Option<Sample> {
    let next = samples.partition_point(|sample| sample.x < step);
    let after = *samples.get(next)?;
    if after.x == step {
        return Some(after);
    }
    let before = samples[next.checked_sub(1)?];
    let mean = before.mean + (after.mean - before.mean) * (step - before.x) / (after.x - before.x);
    Some(Sample { x: step, mean, low: mean, high: mean })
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
    kept.sort_by(|a, b| a.x.total_cmp(&b.x));
    kept.dedup_by_key(|sample| sample.x);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_seeds_spike_survives_in_the_band_and_in_the_mean() {
        let seed = |spike: u32, height: f64| {
            Vec::from_iter((0..10_000).map(|n| (n.into(), if n == spike { height } else { 1.0 })))
        };
        let Curve(samples) = Curve::of(&[seed(1234, 9.0), seed(7777, -9.0)], 40).unwrap();
        assert!(samples.len() <= 40);
        assert_eq!((samples[0].x, samples[samples.len() - 1].x), (0.0, 9999.0));
        let at = |step| samples.iter().find(|own| own.x == step).unwrap();
        assert_eq!((at(1234.0).mean, at(1234.0).high, at(7777.0).low), (5.0, 9.0, -9.0));
    }

    #[test]
    fn seeds_may_log_at_other_steps_and_the_mean_is_always_over_all() {
        let seeds = [
            vec![(0.0, 0.0), (4.0, 4.0), (8.0, 8.0)],
            vec![(2.0, 4.0), (4.0, 6.0), (8.0, f64::NAN)],
        ];
        let Curve(samples) = Curve::of(&seeds, 40).unwrap();
        let means = Vec::from_iter(samples.iter().map(|own| (own.x, own.mean)));
        assert_eq!(means, [(2.0, 3.0), (4.0, 5.0)]);
    }
}
