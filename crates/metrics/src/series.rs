//! One metric's values, in the order they were written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stoker_model::{Number, Reduce};

use crate::clock::Lap;

/// A longer series is thinned, so that gigabytes of output take bounded memory.
const MAX_POINTS: usize = 20_000;

/// A step and a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point(pub f64, pub Number);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub points: Vec<Point>,
    /// Whether the run gave the steps. Otherwise they count its values.
    pub has_steps: bool,
    /// How many values there were before thinning.
    count: u64,
    /// Points before this position are thinned to two for every `stride` values.
    thinned: usize,
    stride: usize,
    /// Of a series without steps: how often its source had been written to before its first two values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    opening: Vec<u64>,
    #[serde(skip)]
    lap: Option<Lap>,
    /// How many values before the last one have its step.
    #[serde(skip)]
    ties: u32,
    /// Several values have had one step, so that thinning loses which of them is which.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_ties: bool,
    /// By the name of a series that `select` may mean: its best value, and this one's at that moment.
    #[serde(skip)]
    companions: BTreeMap<String, [Number; 2]>,
}

/// A value of a series, and when it was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub value: f64,
    pub step: f64,
    ties: u32,
}

impl Series {
    /// Steps that start again go on from the last one, so that they never fall.
    pub fn push(&mut self, step: Option<f64>, value: f64) {
        let Some(step) = step.filter(|step| step.is_finite()) else {
            return self.push_counted(0.0, value);
        };
        if !std::mem::replace(&mut self.has_steps, true) {
            self.points.iter_mut().for_each(|point| point.0 = point.0.min(step));
        }
        // A series that was kept has no lap, and goes on from its points.
        let [first, last] =
            [self.points.first(), self.points.last()].map(|own| own.map_or(step, |own| own.0));
        let step = self.lap.get_or_insert_with(|| Lap::between(first, last)).advance(step);
        self.append(step, value);
    }

    /// Adds a value that came without a step, and counts it as at least the `count`th.
    pub(crate) fn push_counted(&mut self, count: f64, value: f64) {
        let step = self.next_count().map(|own| own.max(count));
        self.append(step.or(self.last().map(|last| last.0)).unwrap_or(0.0), value);
    }

    pub(crate) fn note_write(&mut self, writes: u64) {
        if !self.has_steps && self.opening.len() < 2 {
            self.opening.push(writes);
        }
    }

    /// Whether neither had its second value before the other had its first. Otherwise, as after a
    /// validation before training, their counts are one apart.
    pub(crate) fn begins_with(&self, other: &Self) -> bool {
        let leads = |one: &Self, other: &Self| matches!((&one.opening[..], &other.opening[..]), ([_, second, ..], [first, ..]) if second <= first);
        !leads(self, other) && !leads(other, self)
    }

    /// `None` if the run gives the steps.
    pub(crate) fn next_count(&self) -> Option<f64> {
        (!self.has_steps).then(|| self.last().map_or(0.0, |last| last.0 + 1.0))
    }

    pub fn last(&self) -> Option<Point> {
        self.points.last().copied()
    }

    pub(crate) fn replace_last(&mut self, value: f64) {
        self.points.last_mut().into_iter().for_each(|last| last.1 = Number(value));
    }

    /// Drops the points from a step on, and tells whether any is left.
    pub(crate) fn keep_before(&mut self, step: f64) -> bool {
        self.points.retain(|point| point.0 < step);
        (self.thinned, self.lap) = (self.thinned.min(self.points.len()), None);
        !self.points.is_empty()
    }

    pub(crate) fn moment(&self) -> Option<Moment> {
        self.last().map(|Point(step, Number(value))| Moment { value, step, ties: self.ties })
    }

    /// Keeps its last value from being thinned away, if that was written with the best of a `leader`.
    pub(crate) fn keep_if_at(&mut self, leader: &str, best: Option<Moment>) {
        if let Some((own, best)) = self
            .moment()
            .zip(best)
            .filter(|(own, best)| (own.step, own.ties) == (best.step, best.ties))
        {
            self.companions.insert(leader.to_owned(), [best.value, own.value].map(Number));
        }
    }

    /// The value that was written together with this best one of another series, if it was kept.
    pub(crate) fn companion_of(&self, best: Number) -> Option<Number> {
        self.companions.values().find(|[own, _]| *own == best).map(|[_, value]| *value)
    }

    pub(crate) fn is_thinned(&self) -> bool {
        self.stride > 0
    }

