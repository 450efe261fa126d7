//! The state of one decision while it is being made.

use std::collections::BTreeSet;
use std::time::Duration;

use stoker_model::{Conditions, Demand, GpuState, Shortage, Ticket};

use crate::bin::{Offer, is_nearly_empty, nearly_all};
use crate::decision::{Decision, HostState, Limits, Rebooking, Start};
use crate::demand::largest_mib;
use crate::estimate::Estimate;
use crate::fairness::{Rival, weight};
use crate::packer::{Choice, Grant, Packer};
use crate::profile::Profile;
use crate::scheduler::Running;

/// The ledger is other people's writing, and a ticket may ask for room for any number of nothings.
const MOST_RUNS_OF_RIVAL: u32 = 1024;
const OVERDUE: Duration = Duration::from_secs(3);

/// Runs of one kind, or just the first of them.
pub struct Turn<'a> {
    pub priority: i32,
    pub stage: Stage,
    /// If it needs no GPU.
    pub cores: usize,
    pub profile: &'a Profile,
    pub estimate: Estimate,
    pub runs: &'a BTreeSet<usize>,
}

/// The order within one priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// One run of each unmeasured kind, since all its siblings can be packed once it is measured.
    Probe,
    Known,
    /// Its siblings take a whole GPU each, so they get only what nothing else can use.
    Unknown,
}

pub struct Round<'a> {
    host: &'a HostState<'a>,
    packer: Packer<'a>,
    /// The GPUs with nothing kept for anybody.
    unkept: Packer<'a>,
    limits: Limits,
    held: BTreeSet<usize>,
    ram_mib: u64,
    /// Each with the runs that it has yet to be left room for.
    rivals: Vec<Rival>,
    has_reserved: bool,
    decision: Decision,
}

impl<'a> Round<'a> {
    pub fn new(host: &'a HostState<'a>) -> Self {
        Self {
            host,
            packer: Packer::new(host.states),
            unkept: Packer::new(host.states),
            limits: host.limits,
            held: BTreeSet::new(),
            ram_mib: host.ram_mib,
            rivals: host.rivals.to_vec(),
            has_reserved: false,
            decision: Decision::default(),
        }
    }

    pub fn finish(self) -> Decision {
        self.decision
    }

    /// Moves a running booking to what is now known: down as trust grows, and up, as far as the
    /// GPU allows, when its run or a sibling has outgrown it.
    pub fn rebook(&mut self, running: &Running, Estimate { demand, ram_mib, .. }: &Estimate) {
        self.ram_mib =
            self.ram_mib.saturating_sub(ram_mib.saturating_sub(running.meter.ram_now_mib));
        let shares = running.meter.shares(self.host.states);
        let shares = Vec::from_iter(shares.filter(|(_, _, share)| !share.is_stray));
        self.held.extend(shares.iter().map(|(index, ..)| index));
        // Where its own use cannot be seen, company would end its measurement.
        let may_shrink = !demand.alone
            && shares.iter().all(|(_, _, share)| share.used_mib.is_some() || !share.alone);
        let wanted = demand.mib.filter(|_| may_shrink);
        let alone = shares
            .iter()
            .any(|(_, _, share)| share.alone && wanted.is_none_or(|mib| mib >= share.booked_mib));
        let mut grants = Vec::new();
        let mut has_changed = false;
        for (index, state, share) in shares {
            let most = share.held_mib() + self.packer.bins[index].available_mib;
            let mib = wanted.filter(|_| !alone).map_or(share.booked_mib, |mib| mib.min(most));
            let position = state.shares.iter().position(|other| other == share).unwrap_or_default();
            for packer in [&mut self.packer, &mut self.unkept] {
                let held_mib = mib.max(share.used_mib.unwrap_or(0));
                packer.bins[index].resize(position, held_mib, demand.load);
                packer.bins[index].is_closed &= alone || !share.alone;
            }
            has_changed |= (mib, alone, demand.load) != (share.booked_mib, share.alone, share.load);
            grants.push(Grant { gpu: index, mib });
        }
        if has_changed {
            let (booking, load) = (running.meter.booking.clone(), demand.load);
            self.decision.rebookings.push(Rebooking { booking, grants, alone, load });
        }
    }

