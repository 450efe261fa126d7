//! Reads the cards, decides, and books, as one step.
//!
//! The launcher, `stoker exec` and Python's `choose_gpus` all get their cards through here. It
//! knows nothing of the store, so a training process that uses it never loads SQLite.

mod claimant;
mod error;
mod explain;
mod machine;
pub mod pace;
mod placement;
mod single;

pub use claimant::{Booked, Claimant, book};
pub use error::ClaimError;
pub use explain::Explainer;
pub use machine::Machine;
pub use placement::{PlacedCard, Placement, SlurmJob};
pub use single::{Answer, Single};

type Result<T, E = ClaimError> = std::result::Result<T, E>;
