//! What a scheduler remembers between decisions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use stoker_gpu::Room;
use stoker_plan::{Run, RunId};

use crate::decide::Start;
use crate::demand::Ask;
use crate::gauge::{Gauge, Usage};
use crate::knowledge::{Ending, Knowledge, Measurement};
use crate::profile::Profile;
use crate::queue::{Member, Queue};

/// One launcher's runs, each known by a number that is also its place in the queue.
#[derive(Default)]
pub struct Scheduler {
    pub(crate) knowledge: Knowledge,
    pub(crate) queue: Queue,
    /// Only those on cards.
    pub(crate) running: BTreeMap<usize, Running>,
}

pub(crate) struct Running {
    pub member: Member,
    pub gauge: Gauge,
}

fn member(run: &Run, ask: Ask) -> Member {
    let profile = if ask.cards > 0 { Profile::of(run) } else { Profile::default() };
    Member { id: run.id, priority: run.recipe.priority, ask, profile: profile.into() }
}

impl Scheduler {
    pub fn enqueue(&mut self, number: usize, run: &Run, ask: Ask) {
        self.queue.insert(number, member(run, ask), &self.knowledge);
    }

    /// Queues a command that is no run, and of which nothing can be learned.
    pub fn enqueue_command(&mut self, ask: Ask) {
        self.queue.insert(
            0,
            Member { id: RunId::default(), priority: 0, ask, profile: Arc::default() },
            &self.knowledge,
        );
    }

    pub fn dequeue(&mut self, number: usize) {
        self.queue.remove(number);
    }

    /// Whether any waiting run needs a card.
    pub fn wants_cards(&self) -> bool {
        self.queue.wants_cards()
    }

    pub fn holds_cards(&self) -> bool {
        !self.running.is_empty()
    }

    /// The first waiting run of each kind.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        self.queue.lanes().filter_map(|(_, runs)| runs.first().copied())
    }

    /// Learns from an attempt that has ended: an earlier launch's, or another launcher's.
    pub fn recall(&mut self, run: &Run, usage: Usage, ending: Ending) {
        self.observe(Measurement {
            id: run.id,
            profile: Profile::of(run).into(),
            usage,
            ending: Some(ending),
        });
    }

    /// Starts measuring a run that was placed among `rooms`, and has this booking.
    pub fn started(&mut self, start: &Start, run: &Run, ask: Ask, booking: String, rooms: &[Room]) {
        for running in self.running.values_mut() {
            // A neighbour that dies before the next sample was still a neighbour.
            running.gauge.usage.seat.shared |=
                start.grants.iter().any(|grant| running.gauge.is_on(&rooms[grant.room]));
        }
        let own: Vec<&Room> = start.grants.iter().map(|grant| &rooms[grant.room]).collect();
        let usage = Usage { complete: true, seat: start.seat.clone(), ..Usage::default() };
        self.watch(start.run, member(run, ask), Gauge::new(booking, usage, &own));
    }

    /// Goes on measuring a run that a dead launcher had measured this far.
    pub fn adopted(&mut self, number: usize, run: &Run, ask: Ask, booking: String, usage: Usage) {
        self.watch(number, member(run, ask), Gauge::new(booking, usage.unwatched(), &[]));
    }

    fn watch(&mut self, number: usize, member: Member, gauge: Gauge) {
        self.queue.remove(number);
        let running = Running { member, gauge };
        self.observe(running.measurement(None));
        self.running.insert(number, running);
    }

    /// Measures all running runs. `now` is any clock that never goes back.
    pub fn sample(&mut self, rooms: &[Room], now: Duration) {
        let shape = |running: &Running| {
            (running.gauge.booking.clone(), self.knowledge.shape(&running.member.profile))
        };
        let shapes: HashMap<_, _> = self.running.values().map(shape).collect();
        let mut measurements = Vec::new();
        for running in self.running.values_mut() {
            let own = shapes.get(&running.gauge.booking);
            running.gauge.sample(rooms, now, |share| shapes.get(&share.name) == own);
            measurements.push(running.measurement(None));
        }
        measurements.into_iter().for_each(|measurement| self.observe(measurement));
    }

    /// Takes in the RAM that a run's processes hold now.
    pub fn sample_ram(&mut self, number: usize, mib: u64) {
        if let Some(Running { gauge, .. }) = self.running.get_mut(&number) {
            gauge.ram_now_mib = mib;
            gauge.usage.ram_mib = gauge.usage.ram_mib.max(Some(mib).filter(|&mib| mib > 0));
        }
    }

    pub fn usage(&self, number: usize) -> Option<&Usage> {
        self.running.get(&number).map(|running| &running.gauge.usage)
    }

    /// Stops measuring a run, learns from it, and returns what it used. `rooms` are the cards just
    /// after its end, where a stranger who caused that end may show for the first time.
    pub fn ended(&mut self, number: usize, ending: Ending, rooms: &[Room]) -> Option<Usage> {
        let mut running = self.running.remove(&number)?;
        running.gauge.note_strangers(rooms);
        self.observe(running.measurement(Some(ending)));
        Some(running.gauge.usage)
    }

    fn observe(&mut self, measurement: Measurement) {
        if self.knowledge.observe(measurement) {
            self.queue.regroup(&self.knowledge);
        }
    }
}

impl Running {
    fn measurement(&self, ending: Option<Ending>) -> Measurement {
        Measurement {
            id: self.member.id,
            profile: self.member.profile.clone(),
            usage: self.gauge.usage.clone(),
            ending,
        }
    }
}
