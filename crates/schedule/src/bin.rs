//! One GPU during a decision, and the rules for what fits on it.

use stoker_model::{Demand, GpuState, Mode};

use crate::demand::suits;

/// From here on a GPU has no time to spare.
pub const SATURATED_LOAD: u32 = 95;
/// Below this another process is drawing a desktop, not computing.
pub const BUSY_LOAD: u32 = 10;
/// For ranking GPUs only: a run whose load is not known.
const RANKED_LOAD: u32 = 25;
/// A CUDA context alone can take this much, so less is no room at all.
const CONTEXT_MIB: u64 = 600;

#[derive(Clone)]
pub struct Bin<'a> {
    pub state: &'a GpuState,
    pub available_mib: u64,
    /// What each booking holds, and its load.
    bookings: Vec<(u64, Option<u32>)>,
    /// What the driver measures, plus the runs placed since.
    measured_load: u32,
    /// Nothing more may come: a booking shares with nobody, or the GPU is kept for another.
    pub is_closed: bool,
    /// What runs smaller than the one it is kept for may still take.
    pub spare_mib: u64,
}

/// What a demand would book on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub mib: u64,
    pub alone: bool,
}

impl<'a> Bin<'a> {
    pub fn new(state: &'a GpuState) -> Self {
        Self {
            state,
            available_mib: state.available_mib,
            bookings: state.shares.iter().map(|share| (share.held_mib(), share.load)).collect(),
            measured_load: state.gpu.utilization.unwrap_or(0),
            is_closed: state.shares.iter().any(|share| share.alone),
            spare_mib: u64::MAX,
        }
    }

    /// The GPU as it would be if every booking ended, and the other processes stayed.
    pub fn vacated(state: &'a GpuState) -> Self {
        Self {
            available_mib: state.potential_mib(),
            bookings: Vec::new(),
            measured_load: state.others_load,
            is_closed: false,
            ..Self::new(state)
        }
    }

    /// With about `roomiest_mib` free, a GPU with no booking is as good as an empty one.
    pub fn offer(&self, demand: &Demand, roomiest_mib: Option<u64>) -> Option<Offer> {
        let gpu = &self.state.gpu;
        let takes_one = demand.alone || gpu.mode == Mode::Exclusive || gpu.memory.is_none();
        if self.is_closed || !suits(gpu, demand.gpus) || is_barred(self.state) {
            return None;
        }
        if !self.bookings.is_empty() && (takes_one || !self.has_time_for(demand)) {
            return None;
        }
        let is_roomiest = roomiest_mib
            .is_some_and(|best| self.available_mib >= (best - best / 10).max(CONTEXT_MIB));
        let is_vacant = self.bookings.is_empty() && (is_nearly_empty(self.state) || is_roomiest);
        let alone = demand.alone || demand.mib.is_none();
        let offer = match demand.mib {
            _ if gpu.memory.is_none() => Offer { mib: demand.mib.unwrap_or(0), alone },
            Some(mib) if mib + self.headroom_mib() <= self.available_mib => Offer { mib, alone },
            _ if is_vacant && self.available_mib >= demand.least_mib => {
                Offer { mib: self.available_mib, alone }
            }
            _ => return None,
        };
        (offer.mib <= self.spare_mib).then_some(offer)
    }

    /// Where a full GPU slows its runs down and fails none, nothing would tell of a booking that
    /// was too small. So runs that share it leave a fifth free.
    fn headroom_mib(&self) -> u64 {
        let is_at_risk = self.state.gpu.spills && !self.bookings.is_empty();
        self.state.gpu.capacity_mib().filter(|_| is_at_risk).map_or(0, |mib| mib / 5)
    }

    /// A run joins others only if a third of the time that it wants is going unused. Two that each
    /// saturate a GPU gain nothing from sharing it.
    fn has_time_for(&self, demand: &Demand) -> bool {
        let load = self.load(0);
        load < SATURATED_LOAD && 3 * (100 - load) >= demand.load.unwrap_or(0)
    }

    /// Runs that are still starting show in their bookings before they show in the measurement.
    fn load(&self, assumed: u32) -> u32 {
        let booked: u32 = self.bookings.iter().map(|(_, load)| load.unwrap_or(assumed)).sum();
        self.measured_load.max(booked + self.state.others_load)
    }

    /// Lower is better: keep off another process that computes, spread before packing, then go where
    /// there is most time and most room.
    pub fn rank(&self) -> impl Ord + Copy + use<> {
        let is_empty = self.bookings.is_empty();
        let load =
            if is_empty { self.state.others_load / BUSY_LOAD } else { self.load(RANKED_LOAD) };
        let room = std::cmp::Reverse(self.available_mib);
        (self.is_contested(), !is_empty, load, self.bookings.len(), room)
    }

    pub fn is_contested(&self) -> bool {
        self.state.others_load >= BUSY_LOAD
    }

    pub fn take(&mut self, offer: Offer, load: Option<u32>) {
        self.available_mib = self.available_mib.saturating_sub(offer.mib);
        self.spare_mib = self.spare_mib.saturating_sub(offer.mib);
        self.bookings.push((offer.mib, load));
        self.measured_load += load.unwrap_or(0);
        self.is_closed |= offer.alone;
    }

    /// Changes the booking at `position` among the GPU's shares.
    pub fn resize(&mut self, position: usize, held_mib: u64, load: Option<u32>) {
        let (before, _) = std::mem::replace(&mut self.bookings[position], (held_mib, load));
        self.available_mib = (self.available_mib + before).saturating_sub(held_mib);
    }

    /// Keeps the GPU from being refilled before `offer` fits. Smaller runs may still come, as long
    /// as all of them together leave it room: it then waits only for runs that are there now.
    pub fn keep_for(&mut self, demand: &Demand, offer: Offer) {
        let smaller: u64 =
            self.bookings.iter().map(|(mib, _)| *mib).filter(|&mib| mib < offer.mib).sum();
        self.spare_mib = self.state.potential_mib().saturating_sub(offer.mib + smaller);
        self.is_closed |= offer.alone || !self.bookings.is_empty() && !self.has_time_for(demand);
    }

    pub fn held_mib(&self) -> u64 {
        self.bookings.iter().map(|(mib, _)| mib).sum()
    }
}

/// What other processes leave, at the least, of a GPU that counts as nearly empty: they hold no more
/// than a desktop or an idle notebook would.
pub fn nearly_all(capacity_mib: u64) -> u64 {
    capacity_mib - (capacity_mib / 10).max(1024.min(capacity_mib / 4))
}

pub fn is_nearly_empty(state: &GpuState) -> bool {
    state.potential_mib() >= nearly_all(state.gpu.capacity_mib().unwrap_or(0))
}

/// Whether another process rules the GPU out, however much room it has.
pub fn is_barred(state: &GpuState) -> bool {
    state.has_other_compute() && (state.gpu.mode == Mode::Exclusive || state.gpu.memory.is_none())
}
