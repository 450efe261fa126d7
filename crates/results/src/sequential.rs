//! The test that says whether a difference is real, however often it is asked as seeds are added.
//!
//! It is a group-sequential t test. Each number of seeds gets a small share of the risk, so that all
//! looks together are wrong in at most 5% of sweeps. The shares were set by simulation, for normal,
//! skewed and two-peaked noise, and for one side that is much noisier than the other.

use stoker_model::Number;

use crate::statistics::{BySeed, Difference, StandardError, Statistic};

/// The number of seeds whose look gets the most risk, and that risk.
const PEAK: (f64, f64) = (16.0, 0.0105);
/// Both the paired and the unpaired test are tried, so the paired one gets only this part of the risk.
const PAIRED_SHARE: f64 = 0.25;
/// What all comparisons together may risk on the fewest seeds. One alone risks half of it.
const FLUKE_RISK: f64 = 0.02;

/// One point's mean less another's, with what is known of its error.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub mean: f64,
    error: StandardError,
    risk: f64,
    pairs: Option<usize>,
}

impl Comparison {
    /// `None` if the seeds are too few, or all agree. The risk is shared among so many `comparisons`.
    pub(crate) fn of(own: &BySeed, other: &BySeed, comparisons: usize) -> Option<Self> {
        let test = |mean, samples: &[Statistic], share: f64, pairs| {
            let counts = [samples[0].n, samples[samples.len() - 1].n];
            let error =
                has_enough_seeds(counts, comparisons).then(|| StandardError::of(samples))??;
            let risk = share * risk_of_look(counts[0].min(counts[1])) / comparisons as f64;
            Some(Self { mean, error, risk, pairs })
        };
        let sides = [own.statistic(), other.statistic()];
        let unpaired = test(sides[0].mean.0 - sides[1].mean.0, &sides, 1.0, None)?;
        // Seeds that vary, and all give one difference, leave only the doubt of rounding.
        let paired = own.pairs(other).and_then(|pairs| {
            let std = pairs.std.map(|std| Number(std.0.max(own.rounding(other))));
            test(pairs.mean.0, &[Statistic { std, ..pairs }], PAIRED_SHARE, Some(pairs.n))
        });
        // A lead that the shared seeds do not show is the luck of the other seeds.
        let is_denied = own.pairs(other).is_some_and(|pairs| pairs.mean.0 * unpaired.mean <= 0.0);
        if is_denied && unpaired.is_clear() {
            return paired;
        }
        let helps = |paired: &Self| {
            paired.doubt() < unpaired.doubt() && paired.doubt() < 1.0
                || unpaired.doubt() >= 1.0 && paired.error.size < unpaired.error.size / 2.0
        };
        Some(paired.filter(helps).unwrap_or(unpaired))
    }

    /// Under 1 if chance is ruled out.
    fn doubt(&self) -> f64 {
        self.error.p_value(self.mean) / self.risk
    }

    pub fn is_clear(&self) -> bool {
        self.doubt() < 1.0
    }

    /// The mean in standard errors.
    pub fn t(&self) -> f64 {
        self.mean / self.error.size
    }

    /// It misses 0 exactly if the difference is clear.
    pub fn interval(&self) -> [f64; 2] {
        self.error.around(self.mean, self.risk)
    }

    pub(crate) fn difference(&self) -> Difference {
        Difference {
            mean: Number(self.mean),
            interval: Some(self.interval().map(Number)),
            pairs: self.pairs,
            is_clear: self.is_clear(),
        }
    }
}

/// It falls so fast after the peak that seeds can be added without end.
fn risk_of_look(seeds: usize) -> f64 {
    let part = seeds as f64 / PEAK.0;
    PEAK.1 * part.min(part.powi(-3))
}

/// Where runs either learn or fail to, all of one side may learn and none of the other. No t test
/// sees the chance in that, so there must be enough seeds to make it rare: four of each, for one
/// comparison.
fn has_enough_seeds(counts: [usize; 2], comparisons: usize) -> bool {
    let all = (counts[0] + counts[1]) as f64;
    let fluke = 2.0 * counts.map(|own| (own as f64 / all).powi(own as i32)).iter().product::<f64>();
    counts[0].min(counts[1]) > 1 && fluke <= FLUKE_RISK / comparisons.max(2) as f64
}

/// The fewest seeds on each side with which one of so many `comparisons` can be clear.
pub(crate) fn seeds_needed(comparisons: usize) -> usize {
    (2..).find(|&seeds| has_enough_seeds([seeds; 2], comparisons)).expect("flukes get ever rarer")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::point::Seed;

    #[test]
    fn two_lucky_seeds_do_not_beat_a_point_that_has_them_too() {
        let values = |count: u64| {
            let value = |seed: u64| if seed < 2 { 10.0 } else { 0.0 } + seed as f64 / 100.0;
            BySeed::from_iter((0..count).map(|seed| (Some(Seed(seed)), value(seed))))
        };
        assert!(Comparison::of(&values(2), &values(14), 1).is_none());
    }
}
