//! This host's cards together with its ledger.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use stoker_gpu::process::{self, Process};
use stoker_gpu::{Booking, Claim, Contents, Driver, Lease, Ledger, Locked, Reading, Room};
use stoker_plan::Problem;
use stoker_schedule::Start;
use stoker_store::{PlacedCard, Placement};

use crate::Result;

const MIN_POLL: Duration = Duration::from_millis(250);
const MAX_POLL: Duration = Duration::from_secs(10);
/// Polling may take this part of the time, so that a waiting launcher stays under 1% of a core.
const POLL_SHARE: u32 = 250;

pub struct Machine {
    /// Not opened until a run wants cards: CPU runs must work beside a broken driver.
    driver: Option<Driver>,
    reading: Reading,
    /// What a reading costs, smoothed.
    cost: Duration,
    ledger: Ledger,
    /// A booking held by one of these was made for us, as in `stoker exec -- stoker run`.
    ancestors: Vec<Process>,
}

/// Cards and ports that are now booked for one attempt.
pub struct Booked {
    pub placement: Placement,
    /// Its `CUDA_VISIBLE_DEVICES`.
    pub mask: String,
    /// The first is its `MASTER_PORT`.
    pub ports: Vec<u16>,
    pub lease: Option<Lease>,
}

impl Booked {
    /// What a CPU run without ports gets: nothing, and so no entry in the ledger.
    pub(crate) fn nothing() -> Self {
        Self {
            placement: Placement::default(),
            mask: String::new(),
            ports: Vec::new(),
            lease: None,
        }
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            driver: None,
            reading: Reading::default(),
            cost: Duration::ZERO,
            ledger: Ledger::of_host(),
            ancestors: process::lineage(std::process::id()),
        }
    }
}

impl Machine {
    /// Reads the cards anew.
    pub fn read(&mut self) -> Result<&Reading> {
        let Some(driver) = &self.driver else {
            let (driver, reading) = Driver::open()?;
            (self.driver, self.reading) = (Some(driver), reading);
            return Ok(&self.reading);
        };
        let (began, cpu_before) = (Instant::now(), cpu_time());
        self.reading = driver.read()?;
        // `nvidia-smi` works in another process, where only the time it takes shows.
        let cost =
            if driver.source() == Some("NVML") { cpu_time() - cpu_before } else { began.elapsed() };
        self.cost = (self.cost * 3 + cost) / 4;
        Ok(&self.reading)
    }

    /// The cards as last read, reading them if they never were.
    pub fn reading(&mut self) -> Result<&Reading> {
        if self.driver.is_some() { Ok(&self.reading) } else { self.read() }
    }

    pub(crate) fn last_reading(&self) -> &Reading {
        &self.reading
    }

    /// What the cards are read through.
    pub fn source(&self) -> Option<&'static str> {
        self.driver.as_ref()?.source()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub(crate) fn poll_interval(&self) -> Duration {
        (self.cost * POLL_SHARE).clamp(MIN_POLL, MAX_POLL)
    }

    /// The allowed cards as last read, with what is booked on them.
    pub(crate) fn rooms(&self, allowed: &[String], contents: &Contents) -> Vec<Room> {
        let mut bookings = contents.bookings.clone();
        bookings.retain(|entry| !self.ancestors.contains(&entry.content.holder));
        let cards = self.reading.cards.iter().filter(|card| allowed.contains(&card.uuid));
        cards.map(|card| Room::new(card.clone(), &bookings)).collect()
    }

    /// Books what the scheduler granted, and `ports` ports, for the descendants of `holder`.
    pub(crate) fn book(
        &self,
        ledger: &mut Locked,
        rooms: &[Room],
        start: &Start,
        ports: usize,
        holder: Process,
    ) -> Result<Booked> {
        let ports = ledger.contents().free_ports(ports).ok_or_else(|| {
            Problem::new(
                format!("{ports} free ports cannot be found"),
                "end some runs, or use fewer ranks",
            )
        })?;
        let (mut claims, mut cards, mut mask) = (Vec::new(), Vec::new(), Vec::new());
        for grant in &start.grants {
            let Room { card, unlisted_mib, .. } = &rooms[grant.room];
            claims.push(Claim {
                uuid: card.uuid.clone(),
                mib: grant.mib,
                unlisted_mib: *unlisted_mib,
            });
            mask.push(card.mask_entry());
            cards.push(PlacedCard {
                index: card.index,
                label: card.label(),
                uuid: card.uuid.clone(),
                name: card.name.clone(),
                booked_mib: grant.mib,
            });
        }
        let lease = ledger.book(Booking {
            holder,
            claims,
            alone: start.demand.alone,
            ports: ports.clone(),
        })?;
        let booking = Some((self.ledger.path().to_owned(), lease.name.clone()));
        let placement = Placement { cards, port: ports.first().copied(), booking };
        Ok(Booked { placement, mask: mask.join(","), ports, lease: Some(lease) })
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
