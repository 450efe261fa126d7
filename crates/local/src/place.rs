//! Finding room: read the GPUs, then decide and book under the ledger's lock.

use std::collections::btree_map::Entry;
use std::rc::Rc;

use stoker_backend::{Backend, Error, Result, ports_needed};
use stoker_booking::{Booked, BookingError};
use stoker_command::Render;
use stoker_gpu::{Contents, Ledger, Locked};
use stoker_host::{process, uptime};
use stoker_launcher::Update;
use stoker_model::{GpuState, Options, Shortage, Wait, Waits};
use stoker_schedule::{Limits, Start};

use crate::backend::{LocalBackend, Queued};
use crate::running::Placed;

/// Bounds the time under the ledger's lock.
const MAX_STARTS: usize = 64;
/// Until it starts, a placed run holds its supervisor's socket and its booking's two files.
const DESCRIPTORS_PER_START: usize = 3;
/// The descriptors that the ledger, the store, git and the next supervisor need.
const RESERVED_DESCRIPTORS: usize = 12;

struct Round {
    placed: Vec<Update>,
    waits: Vec<(usize, Shortage)>,
    states: Rc<[GpuState]>,
    /// How many it could have started, if that was less than its options allow.
    bound: Option<usize>,
}

impl LocalBackend {
    /// Finds room for at most this many of the offered runs, and books it.
    pub fn place_offered(&mut self, most: usize) -> Result<Vec<Update>> {
        self.wants_polls = self.booker.scheduler.holds_gpus();
        let round = self.book(most);
        self.pool.dismiss_idle();
        match round {
            Ok(round) => Ok(self.conclude(round)),
            // With nothing running, no end can make room.
            Err(error) if error.is_host_limit() && self.running.is_empty() => Err(error),
            Err(error) if error.is_host_limit() => Ok(self.all_wait(&Wait::HostLimit)),
            // What runs goes on, and a driver, a ledger and ports can all come back.
            Err(Error::Booking(error)) => Ok(self.all_wait(&Wait::Booking(error.to_string()))),
            Err(error) => Err(error),
        }
    }

    fn all_wait(&mut self, wait: &Wait) -> Vec<Update> {
        self.wants_polls = true;
        let firsts = self.booker.scheduler.firsts();
        let waits =
            firsts.map(|position| (self.queue[&position].run.experiment.clone(), wait.clone()));
        vec![Update::Waiting(waits.collect())]
    }

    fn book(&mut self, most: usize) -> Result<Round> {
        let wanted = self.limits();
        let runs = wanted.runs.min(most).min(self.room_for_descriptors()).min(MAX_STARTS);
        let mut limits = Limits { runs, ..wanted };
        let scheduler = &self.booker.scheduler;
        let uses_gpus = scheduler.holds_gpus() || scheduler.wants_gpus() && limits.runs > 0;
        let host_ledger = self.machine.ledger().clone();
        loop {
            if uses_gpus {
                self.machine.read()?;
            }
            let mut ledger = uses_gpus.then(|| host_ledger.lock()).transpose()?;
            let contents = ledger.as_ref().map(Locked::contents);
            if contents.is_some_and(|contents| self.has_lost_a_booking(contents)) {
                return Err(BookingError::Deleted.into());
            }
            let states: Rc<[GpuState]> =
                contents.map(|contents| self.machine.states(contents)).unwrap_or_default().into();
            self.booker.scheduler.sample(&states, uptime());
            self.booker.standing = self.standing();
            let decision = self.booker.decide(ledger.as_ref(), &states, limits);

            // A booking names its supervisor, and starting one is too slow to do under the lock.
            if decision.starts.len() > self.pool.idle() {
                drop(ledger);
                match self.pool.grow_to(decision.starts.len()) {
                    Err(error) if self.running.is_empty() && self.pool.idle() == 0 => {
                        return Err(error.into());
                    }
                    Err(_) => limits.runs = self.pool.idle(),
                    Ok(()) => {}
                }
                continue;
            }
            match &mut ledger {
                Some(ledger) => self.booker.rebook(ledger, &states, &decision)?,
                None => self.booker.withdraw(),
            }

            let bound = (limits.runs < wanted.runs).then_some(limits.runs);
            let mut round = Round { placed: Vec::new(), waits: decision.waits, states, bound };
            for start in decision.starts {
                match self.book_one(start, &host_ledger, &mut ledger, &round.states) {
                    Ok(placed) => round.placed.push(placed),
                    Err(error) if round.placed.is_empty() => return Err(error),
                    // Those that have room start, and the next round meets the error again.
                    Err(_) => return Ok(Round { bound: Some(round.placed.len()), ..round }),
                }
            }
            if let Some(ledger) = ledger.as_ref().filter(|_| uses_gpus) {
                self.booker.standing = self.standing();
                // What has room must start, and the next round tries again.
                _ = self.booker.line_up(ledger, decision.ticket);
            }
            return Ok(round);
        }
    }

