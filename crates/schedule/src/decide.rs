//! One round of placing runs.

use std::collections::BTreeSet;

use stoker_gpu::Room;

use crate::demand::Demand;
use crate::floor::{Floor, Grant};
use crate::queue::Queue;

/// What a launcher may still take.
#[derive(Clone, Debug)]
pub struct Limits {
    pub runs: usize,
    pub cpu_runs: usize,
    /// The most cards it may be on, and the rooms it is on now.
    pub cards: usize,
    pub held: BTreeSet<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    pub starts: Vec<Start>,
    /// For each kind of run that must wait: the first of them, and why.
    pub waits: Vec<(usize, Wait)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub run: usize,
    pub demand: Demand,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// As many runs as allowed are running.
    Slot,
    /// It would fit on a card that `--max-gpus` leaves to others.
    CardLimit,
    Room(Demand),
}

pub fn decide(queue: &Queue, rooms: &[Room], mut limits: Limits) -> Decision {
    let (mut floor, mut decision) = (Floor::new(rooms), Decision::default());
    for (demand, runs) in queue.lanes() {
        for &run in runs {
            match place(demand, &floor, &limits) {
                Ok(grants) => {
                    floor.take(demand, &grants);
                    limits.runs -= 1;
                    limits.cpu_runs -= usize::from(demand.cards == 0);
                    limits.held.extend(grants.iter().map(|grant| grant.room));
                    decision.starts.push(Start { run, demand: *demand, grants });
                }
                Err(wait) => {
                    decision.waits.push((run, wait));
                    break;
                }
            }
        }
    }
    decision
}

fn place(demand: &Demand, floor: &Floor, limits: &Limits) -> Result<Vec<Grant>, Wait> {
    if limits.runs == 0 || demand.cards == 0 && limits.cpu_runs == 0 {
        return Err(Wait::Slot);
    }
    let grants = floor.choose(demand, |_| true).ok_or(Wait::Room(*demand))?;
    let spare = limits.cards.saturating_sub(limits.held.len());
    let fresh = grants.iter().map(|grant| grant.room).filter(|room| !limits.held.contains(room));
    let fresh: Vec<usize> = fresh.take(spare).collect();
    let is_open = |room| limits.held.contains(&room) || fresh.contains(&room);
    floor.choose(demand, is_open).ok_or(Wait::CardLimit)
}
