//! The waiting runs, grouped so that a decision looks at each kind once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::demand::Demand;

/// Runs are known by a number, which is also their order.
#[derive(Default)]
pub struct Queue {
    lanes: BTreeMap<Lane, BTreeSet<usize>>,
    lane_of: HashMap<usize, Lane>,
}

type Lane = (Reverse<i32>, Reverse<Demand>);

impl Queue {
    pub fn insert(&mut self, run: usize, priority: i32, demand: Demand) {
        self.remove(run);
        let lane = (Reverse(priority), Reverse(demand));
        self.lanes.entry(lane).or_default().insert(run);
        self.lane_of.insert(run, lane);
    }

    pub fn remove(&mut self, run: usize) {
        let Some(lane) = self.lane_of.remove(&run) else { return };
        if self.lanes.get_mut(&lane).is_some_and(|runs| runs.remove(&run) && runs.is_empty()) {
            self.lanes.remove(&lane);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lane_of.is_empty()
    }

    pub fn wants_cards(&self) -> bool {
        self.lanes().any(|(demand, _)| demand.cards > 0)
    }

    /// The first run of each kind.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        self.lanes.values().filter_map(|runs| runs.first().copied())
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = (&Demand, &BTreeSet<usize>)> {
        self.lanes.iter().map(|((_, Reverse(demand)), runs)| (demand, runs))
    }
}
