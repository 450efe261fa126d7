//! Runs on a Slurm cluster.
//!
//! A launcher [submits](SlurmBackend) runs to Slurm. A [job](job()) of an array makes one run's
//! attempts by itself, and the [workers](worker()) of a pool share many runs out among themselves.
//! Both use the same folders as one machine. Any later process tracks those folders into the
//! database, and asks Slurm only about jobs whose folders say nothing.

mod account;
mod allocation;
mod backend;
mod commands;
mod control;
mod groups;
mod job;
mod listing;
mod output;
mod pool;
mod preemption;
mod script;
mod step;
mod submitter;
mod task;
mod tracker;
mod worker;

pub use backend::SlurmBackend;
pub use commands::Site;
pub use control::{wait_until_stopped, withdraw};
pub use groups::preview;
pub use job::{JOB, NODE, job, node};
pub use preemption::{NOTICE, notice};
pub use tracker::Tracker;
pub use worker::{WORKER, worker};
