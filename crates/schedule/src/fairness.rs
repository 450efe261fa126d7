//! Whose turn it is, among all who wait for a host's GPUs.
//!
//! The user who holds less goes first. Among one user's stores it is the store that holds less, and
//! within a store the run with the higher priority, and then the older. Launchers that see the
//! same ledger and GPUs derive the same total order, so no two go on leaving room for each other.

use std::cmp::Reverse;
use std::time::Duration;

use stoker_model::{Booking, Entry, Gpu, GpuState, Standing, Ticket};

/// Holdings count in thousandths of a GPU.
const WHOLE: i64 = 1000;

/// Another launcher's ticket, as it concerns this one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rival {
    pub ticket: Ticket,
    /// How many runs it wants room for.
    pub runs: u32,
    /// It goes first while this is negative. What this launcher takes lowers it, and what the rival
    /// is left raises it.
    pub margin: i64,
    /// In the same store, it goes before runs of a lower priority than this.
    pub priority: Option<i64>,
    pub holds_nothing: bool,
}

/// How much of a GPU a booking of this size keeps from others.
pub fn weight(gpu: &Gpu, mib: u64, alone: bool) -> i64 {
    let capacity = gpu.capacity_mib().filter(|_| !alone);
    capacity.map_or(WHOLE, |all| (mib as i64 * WHOLE / all.max(1) as i64).clamp(1, WHOLE))
}

/// One who waits. Without a standing it holds nothing, as `exec` does.
#[derive(Clone, Copy)]
pub struct Waiter {
    pub uid: u32,
    pub since: Duration,
    pub standing: Option<Standing>,
}

/// What each booking's owner holds with it: its part of a GPU's memory or time, whichever is more.
pub struct Holdings(Vec<(u32, u64, i64)>);

impl Holdings {
    pub fn of(bookings: &[Entry<Booking>], states: &[GpuState]) -> Self {
        let held = |Entry { uid, content: booking, .. }: &Entry<Booking>| {
            let weights = booking.claims.iter().filter_map(|claim| {
                let state = states.iter().find(|state| state.gpu.uuid == claim.uuid)?;
                // By the driver's figure, since what a newcomer expects of its own load is often far off.
                let load = state.gpu.utilization.unwrap_or(0).saturating_sub(state.others_load);
                let of_time = i64::from(load) * WHOLE / 100 / state.shares.len().max(1) as i64;
                Some(weight(&state.gpu, claim.mib, booking.alone).max(of_time))
            });
            (*uid, booking.queue, weights.sum())
        };
        Self(bookings.iter().map(held).collect())
    }

    fn of_user(&self, uid: u32) -> i64 {
        self.0.iter().filter(|own| own.0 == uid).map(|own| own.2).sum()
    }

    fn of_queue(&self, uid: u32, queue: u64) -> i64 {
        self.0.iter().filter(|own| (own.0, own.1) == (uid, queue)).map(|own| own.2).sum()
    }

    fn lead(&self, (uid, queue): (u32, u64), (other, others): (u32, u64)) -> i64 {
        if uid == other {
            self.of_queue(uid, queue) - self.of_queue(other, others)
        } else {
            self.of_user(uid) - self.of_user(other)
        }
    }

    /// The others' tickets, in the order of their turns.
    pub fn rivals(&self, own: Waiter, tickets: &[&Entry<Ticket>]) -> Vec<Rival> {
        let waiter = |&Entry { uid, content: Ticket { since, standing, .. }, .. }: &Entry<
            Ticket,
        >| {
            Waiter { uid, since: standing.map_or(since, |standing| standing.since), standing }
        };
        let all = Vec::from_iter(tickets.iter().map(|entry| waiter(entry)).chain([own]));
        let turn = |Waiter { uid, since, standing }: Waiter| {
            let Some(Standing { queue, priority, queued_by, .. }) = standing else {
                return ((0, since, uid), None, since);
            };
            let oldest = |queue: Option<u64>| {
                let is_kin = |other: &&Waiter| {
                    let is_of_queue = |own: Standing| queue.is_none_or(|queue| own.queue == queue);
                    other.uid == uid && other.standing.is_some_and(is_of_queue)
                };
                all.iter().filter(is_kin).map(|other| other.since).fold(since, Duration::min)
            };
            let held = self.of_queue(uid, queue);
            let in_user = (held, oldest(Some(queue)), queue, Reverse(priority), queued_by);
            ((self.of_user(uid), oldest(None), uid), Some(in_user), since)
        };
        let mut tickets = tickets.to_vec();
        tickets.sort_by_cached_key(|entry| turn(waiter(entry)));
        let rival = |entry: &Entry<Ticket>| {
            let other = waiter(entry);
            let is_ahead = turn(other) < turn(own);
            let mut rival = Rival {
                ticket: entry.content.clone(),
                runs: other.standing.map_or(1, |standing| standing.runs),
                margin: -i64::from(is_ahead),
                priority: None,
                holds_nothing: other
                    .standing
                    .is_none_or(|its| self.of_queue(other.uid, its.queue) == 0),
            };
            let Some((its, mine)) = other.standing.zip(own.standing) else { return rival };
            if (other.uid, its.queue) == (own.uid, mine.queue) {
                // Each run is compared by itself, since a launcher's first may be unable to start at all.
                let is_older = (its.queued_by, other.since) < (mine.queued_by, own.since);
                rival.margin = i64::MAX / 2;
                rival.priority = Some(i64::from(its.priority) + i64::from(is_older));
            } else {
                let lead = self.lead((other.uid, its.queue), (own.uid, mine.queue));
                // Like runs weigh a little more or less from moment to moment, and must count as a tie.
                rival.margin = if is_ahead { lead.min(-1) } else { (lead * 7 / 8 - 1).max(0) };
            }
            rival
        };
        tickets.into_iter().map(rival).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a circle, each would leave the only free room to the next.
    #[test]
    fn all_who_wait_agree_on_one_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let holding = |_| (random.u32(..3), random.u64(..2), random.i64(0..3));
            let holdings = Holdings((0..4).map(holding).collect());
            let mut ages = [0, 1, 2, 3, 4].map(Duration::from_secs);
            random.shuffle(&mut ages);
            let tickets = ages.map(|since| {
                let (queue, priority, queued_by) =
                    (random.u64(..2), random.i32(0..2), random.i64(0..2));
                let standing =
                    Standing { queue, priority, queued_by, since, ..Standing::default() };
                let standing = Some(standing).filter(|_| random.u32(..4) > 0);
                Entry {
                    name: String::new(),
                    uid: random.u32(..3),
                    content: Ticket { since, standing, ..Ticket::default() },
                }
            });
            let mut ahead = tickets.each_ref().map(|own @ Entry { uid, content, .. }| {
                let waiter = Waiter { uid: *uid, since: content.since, standing: content.standing };
                let others = Vec::from_iter(tickets.iter().filter(|other| *other != own));
                holdings
                    .rivals(waiter, &others)
                    .iter()
                    .filter(|rival| {
                        rival.margin < 0
                            || rival.priority > content.standing.map(|own| own.priority.into())
                    })
                    .count()
            });
            ahead.sort_unstable();
            assert_eq!(ahead, [0, 1, 2, 3, 4]);
        }
    }
}