    pub(crate) fn has_ties(&self) -> bool {
        self.has_ties
    }

    fn append(&mut self, step: f64, value: f64) {
        self.ties = if self.last().is_some_and(|last| last.0 == step) {
            self.ties.saturating_add(1)
        } else {
            0
        };
        self.has_ties |= self.ties > 0;
        self.points.push(Point(step, Number(value)));
        self.count += 1;
        let is_short = self.stride == 0 && self.points.len() <= MAX_POINTS;
        if !is_short && self.points.len() >= self.thinned + self.stride + Reduce::AVERAGED {
            self.thin();
        }
    }

    /// Keeps the lowest, the highest and a NaN of each stretch, so that no spike is lost. The last
    /// values all stay, since their mean may count.
    fn thin(&mut self) {
        let end = |points: &[Point]| points.len() - Reduce::AVERAGED;
        if self.stride > 0 {
            let stretch = self.thinned..end(&self.points);
            self.points.splice(stretch.clone(), extremes(&self.points[stretch]));
        }
        if self.points.len() > MAX_POINTS {
            let earlier = ..end(&self.points);
            let kept = Vec::from_iter(self.points[earlier].chunks(4).flat_map(extremes));
            self.points.splice(earlier, kept);
            self.stride = self.stride.max(2) * 2;
        }
        self.thinned = end(&self.points);
    }

    /// Goes on with the values of a later file.
    pub(crate) fn extend(&mut self, later: &Self) {
        later
            .points
            .iter()
            .for_each(|point| self.push(later.has_steps.then_some(point.0), point.1.0));
    }

    /// Puts before these the points of an earlier attempt that lead up to them.
    pub(crate) fn follow(&mut self, earlier: &Self) {
        if let Some(count) = earlier.last().filter(|_| !self.has_steps).map(|last| last.0 + 1.0) {
            self.points.iter_mut().for_each(|point| point.0 += count);
        }
        let start = self.points.first().map_or(f64::INFINITY, |first| first.0);
        let before = earlier.points.iter().take_while(|point| point.0 < start);
        self.points.splice(..0, before.copied());
        self.count += earlier.count;
    }

    /// `min` and `max` pass over NaN, unless there is nothing else.
    pub fn reduce(&self, reduce: Reduce) -> Option<f64> {
        let mut values = self.points.iter().map(|point| point.1.0);
        match reduce {
            Reduce::Last => values.next_back(),
            Reduce::Min => values.reduce(f64::min),
            Reduce::Max => values.reduce(f64::max),
            Reduce::MeanOfLast100 => mean_of_last(&self.points),
        }
    }
}

pub(crate) fn mean_of_last(points: &[Point]) -> Option<f64> {
    let last = &points[points.len().saturating_sub(Reduce::AVERAGED)..];
    let sum = last.iter().map(|point| point.1.0).reduce(|sum, own| sum + own)?;
    Some(sum / last.len() as f64)
}

fn extremes(points: &[Point]) -> Vec<Point> {
    let finite = || (0..points.len()).filter(|&index| !points[index].1.0.is_nan());
    let by_value = |a: &usize, b: &usize| points[*a].1.0.total_cmp(&points[*b].1.0);
    let low = finite().min_by(by_value).unwrap_or(0);
    let high = finite().max_by(by_value).unwrap_or(0);
    let mut kept = vec![low, high];
    kept.extend(points.iter().position(|point| point.1.0.is_nan()));
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().filter_map(|index| points.get(index).copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_is_even_and_keeps_the_extremes_and_the_last() {
        let mut series = Series::default();
        for n in 0..1_000_000 {
            series.push(
                None,
                if n == 123_457 {
                    9.0
                } else if n == 777_777 {
                    -9.0
                } else {
                    f64::from(n % 7)
                },
            );
        }
        assert!((MAX_POINTS / 4..MAX_POINTS + 1000).contains(&series.points.len()));
        assert_eq!(
            [Reduce::Max, Reduce::Min, Reduce::Last].map(|how| series.reduce(how)),
            [Some(9.0), Some(-9.0), Some(0.0)]
        );
        let mean = (999_900..1_000_000).map(|n| f64::from(n % 7)).sum::<f64>() / 100.0;
        assert_eq!(series.reduce(Reduce::MeanOfLast100), Some(mean));
        assert!(series.points.contains(&Point(123_457.0, Number(9.0))));
        let middle = series.points[series.points.len() / 2].0;
        assert!((400_000.0..600_000.0).contains(&middle), "{middle}");
    }
}
