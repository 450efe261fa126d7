//! What a GPU has left, with every MiB counted once.
//!
//! A booking counts in full from before its run touches the GPU, and what the run has taken since
//! is not counted again: available = free − Σ max(0, booked − the run's own use).

use crate::booking::{Booking, Entry};
use crate::gpu::{Gpu, GpuProcess};
use crate::process::Process;

/// Less than any context: the driver's own use.
const IDLE_MIB: u64 = 128;

/// A GPU together with its bookings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GpuState {
    pub gpu: Gpu,
    pub shares: Vec<Share>,
    /// The listed processes that belong to no booking.
    pub other_processes: Vec<GpuProcess>,
    /// What other processes hold, listed or not.
    pub others_mib: u64,
    /// The part of that which no listed process accounts for. A new booking records it.
    pub unlisted_mib: u64,
    /// The percentage of the GPU's time that other processes take, as far as that can be told.
    pub others_load: u32,
    /// What a new booking can have. Zero if the GPU's memory cannot be read.
    pub available_mib: u64,
}

/// One booking's part of a GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    /// The booking's name in the ledger.
    pub name: String,
    pub uid: u32,
    pub holder: Process,
    pub booked_mib: u64,
    /// Nothing may join it on the GPU.
    pub alone: bool,
    /// The percentage of the GPU's time that its run is expected to take.
    pub load: Option<u32>,
    /// What its processes hold, if the driver lists any.
    pub used_mib: Option<u64>,
    /// Its processes are here although it has booked nothing here.
    pub is_stray: bool,
}

impl Share {
    /// What the share takes from the GPU: its booking, or more if it has outgrown that.
    pub fn held_mib(&self) -> u64 {
        self.booked_mib.max(self.used_mib.unwrap_or(0))
    }
}

impl GpuState {
    pub fn new(gpu: Gpu, bookings: &[Entry<Booking>]) -> Self {
        let mut shares = Vec::new();
        let mut unlisted_before = 0;
        let mut load_before = 0;
        for Entry { name, uid, content: booking } in bookings {
            for claim in booking.claims.iter().filter(|claim| claim.uuid == gpu.uuid) {
                unlisted_before = unlisted_before.max(claim.unlisted_mib);
                load_before = load_before.max(claim.others_load);
                shares.push(Share {
                    name: name.clone(),
                    uid: *uid,
                    holder: booking.holder,
                    booked_mib: claim.mib,
                    alone: booking.alone,
                    load: booking.load,
                    ..Share::default()
                });
            }
        }
        let other_processes = attribute(&gpu.processes, bookings, &mut shares);
        let mut state = Self { gpu, shares, other_processes, ..Self::default() };
        state.count(unlisted_before);
        state.others_load = state.estimate_others_load(load_before);
        state
    }

    fn count(&mut self, unlisted_before: u64) {
        let Some(memory) = self.gpu.memory else { return };
        let visible = self.other_processes.iter().filter(|other| other.local.is_some());
        let listed: u64 = visible.filter_map(|other| other.mib).sum();
        let own: u64 = self.shares.iter().filter_map(|share| share.used_mib).sum();
        let unexplained = memory.used_mib.saturating_sub(own + listed);

        // Where the driver hides processes, unexplained memory may be a booking's own. Other processes
        // then hold what they held before the bookings, or what the bookings cannot account for.
        let unseen = self.shares.iter().filter(|share| share.used_mib.is_none());
        let unseen_booked: u64 = unseen.map(|share| share.booked_mib).sum();
        self.unlisted_mib = if self.lists_processes() {
            unexplained
        } else {
            unexplained.saturating_sub(unseen_booked).max(unlisted_before).min(unexplained)
        };
        self.others_mib = listed + self.unlisted_mib;
        let held: u64 = self.shares.iter().map(Share::held_mib).sum();
        self.available_mib = self.potential_mib().saturating_sub(held).min(memory.free_mib);
    }

    /// The driver gives one load for the whole GPU. Beside bookings, the other processes are taken
    /// to go on as before.
    fn estimate_others_load(&self, before: u32) -> u32 {
        let Some(load) = self.gpu.utilization.filter(|_| self.has_other_processes()) else {
            return 0;
        };
        if self.shares.is_empty() { load } else { before.min(load) }
    }

    pub fn has_other_processes(&self) -> bool {
        self.others_mib > IDLE_MIB
            || self.other_processes.iter().any(|other| self.is_foreign(other))
    }

    /// Whether any of them may have a compute context, which a display server has not.
    pub fn has_other_compute(&self) -> bool {
        let (drawing, computing): (Vec<_>, Vec<_>) =
            self.other_processes.iter().partition(|other| other.only_draws);
        let drawn_mib: u64 = drawing.iter().filter_map(|other| other.mib).sum();
        self.others_mib.saturating_sub(drawn_mib) > IDLE_MIB
            || computing.into_iter().any(|other| self.is_foreign(other))
    }

    /// One that cannot be seen from here may be a booking's own.
    fn is_foreign(&self, other: &GpuProcess) -> bool {
        other.local.is_some() || self.shares.is_empty()
    }

