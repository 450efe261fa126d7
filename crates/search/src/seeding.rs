//! `seeds: auto`: which point gets the next seed, or why none does.
//!
//! The next seed goes to the best point or to its nearest rival. A rival drops out once it is clearly
//! worse, or once more seeds would probably not tell it from the best.

use stoker_results::{Contest, Statistic};

/// The most runs of a point that are under way at once. Few comparisons need more in all.
const MOST_OPEN: usize = 8;
/// A comparison is given up while its t is under a bar, which grows to this as its seeds are spent.
const HOPELESS_T: f64 = 2.55;
const HOPELESS_GROWTH: f64 = 1.25;
/// A rival that is so many standard errors behind is unlikely to be the best, or very unlikely.
const BEHIND: f64 = 2.0;
const FAR_BEHIND: f64 = 3.0;
/// In a guess at a point's noise, the noise of all points counts as much as this many of its own seeds.
const BORROWED_SEEDS: f64 = 4.0;
/// After this many seeds with equal numbers, a further one would give them too.
const EQUAL_SEEDS: usize = 4;

/// The runs that a point has been given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Runs {
    pub made: usize,
    /// Those that are queued or running.
    pub open: usize,
}

pub struct Seeding<'a> {
    pub contest: &'a Contest,
    /// For the points of the contest, and then for those that have yet to get their first result.
    pub runs: &'a [Runs],
    pub most_seeds: usize,
    /// How many more runs the budget allows, if there is one.
    pub runs_left: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextSeed {
    /// A position in `runs`.
    For(usize),
    /// That depends on runs which have yet to end.
    Wait,
    /// No further seed would change the answer.
    Settled,
    /// More seeds might, and none is left.
    Spent,
}

impl Seeding<'_> {
    pub fn next(&self) -> NextSeed {
        let open: usize = self.runs.iter().map(|own| own.open).sum();
        // Some of a budget is kept for what the open runs will show.
        let may_spend = self.runs_left.is_none_or(|left| left > open.saturating_sub(MOST_OPEN));
        let has_room = |at: &&usize| {
            may_spend && self.runs[**at].made < self.most_seeds && self.runs[**at].open < MOST_OPEN
        };
        let wanted = self.wanted();
        match wanted.iter().find(has_room) {
            Some(&at) => NextSeed::For(at),
            None if open > 0 => NextSeed::Wait,
            None if wanted.is_empty() => NextSeed::Settled,
            None => NextSeed::Spent,
        }
    }

    /// The points whose seeds could change the answer, the most useful first.
    fn wanted(&self) -> Vec<usize> {
        let Self { contest, runs, .. } = self;
        let rivals = self.open_rivals();
        let mut wanted = Vec::from_iter(rivals.iter().map(|&(at, _)| at));
        if runs.len() > contest.size() {
            // Nothing can be settled before all have a result, so idle GPUs serve all alike.
            wanted.extend((0..contest.size().min(1)).chain(contest.size()..runs.len()));
            wanted.sort_by_key(|&at| runs[at].made);
            wanted.retain(|_| runs.len() > 1);
        } else if let Some(&(nearest, distance)) = rivals.first() {
            // If it only remains to prove the lead, a seed of the best point serves every comparison.
            let worth = if distance < FAR_BEHIND { 1.0 } else { (rivals.len() as f64).sqrt() };
            let is_ahead = runs[0].made as f64 > worth * runs[nearest].made as f64;
            wanted.insert(usize::from(is_ahead), 0);
        }
        // The user also wants to know whether the search was worth it.
        if let Some(own) = self.unbeaten_own_setting() {
            match runs[own].made < runs[0].made {
                true => wanted.insert(0, own),
                false => wanted.push(0),
            }
        }
        wanted
    }

    /// The user's own setting, while more seeds may yet show that the best point beats it.
    fn unbeaten_own_setting(&self) -> Option<usize> {
        let is_beaten = self.contest.has_winner()
            || self.contest.compare_with_own_setting().is_some_and(|own| own.is_clear());
        self.contest.own_setting.filter(|&at| at > 0 && !is_beaten && !self.is_hopeless(at))
    }

    /// The rivals that are still worth seeds, the nearest first, each with its distance.
    fn open_rivals(&self) -> Vec<(usize, f64)> {
        let unbeaten = self.contest.rivals().filter(|&at| !self.contest.beats(at));
        let (tied, open): (Vec<_>, Vec<_>) = unbeaten.partition(|&at| self.is_hopeless(at));
        let distances = self.distances();
        let mut open = Vec::from_iter(open.into_iter().map(|at| (at, distances[at])));
        // With a tie at the top there is no winner to prove, and only a better point matters.
        open.retain(|(_, distance)| tied.is_empty() || *distance < BEHIND);
        open.sort_by(|a, b| a.1.total_cmp(&b.1));
        open
    }

    /// Whether more seeds would probably not tell a rival from the best point.
    fn is_hopeless(&self, rival: usize) -> bool {
        let [best, other] = [0, rival].map(|at| self.runs[at]);
        let seeds = (best.made - best.open).min(other.made - other.open);
        if seeds >= EQUAL_SEEDS && self.contest.is_flat(rival) {
            return true;
        }
        let Some(test) = self.contest.compare(rival) else { return false };
        let within_budget = |left: usize| (best.made + other.made + left) / 2;
        let most = self.runs_left.map_or(self.most_seeds, within_budget).min(self.most_seeds);
        // A budget is there to be spent on the choice, also if no verdict will come of it.
        let is_choice = self.runs_left.is_some() && self.contest.size() > 2;
        !is_choice && -test.t() < HOPELESS_T * (seeds as f64 / most as f64).powf(HOPELESS_GROWTH)
    }

    /// How many standard errors each point will be behind the best, if the open runs go as the others did.
    fn distances(&self) -> Vec<f64> {
        let all = Vec::from_iter((0..self.contest.size()).map(|at| self.contest.statistic(at)));
        let freedom = |own: &Statistic| own.n.saturating_sub(1) as f64;
        let squares = |own: &Statistic| own.std.map_or(0.0, |std| std.0.powi(2) * freedom(own));
        // Before any point has two seeds, only the differences between the best points hint at the noise.
        let hint = all
            .get(all.len() / 2)
            .map_or(0.0, |middle| (middle.mean.0 - all[0].mean.0).powi(2) / 4.0);
        let usual = (hint + all.iter().map(squares).sum::<f64>())
            / (1.0 + all.iter().map(freedom).sum::<f64>());
        let variance = |at: usize| {
            (squares(&all[at]) + BORROWED_SEEDS * usual)
                / (freedom(&all[at]) + BORROWED_SEEDS)
                / self.runs[at].made as f64
        };
        let distance = |at: usize| {
            (all[at].mean.0 - all[0].mean.0)
                / (variance(0) + variance(at)).max(f64::MIN_POSITIVE).sqrt()
        };
        (0..all.len()).map(distance).collect()
    }
}
