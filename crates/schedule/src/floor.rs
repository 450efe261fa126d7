//! All cards during one decision, filling up as runs are placed.

use std::cmp::Reverse;

use stoker_gpu::Room;

use crate::demand::{Demand, suits};
use crate::slot::{Offer, Slot, is_barred, is_nearly_empty};

/// A booking to make on one card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The card's position among the rooms that were given.
    pub room: usize,
    pub mib: u64,
}

/// Cards by position, each with what would be booked on it.
pub type Choice = Vec<(usize, Offer)>;

pub struct Floor<'a> {
    pub slots: Vec<Slot<'a>>,
    vacated: Vec<Slot<'a>>,
}

impl<'a> Floor<'a> {
    pub fn new(rooms: &'a [Room]) -> Self {
        Self {
            slots: rooms.iter().map(Slot::new).collect(),
            vacated: rooms.iter().map(Slot::vacated).collect(),
        }
    }

    /// The best cards for a demand now, among those that are `allowed` and that `is_open` accepts.
    pub fn choose(
        &self,
        demand: &Demand,
        allowed: &[usize],
        is_open: impl Fn(usize) -> bool,
    ) -> Option<Choice> {
        let mut offers = offers(&self.slots, demand, allowed);
        offers.retain(|(room, _)| is_open(*room));
        offers.sort_by_key(|(room, _)| self.slots[*room].rank());
        self.best_set(&offers, demand.cards as usize)
    }

    pub fn take(&mut self, demand: &Demand, choice: &Choice) {
        choice.iter().for_each(|&(room, offer)| self.slots[room].take(offer, demand.load));
    }

    /// The cards that could serve a demand once bookings end. `None` if too few could, so that
    /// only a stranger's leaving can make it fit.
    pub fn prospects(&self, demand: &Demand, allowed: &[usize]) -> Option<Choice> {
        Some(offers(&self.vacated, demand, allowed))
            .filter(|offers| offers.len() >= demand.cards as usize)
    }

    /// Keeps the cards that are nearest to fitting a demand from being refilled.
    pub fn reserve(&mut self, demand: &Demand, mut prospects: Choice, allowed: &[usize]) {
        let now = offers(&self.slots, demand, allowed);
        let offer_now =
            |room| now.iter().find(|(fitting, _)| *fitting == room).map(|(_, offer)| *offer);
        prospects
            .sort_by_key(|&(room, _)| (offer_now(room).is_none(), self.slots[room].held_mib()));
        for (room, offer) in prospects.into_iter().take(demand.cards as usize) {
            match offer_now(room) {
                Some(offer) => self.slots[room].take(offer, demand.load),
                None => self.slots[room].keep_for(demand, offer),
            }
        }
    }

    /// Of offers in order of rank, `count` whose cards are alike and well connected.
    fn best_set(&self, offers: &[(usize, Offer)], count: usize) -> Option<Choice> {
        if count <= 1 || count >= offers.len() {
            let mut chosen = offers.get(..count)?.to_vec();
            chosen.sort_by_key(|(room, _)| *room);
            return Some(chosen);
        }
        // A run goes at the pace of its slowest card, so its worst card and its worst link count.
        let cost = |set: &[usize]| {
            let slots = || set.iter().map(|&place| &self.slots[offers[place].0]);
            let first = &self.slots[offers[set[0]].0].room.card;
            let links = slots()
                .flat_map(|one| slots().map(|other| one.room.card.distance_to(&other.room.card)));
            (
                slots().any(Slot::is_contested),
                slots().any(|slot| slot.held_mib() > 0),
                slots().any(|slot| slot.room.card.name != first.name),
                links.max(),
                set.iter().sum::<usize>(),
            )
        };
        let grown_from = |seed| {
            let mut set = vec![seed];
            while set.len() < count {
                let others = (0..offers.len()).filter(|place| !set.contains(place));
                set.push(others.min_by_key(|&place| cost(&[&set[..], &[place]].concat()))?);
            }
            Some(set)
        };
        let best = (0..offers.len()).filter_map(grown_from).min_by_key(|set| cost(set))?;
        self.best_set(&best.into_iter().map(|place| offers[place]).collect::<Vec<_>>(), count)
    }
}

fn offers(slots: &[Slot], demand: &Demand, allowed: &[usize]) -> Choice {
    let roomiest_mib = roomiest_mib(allowed.iter().map(|&room| slots[room].room), demand);
    allowed
        .iter()
        .filter_map(|&room| Some((room, slots[room].offer(demand, roomiest_mib)?)))
        .collect()
}

/// When strangers leave too few cards nearly empty, the room on the best that remain.
fn roomiest_mib<'a>(rooms: impl Iterator<Item = &'a Room> + Clone, demand: &Demand) -> Option<u64> {
    let usable = rooms.filter(|room| {
        suits(&room.card, demand.cards)
            && !is_barred(room)
            && room.potential_mib() >= demand.least_mib
    });
    if usable.clone().filter(|room| is_nearly_empty(room)).count() >= demand.cards as usize {
        return None;
    }
    let mut potentials: Vec<u64> = usable.map(Room::potential_mib).collect();
    potentials.sort_unstable_by_key(|&mib| Reverse(mib));
    potentials.get(demand.cards as usize - 1).copied()
}
