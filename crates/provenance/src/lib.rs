//! Which code an attempt starts with, and how that differs from other code.

mod compare;
mod freezing;
mod launch;
mod named;
mod python;
mod recorder;
mod stale;

pub use compare::{Comparer, in_project};
pub use launch::Notice;
pub use recorder::Provenance;
pub use stale::Staleness;
