//! Whether the best point is better than its rivals.

use crate::ranking::Standing;
use crate::sequential::{Comparison, seeds_needed};
use crate::statistics::Statistic;

/// The points that have a rank, best first. Lower is better.
#[derive(Clone, Debug, Default)]
pub struct Contest {
    points: Vec<Standing>,
    rivals: Vec<usize>,
    /// The point that the trainer would have had without a search.
    pub own_setting: Option<usize>,
}

impl Contest {
    /// `is_rival` tells by its position whether the best point must beat a point. Where versions of
    /// the code are compared, it need not beat the points of its own version.
    pub fn new(points: Vec<Standing>, is_rival: impl Fn(usize) -> bool) -> Self {
        Self {
            rivals: (1..points.len()).filter(|&at| is_rival(at)).collect(),
            points,
            own_setting: None,
        }
    }

    pub fn size(&self) -> usize {
        self.points.len()
    }

    pub fn rivals(&self) -> impl Iterator<Item = usize> + Clone {
        self.rivals.iter().copied()
    }

    /// The best point less a rival.
    pub fn compare(&self, rival: usize) -> Option<Comparison> {
        // To beat all rivals is harder the more there are, so their number adds no risk. But each
        // point that is no rival has had a try at it too.
        let tries = self.points.len() - self.rivals.len();
        let [best, rival] = [0, rival].map(|at| &self.points[at]);
        // Folds differ so much that only a paired test can show a lead, or that there is none.
        let lacks_pairs =
            |own: &Standing| own.has_folds && own.values.0.len() < seeds_needed(tries);
        Comparison::of(&best.values, &rival.values, tries)
            .filter(|_| !lacks_pairs(best) && !lacks_pairs(rival))
    }

    /// The best point less the own setting. Every other point has had a try at beating that.
    pub fn compare_with_own_setting(&self) -> Option<Comparison> {
        let own = &self.points[self.own_setting.filter(|at| *at > 0)?];
        Comparison::of(&self.points[0].values, &own.values, self.points.len() - 1)
    }

    pub fn beats(&self, rival: usize) -> bool {
        self.compare(rival).is_some_and(|own| own.mean < 0.0 && own.is_clear())
    }

    pub fn has_winner(&self) -> bool {
        !self.rivals.is_empty() && self.rivals().all(|rival| self.beats(rival))
    }

    /// Whether the seed changes no value of the best point, and none of a rival.
    pub fn is_flat(&self, rival: usize) -> bool {
        [0, rival].iter().all(|&at| {
            self.points[at].has_equal_seeds || self.statistic(at).std.is_none_or(|std| std.0 == 0.0)
        })
    }

    pub fn statistic(&self, at: usize) -> Statistic {
        self.points[at].values.statistic()
    }
}
