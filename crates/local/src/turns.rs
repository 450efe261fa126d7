//! One queue for a store: taking turns with its other launchers.
//!
//! Turns for GPUs go through the ledger, as they do between users. Those for cores go through the
//! store, since runs on the CPU book nothing.

use std::time::{Duration, Instant};

use stoker_backend::Result;
use stoker_host::process;
use stoker_launcher::Update;
use stoker_model::{Begun, Evidence, LaunchKey, Liveness, Placement, Standing, count};
use stoker_store::{Store, Turn};

use crate::backend::LocalBackend;
use crate::recovery;
use crate::turn_state::TurnState;

const LOOK: Duration = Duration::from_millis(250);
/// A launcher whose turn is next looks more often, since a core is idle until it does.
const LOOK_WHEN_NEXT: Duration = Duration::from_millis(50);

impl LocalBackend {
    /// A person at a terminal goes first, and a run's own sweep would wait for that very run.
    fn place_in_line(&self) -> Option<LaunchKey> {
        self.turn_state
            .launch
            .filter(|_| !self.options.debug && std::env::var_os("STOKER_RUN_ID").is_none())
    }

    /// Whoever gives `--jobs` has said how many runs the cores can take, and waits only for a higher priority.
    fn shares_cores(&self) -> bool {
        self.options.jobs.is_none()
    }

    /// Other processes give no sign of what they have done, so the store is looked at.
    pub(crate) fn look_at_store(&mut self, store: &Store) -> Result<Vec<Update>> {
        let TurnState { posted, others_running, others_ahead, .. } = self.turn_state;
        let is_behind = others_ahead > 0 || posted.is_some() && others_running > 0;
        let pause = if is_behind && others_ahead <= 1 { LOOK_WHEN_NEXT } else { LOOK };
        self.turn_state.next_look = Some(Instant::now() + pause);
        if is_behind && others_ahead == 0 {
            // What keeps the cores may have ended with no launcher to say so.
            recovery::catch_up(store)?;
        }
        self.post_turn(store)?;
        let mut updates = self.follow_settings(store)?;
        updates.extend(is_behind.then_some(Update::Ready));
        Ok(updates)
    }

    /// Finds out where it stands, before a round of placing.
    pub(crate) fn look_ahead(&mut self, store: &Store) -> Result<()> {
        let Some(launch) = self.place_in_line() else { return Ok(()) };
        (self.turn_state.cpu_room, self.turn_state.others_running, self.turn_state.others_ahead) =
            (None, 0, 0);
        if self.turn_state.on_cpu.is_empty() {
            return Ok(());
        }
        let mut turns = store.next_turns(launch)?;
        turns.sort_by_key(|&(turn, other, _)| (turn, other));
        let mut alive =
            turns.into_iter().filter(|(.., own)| process::liveness(own) == Liveness::Alive);
        let first = alive.next().map(|(turn, other, _)| (turn, other));
        if !self.shares_cores() {
            let priority = self.turn_state.on_cpu.first().map(|&((priority, _), _)| priority);
            if first.is_some_and(|((urgent, _), _)| Some(urgent) < priority) {
                (self.turn_state.cpu_room, self.turn_state.others_ahead) = (Some(0), 1);
            }
            return Ok(());
        }
        let is_before = |rival: Option<_>, &(own, _): &(Turn, usize)| {
            rival.is_none_or(|rival| (own, launch) < rival)
        };
        let before_others = self.turn_state.on_cpu.iter().take_while(|own| is_before(first, own));
        let cores =
            |(_, position): &(Turn, usize)| self.cores_for(&self.queue[position].run.recipe);
        let room: usize = before_others.take(self.cores).map(cores).sum();
        if room == 0 {
            let second = alive.next().map(|(turn, other, _)| (turn, other));
            let is_next = self.turn_state.on_cpu.first().is_none_or(|own| is_before(second, own));
            self.turn_state.others_ahead = if is_next { 1 } else { 2 };
            self.turn_state.cpu_room = Some(0);
            return Ok(());
        }
        self.turn_state.others_running = others_on_cpu(store, launch)?;
        let free = self.cores.saturating_sub(self.own_on_cpu() + self.turn_state.others_running);
        self.turn_state.cpu_room = Some(room.min(free));
        Ok(())
    }

