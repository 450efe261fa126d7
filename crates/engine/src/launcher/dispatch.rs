//! Starting runs: read the cards, decide and book under the ledger's lock, commit, hand over.

use std::collections::BTreeMap;

use stoker_gpu::Room;
use stoker_plan::Setting;
use stoker_schedule::{Decision, Limits, Start, Wait, decide};

use super::flight::{Flight, Watch};
use super::{Launcher, job};
use crate::Result;
use crate::environment::ports_needed;
use crate::error::Error;
use crate::event::Event;
use crate::machine::Booked;
use crate::supervisor::Supervisor;

/// Bounds the time under the ledger's lock, and the descriptors open at once.
const MAX_STARTS: usize = 64;

/// A run with all it needs but a committed attempt.
struct Ready {
    index: usize,
    booked: Booked,
    supervisor: Supervisor,
}

struct Round {
    ready: Vec<Ready>,
    waits: Vec<(usize, Wait)>,
    rooms: Vec<Room>,
}

impl Launcher<'_> {
    /// Starts what can start of one batch. Returns whether more might start at once.
    pub(super) fn dispatch(&mut self, batch: usize) -> Result<bool> {
        let round = match self.book(batch) {
            Ok(round) => round,
            // Neither is a reason to give up: what runs goes on, and both can come back.
            Err(error @ (Error::Ledger(_) | Error::Driver(_))) => {
                let own = self.roster.batches[batch].queue.firsts();
                let waits = own.map(|index| {
                    (self.roster.runs[index].run.experiment.clone(), format!("waits: {error}"))
                });
                self.roster.batches[batch].waits = waits.collect();
                self.wants_cards = true;
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        let is_full = round.ready.len() == MAX_STARTS;
        let is_stale = !self.start(batch, round.ready)?;
        let mut waits = BTreeMap::new();
        for (index, wait) in round.waits.iter().filter(|_| !is_full) {
            self.wants_cards |= *wait != Wait::Slot;
            let reason = || self.explainer.wait(wait, &round.rooms, self.machine.last_reading());
            waits.entry(self.roster.runs[*index].run.experiment.clone()).or_insert_with(reason);
        }
        self.roster.batches[batch].waits = waits;
        Ok(is_full || is_stale)
    }

    fn book(&mut self, batch: usize) -> Result<Round> {
        let mut most = MAX_STARTS;
        loop {
            let wants_cards =
                self.roster.batches[batch].queue.wants_cards() && self.limits(batch, &[]).runs > 0;
            if wants_cards {
                self.machine.read()?;
            }
            let mut ledger = wants_cards.then(|| self.machine.ledger().lock()).transpose()?;
            let own = &self.roster.batches[batch];
            let rooms = ledger
                .as_ref()
                .map(|ledger| self.machine.rooms(&own.admission.allowed.uuids, ledger.contents()));
            let rooms = rooms.unwrap_or_default();
            let limits = self.limits(batch, &rooms);
            let Decision { starts, waits } =
                decide(&own.queue, &rooms, Limits { runs: limits.runs.min(most), ..limits });
            // A booking names its supervisor, and starting one is too slow to do under the lock.
            if starts.len() > self.pool.idle() {
                drop(ledger);
                match self.pool.grow_to(starts.len()) {
                    Err(error) if self.flights.is_empty() && self.pool.idle() == 0 => {
                        return Err(error.into());
                    }
                    Err(_) => most = self.pool.idle(),
                    Ok(()) => {}
                }
                continue;
            }
            let mut ready = Vec::new();
            for start in &starts {
                let (ports, supervisor) =
                    (self.ports(start), self.pool.take().expect("the pool has grown"));
                if ledger.is_none() && ports > 0 {
                    ledger = Some(self.machine.ledger().lock()?);
                }
                let booked = match ledger.as_mut().filter(|_| ports > 0 || !start.grants.is_empty())
                {
                    Some(ledger) => {
                        self.machine.book(ledger, &rooms, start, ports, supervisor.process)?
                    }
                    None => Booked::nothing(),
                };
                ready.push(Ready { index: start.run, booked, supervisor });
            }
            drop(ledger);
            // The reasons for waiting should name what has just been booked too.
            let is_outdated = wants_cards && !ready.is_empty() && !waits.is_empty();
            let contents = is_outdated.then(|| self.machine.ledger().glance().ok()).flatten();
            let rooms = contents.map_or(rooms, |contents| {
                self.machine.rooms(&own.admission.allowed.uuids, &contents)
            });
            return Ok(Round { ready, waits, rooms });
        }
    }

    fn ports(&self, start: &Start) -> usize {
        let run = &self.roster.runs[start.run].run;
        ports_needed(start.demand.cards, run.recipe.ranks, run.names_port())
    }

    fn flights_of(&self, batch: usize) -> impl Iterator<Item = &Flight> + Clone {
        self.flights.iter().filter(move |flight| self.roster.batch_of(flight.index) == batch)
    }

    fn limits(&self, batch: usize, rooms: &[Room]) -> Limits {
        let (options, flights) = (&self.roster.batches[batch].options, self.flights_of(batch));
        let on_cpu = flights.clone().filter(|flight| flight.placement.cards.is_empty()).count();
        let cards = flights.clone().flat_map(|flight| &flight.placement.cards);
        Limits {
            runs: match self.on_terminal {
                true => usize::from(self.flights.is_empty()),
                false => options.jobs.unwrap_or(usize::MAX).saturating_sub(flights.count()),
            },
            cpu_runs: options.jobs.unwrap_or(self.cores).saturating_sub(on_cpu),
            cards: options.max_gpus.unwrap_or(usize::MAX),
            held: cards
                .filter_map(|card| rooms.iter().position(|room| room.card.uuid == card.uuid))
                .collect(),
        }
    }

    /// Commits the attempts and hands them over. False if another launcher had taken any first.
    fn start(&mut self, batch: usize, ready: Vec<Ready>) -> Result<bool> {
        if ready.is_empty() {
            return Ok(true);
        }
        let (layout, launch) = (self.store.layout(), self.roster.batches[batch].launch);
        let mut codes = Vec::new();
        for Ready { index, .. } in &ready {
            let run = &self.roster.runs[*index].run;
            let argv = run.render(&Setting::preview(layout.runs_dir(), 1))?.argv;
            codes.push(self.provenance.code(&layout.cwd(run), &argv)?);
        }
        if let Some(warning) = self.provenance.warning() {
            (self.report)(Event::Warning(warning));
        }
        let begun: Vec<_> = self.store.write(|store| {
            let begin = |(ready, code): (&Ready, _)| {
                store.begin_attempt(
                    self.roster.runs[ready.index].key,
                    launch,
                    ready.booked.placement.clone(),
                    code,
                )
            };
            ready.iter().zip(&codes).map(begin).collect()
        })?;
        let (at_once, has_all) =
            (self.flights_of(batch).count() + ready.len(), begun.iter().all(Option::is_some));
        for (Ready { index, booked, supervisor }, status) in ready.into_iter().zip(begun) {
            let Some(status) = status else {
                booked.lease.iter().for_each(|lease| self.machine.ledger().release(&lease.name));
                self.pool.put_back(supervisor);
                continue;
            };
            let (stored, grace) =
                (&self.roster.runs[index], self.roster.batches[batch].options.grace);
            let cores = self.share_of_cores(batch, booked.placement.cards.len(), at_once);
            let job = job::job(&stored.run, &status, &booked, layout, cores, grace)?;
            let (key, number, folder) = (stored.key, status.latest, job.folder.clone());
            self.observe(key, Some(status));
            supervisor.assign(&job, booked.lease.as_ref());
            self.flights.push(Flight {
                index,
                number,
                folder,
                placement: booked.placement,
                watch: Watch::Own(supervisor),
            });
        }
        Ok(has_all)
    }

    /// The cores for one run, if as many run side by side as can be expected to.
    fn share_of_cores(&self, batch: usize, cards: usize, at_once: usize) -> usize {
        let batch = &self.roster.batches[batch];
        let usable =
            batch.admission.allowed.uuids.len().min(batch.options.max_gpus.unwrap_or(usize::MAX));
        let room = usable.checked_div(cards).unwrap_or(self.cores);
        let most = if self.on_terminal { 1 } else { batch.options.jobs.unwrap_or(usize::MAX) };
        self.cores / room.min(most).min(batch.size).max(at_once)
    }
}
