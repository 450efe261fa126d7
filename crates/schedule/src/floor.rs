//! The cards during one decision, filling up as runs are placed.

use std::cmp::Reverse;

use stoker_gpu::{Mode, Room};

use crate::demand::{Demand, Size};

/// A CUDA context alone can take this much, so less is no room at all.
const CONTEXT_MIB: u64 = 600;

/// A booking to make on one card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The card's position among the rooms that were given.
    pub room: usize,
    pub mib: u64,
}

pub struct Floor<'a> {
    slots: Vec<Slot<'a>>,
}

struct Slot<'a> {
    room: &'a Room,
    available_mib: u64,
    bookings: usize,
    /// A booking there shares with nobody.
    is_closed: bool,
}

impl<'a> Floor<'a> {
    pub fn new(rooms: &'a [Room]) -> Self {
        let slot = |room: &'a Room| Slot {
            room,
            available_mib: room.available_mib,
            bookings: room.shares.len(),
            is_closed: room.shares.iter().any(|share| share.alone),
        };
        Self { slots: rooms.iter().map(slot).collect() }
    }

    /// The best cards for a demand, among those that `is_open` accepts.
    pub fn choose(&self, demand: &Demand, is_open: impl Fn(usize) -> bool) -> Option<Vec<Grant>> {
        let roomiest_mib = self.roomiest_mib(demand);
        let mut fitting: Vec<Grant> = (self.slots.iter().enumerate())
            .filter(|(room, _)| is_open(*room))
            .filter_map(|(room, slot)| Some(Grant { room, mib: slot.offer(demand, roomiest_mib)? }))
            .collect();
        fitting.sort_by_key(|grant| {
            let slot = &self.slots[grant.room];
            (slot.bookings, Reverse(slot.available_mib))
        });
        let mut chosen = fitting.get(..demand.cards as usize)?.to_vec();
        chosen.sort_by_key(|grant| grant.room);
        Some(chosen)
    }

    pub(crate) fn take(&mut self, demand: &Demand, grants: &[Grant]) {
        for grant in grants {
            let slot = &mut self.slots[grant.room];
            slot.available_mib = slot.available_mib.saturating_sub(grant.mib);
            slot.bookings += 1;
            slot.is_closed |= demand.alone;
        }
    }

    /// When strangers leave too few cards nearly empty, the room on the best that remain.
    fn roomiest_mib(&self, demand: &Demand) -> Option<u64> {
        let rooms = self.slots.iter().map(|slot| slot.room);
        let usable: Vec<&Room> =
            rooms.filter(|room| demand.suits(&room.card) && !is_barred(room)).collect();
        if usable.iter().filter(|room| is_nearly_empty(room)).count() >= demand.cards as usize {
            return None;
        }
        let mut potentials: Vec<u64> = usable.iter().map(|room| room.potential_mib()).collect();
        potentials.sort_unstable_by_key(|&mib| Reverse(mib));
        potentials.get(demand.cards as usize - 1).copied()
    }
}

impl Slot<'_> {
    /// What the demand would book here, if it fits.
    fn offer(&self, demand: &Demand, roomiest_mib: Option<u64>) -> Option<u64> {
        let card = &self.room.card;
        let takes_one = demand.alone || card.mode == Mode::Exclusive || card.memory.is_none();
        if !demand.suits(card)
            || is_barred(self.room)
            || self.is_closed
            || takes_one && self.bookings > 0
        {
            return None;
        }
        match demand.size {
            Size::Mib(mib) => (mib <= self.available_mib || card.memory.is_none()).then_some(mib),
            Size::Unknown => {
                let is_roomiest = roomiest_mib
                    .is_some_and(|best| self.available_mib >= (best - best / 10).max(CONTEXT_MIB));
                (self.bookings == 0 && (is_nearly_empty(self.room) || is_roomiest))
                    .then_some(self.available_mib)
            }
        }
    }
}

/// Strangers hold no more than a desktop or an idle notebook would.
fn is_nearly_empty(room: &Room) -> bool {
    let capacity = room.card.capacity_mib().unwrap_or(0);
    room.strangers_mib <= (capacity / 10).max(1024.min(capacity / 4))
}

/// Whether a stranger rules the card out, however much room it has.
fn is_barred(room: &Room) -> bool {
    /// Less than any context: the driver's own use.
    const IDLE_MIB: u64 = 128;
    let has_stranger = !room.strangers.is_empty() || room.strangers_mib > IDLE_MIB;
    has_stranger && (room.card.mode == Mode::Exclusive || room.card.memory.is_none())
}
