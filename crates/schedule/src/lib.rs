//! Decides which run starts on which cards, and learns how large runs are.
//!
//! Everything here is pure: the queue, the cards, measurements and the time go in, and decisions
//! come out with their reasons. Processes, the ledger, the store and the clock stay outside.

mod decide;
mod demand;
mod estimate;
mod floor;
mod gauge;
mod knowledge;
mod profile;
mod queue;
mod round;
mod scheduler;
mod slot;

pub use decide::{Decision, Limits, Rebooking, Scene, Start, Wait};
pub use demand::{Ask, Basis, Demand, Impossible, MoreRoom};
pub use floor::Grant;
pub use gauge::{Seat, Usage};
pub use knowledge::Ending;
pub use scheduler::Scheduler;