    fn book_one<'a>(
        &mut self,
        start: Start,
        host_ledger: &'a Ledger,
        ledger: &mut Option<Locked<'a>>,
        states: &Rc<[GpuState]>,
    ) -> Result<Update> {
        let Queued { key, ref run, more_room, .. } = self.queue[&start.run];
        let needs = self.needs(run, more_room);
        let ports = ports_needed(start.grants.len() as u32, run.recipe.ranks, run.wants_port());
        if ledger.is_none() && ports > 0 {
            *ledger = Some(host_ledger.lock()?);
        }
        let holder = self.pool.next_process().expect("the pool has grown");
        let mut booked = match ledger.as_mut().filter(|_| ports > 0 || !start.grants.is_empty()) {
            Some(ledger) => self.booker.book(ledger, states, &start, ports, holder)?,
            None => Booked::nothing(),
        };

        booked.placement.cpu_ranks = run.recipe.ranks.filter(|_| start.grants.is_empty());
        let driver = self.machine.last_reading().driver_version.as_deref();
        booked.placement.driver = driver.filter(|_| !start.grants.is_empty()).map(Into::into);

        self.retract(key);
        let update = Update::Placed(key, booked.placement.clone().into());
        let supervisor = self.pool.take().expect("the pool has grown");
        let (states, is_outdated) = (states.clone(), false);
        let placed =
            Placed { start, needs, booked, supervisor, states, is_outdated, claimed: None };
        self.placed.insert(key, placed);
        Ok(update)
    }

    /// Whether the ledger was deleted, and a supervisor has yet to put its booking back. Until then
    /// its GPUs would seem free.
    fn has_lost_a_booking(&self, contents: &Contents) -> bool {
        let is_booked = |name: &str| contents.bookings.iter().any(|entry| entry.name == name);
        self.running.values().any(|attempt| {
            attempt.kept_booking().is_some_and(|name| !is_booked(name)) && !attempt.has_outcome()
        })
    }

    fn limits(&self) -> Limits {
        let Options { jobs, max_gpus, debug, .. } = self.options;
        let taken = self.running.values().map(|own| own.placement.cores()).sum();
        let at_once = if debug { 1 } else { jobs.unwrap_or(usize::MAX) };
        Limits {
            runs: at_once.saturating_sub(self.running.len()),
            cores: jobs
                .map_or(self.cores.saturating_sub(taken), |_| usize::MAX)
                .min(self.turn_state.cpu_room.unwrap_or(usize::MAX)),
            gpus: max_gpus.unwrap_or(usize::MAX),
        }
    }

    /// One run is always tried, so that a limit which allows none gives an error.
    fn room_for_descriptors(&self) -> usize {
        let spare = process::spare_descriptors().saturating_sub(RESERVED_DESCRIPTORS);
        (spare / DESCRIPTORS_PER_START).max(usize::from(self.running.is_empty()))
    }

    /// Adds to a round's starts why the other runs wait.
    fn conclude(
        &mut self,
        Round { placed: mut updates, waits, mut states, bound }: Round,
    ) -> Vec<Update> {
        let has_placed = !updates.is_empty();
        if has_placed && bound == Some(updates.len()) {
            updates.push(Update::Ready);
            return updates;
        }
        // The reasons for waiting should name what has just been booked too.
        if has_placed
            && !states.is_empty()
            && !waits.is_empty()
            && let Ok(contents) = self.machine.ledger().glance()
        {
            states = self.machine.states(&contents).into();
        }
        let mut reasons = Waits::new();
        for (position, shortage) in waits {
            let is_host_limit = shortage == Shortage::Slot && bound.is_some();
            self.wants_polls |=
                is_host_limit || !matches!(shortage, Shortage::Slot | Shortage::Core);
            if let Entry::Vacant(entry) =
                reasons.entry(self.queue[&position].run.experiment.clone())
            {
                let explained = (!is_host_limit).then(|| self.explain(&shortage, &states));
                entry.insert(explained.unwrap_or(Wait::HostLimit));
            }
        }
        updates.push(Update::Waiting(reasons));
        updates
    }

    fn explain(&mut self, shortage: &Shortage, states: &[GpuState]) -> Wait {
        let own = states.iter().filter(|state| self.booker.may_use(state));
        let mut wait = self.explainer.wait(shortage, own, self.machine.last_reading());
        match &mut wait {
            Wait::Shortage { shortage: Shortage::Core, obstacles } => {
                obstacles.extend(self.others_in_the_way())
            }
            Wait::Shortage { shortage: Shortage::Room(..), obstacles } => {
                let lent = states.iter().filter(|state| self.loans.contains_key(&state.gpu.uuid));
                const LENT: &str =
                    "is lent, until its time is up or you `stoker set --exclude none`";
                obstacles.extend(lent.map(|state| format!("GPU {} {LENT}", state.gpu.label())));
            }
            _ => {}
        }
        wait
    }
}