    /// Whether the driver shows who holds the GPU's memory.
    pub fn lists_processes(&self) -> bool {
        let is_known = |listed: &GpuProcess| listed.local.is_some() && listed.mib.is_some();
        !self.gpu.processes.is_empty() && self.gpu.processes.iter().all(is_known)
    }

    /// What the GPU would offer if every booking ended, and the other processes stayed.
    pub fn potential_mib(&self) -> u64 {
        self.gpu.capacity_mib().unwrap_or(0).saturating_sub(self.others_mib)
    }

    pub fn booked_mib(&self) -> u64 {
        self.shares.iter().map(|share| share.booked_mib).sum()
    }
}

/// Credits each process to the booking of its nearest ancestor, and returns those with none. A
/// booking of this GPU goes before one of another, which gets a stray share.
fn attribute(
    processes: &[GpuProcess],
    bookings: &[Entry<Booking>],
    shares: &mut Vec<Share>,
) -> Vec<GpuProcess> {
    let mut other_processes = Vec::new();
    for listed in processes {
        let lineage = || listed.local.iter().flat_map(|local| &local.lineage);
        let share = lineage().find_map(|kin| shares.iter().position(|share| share.holder == *kin));
        // Graphics libraries choose their GPU by other variables than the mask.
        let share = share.or_else(|| {
            let Entry { name, uid, content } = lineage()
                .find_map(|kin| bookings.iter().find(|entry| entry.content.holder == *kin))
                .filter(|_| !listed.only_draws)?;
            shares.push(Share {
                name: name.clone(),
                uid: *uid,
                holder: content.holder,
                load: content.load,
                is_stray: true,
                ..Share::default()
            });
            Some(shares.len() - 1)
        });
        match (share, listed.mib) {
            (Some(index), Some(mib)) => *shares[index].used_mib.get_or_insert(0) += mib,
            (Some(_), None) => {}
            (None, _) => other_processes.push(listed.clone()),
        }
    }
    other_processes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::booking::Claim;
    use crate::gpu::{Memory, VisibleProcess};

    const TOTAL: u64 = 24_000;

    #[derive(Clone, Copy, Debug)]
    enum Listing {
        Full,
        Empty,
        ForeignPids,
        NoSizes,
    }
    const LISTINGS: [Listing; 4] =
        [Listing::Full, Listing::Empty, Listing::ForeignPids, Listing::NoSizes];

    /// A GPU with another process that was there first, and runs as (booked, used).
    fn state(listing: Listing, other: u64, runs: &[(u64, u64)]) -> GpuState {
        let holder = |pid| Process { pid, start: 1 };
        let listed = |pid, mib| {
            let local = VisibleProcess { uid: 0, name: String::new(), lineage: vec![holder(pid)] };
            let (mib, local) = match listing {
                _ if mib == 0 => return None,
                Listing::Full => (Some(mib), Some(local)),
                Listing::Empty => return None,
                Listing::ForeignPids => (Some(mib), None),
                Listing::NoSizes => (None, Some(local)),
            };
            Some(GpuProcess { pid, mib, only_draws: false, local })
        };
        let gpu = |uses: &[u64]| {
            let used_mib = uses.iter().sum();
            Gpu {
                memory: Some(Memory { total_mib: TOTAL, free_mib: TOTAL - used_mib, used_mib }),
                processes: (0..).zip(uses).filter_map(|(pid, &mib)| listed(pid, mib)).collect(),
                ..Gpu::default()
            }
        };
        let unlisted_mib = GpuState::new(gpu(&[other]), &[]).unlisted_mib;
        let booking = |(pid, &(mib, _))| {
            let claims = vec![Claim { uuid: String::new(), mib, unlisted_mib, ..Claim::default() }];
            let content = Booking { holder: holder(pid), claims, ..Booking::default() };
            Entry { name: String::new(), uid: 0, content }
        };
        let uses: Vec<u64> = [other].into_iter().chain(runs.iter().map(|run| run.1)).collect();
        GpuState::new(gpu(&uses), &(1..).zip(runs).map(booking).collect::<Vec<_>>())
    }

    #[test]
    fn an_untouched_booking_beside_another_process_counts_in_full() {
        for listing in LISTINGS {
            assert_eq!(state(listing, 14_000, &[(8000, 0)]).available_mib, 2000, "{listing:?}");
        }
    }

    #[test]
    fn a_run_that_outgrows_its_booking_counts_by_its_use() {
        for listing in LISTINGS {
            assert_eq!(state(listing, 1000, &[(2000, 9000)]).available_mib, 14_000, "{listing:?}");
        }
    }

    proptest! {
        #[test]
        fn memory_is_counted_exactly_once(
            listing in prop::sample::select(&LISTINGS[..]),
            other in 0..8000u64,
            runs in prop::collection::vec((1..4000u64).prop_flat_map(|mib| (Just(mib), 0..=mib)), 0..4),
        ) {
            let booked: u64 = runs.iter().map(|run| run.0).sum();
            prop_assert_eq!(state(listing, other, &runs).available_mib, TOTAL - other - booked);
        }
    }
}
