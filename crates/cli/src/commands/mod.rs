//! A file for each command.

pub mod best;
pub mod cancel;
pub mod checkout;
pub mod checkpoint;
pub mod clean;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod exec;
pub mod gpus;
pub mod logs;
pub mod ls;
pub mod pause;
pub mod plan;
pub mod plot;
pub mod report;
pub mod rerun;
pub mod results;
pub mod resume;
pub mod rm;
pub mod run;
pub mod set;
pub mod show;
pub mod tokenize;
pub mod top;
pub mod wait;
