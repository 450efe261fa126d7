//! The loop that drives a stored sweep to its end.
//!
//! The [`EventLoop`] tells a launcher what happens, and does what the launcher decides: it writes to
//! the store, commands a back end, and has the sweep make the runs that depend on results.

mod backends;
mod ending;
mod event_loop;
mod later_code;
mod making;
mod overtaken;

pub use backends::{Recovery, backend_for};
pub use ending::Ending;
pub use event_loop::EventLoop;
