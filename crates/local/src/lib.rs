//! Runs on this machine: booked in its ledger, packed on its GPUs, each under a supervisor.

mod admission;
mod backend;
mod exec;
pub mod gpu_test;
mod in_worker;
mod measure;
mod place;
mod recovery;
mod running;
mod settings;
mod turn_state;
mod turns;
mod unbooked;
mod watch;

pub use admission::{Admission, inherited_mask, survey_gpus};
pub use backend::{LocalBackend, RECALLED};
pub use exec::exec;
pub use recovery::{catch_up, wait_until_stopped};
