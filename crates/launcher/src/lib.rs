//! What a launcher decides. [`Event`]s go in and [`Action`]s come out, with no clock and no I/O, so
//! a test can replay any order of events. The engine's loop does the waiting and the acting.
//!
//! A launcher holds nothing that matters. Each attempt is in the store before it starts and in its
//! folder when it ends, so a launcher can be killed at any moment and the next goes on from there.
//!
//! One attempt takes these steps:
//!
//! | The launcher says | And then hears |
//! |---|---|
//! | `Offer`: the run may start | |
//! | `Dispatch`: find room for what was offered | `Placed` |
//! | `Identify` the code that it would run | `Identified` |
//! | `Begin`: commit the attempt in the store | `Began` |
//! | `Start` its command | `Ended` |
//! | `Record` its end in the store | `Recorded` |

mod action;
mod attempts;
mod breaker;
mod event;

mod launcher;
mod runs;
mod shared_queue;
mod sources;

pub use action::{Action, AttemptCommand, Command, Report};
pub use event::{Batch, Event, Finished, Interrupt, OpenAttempt, Reply, Update};
pub use launcher::Launcher;
pub use shared_queue::{SharedQueue, replay};
