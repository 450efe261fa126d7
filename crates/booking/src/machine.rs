//! This host's GPUs together with its ledger.

use std::time::{Duration, Instant};

use smart_default::SmartDefault;
use stoker_gpu::{Contents, Driver, DriverKind, Ledger, Reading};
use stoker_host::{cpu_time, process};
use stoker_model::{GpuState, Process, Ticket};

use crate::Result;
use crate::pace::Pace;

const MIN_POLL: Duration = Duration::from_millis(250);
/// Reading the GPUs may take this part of a core, which keeps a waiting launcher under 1%.
const POLL_PARTS: u32 = 400;
/// While a run is young it is sampled more often, at a tenth of its age, within these bounds.
const MIN_SAMPLE: Duration = Duration::from_millis(50);
const SAMPLE_PARTS: u32 = 50;

#[derive(SmartDefault)]
pub struct Machine {
    /// Not opened until a run wants GPUs: CPU runs must work beside a broken driver.
    driver: Option<Driver>,
    reading: Reading,
    pace: Pace,
    #[default(Ledger::of_host())]
    ledger: Ledger,
    /// A booking held by one of these was made for us, as in `stoker exec -- stoker run`.
    #[default(process::lineage(std::process::id()))]
    ancestors: Vec<Process>,
}

impl Machine {
    /// Call this in a process that has booked by itself, and was not started inside a booking.
    pub fn count_own_bookings(&mut self) {
        self.ancestors.retain(|ancestor| ancestor.pid != std::process::id());
    }

    /// Reads the GPUs anew.
    pub fn read(&mut self) -> Result<&Reading> {
        let Some(driver) = &self.driver else {
            let (driver, reading) = Driver::open()?;
            self.driver = Some(driver);
            self.reading = reading;
            return Ok(&self.reading);
        };
        let began = Instant::now();
        let cpu_before = cpu_time();
        self.reading = driver.read()?;
        // `nvidia-smi` works in another process, where only the time it takes shows.
        let is_a_program = driver.kind() == Some(DriverKind::Smi);
        let cost = if is_a_program { began.elapsed() } else { cpu_time() - cpu_before };
        self.pace.record(cost);
        Ok(&self.reading)
    }

    /// The GPUs as last read, reading them if they never were.
    pub fn reading(&mut self) -> Result<&Reading> {
        if self.driver.is_some() { Ok(&self.reading) } else { self.read() }
    }

    pub fn last_reading(&self) -> &Reading {
        &self.reading
    }

    /// What the GPUs are read through.
    pub fn driver_kind(&self) -> Option<DriverKind> {
        self.driver.as_ref()?.kind()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// How long to leave the GPUs unread, given the age of the youngest run on them.
    pub fn poll_interval(&self, youngest: Option<Duration>) -> Duration {
        let waiting = self.pace.interval(POLL_PARTS).max(MIN_POLL);
        let sampling =
            youngest.map(|age| (age / 10).max(self.pace.interval(SAMPLE_PARTS)).max(MIN_SAMPLE));
        waiting.min(sampling.unwrap_or(waiting)).min(Ticket::LIFE / 3)
    }

    /// The GPUs as they are now, with every booking on them: for showing, never for deciding.
    pub fn survey(&mut self) -> Result<Vec<GpuState>> {
        let states = self.survey_once()?;
        // A run that ended between reading the GPUs and the ledger would pass for another process.
        let mut other_processes = states.iter().flat_map(|state| &state.other_processes);
        let is_stale =
            other_processes.any(|own| own.local.is_some() && process::stat(own.pid).is_none());
        if is_stale { self.survey_once() } else { Ok(states) }
    }

    fn survey_once(&mut self) -> Result<Vec<GpuState>> {
        let gpus = self.read()?.gpus.clone();
        // A machine without GPUs gets no ledger.
        let bookings = if gpus.is_empty() { Vec::new() } else { self.ledger.glance()?.bookings };
        Ok(gpus.into_iter().map(|gpu| GpuState::new(gpu, &bookings)).collect())
    }

    /// The GPUs as last read, with what is booked on them.
    pub fn states(&self, contents: &Contents) -> Vec<GpuState> {
        let mut bookings = contents.bookings.clone();
        bookings.retain(|entry| !self.ancestors.contains(&entry.content.holder));
        self.reading.gpus.iter().map(|gpu| GpuState::new(gpu.clone(), &bookings)).collect()
    }
}