    /// Leaves room for the rivals that go before a run of this priority.
    fn serve_rivals(&mut self, priority: i32) {
        let Self { rivals, packer, host, .. } = self;
        for rival in rivals {
            let is_first = |rival: &Rival| {
                rival.runs > 0 && (rival.margin < 0 || rival.priority > Some(priority.into()))
            };
            if !is_first(rival) {
                continue;
            }
            let Ticket { gpus, mib, least_mib, alone, load, .. } = rival.ticket;
            let demand = Demand { gpus, mib, least_mib, alone, load, is_load_assumed: false };
            let may_use = |&gpu: &usize| rival.ticket.uuids.contains(&host.states[gpu].gpu.uuid);
            let allowed = Vec::from_iter((0..host.states.len()).filter(may_use));
            rival.runs = rival.runs.min(MOST_RUNS_OF_RIVAL);
            // Another release may not agree that its run fits, so a long wait counts for more.
            let Ticket { since, renewed, standing, .. } = rival.ticket;
            let is_overdue = standing.is_none() && renewed.saturating_sub(since) > OVERDUE;
            while !is_overdue
                && is_first(rival)
                && let Some(choice) = packer.choose(&demand, &allowed, |_| true)
            {
                packer.take(&demand, &choice);
                rival.margin += weight_of(host, &choice);
                rival.runs -= 1;
                rival.holds_nothing = false;
            }
            if is_first(rival)
                && let Some(prospects) = packer.prospects(&demand, &allowed)
            {
                if rival.holds_nothing {
                    // So it waits no longer than the runs that are there now.
                    prospects.into_iter().for_each(|(gpu, _)| packer.bins[gpu].is_closed = true);
                } else {
                    packer.reserve(&demand, prospects, &allowed);
                }
                rival.runs = 0;
            }
        }
    }

    pub fn place(&mut self, turn: &Turn) {
        let first = turn.runs.first().copied();
        let has_waited = self.decision.waits.iter().any(|(run, _)| Some(*run) == first);
        let has_probed = self.decision.starts.iter().any(|start| Some(start.run) == first);
        let count = match turn.stage {
            _ if has_waited => 0,
            Stage::Probe => 1,
            _ => usize::MAX,
        };
        for &run in turn.runs.iter().skip(usize::from(has_probed)).take(count) {
            self.serve_rivals(turn.priority);
            match self.find_room(turn) {
                Ok(choice) => self.start(run, turn, &choice),
                Err(wait) => return self.wait(run, turn, wait),
            }
        }
    }

    fn find_room(
        &self,
        Turn { cores, estimate: Estimate { demand, basis, ram_mib, .. }, .. }: &Turn,
    ) -> Result<Choice, Shortage> {
        if self.limits.runs == 0 {
            return Err(Shortage::Slot);
        }
        if demand.gpus == 0 {
            return (self.limits.cores >= *cores).then(Choice::new).ok_or(Shortage::Core);
        }
        let allowed = self.host.allowed;
        let choice = self.packer.choose(demand, allowed, |_| true).ok_or_else(|| {
            let is_kept = self.unkept.choose(demand, allowed, |_| true).is_some();
            if is_kept {
                Shortage::Turn
            } else {
                Shortage::Room(self.lacking(demand), basis.clone())
            }
        })?;
        // One run always may, or a launcher on a busy host would never start any.
        if *ram_mib > self.ram_mib && !self.held.is_empty() {
            return Err(Shortage::Ram(*ram_mib));
        }
        let spare = self.limits.gpus.saturating_sub(self.held.len());
        let fresh: Vec<usize> =
            choice.iter().map(|(gpu, _)| *gpu).filter(|gpu| !self.held.contains(gpu)).collect();
        if fresh.len() <= spare {
            return Ok(choice);
        }
        let is_open = |gpu| self.held.contains(&gpu) || fresh[..spare].contains(&gpu);
        self.packer.choose(demand, allowed, is_open).ok_or(Shortage::GpuLimit)
    }

