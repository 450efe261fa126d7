//! The record of runs and attempts: a SQLite database, and a folder for each.
//!
//! The database says what was asked for and what launchers have seen. An attempt's own
//! [folder](AttemptFolder) says what happened to it, and is the truth where the two differ.

mod attempt;
mod changes;
mod cleaned;
mod code;
mod database;
mod error;
mod family;
mod files;
mod folder;
mod launch;
mod layout;
mod line;
mod loans;
mod results;
mod runs;
mod select;
mod study;
mod submission;
mod submission_folder;
mod sweep;
mod waiting;

pub use cleaned::Cleaned;
pub use code::Activity;
pub use database::{FORMAT_VERSION, Store, Transaction};
pub use error::StoreError;
pub use folder::{Account, AttemptFolder, Draft};
pub use launch::Launch;
pub use layout::Layout;
pub use line::Front;
pub use results::{Difference, Measure, Results, Row, Statistic, compare, results};
pub use select::Selector;
pub use submission::{Pool, Submission};
pub use submission_folder::SubmissionFolder;
pub use waiting::on_long_wait;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;
