//! Reads the GPUs, decides, and books, as one step.
//!
//! The launcher, `stoker exec` and Python's `choose_gpus` all get their GPUs through here. It
//! knows nothing of the store, so a training process that uses it never loads SQLite.

mod booker;

mod error;
mod explain;
mod machine;
pub mod pace;
mod single;

pub use booker::{Booked, Booker, release};
pub use error::BookingError;
pub use explain::Explainer;
pub use machine::Machine;
pub use single::{Answer, SingleBooker};

type Result<T, E = BookingError> = std::result::Result<T, E>;