    /// Tells the others whether it waits for a core, after a round of placing.
    pub(crate) fn post_turn(&mut self, store: &Store) -> Result<()> {
        let Some(launch) = self.place_in_line() else { return Ok(()) };
        let turn =
            self.turn_state.on_cpu.first().filter(|_| self.shares_cores()).map(|&(turn, _)| turn);
        // A placed run keeps its turn until it has begun, or the next in line would take its core.
        let is_in_use = self.turn_state.posted.is_some() && !self.placed.is_empty();
        if turn != self.turn_state.posted && !is_in_use {
            store.write(|store| store.set_next_turn(launch, turn))?;
            self.turn_state.posted = turn;
        }
        Ok(())
    }

    /// Call it under the store's lock, since another launcher may have seen the same core free.
    pub(crate) fn has_core(&self, store: &Store) -> Result<bool> {
        let Some(launch) = self.place_in_line().filter(|_| self.shares_cores()) else {
            return Ok(true);
        };
        let others = others_on_cpu(store, launch)?;
        Ok(others == 0 || others + self.own_on_cpu() <= self.cores)
    }

    /// The launcher's place in the line, as its bookings and its ticket tell it to others.
    pub(crate) fn standing(&self) -> Option<Standing> {
        self.place_in_line()?;
        let hash = blake3::hash(self.layout.root().as_os_str().as_encoded_bytes());
        let queue = u64::from_le_bytes(*hash.as_bytes().first_chunk()?);
        let queued_by = self.turn_state.on_gpus.first().map_or(0, |&((_, queued_by), _)| queued_by);
        let slots = self
            .options
            .jobs
            .map_or(usize::MAX, |jobs| jobs.saturating_sub(self.running.len() + self.placed.len()));
        let runs = self.turn_state.on_gpus.len().min(slots).try_into().unwrap_or(u32::MAX);
        Some(Standing { queue, queued_by, runs, ..Standing::default() })
    }

    /// What the store's other launchers have to do with a wait for a core.
    pub(crate) fn others_in_the_way(&self) -> Option<String> {
        match self.turn_state {
            TurnState { others_ahead: 1.., .. } => Some(
                "another sweep of this store goes first, unless you `stoker set --priority N`"
                    .to_owned(),
            ),
            TurnState { others_running: cores @ 1.., .. } => {
                Some(format!("other sweeps of this store have {}", count(cores, "core")))
            }
            _ => None,
        }
    }

    fn own_on_cpu(&self) -> usize {
        let running = self.running.values().map(|own| &own.placement);
        let placed = self.placed.values().map(|own| &own.booked.placement);
        running.chain(placed).map(Placement::cores).sum()
    }
}

/// The cores that their runs take. Only those on this host count, and not those that a later `--jobs` has put on top.
fn others_on_cpu(store: &Store, launch: LaunchKey) -> Result<usize> {
    let mut running = 0;
    for attempt in store.others_on_cpu(launch)? {
        let owner = store.launch(attempt.owner)?;
        if owner.options.jobs.is_some() && owner.key > launch {
            continue;
        }
        let liveness = match owner.liveness() {
            Liveness::Dead => match store.layout().attempt(attempt.id, attempt.number).begun()? {
                Some(Begun::By(started)) => process::liveness(&started.supervisor),
                _ => Liveness::Dead,
            },
            known => known,
        };
        if matches!(liveness, Liveness::Alive | Liveness::Suspended) {
            running += attempt.placement.cores();
        }
    }
    Ok(running)
}
