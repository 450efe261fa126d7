//! The waiting runs, grouped so that a decision looks at each kind once, however many there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use stoker_model::RunId;

use crate::demand::Requirements;
use crate::measurements::{Measurements, Shape};
use crate::profile::Profile;

/// How many shapes a decision looks at, among runs of one priority and the same requirements.
const LOOKAHEAD: usize = 128;

/// A run as the scheduler knows it.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: RunId,
    pub priority: i32,
    pub needs: Requirements,
    pub profile: Arc<Profile>,
    /// False for a command that is only given its GPUs, and not watched.
    pub is_measured: bool,
}

/// Runs are known by a number, which is also their order.
#[derive(Default)]
pub struct Queue {
    groups: BTreeMap<(Reverse<i32>, Requirements), Group>,
    candidates: HashMap<usize, (Candidate, Shape)>,
}

#[derive(Default)]
struct Group {
    lanes: HashMap<Shape, BTreeSet<usize>>,
    /// Each lane, by its first run.
    order: BTreeMap<usize, Shape>,
}

impl Group {
    fn change(&mut self, shape: Shape, change: impl FnOnce(&mut BTreeSet<usize>) -> bool) {
        let lane = self.lanes.entry(shape).or_default();
        lane.first().map(|first| self.order.remove(first));
        change(lane);
        match lane.first() {
            Some(&first) => _ = self.order.insert(first, shape),
            None => _ = self.lanes.remove(&shape),
        }
    }
}

impl Queue {
    pub fn insert(&mut self, run: usize, candidate: Candidate, known: &Measurements) {
        self.remove(run);
        // Runs of one shape and different lengths are not interchangeable.
        let shape =
            known.shape(&candidate.profile) ^ candidate.profile.length.map_or(0, f64::to_bits);
        self.groups
            .entry((Reverse(candidate.priority), candidate.needs))
            .or_default()
            .change(shape, |lane| lane.insert(run));
        self.candidates.insert(run, (candidate, shape));
    }

    pub fn remove(&mut self, run: usize) {
        let Some((candidate, shape)) = self.candidates.remove(&run) else { return };
        let key = (Reverse(candidate.priority), candidate.needs);
        let group = self.groups.entry(key).or_default();
        group.change(shape, |lane| lane.remove(&run));
        if group.order.is_empty() {
            self.groups.remove(&key);
        }
    }

    /// Sorts the runs anew, after a parameter has been found to matter.
    pub fn regroup(&mut self, known: &Measurements) {
        for (run, (candidate, _)) in std::mem::take(self).candidates {
            self.insert(run, candidate, known);
        }
    }

    pub fn wants_gpus(&self) -> bool {
        self.groups.keys().any(|(_, needs)| needs.gpus > 0)
    }

    /// Runs that are interchangeable, each set with its first.
    pub fn lanes(&self) -> impl Iterator<Item = (&Candidate, &BTreeSet<usize>)> {
        self.groups.values().flat_map(|group| {
            let firsts = group.order.iter().take(LOOKAHEAD);
            firsts.map(|(first, shape)| (&self.candidates[first].0, &group.lanes[shape]))
        })
    }
}
