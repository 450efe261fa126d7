//! Reading a store: which runs a user means, their numbers, their tables, and why they wait.

mod changes;
mod checkpoints;
mod forecast;
mod metrics;
mod overview;
mod query;
mod queue;
mod rejection;
mod searches;
mod selector;
mod shared_files;
mod study;
mod tables;
mod versions;

pub use checkpoints::checkpoints_of;
pub use forecast::Forecast;
pub use metrics::{live, refresh_metrics, series, settle_shared_files};
pub use overview::{Overview, Overviews};
pub use query::Query;
pub use queue::{Queue, Queued, newest_launches};
pub use rejection::rejection;
pub use searches::searched;
pub use selector::Selector;
pub use study::{Group, Member, StudyReader, stored_sweep, sweeps_after};
pub use tables::{keep_rankable, ranked_tables, tables};
