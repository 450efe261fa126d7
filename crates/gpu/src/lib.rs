//! The cards of a host, and the ledger in which its users book them.
//!
//! A [`Driver`] reads the [`Card`]s, the [`Ledger`] holds the bookings, and a [`Room`] puts the two
//! together into what a card has left.

mod card;
mod driver;
pub mod host;
mod ledger;
mod mask;
mod nvml;
pub mod process;
mod room;
mod smi;

pub use card::{Card, Local, Memory, Mib, Mode, Occupant};
pub use driver::{Driver, DriverError, Fault, Reading};
pub use ledger::{Booking, Claim, Contents, Entry, Lease, Ledger, LedgerError, Locked, Ticket};
pub use mask::{Allowed, MaskError, Selection};
pub use room::{Room, Share};
