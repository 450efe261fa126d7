//! All GPUs during one decision, filling up as runs are placed.

use std::cmp::Reverse;

use stoker_model::{Demand, GpuState};

use crate::bin::{Bin, Offer, is_barred, is_nearly_empty};
use crate::demand::suits;

/// A booking to make on one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The GPU's position among the GPUs that were given.
    pub gpu: usize,
    pub mib: u64,
}

/// GPUs by position, each with what would be booked on it.
pub type Choice = Vec<(usize, Offer)>;

pub struct Packer<'a> {
    pub bins: Vec<Bin<'a>>,
    vacated: Vec<Bin<'a>>,
}

impl<'a> Packer<'a> {
    pub fn new(states: &'a [GpuState]) -> Self {
        Self {
            bins: states.iter().map(Bin::new).collect(),
            vacated: states.iter().map(Bin::vacated).collect(),
        }
    }

    /// The best GPUs for a demand now, among those that are `allowed` and that `is_open` accepts.
    pub fn choose(
        &self,
        demand: &Demand,
        allowed: &[usize],
        is_open: impl Fn(usize) -> bool,
    ) -> Option<Choice> {
        let mut offers = offers(&self.bins, demand, allowed);
        offers.retain(|(gpu, _)| is_open(*gpu));
        offers.sort_by_key(|(gpu, _)| self.bins[*gpu].rank());
        self.best_set(&offers, demand.gpus as usize)
    }

    pub fn take(&mut self, demand: &Demand, choice: &Choice) {
        choice.iter().for_each(|&(gpu, offer)| self.bins[gpu].take(offer, demand.load));
    }

    /// The GPUs that could serve a demand once bookings end. `None` if too few could, so that
    /// only another process's leaving can make it fit.
    pub fn prospects(&self, demand: &Demand, allowed: &[usize]) -> Option<Choice> {
        Some(offers(&self.vacated, demand, allowed))
            .filter(|offers| offers.len() >= demand.gpus as usize)
    }

    /// Keeps the GPUs that are nearest to fitting a demand from being refilled.
    pub fn reserve(&mut self, demand: &Demand, mut prospects: Choice, allowed: &[usize]) {
        let now = offers(&self.bins, demand, allowed);
        let offer_now =
            |gpu| now.iter().find(|(fitting, _)| *fitting == gpu).map(|(_, offer)| *offer);
        prospects.sort_by_key(|&(gpu, _)| (offer_now(gpu).is_none(), self.bins[gpu].held_mib()));
        for (gpu, offer) in prospects.into_iter().take(demand.gpus as usize) {
            match offer_now(gpu) {
                Some(offer) => self.bins[gpu].take(offer, demand.load),
                None => self.bins[gpu].keep_for(demand, offer),
            }
        }
    }

    /// Of offers in order of rank, `count` whose GPUs are alike and well connected.
    fn best_set(&self, offers: &[(usize, Offer)], count: usize) -> Option<Choice> {
        if count <= 1 || count >= offers.len() {
            let mut chosen = offers.get(..count)?.to_vec();
            chosen.sort_by_key(|(gpu, _)| *gpu);
            return Some(chosen);
        }
        // A run goes at the pace of its slowest GPU, so its worst GPU and its worst link count.
        let cost = |set: &[usize]| {
            let bins = || set.iter().map(|&place| &self.bins[offers[place].0]);
            let first = &self.bins[offers[set[0]].0].state.gpu;
            let links = bins()
                .flat_map(|one| bins().map(|other| one.state.gpu.distance_to(&other.state.gpu)));
            (
                bins().any(Bin::is_contested),
                bins().any(|bin| bin.held_mib() > 0),
                bins().any(|bin| bin.state.gpu.name != first.name),
                links.max(),
                set.iter().sum::<usize>(),
            )
        };
        let grown_from = |seed| {
            let mut set = vec![seed];
            while set.len() < count {
                let others = (0..offers.len()).filter(|place| !set.contains(place));
                set.push(others.min_by_key(|&place| cost(&[&set[..], &[place]].concat()))?);
            }
            Some(set)
        };
        let best = (0..offers.len()).filter_map(grown_from).min_by_key(|set| cost(set))?;
        self.best_set(&best.into_iter().map(|place| offers[place]).collect::<Vec<_>>(), count)
    }
}

fn offers(bins: &[Bin], demand: &Demand, allowed: &[usize]) -> Choice {
    let roomiest_mib = roomiest_mib(allowed.iter().map(|&gpu| bins[gpu].state), demand);
    allowed.iter().filter_map(|&gpu| Some((gpu, bins[gpu].offer(demand, roomiest_mib)?))).collect()
}

/// What makes a GPU with other processes as good as an empty one: the room on the smallest that is
/// nearly empty or, if those are too few, on the best that remain.
fn roomiest_mib<'a>(
    states: impl Iterator<Item = &'a GpuState> + Clone,
    demand: &Demand,
) -> Option<u64> {
    let usable = states.filter(|state| suits(&state.gpu, demand.gpus) && !is_barred(state));
    let usable = usable.filter(|state| state.potential_mib() >= demand.least_mib);
    let nearly_empty = usable.clone().filter(|state| is_nearly_empty(state));
    if nearly_empty.clone().count() >= demand.gpus as usize {
        return nearly_empty.map(GpuState::potential_mib).min();
    }
    let mut potentials: Vec<u64> = usable.map(GpuState::potential_mib).collect();
    potentials.sort_unstable_by_key(|&mib| Reverse(mib));
    potentials.get(demand.gpus as usize - 1).copied()
}
