//! Drives stored sweeps to their end, through a back end.
//!
//! [`submit`] stores a sweep and queues its runs. The [`EventLoop`] then does what the launcher
//! decides, through a [`Backend`]: this machine, or [Slurm](slurm).

mod amending;
mod attempt_spec;
mod backend;
mod backends;
mod background;
mod checkpoints;
mod cleaning;
mod control;
mod ending;
mod environment;
mod error;
mod event_loop;
mod forecast;
pub mod gpu_test;
mod holding;
mod loan;
mod local;
mod metrics;
mod preflight;
mod presence;
mod program;
mod provenance;
mod query;
mod queue;
mod rejection;
mod removal;
mod requests;
mod rerun;
mod resuming;
mod shared_files;
pub mod slurm;
mod studies;
mod tables;
mod watch;

pub use amending::{Amended, Changes, amend};
pub use backend::{Backend, Wakeups};
pub use backends::{Backends, backend_for};
pub use checkpoints::checkpoints_of;
pub use cleaning::{Cleaning, LARGE_BYTES, warning_of_cleaned};
pub use control::{Cancelled, cancel, drop_for_good};
pub use ending::Ending;
pub use error::Error;
pub use event_loop::EventLoop;
pub use forecast::Forecast;
pub use holding::{Paused, pause, release};
pub use loan::Loan;
pub use local::{Admission, exec, inherited_mask, survey_gpus};
pub use metrics::{live, refresh_metrics, series};
pub use preflight::clashes_in_scripts;
pub use provenance::{Notice, Provenance, Staleness, in_project};
pub use query::{Query, keep_rankable};
pub use queue::{Queue, Queued};
pub use rejection::rejection;
pub use removal::{Removed, check_removable, remove};
pub use requests::{Rerun, overlaps, refuse_if_in_use, submit};
pub use rerun::{Repeat, repeats, snapshot_of};
pub use resuming::take_over;
pub use studies::{Overview, Overviews};
pub use tables::tables;
pub use watch::Watch;

pub type Result<T, E = Error> = std::result::Result<T, E>;
