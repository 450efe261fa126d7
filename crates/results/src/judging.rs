//! From a table's rows to its verdict.

use stoker_model::{CODE, Goal, Key};

use crate::contest::Contest;
use crate::fair_value::fair_value;
use crate::point::SEED_CARRIER;
use crate::row::{Column, NoRank, Row};
use crate::table::Results;
use crate::verdict::{Finding, OwnSetting, Rival, Verdict};

/// An interval takes long to work out, so only so many of the nearest rivals get one.
const MOST_INTERVALS: usize = 32;

impl Results {
    /// Its ranked rows in their order, each with the values that a verdict may rest on.
    pub fn contest(&self) -> Contest {
        let Some((goal, column)) = self.goal.as_ref().zip(self.goal_column.as_ref()) else {
            return Contest::default();
        };
        let standing = |row: &Row| row.standing(goal, column, |key| row.is_settled(key));
        let is_rival = |at| self.are_rivals(&self.rows[0], &self.rows[at]);
        let mut contest = Contest::new(self.ranked_rows().map(standing).collect(), is_rival);
        let search = self.rows.first().and_then(|best| Some(best.searched?.search));
        let is_own = |row: &Row| {
            row.searched.is_some_and(|own| own.is_own_setting && Some(own.search) == search)
        };
        contest.own_setting = self.ranked_rows().position(is_own);
        contest
    }

    /// Where versions of the code are compared, the points of one version are none.
    pub(crate) fn are_rivals(&self, one: &Row, other: &Row) -> bool {
        self.revisions.is_empty() || one.params.get(CODE) != other.params.get(CODE)
    }

    /// `None` if no row has a rank.
    pub(crate) fn judge_as_one(&self) -> Option<Verdict> {
        let (goal, column) = self.goal.as_ref().zip(self.goal_column.as_ref())?;
        let (best, contest) = (self.ranked_rows().next()?, self.contest());
        let unbeaten = Vec::from_iter(contest.rivals().filter(|&at| !contest.beats(at)));
        let candidates = if unbeaten.is_empty() { contest.rivals().collect() } else { unbeaten };
        let tested =
            candidates.iter().filter_map(|&at| Some((at, contest.compare(at)?.interval())));
        let closest = tested.take(MOST_INTERVALS).max_by(|a, b| a.1[1].total_cmp(&b.1[1]));
        let at = closest.map(|(at, _)| at).or(candidates.first().copied());

        let open = self.rows.iter().map(|row| row.open).sum();
        let is_unmeasured = |row: &Row| row.open > 0 && row.rank.is_none() && row.lost.is_empty();
        let finding = match at {
            _ if self.rows.iter().any(is_unmeasured) => Finding::NotDone(open),
            None => Finding::NoRival,
            _ if self.ranked_rows().any(|row| row.has_earlier_result) => match open {
                0 => Finding::RerunFailed,
                _ => Finding::NotDone(open),
            },
            // A mean over some folds says little of the others.
            _ if self.ranked_rows().any(|row| row.awaits_fold) => Finding::NotDone(open),
            _ if self.ranked_rows().any(|row| row.folds != best.folds) => Finding::OtherFolds,
            _ if self.ranked_rows().any(|row| row.is_disturbed(column)) => Finding::SharedGpu,
            _ if contest.has_winner() => Finding::Better,
            _ if closest.is_some() => Finding::WithinNoise,
            _ if open > 0 => Finding::NotDone(open),
            Some(at) if contest.is_flat(at) && best.finished > 1 => Finding::EqualSeeds,
            Some(_) => Finding::FewSeeds,
        };
        let keys = self.keys_of_rivals();
        let rival = |at: usize| {
            let row = &self.rows[at];
            let usual = || best.less(row, column).map_or(f64::NAN, |own| goal.orient(own.mean.0));
            Rival {
                params: row.values_of(&keys),
                runs: [best, row].map(|own| own.metrics[column].runs[0].0),
                lead: 0.0 - contest.compare(at).map_or_else(usual, |own| own.mean),
                interval: closest.map(|(_, [low, high])| [-high, -low]),
            }
        };
        let own_setting = |at: usize| OwnSetting {
            lead: best
                .less(&self.rows[at], column)
                .map_or(0.0, |own| 0.0 - goal.orient(own.mean.0)),
            is_clear: finding == Finding::Better
                || finding == Finding::WithinNoise
                    && contest.compare_with_own_setting().is_some_and(|own| own.is_clear()),
        };
        Some(Verdict {
            own_setting: contest.own_setting.filter(|_| self.rows.len() > 1).map(own_setting),
            finding,
            best: best.values_of(&keys),
            rival: at.map(rival),
            rivals: contest.rivals().count(),
            lost: (self.rows.iter())
                .find(|row| {
                    row.rank.is_none()
                        && (!row.lost.is_empty()
                            || row.diverged > 0
                            || row.no_rank == Some(NoRank::LostSeeds))
                })
                .map(|row| row.values_of(&keys)),
            fair_value: self.fair_value(goal, column),
            changes: None,
            parts: Vec::new(),
            goal: goal.clone(),
            mean: best.metrics[column].statistic.mean.0,
        })
    }

    /// The keys that name a point. One such as `(seed)` does so only where no other tells two points apart.
    pub fn keys_of_rivals(&self) -> Vec<Key> {
        let tells_apart = |key: &&Key| {
            let others = Vec::from_iter(self.keys.iter().filter(|own| own != key).cloned());
            match &***key {
                SEED_CARRIER => {
                    self.varies_within(key, |row| row.is_current().then(|| row.point(&others)))
                }
                _ if key.starts_with('(') => {
                    self.varies_within(key, |row| row.is_current().then_some(()))
                }
                _ => true,
            }
        };
        self.keys.iter().filter(tells_apart).cloned().collect()
    }

    fn fair_value(&self, goal: &Goal, column: &Column) -> Option<f64> {
        let values = |row: &Row| {
            let runs = row.metrics[column].runs.iter();
            runs.map(|&(_, (seed, value))| (seed, goal.orient(value))).collect()
        };
        let points = Vec::from_iter(self.ranked_rows().map(values));
        match self.rows.len() {
            1 => Some(self.rows[0].metrics[column].statistic.mean.0),
            _ => fair_value(&points, self.adds_seeds).map(|value| goal.orient(value)),
        }
    }
}
