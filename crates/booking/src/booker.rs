//! Asking for GPUs under the ledger's lock.

use std::time::Duration;

use stoker_gpu::{Contents, Lease, Ledger, Locked, Mask};
use stoker_host::{machine, uptime};
use stoker_model::{
    Booking, Claim, Demand, GpuState, PlacedGpu, Placement, Process, Standing, Ticket,
};
use stoker_schedule::{Decision, Holdings, HostState, Limits, Rebooking, Scheduler, Start, Waiter};

use crate::Result;
use crate::error::BookingError;

/// A queue, the GPUs that it may use, and its place in the line for them.
#[derive(Default)]
pub struct Booker {
    pub scheduler: Scheduler,
    /// The launcher's place in the line for GPUs. The booker fills in its priority and times.
    pub standing: Option<Standing>,
    allowed: Vec<String>,

    ticket: Option<Lease>,
    waiting_since: Option<Duration>,
    /// How many bookings the launcher's store had at the last look.
    held: usize,
}

/// GPUs and ports that are now booked for one attempt.
pub struct Booked {
    pub placement: Placement,
    pub mask: Mask,
    /// The first is its `MASTER_PORT`.
    pub ports: Vec<u16>,
    pub lease: Option<Lease>,
}

impl Booked {
    /// No GPU and no port.
    pub fn nothing() -> Self {
        Self {
            placement: Placement::default(),
            mask: Mask::showing(&[]),
            ports: Vec::new(),
            lease: None,
        }
    }
}

impl Booker {
    /// `allowed` holds UUIDs.
    pub fn new(allowed: Vec<String>) -> Self {
        Self { allowed, ..Self::default() }
    }

    /// Replaces the UUIDs of the GPUs that it may use.
    pub fn allow(&mut self, allowed: Vec<String>) {
        self.allowed = allowed;
    }

    pub fn may_use(&self, state: &GpuState) -> bool {
        self.allowed.contains(&state.gpu.uuid)
    }

    /// What could start now. Without the ledger, that is CPU runs only.
    pub fn decide(
        &mut self,
        ledger: Option<&Locked>,
        states: &[GpuState],
        limits: Limits,
    ) -> Decision {
        let now = uptime();
        let nothing = Contents::default();
        let Contents { bookings, tickets, .. } =
            ledger.map_or(&nothing, |ledger| ledger.contents());
        let own = self.ticket.as_ref().map(|lease| &lease.name);
        let others =
            tickets.iter().filter(|entry| Some(&entry.name) != own && entry.content.is_fresh(now));
        let holdings = Holdings::of(bookings, states);
        // Of two who hold the same, the one whose run has just ended has had its turn.
        let queue = self.standing.map(|own| own.queue);
        let held = bookings.iter().filter(|entry| Some(entry.content.queue) == queue).count();
        self.waiting_since.take_if(|_| held < self.held);
        self.held = held;
        let since = self.waiting_since.unwrap_or(now);
        let waiter = Waiter { uid: own_uid(), since, standing: self.standing };
        let allowed = Vec::from_iter((0..states.len()).filter(|&gpu| self.may_use(&states[gpu])));
        let host = HostState {
            states,
            allowed: &allowed,
            rivals: &holdings.rivals(waiter, &Vec::from_iter(others)),

            ram_mib: ledger.and_then(|_| machine::spare_ram_mib()).unwrap_or(u64::MAX),
            limits,
        };
        self.scheduler.decide(&host)
    }

    /// Resizes the bookings of running runs, on which a decision's starts count.
    pub fn rebook(
        &self,
        ledger: &mut Locked,
        states: &[GpuState],
        decision: &Decision,
    ) -> Result<()> {
        for Rebooking { booking, grants, alone, load } in &decision.rebookings {
            ledger.amend(booking, |booking| {
                booking.alone = *alone;
                booking.load = *load;
                for claim in &mut booking.claims {
                    let grant =
                        grants.iter().find(|grant| states[grant.gpu].gpu.uuid == claim.uuid);
                    claim.mib = grant.map_or(claim.mib, |grant| grant.mib);
                }
            })?;
        }
        Ok(())
    }

    /// Takes or gives up its place in the line, once the decision's starts are booked.
    pub fn line_up(&mut self, ledger: &Locked, wanted: Option<(Demand, i32)>) -> Result<()> {
        let now = uptime();
        self.waiting_since = wanted.map(|_| self.waiting_since.unwrap_or(now));
        let Some(((Demand { gpus, mib, least_mib, alone, load, .. }, priority), since)) =
            wanted.zip(self.waiting_since)
        else {
            return Ok(ledger.set_ticket(&mut self.ticket, None)?);
        };
        let standing = self.standing.map(|own| Standing { priority, since, renewed: now, ..own });
        let uuids = self.allowed.clone();
        let ticket =
            Ticket { since, renewed: now, gpus, uuids, mib, least_mib, alone, load, standing };
        Ok(ledger.set_ticket(&mut self.ticket, Some(&ticket))?)
    }

    /// Books what the scheduler granted, and `ports` ports, for the descendants of `holder`.
    pub fn book(
        &mut self,
        ledger: &mut Locked,
        states: &[GpuState],
        start: &Start,
        ports: usize,
        holder: Process,
    ) -> Result<Booked> {
        let ports = ledger.contents().free_ports(ports).ok_or(BookingError::NoPorts(ports))?;
        let mut claims = Vec::new();
        let mut gpus = Vec::new();
        for grant in &start.grants {
            let GpuState { ref gpu, unlisted_mib, others_load, .. } = states[grant.gpu];
            let uuid = gpu.uuid.clone();
            claims.push(Claim { uuid, mib: grant.mib, unlisted_mib, others_load });
            gpus.push(PlacedGpu {
                index: gpu.index,
                label: gpu.label(),
                uuid: gpu.uuid.clone(),
                name: gpu.name.clone(),
                booked_mib: grant.mib,
            });
        }
        let basis = (!gpus.is_empty()).then(|| start.basis.clone());
        let lease = ledger.book(Booking {
            holder,
            claims,
            alone: start.alone,
            load: start.load,
            ports: ports.clone(),
            queue: self.standing.map_or(0, |standing| standing.queue),
        })?;
        self.held += usize::from(self.standing.is_some());
        self.waiting_since.take_if(|_| !gpus.is_empty());
        let booking = Some((ledger.path().to_owned(), lease.name.clone()));
        let port = ports.first().copied();
        let placement = Placement { gpus, basis, port, booking, ..Placement::default() };
        let mask =
            Mask::showing(&Vec::from_iter(start.grants.iter().map(|own| &states[own.gpu].gpu)));
        Ok(Booked { placement, mask, ports, lease: Some(lease) })
    }

    /// Gives up its place in the line.
    pub fn withdraw(&mut self) {
        self.ticket = None;
        self.waiting_since = None;
    }
}

/// Ends a placement's booking now, whoever still holds its descriptor.
pub fn release(placement: &Placement) {
    if let Some((ledger, name)) = &placement.booking {
        Ledger::at(ledger).release(name);
    }
}

fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}