    /// A guess at its load is worth telling only if memory is not what it lacks.
    fn lacking(&self, demand: &Demand) -> Demand {
        let has_memory = |gpu: &&usize| {
            demand.mib.is_some_and(|mib| mib <= self.unkept.bins[**gpu].available_mib)
        };
        let lacks_memory =
            self.host.allowed.iter().filter(has_memory).count() < demand.gpus as usize;
        Demand {
            load: demand.load.filter(|_| !(demand.is_load_assumed && lacks_memory)),
            ..*demand
        }
    }

    fn start(
        &mut self,
        run: usize,
        Turn { cores, estimate: Estimate { demand, basis, ram_mib, .. }, .. }: &Turn,
        choice: &Choice,
    ) {
        let states = || choice.iter().map(|&(gpu, _)| &self.host.states[gpu]);
        let largest = largest_mib(
            self.host.allowed.iter().map(|&gpu| &self.host.states[gpu].gpu),
            demand.gpus,
        );
        let is_large = |own: u64| largest.is_ok_and(|most| own >= nearly_all(most));
        let is_best = |state: &GpuState| {
            is_nearly_empty(state) && state.gpu.capacity_mib().is_none_or(is_large)
        };
        let conditions = Conditions {
            booked_mib: choice.iter().map(|(_, offer)| offer.mib).min().unwrap_or(0),
            room_mib: states().map(GpuState::potential_mib).min().unwrap_or(0),
            shared: choice.iter().any(|&(gpu, _)| self.unkept.bins[gpu].held_mib() > 0),
            is_best: states().all(is_best),
            ..Conditions::default()
        };
        self.packer.take(demand, choice);
        self.unkept.take(demand, choice);
        let taken = weight_of(self.host, choice);
        self.rivals.iter_mut().for_each(|rival| rival.margin -= taken);
        self.limits.runs -= 1;
        match demand.gpus {
            0 => self.limits.cores -= cores,
            _ => self.ram_mib = self.ram_mib.saturating_sub(*ram_mib),
        }
        self.held.extend(choice.iter().map(|(gpu, _)| gpu));
        let grants = choice.iter().map(|&(gpu, offer)| Grant { gpu, mib: offer.mib }).collect();
        let alone = choice.iter().any(|(_, offer)| offer.alone);
        let (load, basis) = (demand.load, basis.clone());
        self.decision.starts.push(Start { run, grants, alone, load, basis, conditions });
    }

    /// The first run that waits for bookings to end keeps its place against all after it.
    fn wait(
        &mut self,
        run: usize,
        Turn { priority, stage, estimate: Estimate { demand, .. }, .. }: &Turn,
        wait: Shortage,
    ) {
        if wait == Shortage::Core {
            self.limits.cores = 0;
        }
        let wants_room = matches!(wait, Shortage::Room(..) | Shortage::Turn) && !self.has_reserved;
        if let Some(prospects) =
            wants_room.then(|| self.packer.prospects(demand, self.host.allowed)).flatten()
        {
            self.decision.ticket.get_or_insert((*demand, *priority));
            if *stage != Stage::Unknown {
                self.packer.reserve(demand, prospects, self.host.allowed);
                self.has_reserved = true;
            }
        }
        self.decision.waits.push((run, wait));
    }
}

fn weight_of(host: &HostState, choice: &Choice) -> i64 {
    let of_gpu =
        |&(gpu, offer): &(usize, Offer)| weight(&host.states[gpu].gpu, offer.mib, offer.alone);
    choice.iter().map(of_gpu).sum()
}
