//! Decides which run starts on which cards.
//!
//! Everything here is pure: the queue and the cards go in, and decisions come out with their
//! reasons. Processes, the ledger, the store and the clock stay outside.

mod decide;
mod demand;
mod floor;
mod queue;

pub use decide::{Decision, Limits, Start, Wait, decide};
pub use demand::{Demand, Impossible, Size};
pub use floor::{Floor, Grant};
pub use queue::Queue;
